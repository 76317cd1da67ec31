"""Where a command runs: in the working tree itself, or in a clean copy of its fingerprint."""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from attest.collect import globs as paths
from attest.collect.observation import CollectorContext
from attest.errors import AttestError
from attest.files import draft_beside, shown
from attest.model.collectors.parameters import RunMethod
from attest.subjects.worktree import Watch
from attest.wording import some_of


class WorkDir:
    """The working tree itself."""

    def __init__(self, cwd: Path, argv: Sequence[str], environment: Mapping[str, str]) -> None:
        self.cwd = cwd
        self.argv = argv
        self.environment = environment

    def holds(self, path: Path) -> bool:
        """Whether attest may read this on the command's behalf."""
        return True

    def edited(self) -> list[str]:
        """The files that the command changed, where the working tree would not show it."""
        return []

    def hand_back(self, path: Path) -> Path:
        """Puts an output where the user expects it, and returns that path."""
        return path


class CleanWorkDir(WorkDir):
    def __init__(
        self, method: RunMethod, context: CollectorContext, environment: Mapping[str, str], copy: Path
    ) -> None:
        self._top = context.tree.top
        self._copy = copy
        self._hidden = context.hidden
        self._marks = {path: paths.mark(path) for path in copy.rglob("*") if path.is_file()}
        super().__init__(self._inside(context.root / method.dir, "the directory"), method.argv, environment)
        for path in context.carried:
            if path.is_relative_to(self._top) and not self._is_hidden(path):
                target = self._vacant(path)
                if target is not None:
                    shutil.copy(path, target)
        self.kept = {
            target: path.resolve()
            for path in (context.root / each for each in method.keep)
            if path.exists() and (target := self._keepable(path))
        }

    def holds(self, path: Path) -> bool:
        # A link could lead to a key, or to an old report.
        return path.resolve().is_relative_to(self._copy)

    def edited(self) -> list[str]:
        changed = (path for path, mark in self._marks.items() if not path.is_file() or paths.mark(path)[:3] != mark[:3])
        return [str(path.relative_to(self._copy)) for path in changed]

    def hand_back(self, path: Path) -> Path:
        home = self._top / path.relative_to(self._copy)
        place = home.parent.resolve()
        if not place.is_relative_to(self._top) or ".git" in home.relative_to(self._top).parts or self._is_hidden(place):
            raise AttestError("missing-output", f"the output cannot go to {shown(home)}", "build it elsewhere")
        place.mkdir(parents=True, exist_ok=True)
        draft = draft_beside(home)
        shutil.copyfile(path, draft)
        draft.chmod(stat.S_IMODE(path.stat().st_mode) & 0o755)
        os.replace(draft, home)
        return home

    def lead_editable_installs_here(self) -> None:
        """Without a sandbox, `pip install -e` would have Python import the working tree, ignored files and all."""
        prefixes = [*self.kept.values(), *(Path(each).parent for each in os.get_exec_path(self.environment))]
        own = re.escape(str(self._top))
        places = []
        for site in (each for prefix in prefixes for each in prefix.glob("lib/python*/site-packages")):
            for path in site.glob("*.pth"):
                places += re.findall(rf"(?m)^{own}(/.*|)$", path.read_text(errors="replace"))
            for path in site.glob("__editable__*.py"):
                places += re.findall(rf"'{own}(/[^']*|)/[^'/]+'", path.read_text(errors="replace"))
        if places:
            earlier = filter(None, [self.environment.get("PYTHONPATH")])
            path_list = os.pathsep.join([*dict.fromkeys(f"{self._copy}{each}" for each in places), *earlier])
            self.environment = {**self.environment, "PYTHONPATH": path_list}

    def _inside(self, path: Path, what: str) -> Path:
        path = Path(os.path.normpath(path))
        inside = self._copy / path.relative_to(self._top) if path.is_relative_to(self._top) else None
        if inside is None or not inside.resolve().is_relative_to(self._copy):
            raise AttestError("bad-usage", f"{what} {shown(path)} lies outside the tree", "it cannot be isolated")
        return inside

    def _vacant(self, path: Path) -> Path | None:
        """The place for an ignored file in the copy. None if the tree has something there."""
        target = self._inside(path.parent, "the directory") / path.name
        target.parent.mkdir(parents=True, exist_ok=True)
        return None if os.path.lexists(target) else target

    def _keepable(self, path: Path) -> Path | None:
        real = path.resolve()
        if self._is_hidden(real) or any(each.is_relative_to(real) for each in self._hidden):
            hint = "keep only what the command needs, such as .venv"
            raise AttestError("unsafe-keys", f"keeping {shown(path)} would show attest's keys or log", hint)
        return self._vacant(path)

    def _is_hidden(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(each) for each in self._hidden)


@contextmanager
def room_for(
    method: RunMethod, context: CollectorContext, watch: Watch, environment: Mapping[str, str]
) -> Iterator[WorkDir]:
    if method.isolation == "none":
        if watch.absent and method.env is not None:
            raise AttestError(
                "wrong-tree",
                f"this sparse checkout lacks {some_of(watch.absent, 3)}, so a pass here says nothing of the whole tree",
                "use `attest check --isolated`, which runs on all of it",
            )
        yield WorkDir(Path(os.path.normpath(context.root / method.dir)), method.argv, environment)
        return
    with tempfile.TemporaryDirectory(prefix="attest-", ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch).resolve() / "work" / (context.tree.top.name or "tree")
        watch.copy_to(copy)
        room = CleanWorkDir(method, context, environment, copy)
        if method.isolation == "sandbox":
            from attest.collect.command.sandbox import confine

            confine(room, copy, context, network=method.network)
        else:
            for target, source in room.kept.items():
                target.symlink_to(source)
            room.lead_editable_installs_here()
        yield room
