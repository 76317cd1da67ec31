"""Private keys from the environment, which is where CI systems put secrets."""

import os
import re
import textwrap
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from attest.errors import AttestError
from attest.files import read_file
from attest.keys.guarded import passphrase
from attest.keys.private import AnyKey, LogKeys, SigningKey, from_pem
from attest.wire import b64

LOG_KEYS = "ATTEST_LOG_KEYS"
_PREFIX = "ATTEST_KEY_"
_PEM = r"-----BEGIN ([A-Z0-9 ]*KEY)-----(.*?)-----END \1-----"


def name_for(principal: str) -> str:
    return _PREFIX + re.sub(r"\W", "_", principal.upper())


def signing_key(principal: str) -> SigningKey | None:
    variable = name_for(principal)
    if variable not in os.environ:
        return None
    match _keys_in(variable, principal):
        case [key] if not isinstance(key, Ed25519PrivateKey):
            return SigningKey.of(key)
    raise AttestError("bad-key", f"{variable} does not hold one P-256 private key", f"set it to {principal}.key's text")


def log_keys(origin: str) -> LogKeys | None:
    if LOG_KEYS not in os.environ:
        return None
    match sorted(_keys_in(LOG_KEYS, "log"), key=lambda key: isinstance(key, Ed25519PrivateKey)):
        case [seal, Ed25519PrivateKey() as checkpoint] if not isinstance(seal, Ed25519PrivateKey):
            return LogKeys(origin, checkpoint, SigningKey.of(seal))
    hint = "set it to the text of checkpoint.key and seal.key, one after the other"
    raise AttestError("bad-key", f"{LOG_KEYS} does not hold a log's two keys", hint)


def key_files() -> list[Path]:
    values = (value for name, value in os.environ.items() if name.startswith((_PREFIX, LOG_KEYS)))
    return [Path(each) for each in values if os.path.isfile(each)]


def _keys_in(variable: str, name: str) -> list[AnyKey]:
    """PEM however a secret store mangled its lines, that in base64, or the path of a file of it."""
    text = os.environ[variable].strip()
    if not text:
        raise AttestError("missing-key", f"{variable} is empty", "is the secret available to this job?")
    if os.path.isfile(text):
        text = read_file(Path(text), "key", 1 << 20).decode(errors="replace")
    with suppress(ValueError):
        text = b64.decode("".join(text.split())).decode()
    keys = []
    for label, body in re.findall(_PEM, text, re.DOTALL):
        lines = textwrap.wrap(re.sub(r"\\[nr]|\s", "", body), 64)
        try:
            keys.append(
                from_pem(
                    "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"]), lambda: passphrase(name)
                )
            )
        except ValueError as error:
            raise AttestError("bad-key", f"{variable}: {error}", "set it to the text of the .key file") from None
    return keys
