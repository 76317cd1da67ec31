"""One workspace's parts (paths, trust, contract, keys, log), found and opened as they are needed."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from attest.collect.observation import announce_excluded
from attest.collect.redact import Redactor
from attest.errors import AttestError
from attest.files import shown, write_durably
from attest.keys.keyring import Keyring, default_directory
from attest.keys.private import SigningKey
from attest.log import rules
from attest.log.index import start_key
from attest.log.log import Log, Placed
from attest.log.store import RESTORE_HINT
from attest.model.http_api.tenants import NO_TENANT, TENANT_KEY, tenants_in
from attest.model.statements.predicates import RunStart, originals_of
from attest.model.statements.subject import RUN, Subject, content_ref, is_ref
from attest.model.trust.types import Trust
from attest.snapshots.folder import Folder
from attest.snapshots.store import SnapshotStore
from attest.subjects.dirhash import WORKSPACE_NAME
from attest.subjects.resolve import PathLike, resolve_subject
from attest.subjects.worktree import WorkTree
from attest.verify.integrity import SignedEntry, VerifiedEntry
from attest.wire.text import valid_unicode
from attest.workspace.context import backends as storage
from attest.workspace.context.batch import Batch, Waiting
from attest.workspace.context.config_files import (
    OwnFile,
    Text,
    parse_contract,
    parse_trust,
    read_contract,
    read_trust,
)
from attest.workspace.context.redaction import redactor_here
from attest.workspace.context.scope import scope_here

if TYPE_CHECKING:
    from attest.log.client import RemoteLog
    from attest.model.contract.types import Contract, Plan

CONTRACT_NAME = "attest.yaml"
TEAM_TRUST_NAME = "attest.trust.yaml"

Notify = Callable[[str], None]


def log_notice(message: str) -> None:
    import logging

    logging.getLogger("attest").info("%s", message)


@contextmanager
def unless_unreachable() -> Iterator[None]:
    """For what a capture can do without, so that it is kept while a server is down."""
    try:
        yield
    except AttestError as error:
        if error.code != "unreachable":
            raise


def moved_directory() -> Path | None:
    moved = os.environ.get("ATTEST_DIR")
    return Path(moved).expanduser().resolve() if moved else None


def find_root(start: Path) -> Path:
    """The nearest directory with a workspace, else with a contract. The search stays in one repository."""
    within = []
    for each in (start, *start.parents):
        within.append(each)
        if (each / ".git").exists():
            break
    markers = (CONTRACT_NAME,) if moved_directory() else (WORKSPACE_NAME, CONTRACT_NAME)
    marked = (each for marker in markers for each in within if (each / marker).exists())
    return next(marked, within[-1] if (within[-1] / ".git").exists() else start)


def _no_log_to_expect() -> AttestError:
    hint = f"save its operator's `attest trust export` as {TEAM_TRUST_NAME}, beside {CONTRACT_NAME}"
    return AttestError("bad-trust", "ATTEST_LOG is set, and no trust file says which log to expect", hint)


class _Redacts(Protocol):
    @property
    def redact(self) -> tuple[str, ...]: ...


class WorkspaceContext:
    """Relative paths from the user are taken from `cwd`. The contract's own are taken from `root`."""

    def __init__(self, root: Path, cwd: Path, keys: PathLike | None = None, notify: Notify = log_notice) -> None:
        self.places = storage.Places.from_environment()
        self.root = root
        self.cwd = cwd
        self.notify = notify
        self.directory = moved_directory() or root / WORKSPACE_NAME
        self.trust_file = self.directory / "trust.yaml"
        self.log_file = self.directory / "log.db"
        self.tree = WorkTree(root, self.directory)
        self.snapshot_directory = self.directory / "snapshots"
        key_directory = default_directory() if keys is None else Path(keys).absolute()
        self.keyring = Keyring(key_directory, self.tree.top if self.tree.repository or self.exists else None)
        self._signers: dict[str, SigningKey] = {}
        self._due: dict[str, float] = {}
        self._batch = Batch()
        self._own_trust = OwnFile(self.trust_file, "trust file")
        self._team_trust = OwnFile(root / TEAM_TRUST_NAME, "trust file")
        self._contract = OwnFile(root / CONTRACT_NAME, "contract")
        self._patterns = OwnFile(self.directory / "redact.txt", "pattern file")

    @classmethod
    def near(
        cls, path: PathLike = ".", keys: PathLike | None = None, notify: Notify = log_notice
    ) -> "WorkspaceContext":
        """The site that `path` lies in, which may have no workspace yet."""
        cwd = Path(path).resolve()
        if not cwd.is_dir():
            raise AttestError("no-workspace", f"{os.fspath(path)} is not a directory", "check the path")
        return cls(find_root(cwd), cwd, keys, notify)

    @classmethod
    def open(
        cls, path: PathLike = ".", keys: PathLike | None = None, notify: Notify = log_notice
    ) -> "WorkspaceContext":
        workspace = cls.near(path, keys, notify)
        workspace.check_usable()
        return workspace

    def check_usable(self) -> None:
        self.check_exists()
        self.log  # noqa: B018 - opened now, so that a missing or damaged log is refused at once

    def check_exists(self) -> None:
        if self.places.server and not self.exists:
            raise _no_log_to_expect()
        if not self.places.server and self.is_a_members:
            raise AttestError("missing-log", "this workspace's log is on a server", "set ATTEST_LOG to its URL")
        if not self.exists:
            where = f"at {self.directory}" if moved_directory() else f"in {self.cwd} or above it"
            hint = "run `attest init`. Without one, `attest receipt verify` checks a receipt, and --out captures"
            if origin := next(iter(self.team_trust().logs), None):
                hint = f"set ATTEST_LOG if a server has your team's log, {origin}; `attest init` makes a private one"
            raise AttestError("no-workspace", f"there is no attest workspace {where}", hint)

    @property
    def is_a_members(self) -> bool:
        """Whether it has only ever used a server. A new log in its place would know none of the team's failures."""
        has_used_one = any((self.directory / each).exists() for each in ("checkpoints", "unsent"))
        return not (self.places.store or self.log_file.exists()) and has_used_one

    def team_trust(self) -> Trust:
        return parse_trust(self._team_trust_text())

    @property
    def exists(self) -> bool:
        """True of a damaged workspace too, which must not be mistaken for none."""
        if (self.places.server or self.places.store) and (self.root / TEAM_TRUST_NAME).exists():
            return True
        return any(each.exists() for each in (self.trust_file, self.log_file, self.snapshot_directory))

    @property
    def cache(self) -> Path | None:
        return self.directory / "sources" if self.tree.may_keep_caches else None

    @cached_property
    def log(self) -> "Log | RemoteLog":
        if self.places.server is None:
            trust = self.trust()
            return Log(storage.open_store(self.places.store, self.log_file), trust, self.keyring.log_keys)
        from attest.log.client import RemoteLog
        from attest.log.connection import Connection

        if not self.trust().logs:
            raise _no_log_to_expect()
        self.make_directory()
        connection = Connection(self.places.server, os.environ.get("ATTEST_TOKEN", "").strip() or None)
        return RemoteLog(connection, self.directory, self.trust, self.notify)

    def make_directory(self) -> None:
        """A member of a team needs no `init`."""
        if not (self.directory / ".gitignore").exists():
            self.directory.mkdir(parents=True, exist_ok=True)
            write_durably(self.directory / ".gitignore", b"*\n")

    def own_log(self) -> Log:
        if not isinstance(self.log, Log):
            raise AttestError(
                "bad-usage", "this is for the log's operator", "run it where the log is, without ATTEST_LOG"
            )
        return self.log

    @cached_property
    def snapshots(self) -> SnapshotStore:
        if self.places.server is None or isinstance(self.log, Log):
            place = self.places.snapshots
            if place is None and self.places.store:
                with (store := self.own_log().store).transaction():
                    place = store.snapshots_place()
            if place is not None and "://" not in place and not os.path.isdir(place):
                raise AttestError("missing-log", f"the log's snapshots are not in {place}", "set ATTEST_SNAPSHOTS")
            return storage.open_snapshots(place, self.snapshot_directory)
        from attest.log.client import RemoteSnapshots

        return RemoteSnapshots(Folder(self.directory / "kept"), self.log.connection)

    def close(self) -> None:
        if "log" in self.__dict__:
            self.log.close()

    def own_trust(self) -> Trust:
        return parse_trust(self._own_trust_text())

    def trust(self, spec: PathLike | None = None) -> Trust:
        """The workspace's trust together with the team's, unless `spec` replaces both."""
        if spec is not None:
            return read_trust(spec, self.cwd)
        return parse_trust(self._own_trust_text() + self._team_trust_text())

    def scope(self, scope: Mapping[str, str] | None, run: str | None) -> dict[str, str]:
        """A token of one tenant states that tenant, since it could not read back what it logged for another."""
        stated = scope_here(scope, run)
        tenants = tenants_in(os.environ.get("ATTEST_TOKEN", "").strip()) if self.places.server else None
        if tenants is not None and TENANT_KEY not in stated and NO_TENANT not in tenants:
            if len(tenants) > 1:
                raise AttestError("bad-scope", "this token has several tenants", f"pass --scope tenant={tenants[0]}")
            stated[TENANT_KEY] = tenants[0]
        named = {each.strip() for each in stated.get(TENANT_KEY, "*").split(",")}
        if tenants is not None and named.isdisjoint(("*", *tenants)):
            raise AttestError("forbidden", "this token lacks that tenant", f"it has: {', '.join(tenants)}")
        return stated

    def send_waiting(self) -> None:
        """Before a verdict, which an entry that is not yet in the log might overturn."""
        if not isinstance(self.log, Log):
            try:
                self.log.send_waiting()
            except AttestError as error:
                if error.code != "unreachable":
                    raise
                self.log.unsent.check_none(error.message)
        elif (self.directory / "unsent").exists():
            from attest.log.unsent import Unsent

            Unsent(self.directory).check_none()

    def _team_trust_text(self) -> tuple[Text, ...]:
        found = self._team_trust.read()
        # `attest trust export > attest.trust.yaml` finds the file already there, and empty.
        return (found,) if found and found[0] else ()

    def _own_trust_text(self) -> tuple[Text, ...]:
        if found := self._own_trust.read():
            return (found,)
        if self.places.server or self.places.store:
            return ()
        hint = RESTORE_HINT
        # `init` makes this directory last.
        if not self.snapshot_directory.exists():
            hint = f"if `attest init` was interrupted, move {shown(self.directory)} away and run it again; else {hint}"
        raise AttestError("bad-trust", f"{shown(self.trust_file)}: the trust file is missing", hint)

    def contract(self, spec: PathLike | None = None, run: str | None = None) -> "Contract":
        contract = self.contract_if_any(spec, run)
        if contract is None:
            hint = "run `attest init` to write one, or pass --contract"
            raise AttestError("no-contract", f"there is no {CONTRACT_NAME} in {self.root}", hint)
        return contract

    def contract_if_any(self, spec: PathLike | None = None, run: str | None = None) -> "Contract | None":
        """By default the one that `run` pinned, so that the actor's edits to it change nothing."""
        if spec is None and run is not None:
            with unless_unreachable():
                spec = start.contract if (start := self.start_of(run)) is not None else None
        if isinstance(spec, str) and spec.startswith("sha256:") and is_ref(spec):
            if self.snapshots.stored(spec) is None:
                raise AttestError("no-contract", f"this workspace has kept no contract {spec}", "name its file")
            return parse_contract(self.snapshots.get(spec).decode(), "the pinned contract")
        if spec is not None:
            return read_contract(spec, self.cwd)
        return None if (found := self._contract.read()) is None else parse_contract(*found)

    def has_another_contract_than(self, contract: "Contract") -> bool:
        try:
            present = self.contract_if_any()
        except AttestError:
            return True
        return present is None or present.digest != contract.digest

    def start_of(self, run: str | None) -> RunStart | None:
        if run is None or not self.exists:
            return None
        ref = Subject.labelled(RUN, run).ref
        with self.log.read() as reader:
            found = (each.predicate for each in reader.newest(["run"], mentioning=start_key(ref)) if ref in each.refs)
            return next((each for each in found if isinstance(each, RunStart)), None)

    def plan(self, contract: "Contract", gate: str | None, run: str | None, trust: Trust | None = None) -> "Plan":
        """What a verdict will ask, given the run's risk."""
        if gate is not None or run is None or not (contract.risks and self.exists):
            return contract.plan(gate)
        from attest.verify.standing import RevocationIndex

        subject = Subject.labelled(RUN, run)
        entries = []
        with unless_unreachable(), self.log.read() as reader:
            starts = list(reader.newest(["run"], mentioning=start_key(subject.ref)))
            entries = [*starts, *reader.closure([ref for each in starts for ref in each.links.leads_to])]
        return contract.plan(None, RevocationIndex(entries, trust or self.trust(), {}).risk(subject))

    def from_top(self, path: Path) -> str:
        """As a contract's patterns see it."""
        return valid_unicode(os.path.relpath(path, self.tree.top))

    def subject(self, spec: PathLike | None) -> Subject:
        if spec is None:
            return self.tree.fingerprint(keep=False)
        return resolve_subject(spec, self.cwd, self.tree)

    def redactor(self, contract: "_Redacts | None") -> Redactor:
        return redactor_here(contract.redact if contract else (), self._patterns.read())

    def signer(self, name: str, trust: Trust) -> SigningKey:
        key = self._signers.get(name)
        if key is None or key.public.id in trust.revoked or trust.owner(key.public.id) is None:
            key = self._signers[name] = self.keyring.trusted(name, trust, self.notify)
        rules.check_signer(trust, key.public.id, name)
        return key

    def is_due(self, notice: str) -> bool:
        """Twice a minute at most."""
        if (now := time.monotonic()) < self._due.get(notice, 0):
            return False
        self._due[notice] = now + 30
        return True

    def originals(self, entries: Iterable[VerifiedEntry]) -> dict[str, bytes]:
        return {digest: self.snapshots.get(digest) for each in entries for digest in originals_of(each.predicate)}

    def private_paths(self) -> tuple[Path, ...]:
        """What an isolated command must not see."""
        places = (self.directory, self.root / WORKSPACE_NAME, *self.keyring.places())
        return tuple(dict.fromkeys(each.resolve() for each in places))

    def destination(self, spec: PathLike, what: str, media_type_stem: str) -> Path:
        """A place to write to, which holds nothing or a file of the same kind."""
        path = self.cwd / spec
        if not os.fspath(spec) or (path.exists() and not path.is_file()):
            raise AttestError("bad-usage", f"'{os.fspath(spec)}' cannot hold a {what}", "name a file")
        if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise AttestError("bad-usage", f"{shown(path)}: its directory is missing or read-only", "make it first")
        if path.exists():
            with path.open("rb") as file:
                head = file.read(4096)
            if head.strip() and media_type_stem.encode() not in head:
                hint = "remove it, or choose another path"
                raise AttestError("bad-usage", f"{shown(path)} exists and is not a {what}", hint)
        return path

    def exclude(self, files: Sequence[Path]) -> None:
        announce_excluded(self.tree.exclude([each for each in files if each.exists()]), self.notify)

    def keep_out_of_tree(self, path: Path) -> None:
        self.exclude([path])
        if self.tree.repository is None and path.resolve().is_relative_to(self.tree.top):
            self.notify(f"outside git, {shown(path)} changes the directory's digest: move it if that is the subject")

    def submit_all(self, entries: Sequence[SignedEntry], trust: Trust, snapshots: Iterable[bytes]) -> set[str]:
        """Returns the ids that are new. A refusal leaves no snapshot behind."""
        self.log.check_writable()
        erased = self.log.rehearse(entries, trust) if isinstance(self.log, Log) else ()
        placed = self._append(entries, trust, [each for each in snapshots if content_ref(each) not in erased])
        return {each.id for each in entries if each.id not in placed or placed[each.id].new}

    def submit(self, entry: SignedEntry, trust: Trust, snapshots: Sequence[bytes] = ()) -> None:
        if self._batch.waiting is None:
            self._append([entry], trust, snapshots)
        elif isinstance(self.log, Log):
            storage.keep_snapshots(self.snapshots, [entry], snapshots, trust)
            self._batch.waiting.append((entry, ()))
        else:
            self._batch.waiting.append((entry, snapshots))

    def _append(self, entries: Sequence[SignedEntry], trust: Trust, snapshots: Sequence[bytes]) -> dict[str, Placed]:
        if not isinstance(self.log, Log):
            return self.log.append(entries, snapshots)
        storage.keep_snapshots(self.snapshots, entries, snapshots, trust)
        placed = self.log.append(entries, trust)
        storage.carry_out_erasures(self.log, self.snapshots, entries)
        return placed

    def batch(self) -> AbstractContextManager[None]:
        def commit(some: Waiting) -> None:
            if some:
                self._append([each for each, _ in some], self.trust(), [one for _, each in some for one in each])

        return self._batch.open(commit)

    def unbatched(self) -> AbstractContextManager[None]:
        return self._batch.set_aside()

    @property
    def in_batch(self) -> bool:
        return self._batch.waiting is not None

    def find(self, prefix: str) -> SignedEntry | VerifiedEntry:
        waiting = next((each for each, _ in self._batch.waiting or () if each.id == prefix), None)
        if waiting is not None:
            return waiting
        with self.log.read() as reader:
            return reader.find(prefix)
