"""Finds the commit at which some work left its repository's default branch."""

import os

from attest.errors import AttestError
from attest.subjects.git import Repository

# In the order of preference, where git itself does not say which branch is the default.
_USUAL_NAMES = ("main", "master", "trunk", "develop")
_LOCAL = "refs/heads/"
_REMOTE = "refs/remotes/"
_SHALLOW_HINT = (
    "this is a shallow clone: run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`"
    " (on GitHub, check out with `fetch-depth: 0`; on GitLab, set `GIT_DEPTH: 0`), or pass --base REV"
)
_NO_BRANCH_HINT = "fetch it, as with `git fetch origin main:refs/remotes/origin/main`, or pass --base REV"


def fork_point(repository: Repository, commit: str) -> str:
    """Returns the newest commit that `commit` shares with the default branch. Raises `no-base`.

    A remote's copy of that branch goes before the local one, on which the work may itself have been committed.
    """
    branch = _Branches(repository).default()
    if branch is None:
        raise _no_base(repository, "the default branch is not in this clone")
    fork = repository.try_git("merge-base", branch, commit).stdout.decode().strip()
    if not fork:
        raise _no_base(repository, f"this work shares no commit with {branch} here")
    return fork


class _Branches:
    """The repository's branches, with what each one tracks or, for a remote's HEAD, points to."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        listing = repository.git("for-each-ref", "--format=%(refname) %(upstream)%(symref)", _LOCAL, _REMOTE)
        pairs = (line.partition(" ") for line in os.fsdecode(listing).splitlines())
        self._leads_to = {name: target for name, _, target in pairs}
        remote_names = {name.removeprefix(_REMOTE).partition("/")[0] for name in self._leads_to if _is_remote(name)}
        self._remotes = sorted(remote_names, key=lambda remote: (remote != "origin", remote))

    def default(self) -> str | None:
        """Returns the full name of the ref that stands for the default branch, or None."""
        for name in self._likely_names():
            upstream = self._leads_to.get(_LOCAL + name, "")
            candidates = [upstream] if _is_remote(upstream) else []
            candidates += [f"{_REMOTE}{remote}/{name}" for remote in self._remotes]
            for ref in (*candidates, _LOCAL + name):
                if ref in self._leads_to:
                    return ref
        return None

    def _likely_names(self) -> list[str]:
        if not self._remotes:
            local_names = [name.removeprefix(_LOCAL) for name in self._leads_to]
            only_branch = local_names if len(local_names) == 1 else []
            return [*_USUAL_NAMES, self._setting("init.defaultBranch"), *only_branch]
        remote = self._remotes[0]
        announced = self._leads_to.get(f"{_REMOTE}{remote}/HEAD", "").removeprefix(f"{_REMOTE}{remote}/")
        if not announced:
            return [*_USUAL_NAMES, self._setting("init.defaultBranch")]
        if announced in _USUAL_NAMES or not self._is_another_checkout(remote):
            return [announced, *_USUAL_NAMES]
        # The HEAD of someone's checkout is only the branch that they were working on.
        return list(_USUAL_NAMES) if self._repository.is_shallow() else [*_USUAL_NAMES, announced]

    def _is_another_checkout(self, remote: str) -> bool:
        url = self._setting(f"remote.{remote}.url").removeprefix("file://").removesuffix("/.git")
        return bool(url) and os.path.exists(os.path.join(self._repository.top, url, ".git"))

    def _setting(self, name: str) -> str:
        return os.fsdecode(self._repository.try_git("config", "--get", name).stdout).strip()


def _is_remote(ref: str) -> bool:
    return ref.startswith(_REMOTE)


def _no_base(repository: Repository, cause: str) -> AttestError:
    hint = _SHALLOW_HINT if repository.is_shallow() else _NO_BRANCH_HINT
    return AttestError("no-base", f"there is no base to compare with: {cause}", hint)
