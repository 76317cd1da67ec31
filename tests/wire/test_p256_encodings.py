"""One id for each P-256 key, and which spellings of a signature hold."""

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature, encode_dss_signature
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_der_public_key

from attest.errors import IntegrityError
from attest.wire import dsse, p256

PRIVATE = ec.derive_private_key(1, ec.SECP256R1())
PUBLIC = p256.PublicKey(PRIVATE.public_key())
# The curve's base point and order, from SEC 2.
X = "6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
Y = "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"
ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
ALGORITHM = "301306072a8648ce3d020106082a8648ce3d030107"
SPKI = bytes.fromhex(f"3059{ALGORITHM}03420004{X}{Y}")
COMPRESSED = bytes.fromhex(f"3039{ALGORITHM}03220003{X}")


def test_a_key_has_one_encoding_however_it_was_loaded():
    assert PUBLIC.spki == p256.PublicKey(load_der_public_key(COMPRESSED)).spki == SPKI
    assert p256.from_text(PUBLIC.pem).id == p256.from_text(PUBLIC.text).id == PUBLIC.id


@pytest.mark.parametrize(
    "spki",
    [
        pytest.param(COMPRESSED, id="compressed"),
        pytest.param(bytes.fromhex(f"3059{ALGORITHM}03420007{X}{Y}"), id="hybrid"),
        pytest.param(bytes.fromhex(f"3059{ALGORITHM}03420004{X}{X}"), id="off the curve"),
        pytest.param(SPKI + b"\0", id="a byte too many"),
        pytest.param(
            ec.derive_private_key(1, ec.SECP384R1())
            .public_key()
            .public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo),
            id="another curve",
        ),
    ],
)
def test_any_other_encoding_is_refused(spki):
    with pytest.raises(ValueError, match="not an ECDSA P-256 public key"):
        p256.from_spki(spki)


def test_a_signature_holds_with_low_or_high_s_in_der_or_raw():
    r, s = decode_dss_signature(PRIVATE.sign(dsse.pae("type", b"payload"), p256.SCHEME))
    for either_s in (s, ORDER - s):
        for signature in (encode_dss_signature(r, either_s), r.to_bytes(32) + either_s.to_bytes(32)):
            assert dsse.matching_signature("type", b"payload", [signature], PUBLIC) == signature


def test_a_signature_in_loose_der_is_refused():
    der = PRIVATE.sign(dsse.pae("type", b"payload"), p256.SCHEME)
    with pytest.raises(IntegrityError, match="the signature does not match"):
        dsse.matching_signature("type", b"payload", [der + b"\0", b"\x30\x81" + der[1:]], PUBLIC)
