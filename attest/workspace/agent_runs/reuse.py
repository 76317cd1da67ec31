"""Spares a run the commands whose results cannot have changed since it was last checked.

A note beside the log names the items that the last check made, and what surrounded the tree then. The note only keeps
a command from running again. The verdict still rests on signed items about this very tree.
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from attest.files import write_durably
from attest.model.results.verdict import Verdict
from attest.model.statements.predicates import Evidence
from attest.subjects.git import split_paths
from attest.workspace.agent_runs.session_state import sessions_directory
from attest.workspace.agent_runs.stop_rules import effect_calls
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.check import CheckOptions, check
from attest.workspace.verdicts.verify import VerifyOptions

# What any run of the tests rewrites, the agent's own too, and what no result depends on.
_CACHES = frozenset(
    (".git", ".attest", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".coverage", ".DS_Store")
)
# With more ignored files than this, looking at them may cost more than it saves.
_MAX_IGNORED_FILES = 300_000


class _LastCheck(Struct, frozen=True):
    """The ids of the items that checks of one tree have made in the same `surroundings`."""

    tree: str
    surroundings: str
    items: list[str]


def check_unless_known(
    workspace: WorkspaceContext, options: VerifyOptions, check_options: CheckOptions, *, afresh: bool
) -> Verdict:
    """Does `check`, without the commands that the last such check ran on the same tree in the same surroundings.

    With `afresh` they all run, and their results are kept for the next check.
    """
    key = hashlib.sha256(os.fsencode(f"{options.run}\0{workspace.root}")).hexdigest()[:32]
    note_file = sessions_directory(workspace) / "checks" / f"{key}.json"
    last = _read_note(note_file)
    if last is not None and last.surroundings != _surroundings(workspace, options):
        last = None
    reusable = [] if last is None or afresh else last.items
    with workspace.log.read() as reader:
        size_before = reader.head.size

    # If this check is cut short, it may leave the ignored files in any state.
    note_file.unlink(missing_ok=True)
    verdict = check(workspace, options, structs.replace(check_options, reusable=frozenset(reusable)))

    surroundings = _surroundings(workspace, options) if verdict.integrity.ok else None
    if surroundings is not None and verdict.subject is not None:
        if last is None or last.tree != verdict.subject.ref:
            last = _LastCheck(verdict.subject.ref, surroundings, [])
        note = _with_new_items(workspace, structs.replace(last, surroundings=surroundings), size_before)
        with suppress(OSError):
            workspace.locations.make_directory()
            note_file.parent.mkdir(parents=True, exist_ok=True)
            write_durably(note_file, msgspec.json.encode(note))
    return verdict


def _read_note(path: Path) -> _LastCheck | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_LastCheck)
    except (OSError, msgspec.DecodeError):
        return None


def _with_new_items(workspace: WorkspaceContext, note: _LastCheck, since: int) -> _LastCheck:
    """Adds the items about the note's tree that were logged from the index `since` on."""
    items = list(note.items)
    with workspace.log.read() as reader:
        for entry in reader.about(note.tree, since=since):
            evidence = entry.predicate
            # A command that a signal ended never gave its own result.
            if isinstance(evidence, Evidence) and (evidence.facts.get("timed_out") or not evidence.facts.get("signal")):
                items.append(entry.id)
    return structs.replace(note, items=items)


def _surroundings(workspace: WorkspaceContext, options: VerifyOptions) -> str | None:
    """Returns a digest of what else a result may depend on, as far as that can be seen, or None if it is too much.

    That is the files that git ignores, and the calls that the contract says have effects.
    """
    states = sorted(islice(_ignored_files(workspace), _MAX_IGNORED_FILES + 1))
    if len(states) > _MAX_IGNORED_FILES:
        return None
    effects = 0
    if options.run is not None:
        contract = workspace.contracts.load(options.contract, options.run)
        effects = len(effect_calls(workspace, contract.plan(), options.run))
    return hashlib.sha256(os.fsencode("\0".join([str(effects), *states]))).hexdigest()


def _ignored_files(workspace: WorkspaceContext) -> Iterator[str]:
    """Yields, for each file that git ignores, a text that changes when the file does."""
    repository = workspace.tree.repository
    if repository is None:
        return
    listing = repository.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    skipped = {str(path) for path in (*workspace.private_paths(), *(top for _, top in workspace.other_checkouts()))}
    names = [name for name in split_paths(listing) if _CACHES.isdisjoint(Path(name).parts)]
    # A link that git lists is followed, since .venv is often one. A link inside an ignored folder is not.
    unvisited = [os.path.realpath(repository.top / name) for name in names]
    while unvisited:
        path = unvisited.pop()
        if path in skipped:
            continue
        with suppress(OSError):
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                unvisited += [os.path.join(path, name) for name in os.listdir(path) if name not in _CACHES]
            else:
                yield f"{path} {status.st_size} {status.st_ctime_ns}"
