"""A run's many items of trajectory, put together as one list of calls."""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct, structs

from attest.model.statements.trajectory import TRACE, Call, Segment, Usage
from attest.verify.standing import Item


class Step(Struct):
    """`item` is the first that told of the call. `retold` is the call wherever others give it other arguments."""

    call: Call
    item: Item
    retold: list[Call] = []


class Trajectory(Struct, frozen=True):
    """`closers` is each stream's last item. `gaps` is empty only if the record is whole."""

    steps: list[Step]
    closers: list[Item]
    gaps: list[str]
    usage: Usage
    # What is known to have been used, even where the total is not.
    at_least: dict[str, float]


def assemble(parts: Sequence[tuple[Item, Segment]]) -> Trajectory:
    """`parts` are in log order. A call that several items tell of is one call."""
    steps: list[Step] = []
    by_id: dict[object, Step] = {}
    waiting: dict[object, deque[Step]] = defaultdict(deque)
    streams: dict[str, list[tuple[Item, Segment]]] = defaultdict(list)
    for item, segment in parts:
        streams[segment.stream].append((item, segment))
        for call in segment.calls:
            key = segment.stream, call.id, call.tool, None if call.id else call.digest
            ends_one = call.id is None and call.outcome in ("ok", "error", "unknown") and waiting[key]
            if known := waiting[key].popleft() if ends_one else by_id.get(key):
                known.retold += [call] * (call.digest != known.call.digest and call.args is not None)
                known.call = _joined(known.call, call, item.evidence.provenance.capture_method.name == TRACE)
                continue
            steps.append(step := Step(call, item))
            if call.id is not None:
                by_id[key] = step
            elif call.outcome == "pending":
                waiting[key].append(step)
    for step in steps:
        if step.call.outcome == "pending":
            step.call = structs.replace(step.call, outcome="unknown")
    if all(each.call.started for each in steps):
        steps.sort(key=lambda each: each.call.started or 0)
    used = {name: [_most(each, name) for each in streams.values()] for name in Usage.__struct_fields__}
    return Trajectory(
        steps=steps,
        closers=[each[-1][0] for each in streams.values()],
        gaps=[gap for each in streams.values() for gap in _gaps(each[-1][1])] if streams else ["none is logged"],
        usage=Usage(**{name: sum(each) for name, each in used.items() if _is_known(streams.values(), name)}),
        at_least={name: sum(filter(None, each)) for name, each in used.items()},
    )


def _joined(old: Call, new: Call, from_a_trace: bool) -> Call:
    # A transcript writes a refusal as an error. Anyone who watched it end knows that it ran after all.
    refused = old.outcome == "refused" and new.outcome == "error" and from_a_trace
    outcome = min(old.outcome, new.outcome, key=("error", "ok", "refused", "unknown", "pending").index)
    return structs.replace(
        old,
        outcome="refused" if refused else outcome,
        error=old.error or new.error,
        started=old.started or new.started,
        ended=old.ended or new.ended,
        reads=[*old.reads, *(each for each in new.reads if each not in old.reads)],
    )


def _is_known(streams: Collection[list[tuple[Item, Segment]]], name: str) -> bool:
    """An amount from an earlier item says nothing of the total."""
    return bool(streams) and all(getattr(each[-1][1], name) is not None for each in streams)


def _most(stream: list[tuple[Item, Segment]], name: str) -> Any:
    return max((value for _, each in stream if (value := getattr(each, name)) is not None), default=None)


def _gaps(last: Segment) -> list[str]:
    if last.partial is None:
        return ["it is still open; it closes when the actor stops"]
    return (last.gaps or ["it is partial"]) if last.partial else []
