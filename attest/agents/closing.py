"""Tells the user how an agent's work stands when it ends, by what attest observed and not by what the agent says."""

import os
import shlex
from datetime import timedelta

from attest.agents.feedback import status_for_user
from attest.model.results.verdict import Verdict
from attest.model.statements.question import RUN_KEY
from attest.model.times import format_duration
from attest.report.text import escape_unprintable
from attest.wording import plural
from attest.workspace.agent_runs.hook_session import UNFINISHED, HookOptions, StopDecision
from attest.workspace.agent_runs.observed import known_failure, observed_counts
from attest.workspace.agent_runs.run_check import place_judged
from attest.workspace.context.context import WorkspaceContext

_MAX_REASON = 200


def observed_line(workspace: WorkspaceContext, verdict: Verdict) -> str:
    """Returns what a verdict's items show, such as "tests: 41 passed, 2 added, 1 changed; 3 files changed", or ""."""
    counts = observed_counts(workspace, verdict)
    parts = []
    for kind, by_result in (("tests", counts.tests), ("commands", counts.commands)):
        if by_result:
            parts.append(f"{kind}: " + ", ".join(f"{count:,} {result}" for result, count in by_result.items()))
    if counts.changed_files is not None:
        parts.append(f"{plural(counts.changed_files, 'file')} changed")
    return "; ".join(parts)


def closing_message(workspace: WorkspaceContext, verdict: Verdict) -> str:
    """Returns one line on a verdict of `check_work`: its status and place, what was observed, and how to see more."""
    sentences = [status_for_user(verdict)]
    if verdict:
        sentences += verdict.notes
    observed = observed_line(workspace, verdict)
    if observed:
        sentences.append(f"Observed {observed}")
    if verdict.question is not None and RUN_KEY in verdict.question.scope:
        command = shlex.join(["attest", "verify", "--dry-run", "--run", verdict.question.scope[RUN_KEY]])
        place = place_judged(workspace, verdict)
        if place is not workspace:
            command = f"cd {shlex.quote(os.fspath(place.root))} && {command}"
        sentences.append(f"See: {command}")
    return escape_unprintable(". ".join(sentence[:1].upper() + sentence[1:] for sentence in sentences))


def message_at_stop(workspace: WorkspaceContext, decision: StopDecision, options: HookOptions, *, is_busy: bool) -> str:
    """Returns the line for an agent that is let go. `is_busy` says that it left tasks running."""
    if decision.out_of_time:
        limit = format_duration(timedelta(seconds=options.timeout))
        message = (
            f"NOT VERIFIED, the checks were stopped before they had finished, which is no failure of theirs. An agent"
            f" waits only so long (`attest hook install --timeout`, now {limit}). To finish them:"
            f" attest check --run {shlex.quote(decision.run)}"
        )
    elif decision.verdict is None:
        message = _nothing_checked(workspace, decision, options)
    else:
        message = closing_message(workspace, decision.verdict)

    remarks = ["the agent left tasks still running"] if is_busy else []
    admission = decision.admission
    if admission is not None:
        reason = f" ({escape_unprintable(admission.reason)[:_MAX_REASON]})" if admission.reason else ""
        remarks.append(f"the agent reported {admission.state}{reason}")
    return ". ".join([*remarks, message])


def _nothing_checked(workspace: WorkspaceContext, decision: StopDecision, options: HookOptions) -> str:
    message = "nothing changed, so nothing was checked"
    if decision.last_status == UNFINISHED:
        message += "; NOT VERIFIED, since the last check did not finish"
    elif decision.last_status:
        message += f"; it was last {decision.last_status}"
    failure = known_failure(workspace, workspace.contracts.load(None, decision.run), options.gate)
    if failure is None:
        return message
    refuted = ", ".join(claim.id for claim in failure.claims if any(finding.refutes for finding in claim.evidence))
    observed = observed_line(workspace, failure)
    message += f". NOT VERIFIED, {refuted} last failed on this very tree"
    return f"{message} ({observed})" if observed else message
