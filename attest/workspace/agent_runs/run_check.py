"""Checks an agent's work. A stop, MCP's `run_checks` and the supervisor all come here."""

from attest.model.results.verdict import Verdict
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.check import CheckOptions, check
from attest.workspace.verdicts.verify import VerifyOptions


def check_work(workspace: WorkspaceContext, verify_options: VerifyOptions, check_options: CheckOptions) -> Verdict:
    """Runs the contract's checks on the work of the run that `verify_options` names, and returns the verdict."""
    return check(workspace, verify_options, check_options)
