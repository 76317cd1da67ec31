"""Reads back what is logged about a run: its calls, and how its work stood in each checkout."""

from collections.abc import Iterator

import msgspec

from attest.model.statements import trajectory
from attest.model.statements.predicates import Evidence
from attest.model.statements.subject import NAME, RUN, Subject
from attest.verify.integrity import VerifiedEntry
from attest.workspace.context.context import WorkspaceContext


def entries_of(workspace: WorkspaceContext, run: str, since: int = 0) -> list[VerifiedEntry]:
    """Returns the entries about a run, from the log's index `since` on."""
    with workspace.log.read() as reader:
        return reader.about(Subject.labelled(RUN, run).ref, since=since)


def logged_segments(workspace: WorkspaceContext, run: str, since: int = 0) -> Iterator[trajectory.Segment]:
    """Yields what hooks have logged for a run, from the log's index `since` on."""
    for entry in entries_of(workspace, run, since):
        evidence = entry.predicate
        if isinstance(evidence, Evidence) and evidence.provenance.capture_method.name == trajectory.HOOK:
            yield msgspec.convert(evidence.facts, trajectory.Segment)


def logged_calls(
    workspace: WorkspaceContext, run: str, since: int = 0, stream: str | None = None
) -> Iterator[trajectory.Call]:
    """Yields the calls in `logged_segments`, of one session's `stream` or of all."""
    for segment in logged_segments(workspace, run, since):
        if stream in (None, segment.stream):
            yield from segment.calls


def results_subject(run: str) -> Subject:
    """Returns the further subject of a run's worktree results, which finds them without reading all its calls."""
    return Subject.labelled(NAME, f"worktrees of {run}")


def worktree_results(workspace: WorkspaceContext, run: str) -> list[trajectory.WorktreeResult]:
    """Returns the results for this project's checkouts that a verdict on the run would count, newest first."""
    subject = Subject.labelled(RUN, run)
    with workspace.log.read() as reader:
        entries = reader.about(results_subject(run).ref)
        if not entries:
            return []
        revocations = reader.closure([ref for entry in entries for ref in entry.links.leads_to])

    from attest.verify.entry_index import EntryIndex
    from attest.verify.worktrees import standing_results

    standing = standing_results(EntryIndex([*entries, *revocations], workspace.config.trust(), {}), subject)
    return [result for item, result in standing if item.evidence.provenance.project in (None, workspace.project())]
