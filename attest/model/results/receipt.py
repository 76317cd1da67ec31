"""The receipt file. Nothing in it is believed until `attest.verify.receipt` has checked it."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from attest.errors import AttestError
from attest.wire import strictjson
from attest.wire.dsse import Envelope
from attest.wire.text import decode_text

MEDIA_TYPE_STEM = "application/vnd.attest.receipt."
MEDIA_TYPE = f"{MEDIA_TYPE_STEM}v1+json"
MAX_BYTES = 256 << 20
# Twice what a full receipt has. Parsed, each takes twenty times the room that it does in the file.
MAX_VALUES = 8_000_000

T = TypeVar("T")


class LoggedEntry(Struct, frozen=True):
    """`verifier` is the signer's public key and `proof` the inclusion proof, both in base64."""

    index: int
    envelope: Envelope
    verifier: str
    proof: list[str]


class Receipt(Struct, frozen=True, rename="camel", omit_defaults=True):
    """`contract` is the contract's text. `snapshots` maps a digest to base64 content. `timestamp` is an RFC 3161
    response in base64, and `countersignatures` are Sigstore bundles."""

    media_type: str
    checkpoint: str
    seal: LoggedEntry
    verdict: LoggedEntry
    contract: str
    entries: list[LoggedEntry]
    snapshots: dict[str, str]
    timestamp: str | None = None
    countersignatures: list[dict[str, Any]] = []

    def to_bytes(self) -> bytes:
        return b"".join(self.pieces(self.entries))

    def pieces(self, entries: Iterable[LoggedEntry]) -> Iterator[bytes]:
        """Its file, with these entries, which need never all be in memory."""
        before, after = _indented(structs.replace(self, entries=[])).split(b'\n "entries": []')
        yield before + b'\n "entries": ['
        for number, each in enumerate(entries):
            yield (b",\n  " if number else b"\n  ") + _indented(each).replace(b"\n", b"\n  ")
        yield b"\n ]" + after + b"\n"


def _indented(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1)


class _Header(Struct, rename="camel"):
    media_type: str = ""


def countersigned_bytes(verdict_id: str) -> bytes:
    """The verdict names the seal and the contract, and the seal names the log and every entry."""
    return f"{MEDIA_TYPE}\n{verdict_id}\n".encode()


def load_receipt(data: bytes, name: str) -> Receipt:
    hint = "pass the whole, unedited file that `attest verify --receipt` wrote"
    return load_versioned(data, name, Receipt, MEDIA_TYPE, "receipt", "bad-receipt", hint)


def load_versioned(data: bytes, name: str, into: type[T], media_type: str, what: str, code: str, hint: str) -> T:
    if sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise AttestError("too-large", f"{name}: a {what} may hold {MAX_VALUES:,} values at most", hint)
    is_plain = data.startswith(b"{") and data[1:2] != b"\0" and b"\r" not in data
    text = data if is_plain else decode_text(data, name).encode()
    try:
        found = strictjson.decode(text, _Header).media_type
        if found == media_type:
            return msgspec.json.decode(text, type=into)
    except (ValueError, msgspec.DecodeError) as error:
        raise AttestError(code, f"{name}: cannot read the {what}: {error}", hint) from None
    if found.rpartition(".")[0] == media_type.rpartition(".")[0]:
        raise AttestError("newer-format", f"{name}: unknown version {found}", "upgrade attest")
    raise AttestError(code, f"{name}: this is not a {what}: its mediaType is not {media_type}", hint)
