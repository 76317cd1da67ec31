"""Base64 with one spelling per value."""

import binascii

_URL_SAFE = str.maketrans("-_", "+/")


def encode(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode("ascii")


def decode(text: str) -> bytes:
    """Padded standard base64 only. Raises ValueError."""
    data = binascii.a2b_base64(text)
    if encode(data) != text:
        raise ValueError("not canonical base64")
    return data


def decode_either_alphabet(text: str) -> bytes:
    """DSSE lets writers choose the alphabet, and some leave the padding out."""
    if "-" in text or "_" in text:
        text = text.translate(_URL_SAFE)
    return decode(text + "=" * (-len(text) % 4))
