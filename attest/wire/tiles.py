"""The paths and bundles of a log that is published as static files (https://c2sp.org/tlog-tiles).

A tile holds up to 256 neighbouring hashes of one level of the Merkle tree, and every eighth level is published. An
entry bundle holds as many leaves. A full file never changes. The last of each row may be partial, and then has its
width in its path.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from attest.wire import merkle

HEIGHT = 8
WIDTH = 1 << HEIGHT
HASH_SIZE = merkle.HASH_SIZE

_LENGTH_SIZE = 2
_PATH = (
    r"(?P<folder>tile/[0-7]|tile/entries|envelopes)"
    r"/(?P<number>(?:x[0-9]{3}/){0,5}[0-9]{3})"
    r"(?:\.p/(?P<width>[1-9][0-9]{0,2}))?"
)


class TileAddress(NamedTuple):
    """The parts of a tile's or a bundle's path."""

    folder: str
    number: int
    width: int


def path(folder: str, number: int, width: int) -> str:
    """Returns the path of a tile, such as `tile/0/x001/234.p/56` for number 1234 with 56 hashes."""
    *leading_groups, last_group = [group.zfill(3) for group in f"{number:,}".split(",")]
    name = "/".join([folder, *(f"x{group}" for group in leading_groups), last_group])
    return name if width == WIDTH else f"{name}.p/{width}"


def parse(name: str) -> TileAddress | None:
    """Splits a path into its parts. Returns None unless `path` would write exactly this name."""
    match = re.fullmatch(_PATH, name)
    if match is None:
        return None
    number = int(re.sub("[x/]", "", match["number"]))
    width = int(match["width"] or WIDTH)
    if width > WIDTH or path(match["folder"], number, width) != name:
        return None
    return TileAddress(match["folder"], number, width)


def width_of(number: int, count: int) -> int:
    """Returns how many of a level's `count` items are in its tile `number`."""
    return min(WIDTH, count - number * WIDTH)


def bundle(leaves: Iterable[bytes]) -> bytes:
    """Joins leaves into an entry bundle, each behind its length in two bytes."""
    return b"".join(len(leaf).to_bytes(_LENGTH_SIZE) + leaf for leaf in leaves)


def unbundle(data: bytes) -> list[bytes]:
    """Splits an entry bundle into its leaves. Raises ValueError if it is cut off."""
    leaves = []
    offset = 0
    while offset < len(data):
        start = offset + _LENGTH_SIZE
        end = start + int.from_bytes(data[offset:start])
        if end > len(data):
            raise ValueError("the bundle is cut off")
        leaves.append(data[start:end])
        offset = end
    return leaves
