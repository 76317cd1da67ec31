"""Another party's keys and attestations, made without attest's code."""

import base64
import hashlib
import json

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

PROVENANCE = "https://slsa.dev/provenance/v1"
TEST_RESULT = "https://in-toto.io/attestation/test-result/v0.1"
VSA = "https://slsa.dev/verification_summary/v1"
REPOSITORY = "https://git.example/acme/shop"
COMMIT = "1" * 40
BUILT = {
    "buildDefinition": {
        "buildType": "https://build.example/v1",
        "externalParameters": {"workflow": {"repository": REPOSITORY, "ref": "refs/heads/main"}},
        "resolvedDependencies": [
            {"uri": "git+https://git.example/tools/action@v1", "digest": {"gitCommit": "2" * 40}},
            {"uri": f"git+{REPOSITORY}@refs/heads/main", "digest": {"gitCommit": COMMIT}},
        ],
    },
    "runDetails": {"builder": {"id": "https://build.example/runner"}},
}


def b64(data):
    """Returns standard base64, as text."""
    return base64.b64encode(data).decode()


def statement(content, kind=PROVENANCE, predicate=BUILT, algorithm="sha256", digest=None):
    """Returns an in-toto statement about `content` and one other file. By default it is SLSA provenance."""
    subject = {"name": "shop.tar", "digest": digest or {algorithm: hashlib.new(algorithm, content).hexdigest()}}
    other = {"name": "other.tar", "digest": {"sha256": "0" * 64}}
    head = {"_type": "https://in-toto.io/Statement/v1", "subject": [other, subject]}
    return json.dumps({**head, "predicateType": kind, "predicate": predicate}).encode()


class Vendor:
    """A party with one signing key, of the given scheme."""

    def __init__(self, scheme="ecdsa-der"):
        self.scheme = scheme
        if scheme.startswith("rsa"):
            self.key = rsa.generate_private_key(65537, 1024 if scheme == "rsa-weak" else 2048)
        elif scheme == "ed25519":
            self.key = ed25519.Ed25519PrivateKey.generate()
        else:
            self.key = ec.generate_private_key(ec.SECP384R1() if scheme == "ecdsa-384" else ec.SECP256R1())
        form = serialization.PublicFormat.SubjectPublicKeyInfo
        self.pem = self.key.public_key().public_bytes(serialization.Encoding.PEM, form)

    def trusted_by(self, project, name="builder", role="independent"):
        """Adds its key to the project's trust file."""
        project.attest(f"trust add {name} --role {role} --key {project.write(f'../{name}.pub', self.pem)}")
        return self

    def envelope(self, payload, *others):
        """Returns a DSSE envelope that it and `others` have signed."""
        kind = b"application/vnd.in-toto+json"
        message = b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)
        signatures = [{"sig": b64(vendor.sign(message))} for vendor in (self, *others)]
        return json.dumps({"payloadType": kind.decode(), "payload": b64(payload), "signatures": signatures})

    def sign(self, message):
        """Signs bytes under its scheme."""
        if self.scheme == "ed25519":
            return self.key.sign(message)
        if self.scheme.startswith("rsa"):
            pad = padding.PSS(padding.MGF1(hashes.SHA256()), 32) if self.scheme == "rsa-pss" else padding.PKCS1v15()
            return self.key.sign(message, pad, hashes.SHA256())
        der = self.key.sign(message, ec.ECDSA(hashes.SHA384() if self.scheme == "ecdsa-384" else hashes.SHA256()))
        return (
            b"".join(number.to_bytes(32) for number in utils.decode_dss_signature(der)) if "raw" in self.scheme else der
        )
