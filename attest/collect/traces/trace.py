"""What is read from a trace of any format, and the lenient parsers of times and amounts that the formats share."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from attest.collect.traces.tool_call import ToolCall


class TraceGap(Struct, frozen=True):
    """A reason to doubt that a trace shows every call. `only_unfinished` marks one that merely lacks the ending."""

    message: str
    only_unfinished: bool = False


UNFINISHED = TraceGap("it ends before the actor's last word", only_unfinished=True)


class SubagentFiles(Struct, frozen=True):
    """Says that subagents' calls are in files of their own: those of `NAME.jsonl` are under `NAME/<folder>/`.

    `expected` is true if the trace started a subagent and does not hold its calls itself.
    """

    folder: str
    expected: bool


class Trace(Struct):
    """The tool calls in one trace, and what else it tells of the run."""

    # The name that evidence records, such as "otlp-genai".
    format: str
    calls: list[ToolCall] = []
    # The id of the session or trace.
    stream: str | None = None
    # Any gap makes the trace partial.
    gaps: list[TraceGap] = []
    # How many records were of a type that is not known.
    skipped: int = 0
    times: list[datetime] = []
    tokens: int | None = None
    cost_usd: float | None = None
    # Where the agent worked, which makes its absolute paths relative.
    directory: str | None = None
    subagents: SubagentFiles | None = None
    # What the trace can add to a session that hooks recorded: its tokens and cost, and calls that the hooks missed.
    is_session_transcript: bool = False
    shares_ids_with_hooks: bool = False


def some_record_has(records: Sequence[Any], *keys: str) -> bool:
    """True if one of the records is an object with all of these keys."""
    return any(isinstance(record, dict) and all(key in record for key in keys) for record in records)


def parse_time(value: Any) -> datetime | None:
    """Reads RFC 3339, or a count since 1970 in any unit from seconds to nanoseconds. Anything else is None."""
    with suppress(ValueError, OverflowError, OSError, TypeError):
        if isinstance(value, str) and not value.replace(".", "").isdigit():
            time = datetime.fromisoformat(value)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        seconds = float(value)
        # 1e11 seconds is past the year 5000, so a larger count is in a finer unit.
        while 1e11 < seconds < 1e30:
            seconds /= 1000
        if seconds > 0:
            return datetime.fromtimestamp(seconds, UTC)
    return None


def parse_amount(value: Any) -> float | None:
    """Reads a count of tokens or a cost. Anything but a number from 0 to under 1e15 is None."""
    try:
        amount = float(value)
    except (ValueError, TypeError, OverflowError):
        return None
    return amount if 0 <= amount < 1e15 else None


def sum_amounts(values: Iterable[Any]) -> float | None:
    """Adds up the values that are amounts. If none is, the sum is None: not known, which is not zero."""
    amounts = [amount for amount in map(parse_amount, values) if amount is not None]
    return sum(amounts) if amounts else None
