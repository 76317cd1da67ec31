"""Acts on a run's hooked sessions from outside their events: for its supervisor, and for the agent's own check."""

from collections.abc import Iterator
from contextlib import contextmanager

from attest.workspace.agent_runs.hook_session import HookOptions, HookSession
from attest.workspace.agent_runs.run_log import logged_segments
from attest.workspace.agent_runs.session_state import all_sessions
from attest.workspace.context.context import WorkspaceContext


def close_open_sessions(workspace: WorkspaceContext, run: str, signer: str = "harness") -> None:
    """Closes the trajectory of each of a run's sessions that no stop has closed. Call it once the program has ended."""
    for session in _open_sessions(workspace, run, signer):
        session.close_trajectory()


@contextmanager
def calls_so_far_as_whole(workspace: WorkspaceContext, run: str | None, signer: str) -> Iterator[None]:
    """Closes a run's open trajectories for the block, so that its rules can be judged while the agent waits.

    They are opened again afterwards. The agent goes on, and only its stop can say that no call is missing.
    """
    sessions = [] if run is None else _open_sessions(workspace, run, signer)
    try:
        for session in sessions:
            session.close_trajectory(mid_turn=True)
        yield
    finally:
        for session in sessions:
            session.reopen_trajectory()


def _open_sessions(workspace: WorkspaceContext, run: str, signer: str) -> list[HookSession]:
    """Returns the run's sessions that are in a turn, or that have logged a call since they last stopped."""
    is_closed = {segment.stream: segment.partial is not None for segment in logged_segments(workspace, run)}
    sessions = []
    for state in all_sessions(workspace):
        if state.run != run or state.session_id is None:
            continue
        if state.turn is not None or not is_closed.get(state.session_id, False):
            sessions.append(HookSession(workspace, state.session_id, HookOptions(state.actor, signer, run=run)))
    return sessions
