"""From an observation to a signed entry, in the log or in a file for elsewhere."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from attest.collect.observation import Observation
from attest.model.statements.predicates import Evidence, Outcome, Provenance, RunStart, Snapshot
from attest.model.statements.question import RUN_KEY
from attest.model.statements.subject import RUN, Subject, content_ref
from attest.subjects.resolve import PathLike
from attest.verify.integrity import SignedEntry
from attest.version import __version__
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.scope import ambient_scope, scope_here


class CaptureOptions(Struct, frozen=True):
    """What every capture command is told about the item to come."""

    signer: str
    claim: str | Sequence[str] | None = None
    candidate: bool = False
    subject: PathLike | None = None
    scope: Mapping[str, str] | None = None
    run: str | None = None
    contract: PathLike | None = None
    out: PathLike | None = None
    expect: str | None = None

    @property
    def claims(self) -> list[str]:
        return list(dict.fromkeys([self.claim] if isinstance(self.claim, str) else self.claim or ()))


class Signing:
    def __init__(self, workspace: WorkspaceContext, request: CaptureOptions) -> None:
        self.workspace = workspace
        self.request = request
        self.trust = workspace.config.trust() if request.out is None else None
        self.key = (
            workspace.signer(request.signer, self.trust) if self.trust else workspace.keyring.current(request.signer)
        )
        self.explicit = (workspace.scope if request.out is None else scope_here)(request.scope, request.run)
        self.scope = ambient_scope(workspace.tree) | self.explicit
        self._outbox = None
        if request.out is not None:
            from attest.workspace.capture.item_files import Outbox

            self._outbox = Outbox(workspace, request.out)

    def log(self, seen: Observation, claims: list[str]) -> SignedEntry:
        evidence = Evidence(
            **self.key.stamp(),
            type=seen.names[0],
            provides=list(seen.names[1:]),
            polarity="refutes" if seen.refutes else "supports",
            claims=claims,
            facts=seen.facts,
            snapshots=[
                Snapshot(each.name, content_ref(each.content), len(each.content), each.media_type)
                for each in seen.attachments
            ],
            source=seen.source,
            provenance=Provenance(
                collected_by=self.request.signer,
                capture_method=seen.method,
                observed=seen.observed,
                tool_version=__version__,
                built_from=seen.built_from.ref if seen.built_from else None,
                issuer=seen.issuer,
                issued_at=seen.issued_at,
            ),
            scope=self.scope,
            observed_at=seen.observed_at,
            valid_at=seen.valid_at,
            expires_at=seen.expires_at,
        )
        return self.submit(seen.subjects, evidence, [each.content for each in seen.attachments])

    def submit(
        self, subjects: list[Subject], said: Evidence | Outcome | RunStart, snapshots: Sequence[bytes] = ()
    ) -> SignedEntry:
        """What happens in a run is about the run too, so that a later tree does not shed its bad news."""
        run = [Subject.labelled(RUN, self.explicit[RUN_KEY])] if RUN_KEY in self.explicit else []
        by_ref: dict[str, Subject] = {}
        for subject in (*subjects, *run):
            by_ref.setdefault(subject.ref, subject)
        entry = self.key.sign(list(by_ref.values()), said)
        if self._outbox is not None:
            self._outbox.add(entry, self.request.signer, snapshots)
        elif self.trust is not None:
            self.workspace.writer.submit(entry, self.trust, snapshots)
        return entry
