"""Signed evidence, an append-only log, and verdicts that a stranger can recompute offline.

The names in `__all__` are the public API. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from attest.version import __version__

if TYPE_CHECKING:
    from attest.errors import AttestError, IntegrityError
    from attest.model.results.verdict import Verdict
    from attest.model.vocabulary import Status
    from attest.workspace.agent_runs.python_harness import Run, SpanExporter, tool
    from attest.workspace.api import Workspace
    from attest.workspace.capture.evidence import Captured
    from attest.workspace.receipts.verify import verify_receipt

__all__ = [
    "AttestError",
    "Captured",
    "IntegrityError",
    "Run",
    "SpanExporter",
    "Status",
    "Verdict",
    "Workspace",
    "__version__",
    "tool",
    "verify_receipt",
]

# Loaded on first use, so that each command pays only for what it needs.
_HOMES = {
    "AttestError": "errors",
    "IntegrityError": "errors",
    "Status": "model.vocabulary",
    "Verdict": "model.results.verdict",
    "Workspace": "workspace.api",
    "Captured": "workspace.capture.evidence",
    "Run": "workspace.agent_runs.python_harness",
    "SpanExporter": "workspace.agent_runs.python_harness",
    "tool": "workspace.agent_runs.python_harness",
    "verify_receipt": "workspace.receipts.verify",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'attest' has no attribute {name!r}")
        return getattr(import_module(f"attest.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
