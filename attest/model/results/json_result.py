"""The base of the results that a Python call returns and its command prints."""

import json
from typing import Any

import msgspec
from msgspec import Struct


class JsonResult(Struct, frozen=True):
    """A result whose fields are what its command prints with `--json`."""

    def to_dict(self) -> dict[str, Any]:
        """Returns the object that `--json` prints."""
        # Going through text turns tuples into lists, so that the two compare equal.
        return dict(json.loads(json.dumps(msgspec.to_builtins(self))))
