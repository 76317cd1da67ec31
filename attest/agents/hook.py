"""Answers one event of an agent's. A fault is said aloud, denies the call that it is about, and never passes."""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from attest.agents.dialects import DIALECTS, Dialect, Event
from attest.errors import AttestError
from attest.workspace.agent_runs.hook_session import MAX_RETURNS, Session, Setup, Stop, note_fault
from attest.workspace.context.context import WorkspaceContext

_KEPT_OUTPUT = 16 << 10
_PROJECT_VARIABLES = ("CLAUDE_PROJECT_DIR", "CURSOR_PROJECT_DIR", "GEMINI_PROJECT_DIR")
# Every agent shows this status's standard error to the user. Status 2 would block, and at a stop for ever.
FAULT_EXIT = 1


class Answer(Struct, frozen=True):
    """`notice` goes to standard error."""

    reply: dict[str, Any]
    notice: str | None = None
    exit_code: int = 0


def answer(text: bytes, setup: Setup) -> Answer:
    dialect = DIALECTS[setup.actor]
    try:
        event = dialect.read(text)
    except AttestError as error:
        with suppress(AttestError, OSError):
            note_fault(_workspace(Path()), None, error.code)
        return Answer({}, _fault_text(error), FAULT_EXIT)
    if event.moment is None:
        return Answer({})
    session = None
    try:
        with closing(_workspace(event.directory)) as workspace:
            if not workspace.locations.exists:
                raise AttestError(
                    "no-workspace", f"there is no attest workspace in {workspace.root}", "run `attest init`"
                )
            session = Session(workspace, event.session, setup)
            return _handle(dialect, event, session)
    except Exception as error:
        return _fault(dialect, event, session, error)


def _workspace(directory: Path) -> WorkspaceContext:
    """The agent may have changed into any directory, so its project's comes first."""
    places = [*filter(None, map(os.environ.get, _PROJECT_VARIABLES)), ".", str(directory)]
    sites = (WorkspaceContext.near(each) for each in places if os.path.isdir(each))
    return next((each for each in sites if each.locations.exists), None) or WorkspaceContext.near()


def _handle(dialect: Dialect, event: Event, session: Session) -> Answer:
    directory = event.directory.resolve() if event.directory.is_dir() else session.workspace.cwd
    if event.moment == "prompt" and (run := session.prompt()):
        from attest.agents.feedback import briefing

        return Answer(dialect.brief(event, briefing(session.workspace.contracts.load(None, run), run)))
    if event.moment == "before" and (refusal := session.before(event.call, directory)):
        return Answer(dialect.deny(event, f"attest: {refusal}. The attempt is on record; find another way."))
    if event.moment in ("after", "failed"):
        session.after(event.call, directory)
    if event.moment == "stop":
        printed = bytearray()

        def keep(data: bytes) -> None:
            printed[:] = (printed + data)[-_KEPT_OUTPUT:]

        stop = session.stop(event.transcript, keep, busy=event.busy)
        return _at_stop(dialect, event, session.workspace, stop, printed.decode(errors="replace"))
    return Answer(dialect.carry_on(event))


def _at_stop(dialect: Dialect, event: Event, workspace: WorkspaceContext, stop: Stop, printed: str) -> Answer:
    from attest.agents import feedback

    verdict, contract = stop.verdict, workspace.contracts.load(None, stop.run)
    if verdict is None:
        said = "nothing changed, so nothing was checked" + (
            f"; it was last {stop.last_status}" if stop.last_status else ""
        )
    elif stop.send_back:
        head = f"attest: this work is {verdict.status}, so it is not done (check {stop.returns} of {MAX_RETURNS + 1})."
        failed = any(
            each.refutes
            for claim in verdict.claims
            for one in claim.requirements
            if not one.rule
            for each in one.evidence
        )
        output = feedback.last_output(workspace.config.redactor(contract.redact).text(printed)) if failed else []
        lines = [head, *feedback.what_is_wrong(verdict), *output, "Fix the cause. " + feedback.how_to_give_up(stop.run)]
        return Answer(dialect.send_back("\n".join(lines)))
    else:
        unmet = [*map(feedback.in_brief, verdict.claims), *(each.message for each in verdict.integrity.problems)]
        unmet = list(filter(None, unmet))
        said = (
            f"{verdict.status}"
            if verdict
            else f"NOT VERIFIED, {verdict.status}: {'; '.join(unmet) or 'by its own word'}"
        )
        said += ", with tasks still running" * event.busy + f". See: attest verify --dry-run --run {stop.run}"
    return Answer(dialect.carry_on(event, f"attest: {said}"), said)


def _fault(dialect: Dialect, event: Event, session: Session | None, error: Exception) -> Answer:
    text = _fault_text(error)
    if session is None:
        # With committed settings and no workspace, a new clone's agent must be able to work, and run `init`.
        return Answer(dialect.carry_on(event, f"attest: {text}"), text, 0 if event.moment == "before" else FAULT_EXIT)
    if event.moment == "before":
        return Answer(dialect.deny(event, f"attest: {text}. It cannot record this call, so tell the user."), text)
    if event.moment == "stop":
        try:
            again = session.may_send_back()
        except (AttestError, OSError):
            again = not event.again
        if again:
            return Answer(
                dialect.send_back(f"attest: {text}. If your work caused that, undo it; else tell the user."), text
            )
    elif event.moment != "prompt":
        note_fault(session.workspace, event.session, error.code if isinstance(error, AttestError) else "internal-error")
    return Answer(dialect.carry_on(event, f"attest: {text}"), text, FAULT_EXIT)


def _fault_text(error: Exception) -> str:
    cause = str(error) if isinstance(error, AttestError | OSError) else f"unexpected {type(error).__name__}: {error}"
    return f"NOT VERIFIED, the hook failed: {cause}"
