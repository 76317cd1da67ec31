"""Tells what changed between a session's turns from what changed in them, in every checkout that its run works in."""

import msgspec

from attest.collect.tree.run_changes import differing_paths
from attest.model.statements.subject import content_ref
from attest.workspace.agent_runs.places import other_places, place_of
from attest.workspace.agent_runs.session_state import SessionState
from attest.workspace.capture import runs
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.run_origins import read_baseline


class RunChanges:
    """What a run has changed by the moment at which this is made."""

    def __init__(self, workspace: WorkspaceContext, run: str) -> None:
        self._workspace = workspace
        self._run = run
        self._home = place_of(workspace, run)
        self._others = other_places(workspace, run)

    def digest(self) -> str:
        """Returns a digest that changes with each tree, and with any ignored file that the contract guards."""
        # The other facts list what nobody watches, in which a new file is no edit.
        names = ("first", "last", "changed_files", "lost_work")
        watched = {name: getattr(self._home.changes, name) for name in names}
        for place in self._others:
            watched[f"worktree {place.name}"] = [getattr(place.changes, name) for name in names]
        return content_ref(msgspec.json.encode(watched))

    def note_at_stop(self, state: SessionState) -> None:
        """Keeps the digest, and a listing of each checkout, in the state of a session that stops."""
        state.seen = self.digest()
        state.listing = self._keep_listing(self._workspace)
        state.other_listings = {place.name: self._keep_listing(place.workspace) for place in self._others}

    def paths_changed_since_stop(self, state: SessionState) -> dict[str, set[str]]:
        """Returns the files that differ from what `note_at_stop` kept, by the name of each checkout that it listed."""
        changed = {self._home.name: self._paths_changed(self._workspace, state.listing)}
        for place in self._others:
            if place.name in state.other_listings:
                changed[place.name] = self._paths_changed(place.workspace, state.other_listings[place.name])
        return changed

    def _keep_listing(self, place: WorkspaceContext) -> str:
        return self._workspace.snapshots.put(msgspec.json.encode(runs.baseline_now(place, self._run)))

    def _paths_changed(self, place: WorkspaceContext, listing: str | None) -> set[str]:
        files_at_stop = read_baseline(self._workspace, listing).files if listing else {}
        return differing_paths(files_at_stop, runs.baseline_now(place, self._run).files)
