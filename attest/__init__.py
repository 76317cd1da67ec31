"""Signed evidence, an append-only log, and verdicts that a stranger can recompute offline.

The names in `__all__` are the public API. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from attest.version import __version__

if TYPE_CHECKING:
    from attest.errors import AttestError, IntegrityError
    from attest.model.terms import Status
    from attest.model.verdict import Verdict
    from attest.workspace.api import Workspace
    from attest.workspace.capture import Captured
    from attest.workspace.harness import Run, SpanExporter, tool
    from attest.workspace.recipient import verify_receipt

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
    "Status": "model.terms",
    "Verdict": "model.verdict",
    "Workspace": "workspace.api",
    "Captured": "workspace.capture",
    "Run": "workspace.harness",
    "SpanExporter": "workspace.harness",
    "tool": "workspace.harness",
    "verify_receipt": "workspace.recipient",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'attest' has no attribute {name!r}")
        return getattr(import_module(f"attest.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
