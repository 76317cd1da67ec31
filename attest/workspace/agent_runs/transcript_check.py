"""Closes a hooked session's trajectory at a stop, after holding the hooks' record against the agent's transcript."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from attest.collect.traces.tool_call import ToolCall
from attest.errors import AttestError
from attest.model.statements import trajectory
from attest.workspace.agent_runs.recorder import Recorder
from attest.workspace.agent_runs.session_state import SessionState

if TYPE_CHECKING:
    from attest.collect.traces.trace import Trace


def close_trajectory(
    recorder: Recorder,
    state: SessionState,
    transcript: Path | None,
    logged_calls: Iterable[trajectory.Call],
    faults: list[str],
) -> None:
    """Logs that the calls so far are all, with what the agent's transcript can add.

    `logged_calls` are all that hooks have logged for the run, and `faults` are the gaps that failed hooks left.
    """
    usage = trajectory.Usage(seconds=round(max(0, state.seconds_worked()), 3))
    late_calls: list[ToolCall] = []
    trace = _read_transcript(transcript)
    if trace is not None and trace.is_session_transcript:
        # The agent is still stopping, so its transcript may well lack the end.
        if all(gap.only_unfinished for gap in trace.gaps):
            usage = structs.replace(usage, tokens=trace.tokens, cost_usd=trace.cost_usd)
        if trace.shares_ids_with_hooks:
            with suppress(AttestError):
                late_calls = _calls_that_hooks_missed(state, logged_calls, trace.calls)
    recorder.close(usage, faults, late_calls)


def _calls_that_hooks_missed(
    state: SessionState, logged_calls: Iterable[trajectory.Call], transcript_calls: list[ToolCall]
) -> list[ToolCall]:
    """Returns the calls whose end is not in the log, and those of this run that are not in it at all."""
    latest_outcomes = {call.id: call.outcome for call in logged_calls}
    missed = []
    for call in transcript_calls:
        if call.id in latest_outcomes:
            was_missed = latest_outcomes[call.id] == "pending"
        else:
            was_missed = call.started is not None and call.started.timestamp() >= state.began
        if was_missed:
            missed.append(call)
    return missed


def _read_transcript(path: Path | None) -> "Trace | None":
    """Returns None if there is no transcript, or if it cannot be read: the hooks' own record stands without it."""
    from attest.collect.traces.reader import read_trace

    if path is None:
        return None
    try:
        return read_trace(path)
    except AttestError:
        return None
