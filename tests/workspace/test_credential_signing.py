"""A credential is signed through `SigningKey` alone, and checked with the public key alone."""

import contextlib
import json

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.utils import base64url_decode

from attest.keys.private import SigningKey
from attest.wire.p256 import SCHEME, PublicKey
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.exports import credential

# The private value of a key whose x coordinate starts with a zero byte, which a JWK must keep.
SHORT_X = 379


@pytest.fixture
def issue(project):
    """Issues a credential for a passed verdict, with the key that the test gives."""
    verdict_id = project.json("check")["id"]
    with contextlib.closing(WorkspaceContext.open(project.path)) as workspace:
        with workspace.log.read() as reader:
            verdict = reader.find(verdict_id)
        yield lambda key: credential.issue(verdict, [], key, workspace.log.identity)


def test_a_key_that_is_held_elsewhere_signs_once_and_its_public_half_verifies(issue):
    held_elsewhere = ec.generate_private_key(ec.SECP256R1())
    requests = []

    def sign_bytes(message):
        requests.append(message)
        return held_elsewhere.sign(message, SCHEME)

    public = PublicKey(held_elsewhere.public_key())
    token = issue(SigningKey(public, sign_bytes))

    assert requests == [token.rpartition(".")[0].encode()]
    claims = jwt.decode(token, public.pem, algorithms=["ES256"])
    assert claims["credentialSubject"]["verdict"] == "SUCCESS_VERIFIED"
    assert list(claims) == ["@context", "credentialSubject", "id", "issuer", "type", "validFrom"]
    header = {"alg": "ES256", "cty": "vc", "kid": f"{claims['issuer']}#0", "typ": "vc+jwt"}
    assert jwt.get_unverified_header(token) == header


def test_another_key_does_not_verify_it(issue):
    token = issue(SigningKey.generate())
    with pytest.raises(jwt.InvalidSignatureError):
        jwt.decode(token, SigningKey.generate().public.pem, algorithms=["ES256"])


def test_the_issuer_keeps_a_coordinates_leading_zero(issue):
    key = SigningKey.of(ec.derive_private_key(SHORT_X, ec.SECP256R1()))
    token = issue(key)
    issuer = jwt.decode(token, key.public.pem, algorithms=["ES256"])["issuer"]
    jwk = json.loads(base64url_decode(issuer.removeprefix("did:jwk:")))
    assert base64url_decode(jwk["x"]).startswith(b"\0")
    assert jwt.decode(token, jwt.PyJWK(jwk).key, algorithms=["ES256"])["issuer"] == issuer
