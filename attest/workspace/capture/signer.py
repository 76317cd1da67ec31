"""Turns an observation into a signed entry, in the log or in a file to import elsewhere."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from attest.collect.observation import Observation
from attest.model.statements.predicates import Evidence, Outcome, Provenance, RunStart, Snapshot
from attest.model.statements.question import RUN_KEY
from attest.model.statements.subject import RUN, Subject, content_ref
from attest.model.trust.types import Trust
from attest.subjects.resolve import PathLike
from attest.verify.integrity import SignedEntry
from attest.version import __version__
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.scope import ambient_scope, scope_here


class CaptureOptions(Struct, frozen=True):
    """The options that all capture commands share. Each is the flag of the same name, and `signer` is `--as`."""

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
        """The claims that the caller named, in order and without repeats."""
        if isinstance(self.claim, str):
            return [self.claim]
        return list(dict.fromkeys(self.claim or ()))


class StatementSigner:
    """Signs entries as one principal, and sends them to the log or to the file that `--out` names.

    `explicit_scope` is what the caller stated, and `scope` adds what attest fills in. With `--out` there may be no
    workspace, so `trust` is None and the key is checked only when the file is imported.
    """

    def __init__(self, workspace: WorkspaceContext, options: CaptureOptions) -> None:
        self.workspace = workspace
        self.options = options
        self.trust: Trust | None = None
        if options.out is None:
            self.trust = workspace.config.trust()
            self.key = workspace.signer(options.signer, self.trust)
            self.explicit_scope = workspace.scope(options.scope, options.run)
        else:
            self.key = workspace.keyring.current(options.signer)
            self.explicit_scope = scope_here(options.scope, options.run)
        self.scope = ambient_scope(workspace.tree) | self.explicit_scope
        self._outbox = None
        if options.out is not None:
            from attest.workspace.capture.item_files import Outbox

            self._outbox = Outbox(workspace, options.out)

    @property
    def run(self) -> str | None:
        """The id of the run that the entries belong to, if there is one."""
        return self.explicit_scope.get(RUN_KEY)

    @property
    def writes_to_log(self) -> bool:
        """True unless the entries go to a file."""
        return self._outbox is None

    def log(self, observation: Observation, claims: list[str], scope: dict[str, str] | None = None) -> SignedEntry:
        """Signs and submits an observation as evidence for `claims`. `scope` replaces the usual one for this item."""
        evidence = Evidence(
            **self.key.stamp(),
            type=observation.names[0],
            provides=list(observation.names[1:]),
            polarity="refutes" if observation.refutes else "supports",
            claims=claims,
            facts=observation.facts,
            snapshots=[
                Snapshot(file.name, content_ref(file.content), len(file.content), file.media_type)
                for file in observation.attachments
            ],
            source=observation.source,
            provenance=Provenance(
                collected_by=self.options.signer,
                capture_method=observation.method,
                observed=observation.observed,
                tool_version=__version__,
                built_from=observation.built_from.ref if observation.built_from else None,
                issuer=observation.issuer,
                issued_at=observation.issued_at,
            ),
            scope=self.scope if scope is None else scope,
            observed_at=observation.observed_at,
            valid_at=observation.valid_at,
            expires_at=observation.expires_at,
        )
        return self.submit(observation.subjects, evidence, [file.content for file in observation.attachments])

    def submit(
        self, subjects: list[Subject], predicate: Evidence | Outcome | RunStart, snapshots: Sequence[bytes] = ()
    ) -> SignedEntry:
        """Signs a statement about `subjects`, and sends it with its snapshots to the log or the file.

        An entry in a run is about the run too, so that a later tree does not shed its bad news.
        """
        if self.run is not None:
            subjects = [*subjects, Subject.labelled(RUN, self.run)]
        by_ref: dict[str, Subject] = {}
        for subject in subjects:
            by_ref.setdefault(subject.ref, subject)
        entry = self.key.sign(list(by_ref.values()), predicate)
        if self._outbox is not None:
            self._outbox.add(entry, self.options.signer, snapshots)
        else:
            assert self.trust is not None
            self.workspace.writer.submit(entry, self.trust, snapshots)
        return entry
