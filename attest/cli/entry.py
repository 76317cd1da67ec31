"""Where the program `attest` starts. A supervised hook is answered before any other part of attest is loaded."""

import os
import sys


def main() -> None:
    """Runs the command in `sys.argv`, and ends the process with its exit status."""
    if "ATTEST_SUPERVISOR" in os.environ:
        from attest.agents.supervisor.client import pass_on_event

        status = pass_on_event(sys.argv[1:])
        if status is not None:
            os._exit(status)  # All is written, and taking the interpreter apart would only add to the wait.
    from attest.cli import main as command_line

    command_line.main()
