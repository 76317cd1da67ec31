"""Another system's JSON, as facts."""

from typing import Any

from attest.model.third_party.json_access import plain_json

MAX_BYTES = 1 << 20


def json_facts(data: bytes) -> Any:
    """Raises ValueError."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES >> 20} MiB")
    return plain_json(data)
