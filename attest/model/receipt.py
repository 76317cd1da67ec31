"""The receipt file. Nothing in it is believed until `attest.verify.receipt` has checked it."""

import msgspec
from msgspec import Struct

from attest.errors import AttestError
from attest.wire import strictjson
from attest.wire.dsse import Envelope
from attest.wire.text import decode_text

MEDIA_TYPE_STEM = "application/vnd.attest.receipt."
MEDIA_TYPE = f"{MEDIA_TYPE_STEM}v1+json"
MAX_BYTES = 256 << 20


class LoggedEntry(Struct, frozen=True):
    """`verifier` is the signer's public key and `proof` the inclusion proof, both in base64."""

    index: int
    envelope: Envelope
    verifier: str
    proof: list[str]


class Receipt(Struct, frozen=True, rename="camel"):
    """`contract` is the contract's text. `snapshots` maps a digest to base64 content."""

    media_type: str
    checkpoint: str
    seal: LoggedEntry
    verdict: LoggedEntry
    contract: str
    entries: list[LoggedEntry]
    snapshots: dict[str, str]

    def to_bytes(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


class _Header(Struct, rename="camel"):
    media_type: str = ""


def load_receipt(data: bytes, name: str) -> Receipt:
    text = decode_text(data, name).encode()
    hint = "pass the whole, unedited file that `attest verify --receipt` wrote"
    try:
        media_type = strictjson.decode(text, _Header).media_type
        if media_type == MEDIA_TYPE:
            return msgspec.json.decode(text, type=Receipt)
    except (ValueError, msgspec.DecodeError) as error:
        raise AttestError("bad-receipt", f"{name}: cannot read the receipt: {error}", hint) from None
    if media_type.startswith(MEDIA_TYPE_STEM):
        raise AttestError("newer-format", f"{name}: unknown receipt version {media_type}", "upgrade attest")
    raise AttestError("bad-receipt", f"{name}: this is not a receipt: its mediaType is not {MEDIA_TYPE}", hint)
