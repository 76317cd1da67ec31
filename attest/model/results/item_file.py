"""The file that `--out` writes and `import` reads: signed items that no log holds yet."""

import msgspec
from msgspec import Struct

from attest.model.results.receipt import load_versioned
from attest.wire.dsse import Envelope

MEDIA_TYPE_STEM = "application/vnd.attest.items."
MEDIA_TYPE = f"{MEDIA_TYPE_STEM}v1+json"
MAX_BYTES = 1 << 30


class Item(Struct, frozen=True):
    """`verifier` is the signer's public key in base64. `name` is whom the sender takes that for, and is unsigned."""

    envelope: Envelope
    verifier: str
    name: str = ""


class ItemFile(Struct, frozen=True, rename="camel"):
    """`snapshots` maps a digest to base64 content."""

    media_type: str
    items: list[Item]
    snapshots: dict[str, str]

    def to_bytes(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


def load_items(data: bytes, name: str) -> ItemFile:
    hint = "pass the whole, unedited file that --out wrote"
    return load_versioned(data, name, ItemFile, MEDIA_TYPE, "file of items", "bad-items", hint)
