"""Which private keys open."""

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from attest.keys.private import from_pem, to_pem

KEY = ec.generate_private_key(ec.SECP256R1())
PKCS8 = to_pem(KEY).decode()
SEC1 = KEY.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


def never_asked():
    pytest.fail("a passphrase was asked for")


@pytest.mark.parametrize(
    "text",
    [PKCS8, SEC1, f"a comment\n{PKCS8}", PKCS8[:-4], PKCS8.replace("PRIVATE", "EC PRIVATE")],
    ids=["PKCS #8", "SEC 1", "after a comment", "a marker cut short", "relabelled"],
)
def test_a_key_opens(text):
    assert from_pem(text, never_asked).private_numbers() == KEY.private_numbers()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (SEC1.replace("EC PRIVATE", "PRIVATE"), "not a PEM private key"),
        (PKCS8[:100], "not a PEM private key"),
        (to_pem(ec.generate_private_key(ec.SECP384R1())).decode(), "not an ECDSA P-256 key"),
    ],
    ids=["SEC 1 relabelled", "cut off", "another curve"],
)
def test_a_key_is_refused(text, reason):
    with pytest.raises(ValueError, match=reason):
        from_pem(text, never_asked)
