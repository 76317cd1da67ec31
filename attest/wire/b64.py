"""Base64 with one spelling for each value."""

import base64

_URL_SAFE_TO_STANDARD = str.maketrans("-_", "+/")


def encode(data: bytes) -> str:
    """Returns `data` in padded standard base64, on one line."""
    return base64.b64encode(data).decode("ascii")


def decode(text: str) -> bytes:
    """Decodes exactly what `encode` writes. Raises ValueError for anything else, such as spaces or stray bits."""
    data = base64.b64decode(text)
    if encode(data) != text:
        raise ValueError("not canonical base64")
    return data


def decode_either_alphabet(text: str) -> bytes:
    """Decodes standard or URL-safe base64, padded or not. Raises ValueError.

    DSSE lets writers choose the alphabet, and some leave the padding out.
    """
    if "-" in text or "_" in text:
        text = text.translate(_URL_SAFE_TO_STANDARD)
    missing_padding = -len(text) % 4
    return decode(text + "=" * missing_padding)
