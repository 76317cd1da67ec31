"""Works out how to get past refutations and open attempts: by trying again where the rules let a pass answer them,
and otherwise by an admin. It follows the conditions in `verify/retries.py`.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from attest.model.collectors.command import RunMethod
from attest.model.contract.types import Claim, OnConflict, Requirement
from attest.model.results.verdict import Finding
from attest.model.statements.subject import short_id
from attest.model.summary import clear_command
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.obstacles import Obstacle
from attest.workspace.verdicts.retry_commands import RetrySuggester

# How many of the newest obstacles are read from the log, and how many entries are named for an admin to clear.
_MAX_READ = 100
_MAX_CLEARINGS = 8


class NextStep(NamedTuple):
    """One line of advice. A command, if it has one, comes last.

    `role` is `own` for what whoever did the work can do, `admin` for what takes more authority, and `aside` for
    another way out that takes more authority and that is not needed.
    """

    text: str
    role: Literal["own", "admin", "aside"] = "own"


class Remedies(NamedTuple):
    """The commands that would answer some obstacles, and the obstacles that no command can."""

    retries: list[str]
    unanswerable: list[Finding]


def find_remedies(
    workspace: WorkspaceContext,
    suggester: RetrySuggester,
    claim_id: str,
    claim: Claim,
    requirement: Requirement | None,
    findings: Sequence[Finding],
) -> Remedies:
    """Sorts the obstacles of a requirement, or with None those that fit none of the claim's, by their remedy."""
    on_conflict = (requirement or claim).settings.on_conflict
    unanswerable = [finding for finding in findings if not may_be_answered(finding, on_conflict)]
    answerable = [finding for finding in findings if may_be_answered(finding, on_conflict)]
    with workspace.log.read() as reader:
        obstacles = [Obstacle.of(finding, reader.cited(finding.id)) for finding in answerable[-_MAX_READ:]]
    retries: list[str] = []
    for obstacle in obstacles:
        commands = []
        if requirement is not None or _can_be_tried_alone(obstacle):
            commands = suggester.commands_that_answer(claim_id, claim, requirement, obstacle)
        if not commands:
            unanswerable.append(obstacle.finding)
        retries += commands
    # A command that several need keeps its last place, since a pass in the asked scope is to come last.
    return Remedies(list(reversed(dict.fromkeys(reversed(retries)))), unanswerable)


def clearings(entry_ids: Sequence[str], preface: str, role: Literal["admin", "aside"]) -> list[NextStep]:
    """Returns the commands by which an admin clears these entries, the first of them after `preface`."""
    named = entry_ids[-_MAX_CLEARINGS:]
    prefaces = [preface, *["and"] * (len(named) - 1)]
    steps = [
        NextStep(f"{words}: {clear_command(entry_id)}", role) for words, entry_id in zip(prefaces, named, strict=False)
    ]
    if len(entry_ids) > len(named):
        steps.append(NextStep(f"and likewise {len(entry_ids) - len(named)} more, which --json lists", role))
    return steps


def show_step(findings: Sequence[Finding]) -> list[NextStep]:
    """Returns the command that shows the newest refutation, if there is one."""
    return [NextStep(f"attest show {short_id(finding.id)}") for finding in findings if finding.refutes][-1:]


def may_be_answered(finding: Finding, on_conflict: OnConflict) -> bool:
    """True if the contract lets a later pass answer this refutation, or end this attempt."""
    if finding.reason == "could-not-look":
        return True
    if finding.reason == "unfinished":
        return on_conflict != "refute"
    is_refuted_by_binding = finding.by is not None
    return on_conflict == "latest" and not is_refuted_by_binding


def _can_be_tried_alone(obstacle: Obstacle) -> bool:
    """True if a pass answers it although it fits no requirement, which holds for commands and for attempts."""
    return obstacle.finding.is_open_attempt or (obstacle.method is not None and obstacle.method.name == RunMethod.kind)
