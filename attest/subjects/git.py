"""A git working tree, through the git program."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from attest.errors import AttestError
from attest.files import read_start
from attest.model.vocabulary import is_private_variable
from attest.wire.text import valid_unicode

if TYPE_CHECKING:
    import subprocess

# Git sets these for its hooks. Here the path alone decides which repository is meant.
_REDIRECTING = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_GRAFT_FILE", "GIT_DIFF_OPTS"),
    *("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
)
# No setting may let git skip looking at a file, run a hook, or write beside the user's index.
_SETTINGS = (
    *("core.fsmonitor=false", "core.untrackedCache=false", "core.ignoreStat=false", "core.trustctime=true"),
    *("core.checkStat=default", "core.splitIndex=false", "index.sparse=false", "core.safecrlf=false"),
    *("core.hooksPath=/dev/null", "core.quotePath=false", "core.warnAmbiguousRefs=true"),
    *("core.looseCompression=0", "advice.addEmbeddedRepo=false", "add.ignoreErrors=false"),
)
_OBJECT_ID = r"[0-9a-f]{40}|[0-9a-f]{64}"


class Repository:
    def __init__(self, top: Path) -> None:
        self.top = top

    @classmethod
    def containing(cls, path: Path) -> "Repository | None":
        """Found without git, so that a git that refuses to run is an error and never a plain directory."""
        return next((cls(each) for each in (path, *path.parents) if (each / ".git").exists()), None)

    def start(self, *arguments: str, env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
        import subprocess

        pipe = subprocess.PIPE
        return subprocess.Popen(_command(arguments), cwd=self.top, env=_environment(env), stdin=pipe, stdout=pipe)

    def attempt(
        self, *arguments: str, env: Mapping[str, str] | None = None, stdin: bytes = b"", cwd: Path | None = None
    ) -> "subprocess.CompletedProcess[bytes]":
        import subprocess

        try:
            return subprocess.run(
                _command(arguments), cwd=cwd or self.top, env=_environment(env), input=stdin, capture_output=True
            )
        except FileNotFoundError:
            raise AttestError(
                "git-failed", f"{self.top} is a git repository, but git is not on PATH", "install git"
            ) from None

    def git(self, *arguments: str, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> bytes:
        done = self.attempt(*arguments, env=env, stdin=stdin)
        if done.returncode != 0:
            raise self.failure(done)
        return done.stdout

    def failure(self, done: "subprocess.CompletedProcess[bytes]") -> AttestError:
        lines = done.stderr.decode(errors="replace").splitlines() or [f"exit {done.returncode}"]
        cause = next((line for line in lines if line.startswith(("error:", "fatal:"))), lines[0])
        return AttestError("git-failed", f"git failed in {self.top}: {cause}", "see what `git status` says there")

    @cached_property
    def _paths(self) -> list[Path]:
        wanted = ("index", "objects", "info/exclude", "HEAD", "refs")
        lines = self.git("rev-parse", "--show-toplevel", *(word for each in wanted for word in ("--git-path", each)))
        top, *paths = [self.top / os.fsdecode(line) for line in lines.splitlines()]
        if not top.samefile(self.top):
            raise AttestError(
                "git-failed",
                f"git takes {top} for the working tree of {self.top}",
                "repair .git, or unset core.worktree",
            )
        return paths

    @property
    def index_file(self) -> Path:
        return self._paths[0]

    @property
    def objects(self) -> Path:
        return self._paths[1]

    @cached_property
    def _head_and_refs(self) -> list[str]:
        own = self.top / ".git"
        is_plain = (own / "refs").is_dir() and not (own / "commondir").exists()
        return list(map(str, (own / "HEAD", own / "refs") if is_plain else self._paths[3:]))

    def head(self) -> str | None:
        """HEAD's commit, or None before the first. Read from the files where they say it plainly."""
        try:
            head, refs = self._head_and_refs
            value = read_start(head, 4096).decode().strip()
            if value.startswith("ref: refs/heads/"):
                value = read_start(refs + value.removeprefix("ref: refs"), 4096).decode().strip()
            if len(value) in (40, 64) and not value.strip("0123456789abcdef"):
                return value
        except (OSError, ValueError):
            pass
        return self.attempt("rev-parse", "--verify", "--quiet", "HEAD").stdout.decode().strip() or None

    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository").strip() == b"true"

    def resolve(self, revision: str, kind: str, cwd: Path | None = None) -> str:
        """The id of the commit, tree or blob that `revision` names."""
        named = self.attempt("rev-parse", "--verify", "--end-of-options", revision, cwd=cwd)
        if b"is ambiguous" in named.stderr:
            # A tag named like a branch would otherwise win over it.
            hint = "write it in full, such as refs/heads/NAME or refs/remotes/origin/NAME"
            raise AttestError("bad-revision", f"'{revision}' names more than one thing in git", hint)
        found = named.stdout.decode().strip()
        if named.returncode == 0 and re.fullmatch(_OBJECT_ID, found):
            peeled = self.attempt("rev-parse", "--verify", "--quiet", f"{found}^{{{kind}}}")
            if peeled.returncode == 0:
                return peeled.stdout.decode().strip()
        what = "file" if kind == "blob" else "revision"
        hint = self.fetch_hint()
        if kind == "blob" and cwd not in (None, self.top):
            hint += "; the path starts at the repository's top, unless it starts with ./"
        raise AttestError("bad-revision", f"git has no {what} '{revision}'", hint)

    def fetch_hint(self) -> str:
        if self.is_shallow():
            return "this is a shallow clone: run `git fetch --unshallow`, and fetch the branch that you name"
        return "check the spelling, and that it is committed and fetched"

    def ignores(self, path: Path) -> bool:
        return self.attempt("check-ignore", "--quiet", "--", str(path)).returncode == 0

    def untracked(self, paths: Sequence[Path]) -> list[str]:
        """Those of `paths` that a commit of everything would add, relative to the top."""
        inside = [str(path.relative_to(self.top)) for path in paths if path.is_relative_to(self.top)]
        if not inside:
            return []
        listed = set(split_paths(self.git("ls-files", "-z", "--others", "--exclude-standard")))
        return [path for path in inside if path in listed]

    def untracked_matching(self, globs: Sequence[Path]) -> list[Path]:
        inside = [f":(glob){each.relative_to(self.top)}" for each in globs if each.is_relative_to(self.top)]
        listed = self.git("ls-files", "-z", "--others", "--exclude-standard", "--", *inside) if inside else b""
        return [self.top / each for each in split_paths(listed)]

    def untracked_like(self, patterns: Sequence[str]) -> list[str]:
        """Ignored or not. `patterns` are as in .gitignore."""
        flags = [f"--exclude={each}" for each in patterns]
        return split_paths(self.git("ls-files", "-z", "--others", "--ignored", *flags)) if flags else []

    def exclude(self, patterns: Sequence[str]) -> list[str]:
        """Adds to `.git/info/exclude` the patterns that it lacks, and returns those."""
        path = self._paths[2]
        old = path.read_bytes() if path.exists() else b""
        new = [each for each in patterns if os.fsencode(each) not in old.splitlines()]
        if new:
            path.parent.mkdir(exist_ok=True)
            with path.open("ab") as file:
                file.write(b"\n" * (old[-1:] not in (b"", b"\n")) + os.fsencode("".join(f"{each}\n" for each in new)))
        return new


def _command(arguments: Sequence[str]) -> list[str]:
    return ["git", *(word for each in _SETTINGS for word in ("-c", each)), *arguments]


def _environment(extra: Mapping[str, str] | None) -> dict[str, str]:
    inherited = {
        name: value for name, value in os.environ.items() if name not in _REDIRECTING and not is_private_variable(name)
    }
    return inherited | {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C", **(extra or {})}


def exact_pattern(path: str) -> str:
    """An ignore pattern that matches this one path. A line break cannot be written, so it becomes `?`."""
    return "/" + re.sub(r"[\r\n]", "?", re.sub(r"([\\*?\[ ])", r"\\\1", path))


def split_paths(output: bytes) -> list[str]:
    return [os.fsdecode(each) for each in output.split(b"\0") if each]


def printable_paths(output: bytes) -> list[str]:
    return [valid_unicode(each) for each in split_paths(output)]
