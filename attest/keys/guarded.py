"""Keys that a file alone does not give: under a passphrase, or held by an HSM or a cloud's KMS."""

import os
import re
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from attest.errors import AttestError
from attest.keys.private import SigningKey
from attest.wire import p256
from attest.wire.p256 import PublicKey

VARIABLE = "ATTEST_PASSPHRASE"
SCHEMES = ("hsm", "awskms", "gcpkms", "azurekms")
_PROBE = b"attest: is this key at hand?"


def passphrase(name: str, *, new: bool = False) -> str:
    """Or a PIN. From the key's own variable, the common one, or the terminal."""
    own = f"{VARIABLE}_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
    given = os.environ.get(own) or os.environ.get(VARIABLE)
    if not given and sys.stdin is not None and sys.stdin.isatty():
        from getpass import getpass

        given = getpass(f"Passphrase or PIN for '{name}': ")
        if new and given != getpass("Again: "):
            raise AttestError("bad-usage", "the two passphrases differ", "try again")
    if not given:
        raise AttestError("missing-credential", f"the key of '{name}' needs a passphrase", f"set {own} or {VARIABLE}")
    return given


def public_key_at(uri: str, name: str) -> PublicKey:
    """Only an HSM is asked. A KMS's public key is given by the user."""
    from urllib.parse import parse_qsl, urlsplit

    from securesystemslib.signer import HSMSigner

    _check_scheme(uri)
    parts = urlsplit(uri)
    if parts.scheme != HSMSigner.SCHEME:
        raise AttestError("bad-usage", "a KMS key needs its public half", "download it, and pass it with --key FILE")

    def ask() -> PublicKey:
        label = dict(parse_qsl(parts.query)).get("label")
        _, key = HSMSigner.import_(int(parts.path) if parts.path else None, label, lambda _: passphrase(name))
        return p256.from_text(key.keyval["public"])

    found: PublicKey = _trying(uri, ask)
    return found


def signer_at(uri: str, public: PublicKey, name: str) -> SigningKey:
    """Signs once at the start, so that a failure comes before a long command and not after it."""
    from cryptography.hazmat.primitives.serialization import load_der_public_key
    from securesystemslib.signer import Signer, SSlibKey

    _check_scheme(uri)
    key = SSlibKey.from_crypto(load_der_public_key(public.spki))
    signer = _trying(uri, lambda: Signer.from_priv_key_uri(uri, key, cache(lambda _: passphrase(name))))

    def sign(message: bytes) -> bytes:
        return bytes.fromhex(_trying(uri, lambda: signer.sign(message).signature))

    if not public.signed(_PROBE, sign(_PROBE)):
        raise AttestError("bad-key", f"the key at {uri} is not that of '{name}'", "import it again")
    return SigningKey(public, sign)


def _check_scheme(uri: str) -> None:
    if uri.partition(":")[0] not in SCHEMES:
        raise AttestError("bad-key", "that is no URI of a key", f"it starts with one of {', '.join(SCHEMES)}")


def _trying(uri: str, step: Callable[[], Any]) -> Any:
    try:
        return step()
    except AttestError:
        raise
    # Each vendor's client has errors of its own.
    except Exception as error:
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        hint = "check the PIN or the credentials; an HSM needs PYKCS11LIB and the 'hsm' extra, a KMS its own client"
        raise AttestError("signing-failed", f"cannot use the key at {uri}: {cause}", hint) from None
