"""Encryption to age recipients."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attest.errors import AttestError
from attest.files import read_file

IDENTITY_VARIABLE = "ATTEST_AGE_IDENTITY"


def encrypt(content: bytes, recipients: Sequence[str]) -> bytes:
    age = _library()
    try:
        return bytes(age.encrypt(content, [age.x25519.Recipient.from_str(each) for each in recipients]))
    except age.RecipientError:
        raise AttestError("bad-key", "that is no age recipient", "give the age1… that age-keygen printed") from None


def decrypt(content: bytes, name: str) -> bytes | None:
    """None if it is damaged."""
    text = os.environ.get(IDENTITY_VARIABLE, "")
    if os.path.isfile(text):
        text = read_file(Path(text), "age identity", 1 << 20).decode(errors="replace")
    locked = AttestError(
        "encrypted",
        f"the snapshot {name} is encrypted",
        f"set {IDENTITY_VARIABLE} to a recipient's identity, or its file",
    )
    if not (keys := re.findall(r"AGE-SECRET-KEY-1\w+", text)):
        raise locked
    age = _library()
    try:
        return bytes(age.decrypt(content, list(map(age.x25519.Identity.from_str, keys))))
    except age.IdentityError:
        raise AttestError("bad-key", f"{IDENTITY_VARIABLE} holds a damaged identity", "copy it again") from None
    except (age.DecryptError, OSError) as error:
        if "No matching keys" in str(error):
            raise locked from None
        return None


def _library() -> Any:
    try:
        import pyrage
    except ImportError:
        raise AttestError(
            "missing-extra", "encrypted snapshots need pyrage", "pip install 'attest-evidence[age]'"
        ) from None
    return pyrage
