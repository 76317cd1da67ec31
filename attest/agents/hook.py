"""Answers one event from an agent's hooks. A fault is reported, denies the call that it is about, and never passes."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from attest.collect.traces.dialects import DIALECTS, Dialect, HookEvent, HookReply
from attest.collect.traces.tool_call import ToolCall
from attest.errors import AttestError
from attest.workspace.agent_runs.hook_session import MAX_SEND_BACKS, HookOptions, HookSession
from attest.workspace.agent_runs.session_state import note_fault
from attest.workspace.context.context import WorkspaceContext

if TYPE_CHECKING:
    from attest.model.results.verdict import Verdict

_KEPT_OUTPUT_BYTES = 16 << 10
# Every agent shows this status's standard error to the user. Status 2 would block, and at a stop for ever.
FAULT_EXIT = 1


class HookAnswer(Struct, frozen=True):
    """What the hook's process prints and returns. `reply` goes to standard output, and `notice` to standard error."""

    reply: HookReply
    notice: str | None = None
    exit_code: int = 0


def answer_hook_event(
    text: bytes, options: HookOptions, open_workspace: Callable[[], WorkspaceContext] | None = None
) -> HookAnswer:
    """Records one event of the agent `options.actor`, and returns the answer. A failure becomes an answer too.

    With `open_workspace`, the event has no say in which workspace is used. What it returns is closed afterwards.
    """
    dialect = DIALECTS[options.actor]
    try:
        event = dialect.read_event(text)
    except AttestError as error:
        with suppress(AttestError, OSError), closing(_open(open_workspace, Path())) as workspace:
            note_fault(workspace, None, error.code)
        return HookAnswer({}, _fault_text(error), FAULT_EXIT)
    if event.moment is None:
        return HookAnswer({})
    session = None
    try:
        with closing(_open(open_workspace, event.directory)) as workspace:
            if not workspace.locations.exists:
                message = f"there is no attest workspace in {workspace.root}"
                raise AttestError("no-workspace", message, "run `attest init`")
            session = HookSession(workspace, event.session_id, options)
            return _answer_event(dialect, event, session)
    except Exception as error:
        if session is None:
            return _answer_without_workspace(dialect, event, error)
        return _answer_fault(dialect, event, session, error)


def _open(open_workspace: Callable[[], WorkspaceContext] | None, event_directory: Path) -> WorkspaceContext:
    return _find_workspace(event_directory) if open_workspace is None else open_workspace()


def _find_workspace(event_directory: Path) -> WorkspaceContext:
    """Looks from the agent's project, then from here, then from where the agent is: it may have gone anywhere."""
    variables = [dialect.project_variable for dialect in DIALECTS.values() if dialect.project_variable]
    projects = [os.environ[variable] for variable in variables if os.environ.get(variable)]
    for directory in (*projects, ".", str(event_directory)):
        if os.path.isdir(directory):
            workspace = WorkspaceContext.near(directory)
            if workspace.locations.exists:
                return workspace
    return WorkspaceContext.near()


def _answer_event(dialect: Dialect, event: HookEvent, session: HookSession) -> HookAnswer:
    directory = event.directory.resolve() if event.directory.is_dir() else session.workspace.cwd
    call = ToolCall(event.tool, event.arguments, event.call_id, event.outcome, event.result, mcp=event.mcp)
    match event.moment:
        case "prompt":
            new_run = session.on_prompt()
            if new_run:
                from attest.agents.feedback import briefing

                contract = session.workspace.contracts.load(None, new_run)
                return HookAnswer(dialect.add_context(event, briefing(contract, new_run)))
        case "before":
            refusal = session.before_call(call, directory)
            if refusal:
                reason = f"attest: {refusal}. The attempt is on record; find another way."
                return HookAnswer(dialect.deny(event, reason))
        case "after" | "failed":
            session.after_call(call, directory)
        case "stop":
            return _answer_stop(dialect, event, session)
    return HookAnswer(dialect.carry_on(event))


def _answer_stop(dialect: Dialect, event: HookEvent, session: HookSession) -> HookAnswer:
    from attest.agents import feedback
    from attest.workspace.verdicts.verify import VerifyOptions

    printed = bytearray()

    def keep_tail(data: bytes) -> None:
        printed.extend(data)
        del printed[:-_KEPT_OUTPUT_BYTES]

    decision = session.on_stop(event.transcript, keep_tail, has_background_tasks=event.has_background_tasks)
    verdict = decision.verdict
    contract = session.workspace.contracts.load(None, decision.run)

    if verdict is not None and decision.send_back:
        progress = f"check {decision.times_sent_back} of {MAX_SEND_BACKS + 1}"
        lines = [f"attest: this work is {verdict.status}, so it is not done ({progress})."]
        judged_by = verdict.question.contract if verdict.question else None
        options = VerifyOptions(run=decision.run, contract=None if judged_by == contract.digest else judged_by)
        lines += feedback.what_is_wrong(session.workspace, options, verdict)
        if _has_failed_check(verdict):
            redactor = session.workspace.config.redactor(contract.redact)
            lines += feedback.last_output(redactor.text(printed.decode(errors="replace")))
        lines.append(feedback.how_to_go_on(decision.run, awaits_approval=decision.awaits_approval))
        return HookAnswer(dialect.send_back("\n".join(lines)))

    if verdict is None:
        notice = "nothing changed, so nothing was checked"
        if decision.last_status:
            notice += f"; it was last {decision.last_status}"
    else:
        notice = feedback.status_for_user(verdict)
        if event.has_background_tasks:
            notice += ", with tasks still running"
        notice += f". See: attest verify --dry-run --run {decision.run}"
    return HookAnswer(dialect.carry_on(event, f"attest: {notice}"), notice)


def _has_failed_check(verdict: "Verdict") -> bool:
    """True if something is refuted for which the checks' output may help. A rule or a baseline prints nothing."""
    from attest.model.collectors.baseline import BASELINE_TYPE

    requirements = [requirement for claim in verdict.claims for requirement in claim.requirements]
    checks = [requirement for requirement in requirements if not requirement.rule and requirement.type != BASELINE_TYPE]
    return any(finding.refutes for requirement in checks for finding in requirement.evidence)


def _answer_without_workspace(dialect: Dialect, event: HookEvent, error: Exception) -> HookAnswer:
    """Warns, and denies nothing. A new clone may have committed hooks, and its agent must be able to run `init`."""
    text = _fault_text(error)
    exit_code = 0 if event.moment == "before" else FAULT_EXIT
    return HookAnswer(dialect.carry_on(event, f"attest: {text}"), text, exit_code)


def _answer_fault(dialect: Dialect, event: HookEvent, session: HookSession, error: Exception) -> HookAnswer:
    """Denies a call that cannot be recorded, refuses a stop that cannot be checked, and notes a result that is lost."""
    text = _fault_text(error)
    if event.moment == "before":
        reason = f"attest: {text}. It cannot record this call, so tell the user."
        return HookAnswer(dialect.deny(event, reason), text)
    if event.moment == "stop" and _may_send_back_after_fault(event, session):
        reason = f"attest: {text}. If your work caused that, undo it; else tell the user."
        return HookAnswer(dialect.send_back(reason), text)
    if event.moment in ("after", "failed"):
        code = error.code if isinstance(error, AttestError) else "internal-error"
        note_fault(session.workspace, event.session_id, code)
    return HookAnswer(dialect.carry_on(event, f"attest: {text}"), text, FAULT_EXIT)


def _may_send_back_after_fault(event: HookEvent, session: HookSession) -> bool:
    try:
        return session.count_send_back()
    except (AttestError, OSError):
        # Our own count is out of reach, so only the agent's word can prevent an endless loop.
        return not event.was_sent_back


def _fault_text(error: Exception) -> str:
    cause = str(error) if isinstance(error, AttestError | OSError) else f"unexpected {type(error).__name__}: {error}"
    return f"NOT VERIFIED, the hook failed: {cause}"
