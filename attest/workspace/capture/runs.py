"""Starting a run, and logging what it has changed."""

import os
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from attest.collect.observation import Observation
from attest.collect.tree.run_changes import Baseline, observe_changes, take_baseline
from attest.errors import AttestError, suggest
from attest.files import hash_file, shown
from attest.model.contract.conduct_rules import Paths
from attest.model.statements.predicates import Input, RunStart, Snapshot
from attest.model.statements.question import RUN_KEY
from attest.model.statements.subject import RUN, Subject, content_ref
from attest.model.times import parse_instant
from attest.subjects import dirhash
from attest.subjects.resolve import PathLike
from attest.workspace.capture.evidence import Capture, Captured
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext

MAX_INPUTS = 10_000


class RunOptions(Struct, frozen=True):
    """What a run is, as whoever starts it says."""

    task: str
    actor: str
    agent_version: str | None = None
    inputs: Sequence[PathLike] = ()
    risk: str | None = None
    began: str | None = None


class Started(Struct, frozen=True):
    id: str
    run: str
    tree: str
    contract: str | None
    inputs: list[Input]


def new_id() -> str:
    return f"run-{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def start(
    workspace: WorkspaceContext,
    request: CaptureOptions,
    brief: RunOptions,
    after: str | None = None,
    touched: Collection[str] = (),
) -> Started:
    """A run that comes `after` another answers for that one's changes too, but for the files `touched` since."""
    name = request.run or (request.scope or {}).get(RUN_KEY) or new_id()
    capture = Capture(workspace, structs.replace(request, run=name))
    contract, redact = capture.contract, capture.redactor.text
    if not (brief.task.strip() and brief.actor.strip()):
        raise AttestError("bad-usage", "a run needs a task and an actor", "is a shell variable unset?")
    if contract and contract.risks and brief.risk not in (None, *contract.risks):
        raise AttestError(
            "bad-usage", f"the contract has no risk '{brief.risk}'", suggest(brief.risk or "", contract.risks)
        )
    inputs = [Input(*each) for spec in brief.inputs for each in _files_in(workspace, workspace.cwd / spec)]
    if len(inputs) > MAX_INPUTS:
        raise AttestError("too-large", f"a run may declare {MAX_INPUTS:,} files", "declare an archive, or fewer")
    rules = contract.plan().rules(Paths) if contract else []
    guarded = [each for rule in rules for each in rule.must_not_change if not each.startswith("!")]
    baseline = take_baseline(
        workspace.tree, guarded, workspace.private_paths(), lines=any(e.keep_uncommitted for e in rules)
    )
    if after is not None:
        older = _baseline_of(workspace, after).files
        changed = {path for path, _ in older.items() ^ baseline.files.items()}.difference(touched)
        breached = {path for path in changed if any(each.forbids(path) for each in rules)}
        files = {path: each for path, each in baseline.files.items() if path not in breached}
        baseline = structs.replace(baseline, files=files | {path: older[path] for path in breached & older.keys()})
    kept = {"baseline": msgspec.json.encode(baseline), **({"contract": contract.text.encode()} if contract else {})}
    said = RunStart(
        **capture.key.stamp(),
        task=redact(brief.task),
        actor=redact(brief.actor),
        actor_version=redact(brief.agent_version) if brief.agent_version else None,
        risk=brief.risk,
        tree=baseline.tree,
        inputs=list(dict.fromkeys(inputs)),
        scope=capture.scope,
        contract=contract.digest if contract else None,
        snapshots=[Snapshot(label, content_ref(each), len(each), "text/plain") for label, each in kept.items()],
        observed_at=datetime.now(UTC) if brief.began is None else parse_instant(brief.began),
    )
    entry = capture.submit([Subject.labelled(RUN, name)], said, list(kept.values()))
    return Started(entry.id, name, said.tree, said.contract, said.inputs)


def changes_since(workspace: WorkspaceContext, run: str | None) -> Observation:
    return observe_changes(workspace.tree, _baseline_of(workspace, run), workspace.private_paths())


def baseline_now(workspace: WorkspaceContext, run: str) -> Baseline:
    return take_baseline(workspace.tree, _baseline_of(workspace, run).guarded, workspace.private_paths(), lines=False)


def read_baseline(workspace: WorkspaceContext, digest: str) -> Baseline:
    return msgspec.json.decode(workspace.snapshots.get(digest), type=Baseline)


def _baseline_of(workspace: WorkspaceContext, run: str | None) -> Baseline:
    begun = workspace.contracts.start_of(run)
    if begun is None:
        hint = "name one that `attest start` began, with --run or ATTEST_RUN"
        raise AttestError("unknown-run", "changes are measured from a run's start, and there is none", hint)
    return read_baseline(workspace, next(each.digest for each in begun.snapshots if each.name == "baseline"))


def log_changes(workspace: WorkspaceContext, request: CaptureOptions) -> Captured:
    capture = Capture(workspace, request)
    return capture.store(changes_since(workspace, capture.explicit.get(RUN_KEY)), request.claims)


def _files_in(workspace: WorkspaceContext, path: Path) -> list[tuple[str, str]]:
    if not path.is_dir():
        return [(workspace.from_top(path), hash_file(path))]
    listing = dirhash.list_files(path, [workspace.locations.directory, path / ".git"])
    if not listing:
        raise AttestError("bad-usage", f"the input {shown(path)} holds no file", "name one that does")
    return [(workspace.from_top(path / name), digest) for name, digest in sorted(listing.items())]
