"""The paths and bundles of C2SP tlog-tiles."""

import re
from collections.abc import Iterable

HEIGHT = 8
WIDTH = 1 << HEIGHT
HASH_SIZE = 32


def path(folder: str, number: int, width: int) -> str:
    """Such as `tile/0/x001/234.p/56`."""
    digits = str(number)
    digits = digits.zfill(-(-len(digits) // 3) * 3)
    groups = [digits[n : n + 3] for n in range(0, len(digits), 3)]
    name = "/".join([folder, *(f"x{each}" for each in groups[:-1]), groups[-1]])
    return name if width == WIDTH else f"{name}.p/{width}"


def parse(name: str) -> tuple[str, int, int] | None:
    """The inverse of `path`."""
    found = re.fullmatch(
        r"(tile/[0-7]|tile/entries|envelopes)/((?:x[0-9]{3}/){0,5}[0-9]{3})(?:\.p/([1-9][0-9]{0,2}))?", name
    )
    parsed = found and (found[1], int(re.sub("[x/]", "", found[2])), int(found[3] or WIDTH))
    return parsed if parsed and parsed[2] <= WIDTH and path(*parsed) == name else None


def width_of(number: int, count: int) -> int:
    """How many of a level's `count` items are in its tile `number`."""
    return min(WIDTH, count - number * WIDTH)


def bundle(leaves: Iterable[bytes]) -> bytes:
    return b"".join(len(each).to_bytes(2) + each for each in leaves)


def unbundle(data: bytes) -> list[bytes]:
    """Raises ValueError."""
    leaves, at = [], 0
    while at < len(data):
        end = at + 2 + int.from_bytes(data[at : at + 2])
        if end > len(data):
            raise ValueError("the bundle is cut off")
        leaves.append(data[at + 2 : end])
        at = end
    return leaves
