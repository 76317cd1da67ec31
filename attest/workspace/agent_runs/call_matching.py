"""Finds what a transcript adds to the calls that hooks logged. It counts no call twice, and takes back no bad news."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import PurePath
from typing import NamedTuple

from msgspec import Struct, structs

from attest.collect.traces.tool_call import ToolCall
from attest.model.statements.trajectory import Call
from attest.model.third_party.json_access import text_at


class Ending(NamedTuple):
    """A logged call, and the transcript's account of it."""

    logged: Call
    transcribed: ToolCall


class Additions(Struct, frozen=True):
    """The calls that no hook saw, the outcomes that hooks lacked, and the refused calls that were made anyway."""

    missed: list[ToolCall]
    endings: list[Ending]
    made_despite_refusal: list[Call]


def join_halves(halves: Iterable[Call]) -> list[Call]:
    """Returns one call for each that was logged before it was made, after it, or both, with its worst outcome."""
    calls: list[Call] = []
    # Positions in `calls`: of each id, and of the calls with no id that have not ended.
    joinable: dict[object, list[int]] = defaultdict(list)
    for half in halves:
        positions = joinable[half.id or (half.tool, half.digest)]
        is_ending = half.outcome not in ("pending", "refused")
        if positions and (half.id or is_ending):
            # With no id, the newest is meant: an older one that never ended was cancelled.
            position = positions[0] if half.id else positions.pop()
            if _is_news(calls[position], half):
                calls[position] = structs.replace(calls[position], outcome=half.outcome, ended=half.ended)
            continue
        if half.id or half.outcome == "pending":
            positions.append(len(calls))
        calls.append(half)
    return calls


def compare(
    logged: list[Call], transcribed: list[ToolCall], redact: Callable[[ToolCall], Call], written_until: datetime | None
) -> Additions:
    """Pairs the calls of a run with those in its transcript, whose last line is from `written_until`.

    `redact` returns a call as the log would hold it.
    """
    logged_by_id = {call.id: call for call in logged if call.id}
    pairs = [Ending(logged_by_id[call.id], call) for call in transcribed if call.id in logged_by_id]
    others = [call for call in transcribed if call.id not in logged_by_id]

    # Some agents' hooks get no ids.
    made = _Pairing([call for call in logged if not call.id], [call for call in others if not call.is_presumed], redact)
    made.pair_at_same_time(_exact_likeness)
    made.pair_at_same_time(_loose_likeness)
    made.pair_in_order(logged_before=written_until)

    presumed = _Pairing(_never_ended(logged, transcribed), _presumed_failures(others), redact)
    presumed.pair_in_order(logged_before=written_until)
    return _additions([*pairs, *made.pairs, *presumed.pairs], missed=made.unpaired())


def _never_ended(logged: list[Call], transcribed: list[ToolCall]) -> list[Call]:
    """Returns the calls that a hook saw begin, and whose id the transcript lacks."""
    transcribed_ids = {call.id for call in transcribed}
    return [call for call in logged if call.id and call.id not in transcribed_ids and call.outcome == "pending"]


def _presumed_failures(transcribed: list[ToolCall]) -> list[ToolCall]:
    """A call that a script merely spells out is never added. It can only say that one which a hook saw has failed."""
    return [call for call in transcribed if call.is_presumed and call.outcome == "error"]


def _additions(pairs: list[Ending], missed: list[ToolCall]) -> Additions:
    return Additions(
        missed=missed,
        endings=[pair for pair in pairs if _can_be_added(pair)],
        made_despite_refusal=[call for call, other in pairs if (call.outcome, other.outcome) == ("refused", "ok")],
    )


class _Pairing:
    """Pairs calls that share no id, oldest first. Each pass takes up what the earlier ones left."""

    def __init__(self, logged: list[Call], transcribed: list[ToolCall], redact: Callable[[ToolCall], Call]) -> None:
        self.pairs: list[Ending] = []
        self._logged = dict(enumerate(sorted(logged, key=_logged_at)))
        self._transcribed = dict(enumerate(sorted(transcribed, key=lambda call: _seconds(call.started))))
        self._redacted = {number: redact(call) for number, call in self._transcribed.items()} if logged else {}

    def pair_at_same_time(self, likeness: Callable[[Call], object]) -> None:
        """Pairs each call in the transcript with one that is like it, and that was logged while it lasted."""
        queues = self._queues(likeness, self._logged)
        for number, call in list(self._redacted.items()):
            queue = queues[likeness(call)]
            while queue and _logged_at(self._logged[queue[0]]) < _seconds(call.started):
                queue.popleft()
            if queue and (call.ended is None or _logged_at(self._logged[queue[0]]) <= _seconds(call.ended)):
                self._pair(queue.popleft(), number)

    def pair_in_order(self, logged_before: datetime | None) -> None:
        """Pairs equal calls whatever their times, except for those that the transcript is too old to hold."""
        old_enough = [number for number, call in self._logged.items() if _logged_at(call) <= _seconds(logged_before)]
        queues = self._queues(_exact_likeness, old_enough)
        for number, call in list(self._redacted.items()):
            queue = queues[_exact_likeness(call)]
            if queue:
                self._pair(queue.popleft(), number)

    def unpaired(self) -> list[ToolCall]:
        return list(self._transcribed.values())

    def _queues(self, likeness: Callable[[Call], object], numbers: Iterable[int]) -> dict[object, deque[int]]:
        queues: dict[object, deque[int]] = defaultdict(deque)
        for number in numbers:
            queues[likeness(self._logged[number])].append(number)
        return queues

    def _pair(self, logged_number: int, transcribed_number: int) -> None:
        del self._redacted[transcribed_number]
        self.pairs.append(Ending(self._logged.pop(logged_number), self._transcribed.pop(transcribed_number)))


def _exact_likeness(call: Call) -> object:
    return call.tool, call.digest


def _loose_likeness(call: Call) -> object:
    """An agent may add or correct arguments after the model gave them, but not the command or the file."""
    return call.tool, text_at(call.args, "command"), PurePath(text_at(call.args, "file_path") or "").name


def _can_be_added(ending: Ending) -> bool:
    logged, transcribed = ending
    # With no id, a second ending would be taken for another call.
    can_be_joined = logged.id is not None or logged.outcome == "pending"
    return can_be_joined and transcribed.outcome != "unknown" and _is_news(logged, transcribed)


def _is_news(known: Call, later: Call | ToolCall) -> bool:
    """True if `later` gives an outcome that was not known, or turns a success into a failure."""
    if known.outcome == "ok":
        return later.outcome == "error"
    return known.outcome in ("pending", "unknown") and later.outcome not in ("pending", known.outcome)


def _logged_at(call: Call) -> float:
    return _seconds(call.started or call.ended)


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0
