"""Where a workspace is, and where its log and snapshots are kept."""

import os
from pathlib import Path
from typing import Self

from msgspec import Struct

from attest.files import write_durably
from attest.model.vocabulary import CONTRACT_NAME
from attest.subjects.checkouts import main_checkout_of
from attest.subjects.dirhash import WORKSPACE_NAME
from attest.subjects.git import Repository, is_repository_top

TEAM_TRUST_NAME = "attest.trust.yaml"
# What tells a workspace from a folder of the same name that holds only a test runner's reports.
_SIGNS_OF_WORKSPACE = ("trust.yaml", "log.db", "snapshots", "checkpoints", "unsent")


class StorageUrls(Struct, frozen=True):
    """The log's server, its database and its snapshots' place. None means the workspace's own directory."""

    server: str | None = None
    store: str | None = None
    snapshots: str | None = None

    @classmethod
    def from_environment(cls) -> Self:
        """Reads ATTEST_LOG, ATTEST_STORE and ATTEST_SNAPSHOTS."""
        return cls(_variable("ATTEST_LOG"), _variable("ATTEST_STORE"), _variable("ATTEST_SNAPSHOTS"))

    @property
    def log_is_elsewhere(self) -> bool:
        """True if the log is on a server or in a database, and so not in the workspace's directory."""
        return bool(self.server or self.store)


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def moved_directory() -> Path | None:
    """Returns the directory that ATTEST_DIR names in place of `.attest`, if it is set."""
    moved = os.environ.get("ATTEST_DIR")
    return Path(moved).expanduser().resolve() if moved else None


def find_root(start: Path) -> Path:
    """Returns the nearest directory with a workspace, else with a contract, else the repository's top, else `start`.

    The search stays inside one repository, so that a clone never takes the workspace of a folder above it. In a
    linked worktree, a folder has the workspace of its counterpart in the main checkout.
    """
    candidates = []
    fallback = start
    for directory in (start, *start.parents):
        candidates.append(directory)
        if is_repository_top(directory):
            fallback = directory
            break
    markers = [CONTRACT_NAME] if moved_directory() else [WORKSPACE_NAME, CONTRACT_NAME]
    for marker in markers:
        for directory in candidates:
            if (directory / marker).exists() or (marker == WORKSPACE_NAME and _shared_directory(directory)):
                return directory
    return fallback


def _shared_directory(root: Path) -> Path | None:
    """Returns the main checkout's workspace for this folder of a linked worktree, unless it has one of its own."""
    repository = None if _is_workspace(root / WORKSPACE_NAME) else Repository.containing(root)
    main_top = None if repository is None else main_checkout_of(repository.top)
    if repository is None or main_top is None:
        return None
    directory = main_top / root.relative_to(repository.top) / WORKSPACE_NAME
    # A supervised agent sees only that one file of it.
    return directory if _is_workspace(directory) or os.path.exists(directory / ".gitignore") else None


def _is_workspace(directory: Path) -> bool:
    return any(os.path.exists(directory / name) for name in _SIGNS_OF_WORKSPACE)


class Locations:
    """The paths of one workspace, which need not exist yet. `root` is the project's folder."""

    def __init__(self, root: Path, urls: StorageUrls) -> None:
        self.root = root
        self.urls = urls
        self.contract_file = root / CONTRACT_NAME
        self.team_trust_file = root / TEAM_TRUST_NAME
        self.directory = moved_directory() or _shared_directory(root) or root / WORKSPACE_NAME
        self.trust_file = self.directory / "trust.yaml"
        self.log_file = self.directory / "log.db"
        self.snapshot_directory = self.directory / "snapshots"

    @property
    def exists(self) -> bool:
        """True if there is a workspace here. A damaged one counts, since it must not be mistaken for none."""
        if self.urls.log_is_elsewhere and self.team_trust_file.exists():
            return True
        return any(path.exists() for path in (self.trust_file, self.log_file, self.snapshot_directory))

    @property
    def uses_remote_log(self) -> bool:
        """True if this workspace has used a server's log and has no local one.

        `init` must not create a local log then, because it would lack the team's failures.
        """
        if self.urls.store or self.log_file.exists():
            return False
        return any((self.directory / name).exists() for name in ("checkpoints", "unsent"))

    def make_directory(self) -> None:
        """Creates the workspace's directory, ignored by git, so that a user of a server needs no `init`."""
        ignore_file = self.directory / ".gitignore"
        if not ignore_file.exists():
            self.directory.mkdir(parents=True, exist_ok=True)
            write_durably(ignore_file, b"*\n")
