"""An attempt with no command and no result, for tests of what a log takes."""

from contextlib import closing
from datetime import UTC, datetime

from attest.model.statements.predicates import Attempt, CaptureMethod
from attest.model.statements.subject import NAME, Subject
from attest.workspace.context.context import WorkspaceContext


def log_attempt(project, **scope):
    """Logs an attempt about the subject `name:job`, whatever the log's version, and returns its id."""
    with project.environment(), closing(WorkspaceContext.open(project.path)) as workspace:
        key = workspace.keyring.current("harness")
        attempt = Attempt(
            **key.stamp(),
            type="result",
            provides=[],
            claims=["ok"],
            collected_by="harness",
            capture_method=CaptureMethod("run", {"argv": ["true"]}),
            scope=scope,
            observed_at=datetime.now(UTC),
        )
        entry = key.sign([Subject.labelled(NAME, "job")], attempt)
        workspace.backend.append([entry], [], workspace.config.trust())
    return entry.id
