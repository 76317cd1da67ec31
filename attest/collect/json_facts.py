"""Reads another system's JSON as facts that a condition can test."""

from typing import Any

from attest.model.third_party.json_access import plain_json

MAX_BYTES = 1 << 20


def json_facts(data: bytes) -> Any:
    """Parses one JSON value. Raises ValueError if it is malformed, nested too deeply, or larger than MAX_BYTES."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES >> 20} MiB")
    return plain_json(data)
