"""Chooses the contract and the gate that apply. A run pins its contract, so that the actor's edits change nothing."""

from pathlib import Path
from typing import TYPE_CHECKING

from attest.errors import AttestError
from attest.log.index import start_key
from attest.model.statements.predicates import RunStart
from attest.model.statements.subject import RUN, Subject, is_ref
from attest.model.trust.types import Trust
from attest.subjects.resolve import PathLike
from attest.workspace.context.backends import Backend, unless_unreachable
from attest.workspace.context.config_files import ConfigFiles, parse_contract, read_contract
from attest.workspace.context.locations import CONTRACT_NAME, Locations

if TYPE_CHECKING:
    from attest.model.contract.types import Contract, Plan


class Contracts:
    """Finds a workspace's contracts: in a file, in git, or kept by digest for a run."""

    def __init__(self, locations: Locations, config: ConfigFiles, backend: Backend, cwd: Path) -> None:
        self._locations = locations
        self._config = config
        self._backend = backend
        self._cwd = cwd

    def load(self, spec: PathLike | None = None, run: str | None = None) -> "Contract":
        """Returns what `load_if_any` does, and raises `no-contract` if there is none."""
        contract = self.load_if_any(spec, run)
        if contract is None:
            hint = "run `attest init` to write one, or pass --contract"
            raise AttestError("no-contract", f"there is no {CONTRACT_NAME} in {self._locations.root}", hint)
        return contract

    def load_if_any(self, spec: PathLike | None = None, run: str | None = None) -> "Contract | None":
        """Returns the contract that `spec` names, else the one that `run` pinned, else `attest.yaml`, else None."""
        if spec is None:
            spec = self._pinned_digest(run)
        if spec is None:
            return self._config.contract()
        if isinstance(spec, str) and spec.startswith("sha256:") and is_ref(spec):
            return self._kept_contract(spec)
        return read_contract(spec, self._cwd)

    def differs_from_file(self, contract: "Contract") -> bool:
        """True unless `attest.yaml` loads, and is this very contract."""
        try:
            present = self._config.contract()
        except AttestError:
            return True
        return present is None or present.digest != contract.digest

    def start_of(self, run: str | None) -> RunStart | None:
        """Returns what the newest start of this run says, or None if it was never started."""
        if run is None or not self._locations.exists:
            return None
        ref = Subject.labelled(RUN, run).ref
        with self._backend.log.read() as reader:
            for entry in reader.newest(["run"], mentioning=start_key(ref)):
                if ref in entry.refs and isinstance(entry.predicate, RunStart):
                    return entry.predicate
        return None

    def plan(self, contract: "Contract", gate: str | None, run: str | None, trust: Trust | None = None) -> "Plan":
        """Returns the claims that a verdict will ask for. With no gate stated, the run's risk may pick one."""
        if gate is not None or run is None or not (contract.risks and self._locations.exists):
            return contract.plan(gate)
        from attest.verify.entry_index import EntryIndex

        subject = Subject.labelled(RUN, run)
        entries = []
        with unless_unreachable(), self._backend.log.read() as reader:
            starts = list(reader.newest(["run"], mentioning=start_key(subject.ref)))
            revocations = reader.closure([ref for start in starts for ref in start.links.leads_to])
            entries = [*starts, *revocations]
        index = EntryIndex(entries, trust or self._config.trust(), {})
        return contract.plan(None, index.trusted_risk(subject))

    def _pinned_digest(self, run: str | None) -> str | None:
        start = None
        with unless_unreachable():
            start = self.start_of(run)
        return None if start is None else start.contract

    def _kept_contract(self, digest: str) -> "Contract":
        snapshots = self._backend.snapshots
        if snapshots.stored(digest) is None:
            raise AttestError("no-contract", f"this workspace has kept no contract {digest}", "name its file")
        return parse_contract(snapshots.get(digest).decode(), "the pinned contract")
