"""Instants and durations, as people type and read them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta

from attest.errors import AttestError

Instant = Annotated[datetime, Meta(tz=True)]

# How far one honest machine's clock may run ahead of another's.
CLOCK_SKEW = timedelta(seconds=60)

_UNITS = {
    0.001: "ms",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
    604800: "w week weeks",
}
_SECONDS = {name: seconds for seconds, names in _UNITS.items() for name in names.split()}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,6})?) *([A-Za-z]+) *"
_LONGEST = timedelta(days=36500)


def parse_duration(value: str | float | timedelta, *, bare_seconds: bool = False) -> timedelta:
    """`30m`, `30 min`, `1h30m`. A number with no unit is taken only where `bare_seconds` says so."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else _seconds(str(value), bare_seconds)
    if not 0 < seconds <= _LONGEST.total_seconds():
        raise AttestError(
            "bad-duration", f"'{value}' is not a duration above zero", "write it like 90s, 30m, 1h30m or 7d"
        )
    return timedelta(seconds=seconds)


def parse_seconds(value: str | float | timedelta | None) -> float | None:
    return None if value is None else parse_duration(value, bare_seconds=True).total_seconds()


def _seconds(text: str, bare_seconds: bool) -> float:
    text = text.strip()
    if bare_seconds and text[-1:].isdigit() and not any(char.isalpha() for char in text):
        text += "s"
    if not re.fullmatch(f"(?:{_PART})+", text):
        return 0
    parts = re.findall(_PART, text)
    # A lone capital M means months as often as minutes.
    if any(unit == "M" or unit.lower() not in _SECONDS for _, unit in parts):
        return 0
    return sum(float(number) * _SECONDS[unit.lower()] for number, unit in parts)


def format_duration(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    if seconds < 60:
        return f"{round(seconds, 3):g}s"
    parts = []
    rest = int(seconds)
    for size, unit in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")):
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts[:2])


def parse_instant(value: str | datetime) -> datetime:
    """An RFC 3339 time with its zone, or a date, which means midnight UTC."""
    try:
        if isinstance(value, str):
            text = value.strip().upper()
            parsed = datetime.fromisoformat(f"{text}T00:00Z" if len(text) == len("2000-01-01") else text)
        else:
            parsed = value
        if parsed.tzinfo is not None:
            return parsed.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise AttestError(
        "bad-time", f"'{value}' is not a time with a zone", "write it like 2031-05-17T09:30:00Z or 2031-05-17"
    )


def format_instant(instant: datetime) -> str:
    return instant.isoformat(timespec="seconds").replace("+00:00", "Z")
