"""Reads SWE-agent's trajectories, in which each step is a command line and what it printed."""

from collections.abc import Iterable, Sequence
from typing import Any

from attest.collect.traces.tool_call import ToolCall
from attest.collect.traces.trace import UNFINISHED, Trace, parse_amount, some_record_has, sum_amounts
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig, list_at, text_at

_EDITORS = ("edit", "insert", "str_replace_editor")
_REJECTED_EDIT = "Your proposed edit has introduced new syntax error"


def recognises(head: Sequence[Any]) -> bool:
    """True if some record has a trajectory."""
    return some_record_has(head, "trajectory")


def read(records: Iterable[Any]) -> Trace:
    """Reads the steps, tokens and cost of the one run that was picked from a file."""
    [run] = records
    trace = Trace("swe-agent")
    if not dig(run, "info", "exit_status"):
        trace.gaps.append(UNFINISHED)
    for step in list_at(run, "trajectory"):
        action = (text_at(step, "action") or "").strip()
        if action:
            trace.calls.append(_call(action, step.get("observation")))
    # It writes zero where it did not count.
    stats = dig(run, "info", "model_stats")
    tokens = sum_amounts([dig(stats, "tokens_sent"), dig(stats, "tokens_received")])
    trace.tokens = int(tokens or 0) or None
    trace.cost_usd = parse_amount(dig(stats, "instance_cost")) or None
    return trace


def _call(action: str, observation: Any) -> ToolCall:
    # The format has no exit codes. An editor's answer is SWE-agent's own, and any other is what a command printed.
    tool = action.split()[0]
    was_rejected = tool in _EDITORS and str(observation).lstrip().startswith(_REJECTED_EDIT)
    outcome: CallOutcome = "error" if was_rejected else "unknown"
    return ToolCall(tool=tool, args={"command": action}, outcome=outcome, result=observation)
