"""Finds the checkouts in which a run has worked, and leaves out those that someone else is working in.

A checkout that has changed since the run began is the run's, unless there is a sign that it is not. So a program with
no hooks, or one that keeps quiet, answers for its worktrees too.
"""

import json
import os
import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from attest.errors import AttestError
from attest.log.index import start_key
from attest.model.statements.predicates import RunStart
from attest.model.statements.subject import RUN, Subject
from attest.model.statements.trajectory import Call, Changes
from attest.subjects.checkouts import Checkout, checkout_name
from attest.workspace.agent_runs.run_log import logged_calls, worktree_results
from attest.workspace.agent_runs.session_state import all_sessions
from attest.workspace.capture.runs import changes_since
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.run_origins import baseline_at_start, checkouts_at_start

# How many of the newest runs are looked at, and for how long one that is silent and has no verdict may be going on.
_MAX_RUNS = 50
_LONGEST_SILENCE = timedelta(hours=24)
# A file's time comes from a coarser clock than a call's.
_CLOCK_TICK_SECONDS = 0.02
# It is broad, since a wrong match only has one more checkout judged. Rust keeps tests in any source file.
_MAY_HOLD_TESTS = re.compile(r"test|spec|\.rs$", re.IGNORECASE)


class Place(Struct, frozen=True):
    """A checkout by its name, the workspace as it is seen from there, and what the run has changed in it."""

    name: str
    workspace: WorkspaceContext
    changes: Changes


def place_of(workspace: WorkspaceContext, run: str) -> Place:
    """Describes the checkout that the workspace is in."""
    changes = msgspec.convert(changes_since(workspace, run).facts, Changes)
    return Place(checkout_name(workspace.tree.top), workspace, changes)


def other_places(workspace: WorkspaceContext, run: str) -> list[Place]:
    """Returns the other checkouts that a run has changed. Raises if one that may be among them cannot be read."""
    checkouts = workspace.other_checkouts()
    start = workspace.contracts.start_of(run) if checkouts else None
    if start is None:
        return []
    finder = _PlaceFinder(workspace, run, start)
    return [place for place in map(finder.place_if_worked_in, checkouts) if place is not None]


def has_tests_of_run(place: Place, workspace: WorkspaceContext, run: str) -> bool:
    """True if a place has each test file that the workspace's checkout had when the run began, or started with it."""
    start = workspace.contracts.start_of(run)
    assert start is not None
    files = baseline_at_start(workspace, start).files
    # Only git's own entries have a mode before their id. It leaves ignored files behind.
    tests = {(name, state) for name, state in files.items() if " " in state and _MAY_HOLD_TESTS.search(name)}
    lacking = tests - baseline_at_start(place.workspace, start).files.items()
    if not lacking:
        return True
    with place.workspace.tree.watch(keep=False) as watch:
        return lacking <= watch.listing().items()


class _PlaceFinder:
    """Decides, for each other checkout, whether one run answers for it."""

    def __init__(self, workspace: WorkspaceContext, run: str, start: RunStart) -> None:
        self._workspace = workspace
        self._run = run
        self._start = start
        self._at_start = checkouts_at_start(workspace, start)
        self._sessions = all_sessions(workspace)
        self._own_sessions = [state for state in self._sessions if state.run == run]
        # Where it began, where its events say that it went, and where it has something to answer for already.
        self._known = {name for state in self._own_sessions for name in state.visited}
        self._known.update(result.name for result in worktree_results(workspace, run) if result.unmet)
        if self._at_start is not None:
            self._known.add(self._at_start.home)

    def place_if_worked_in(self, checkout: Checkout) -> Place | None:
        is_known = checkout.name in self._known
        if not is_known and not self._may_be_own(checkout.name):
            return None
        place = place_of(self._workspace.in_checkout(checkout.top), self._run)
        if not place.changes.changed_files:
            return None
        if not is_known and self._was_changed_by_hand(checkout, place.changes.changed_files):
            return None
        return place

    def _may_be_own(self, name: str) -> bool:
        """False if another run is at work there, or if nobody can tell what was there before this one."""
        if self._at_start is None:
            return False
        was_unreadable = name in self._at_start.others and self._at_start.others[name] is None
        return not was_unreadable and name not in self._used_by_other_runs

    @cached_property
    def _used_by_other_runs(self) -> set[str]:
        names: set[str] = set()
        for run, start in self._runs_going_on():
            names.update(name for state in self._sessions if state.run == run for name in state.visited)
            try:
                at_start = checkouts_at_start(self._workspace, start)
            except AttestError:
                continue  # Its snapshot was erased.
            if at_start is not None:
                names.add(at_start.home)
        return names

    def _runs_going_on(self) -> list[tuple[str, RunStart]]:
        """Returns the other runs that have been at work since this one began. One that an agent began is no excuse."""
        own_ref = Subject.labelled(RUN, self._run).ref
        runs = []
        with self._workspace.log.read() as reader:
            began_at = next(reader.newest(["run"], mentioning=start_key(own_ref))).index
            for entry in islice(reader.newest(["run"]), _MAX_RUNS):
                run, start = entry.subjects[0], entry.predicate
                if run.ref == own_ref or not isinstance(start, RunStart):
                    continue
                has_hooks = any(state.run == run.name for state in self._sessions)
                is_recent = datetime.now(UTC) - start.observed_at < _LONGEST_SILENCE
                has_verdict = next(reader.newest(["verdict"], mentioning=run.ref), None) is not None
                may_work_in_silence = is_recent and not (has_hooks or has_verdict)
                is_going_on = may_work_in_silence or bool(reader.about(run.ref, since=began_at))
                if is_going_on and self._workspace.contracts.pin_counts(run.name, start, reader):
                    runs.append((run.name, start))
        return runs

    def _was_changed_by_hand(self, checkout: Checkout, changed_files: Collection[str]) -> bool:
        """True if a checkout is older than the run, no call names it, and a file changed while no call was running.

        That takes the word of the hooks, so it holds only for a run that they began. A launcher may not trust them.
        """
        assert self._at_start is not None
        if checkout.name not in self._at_start.others or not self._own_sessions:
            return False
        if any(state.launched for state in self._own_sessions):
            return False
        calls = list(logged_calls(self._workspace, self._run))
        folder_name = json.dumps(checkout.top.name)[1:-1]
        own_top = json.dumps(str(self._workspace.tree.top))[1:-1]
        # A nested worktree's own path names the checkout around it.
        if any(folder_name in json.dumps(call.args).replace(own_top, "") for call in calls):
            return False
        spans = list(_spans_of(calls))
        times = (_time_of_change(checkout.top / name) for name in changed_files)
        return any(not any(began <= time <= ended for began, ended in spans) for time in times)


def _spans_of(calls: list[Call]) -> Iterator[tuple[float, float]]:
    """Yields when each call began and ended. One whose end is not logged may still be running."""
    running: dict[object, list[float]] = {}
    for call in calls:
        starts = running.setdefault(call.id or (call.tool, call.digest), [])
        if call.started is not None and call.outcome != "refused" and (call.outcome == "pending" or not starts):
            starts.append(call.started.timestamp() - _CLOCK_TICK_SECONDS)
        if call.outcome != "pending" and call.ended is not None and starts:
            yield starts.pop(0), call.ended.timestamp()
    for starts in running.values():
        yield from ((began, float("inf")) for began in starts)


def _time_of_change(path: Path) -> float:
    """Returns when a file last changed, by the time that no program can set. For a deleted one it is its folder's."""
    nearest = next(candidate for candidate in (path, *path.parents) if os.path.lexists(candidate))
    return nearest.lstat().st_ctime
