"""How a contract writes a parameter, where that differs from how evidence records it."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Struct

from attest.errors import AttestError
from attest.model.times import parse_seconds

# One name, or a list of them.
Names = str | list[str]
# YAML tools show `tenant: 42` as a number. attest reads the text as it was typed.
Scalars = dict[str, str | int | float | bool]

_BYTES_PER_UNIT = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class Spelling(Struct, frozen=True):
    """Says that a parameter is written as `type`, and that `load` turns what is written into its value.

    `default` is in the written form too. Without one, the parameter is required. `key` is its name in a contract, if
    that is not the field's name. `load` raises AttestError for a value that cannot work.
    """

    type: Any
    load: Callable[[Any], object]
    default: Any = UNSET
    key: str | None = None


def listed(names: Names) -> tuple[str, ...]:
    """Returns one name, or a list of them, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(names)


def _parse_size(size: str | int | None) -> int | None:
    if size is None:
        return None
    match = re.fullmatch(r"(?P<count>[1-9][0-9]{0,14}) *(?:(?P<unit>[kmgt])i?)?b?", str(size).strip().lower())
    if not match:
        raise AttestError("bad-usage", f"'{size}' is not a size", "write it like 500KB or 2GB")
    return int(match["count"]) * _BYTES_PER_UNIT[match["unit"] or ""]


# Written as one name or a list, and recorded as a tuple.
NAMES = Spelling(Names, listed, default=[])
# Written like `90` or `2m`, and recorded in seconds.
SECONDS = Spelling(str | float | None, parse_seconds, default=None)
# Written like `500KB`, and recorded in bytes.
SIZE = Spelling(str | int | None, _parse_size, default=None)
