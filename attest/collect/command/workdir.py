"""Prepares the place where a command runs: the working tree itself, or a clean copy of its fingerprint."""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from attest.collect.globs import FileStamp
from attest.collect.observation import CollectorContext
from attest.errors import AttestError
from attest.files import display_path, draft_beside
from attest.model.collectors.command import RunMethod
from attest.subjects.worktree import Watch
from attest.wording import some_of


class WorkDir:
    """The place where a command runs. This class is the working tree itself, and `CleanWorkDir` is a copy."""

    def __init__(self, cwd: Path) -> None:
        self.cwd = cwd

    def may_read(self, path: Path) -> bool:
        """True if attest may read this file on the command's behalf."""
        return True

    def edited_files(self) -> list[str]:
        """Returns the files that the command changed, where the working tree would not show it."""
        return []

    def deliver_output(self, path: Path) -> Path:
        """Puts a file that the command built where the user expects it, and returns that path."""
        return path


class CleanWorkDir(WorkDir):
    """A temporary copy of the tree, without its ignored files.

    Two kinds of ignored file are let in. The context's `carried` files, such as an earlier build's, are copied. For
    those that the command lists under `keep:`, `kept` maps a vacant place in the copy to the real path.
    """

    def __init__(self, method: RunMethod, context: CollectorContext, copy: Path) -> None:
        self._top = context.tree.top
        self.copy = copy
        self._hidden = context.hidden_paths
        self._stamps = {path: FileStamp.of(path) for path in copy.rglob("*") if path.is_file()}
        super().__init__(self._directory_in_copy(context.root / method.dir))
        for path in context.carried_files:
            self._carry(path)
        self.kept: dict[Path, Path] = {}
        for name in method.keep:
            self._keep(context.root / name)

    def may_read(self, path: Path) -> bool:
        """True if the file really lies in the copy. A link could lead to a key, or to an old report."""
        return path.resolve().is_relative_to(self.copy)

    def edited_files(self) -> list[str]:
        """Returns the files of the tree that the command wrote to or removed in the copy."""
        return [
            str(path.relative_to(self.copy))
            for path, earlier in self._stamps.items()
            if not path.is_file() or FileStamp.of(path).shows_write_since(earlier)
        ]

    def deliver_output(self, path: Path) -> Path:
        """Copies a built file to the same place in the working tree, and returns that path.

        Raises `missing-output` if that place leads out of the tree, into `.git`, or to attest's keys or log.
        """
        relative_path = path.relative_to(self.copy)
        destination = self._top / relative_path
        directory = destination.parent.resolve()
        if not directory.is_relative_to(self._top) or ".git" in relative_path.parts or self._is_hidden(directory):
            raise AttestError(
                "missing-output", f"the output cannot go to {display_path(destination)}", "build it elsewhere"
            )
        directory.mkdir(parents=True, exist_ok=True)
        draft = draft_beside(destination)
        shutil.copyfile(path, draft)
        draft.chmod(stat.S_IMODE(path.stat().st_mode) & 0o755)
        os.replace(draft, destination)
        return destination

    def redirect_editable_installs(self, environment: Mapping[str, str]) -> Mapping[str, str]:
        """Returns the environment with a PYTHONPATH that leads the tree's editable installs to the copy.

        Without a sandbox, `pip install -e` would have Python import the working tree, ignored files and all.
        """
        installations = [*self.kept.values(), *(Path(directory).parent for directory in os.get_exec_path(environment))]
        in_copy = [f"{self.copy}{suffix}" for suffix in _editable_directories(installations, self._top)]
        if not in_copy:
            return environment
        search_path = list(dict.fromkeys(in_copy))
        if environment.get("PYTHONPATH"):
            search_path.append(environment["PYTHONPATH"])
        return {**environment, "PYTHONPATH": os.pathsep.join(search_path)}

    def _carry(self, path: Path) -> None:
        if not path.is_relative_to(self._top) or self._is_hidden(path):
            return
        target = self._vacant_place(path)
        if target is not None:
            shutil.copy(path, target)

    def _keep(self, path: Path) -> None:
        if not path.exists():
            return
        real_path = path.resolve()
        if self._is_hidden(real_path) or any(hidden.is_relative_to(real_path) for hidden in self._hidden):
            hint = "keep only what the command needs, such as .venv"
            raise AttestError("unsafe-keys", f"keeping {display_path(path)} would show attest's keys or log", hint)
        target = self._vacant_place(path)
        if target is not None:
            self.kept[target] = real_path

    def _directory_in_copy(self, directory: Path) -> Path:
        """Returns the copy's counterpart of a directory of the tree. Raises `bad-usage` if it leads outside."""
        directory = Path(os.path.normpath(directory))
        if directory.is_relative_to(self._top):
            counterpart = self.copy / directory.relative_to(self._top)
            if counterpart.resolve().is_relative_to(self.copy):
                return counterpart
        message = f"the directory {display_path(directory)} lies outside the tree"
        raise AttestError("bad-usage", message, "it cannot be isolated")

    def _vacant_place(self, path: Path) -> Path | None:
        """Makes the directory for an ignored file in the copy, and returns its place. None if something is there."""
        target = self._directory_in_copy(path.parent) / path.name
        target.parent.mkdir(parents=True, exist_ok=True)
        return None if os.path.lexists(target) else target

    def _is_hidden(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(hidden) for hidden in self._hidden)


class PreparedCommand(Struct, frozen=True):
    """What to start, and where. In a sandbox, `argv` begins with bubblewrap's own words."""

    workdir: WorkDir
    argv: Sequence[str]
    environment: Mapping[str, str]


@contextmanager
def prepare_command(
    method: RunMethod, context: CollectorContext, watch: Watch, environment: Mapping[str, str]
) -> Iterator[PreparedCommand]:
    """Sets up the isolation that `method` asks for. A clean copy is deleted when the block ends."""
    if method.isolation == "none":
        named_by_contract = method.env is not None
        if watch.absent and named_by_contract:
            raise AttestError(
                "wrong-tree",
                f"this sparse checkout lacks {some_of(watch.absent, 3)}, so a pass here says nothing of the whole tree",
                "use `attest check --isolated`, which runs on all of it",
            )
        yield PreparedCommand(WorkDir(Path(os.path.normpath(context.root / method.dir))), method.argv, environment)
        return
    with tempfile.TemporaryDirectory(prefix="attest-", ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch).resolve() / "work" / (context.tree.top.name or "tree")
        watch.copy_to(copy)
        workdir = CleanWorkDir(method, context, copy)
        if method.isolation == "sandbox":
            yield _in_sandbox(method, context, workdir, environment)
        else:
            for target, source in workdir.kept.items():
                target.symlink_to(source)
            yield PreparedCommand(workdir, method.argv, workdir.redirect_editable_installs(environment))


def _in_sandbox(
    method: RunMethod, context: CollectorContext, workdir: CleanWorkDir, environment: Mapping[str, str]
) -> PreparedCommand:
    from attest.collect.command.sandbox import SandboxPaths, confine

    paths = SandboxPaths(
        top=context.tree.top, copy=workdir.copy, cwd=workdir.cwd, kept=workdir.kept, hidden=context.hidden_paths
    )
    argv, environment = confine(method.argv, environment, paths, network=method.network)
    return PreparedCommand(workdir, argv, environment)


def _editable_directories(installations: Sequence[Path], top: Path) -> Iterator[str]:
    """Yields the directories of the tree that these Python installations import from, as "" or such as "/src"."""
    top_pattern = re.escape(str(top))
    for installation in installations:
        for site_packages in installation.glob("lib/python*/site-packages"):
            # A .pth file lists a directory on each line.
            for path in site_packages.glob("*.pth"):
                yield from re.findall(rf"(?m)^{top_pattern}(/.*|)$", path.read_text(errors="replace"))
            # A setuptools finder quotes each package's own path, whose parent is wanted.
            for path in site_packages.glob("__editable__*.py"):
                yield from re.findall(rf"'{top_pattern}(/[^']*|)/[^'/]+'", path.read_text(errors="replace"))
