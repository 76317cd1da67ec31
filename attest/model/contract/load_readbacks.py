"""From a read-back as it is written to its parameters."""

import re
from typing import Any

from msgspec import structs

from attest.errors import AttestError
from attest.model.collectors.readbacks import HttpMethod, ObjectMethod, OciMethod, ReadBack, SqlMethod
from attest.model.contract.syntax import HttpSpec, ObjectSpec, OciSpec, listed
from attest.model.times import parse_seconds

_SIZES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def read_back(kind: str, given: Any) -> ReadBack:
    """From a spec in `contract_file`, or the bare target that is short for one."""
    short = {"http": HttpSpec, "object": ObjectSpec, "oci": OciSpec}
    fields = structs.asdict(short[kind](given) if isinstance(given, str) else given)
    for name, value in fields.items():
        if name in ("timeout", "wait"):
            fields[name] = parse_seconds(value)
        elif name == "max_size" and value is not None:
            fields[name] = _parse_size(str(value))
        elif name == "keep_headers":
            fields[name] = tuple(sorted({each.lower() for each in listed(value)}))
        elif name == "query":
            fields[name] = value.strip()
        elif isinstance(value, dict):
            pairs = {(key if name == "params" else key.lower()): each for key, each in value.items()}
            fields[name] = tuple(sorted(f"{key}={_as_text(each)}" for key, each in pairs.items()))
    method: ReadBack = {each.kind: each for each in (HttpMethod, SqlMethod, ObjectMethod, OciMethod)}[kind](**fields)
    return method


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parse_size(text: str) -> int:
    found = re.fullmatch(r"([1-9][0-9]{0,14}) *(?:([kmgt])i?)?b?", text.strip().lower())
    if not found:
        raise AttestError("bad-usage", f"'{text}' is not a size", "write it like 500KB or 2GB")
    return int(found[1]) * _SIZES[found[2] or ""]
