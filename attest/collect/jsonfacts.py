"""Another system's JSON, as facts that a condition can read."""

from typing import Any

from attest.wire import strictjson
from attest.wire.text import sniff_encoding

MAX_BYTES = 1 << 20
MAX_DEPTH = 64


def json_facts(data: bytes) -> Any:
    """Raises ValueError."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES >> 20} MiB")
    return _plain(strictjson.decode(data.decode(sniff_encoding(data) or "utf-8").encode(), object), 0)


def _plain(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested over {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        return {key: _plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each, depth + 1) for each in value]
    # CEL has no wider integer, and a float would make neighbouring ids equal.
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**63 else value
