"""Confines a command with bubblewrap: it can write only its copy of the tree, and cannot see keys or log."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from attest.collect.command.process import CannotStart
from attest.collect.command.workdir import CleanWorkDir
from attest.collect.observation import CollectorContext
from attest.errors import AttestError

_CONFINED = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
# These hold the sockets of docker, systemd, ssh-agent and tmux, each of which would run a command outside.
_EMPTIED = ("/tmp", "/var/tmp", "/run", "/var/run")
_STILL_NEEDED = ("/etc/resolv.conf", "/run/current-system")
_WRITABLE_CACHES = {"TMPDIR": "/tmp", "GOCACHE": "/tmp/go-build", "npm_config_cache": "/tmp/npm"}
_NOT_FOUND = 127


def check_available() -> None:
    _probe([_program(), *_CONFINED, "--"], "true", None)


def confine(room: CleanWorkDir, copy: Path, context: CollectorContext, *, network: bool) -> None:
    """Rewrites the room's command line and environment."""
    top = context.tree.top
    emptied = sorted({Path(each).resolve() for each in _EMPTIED if os.path.isdir(each)})
    words = [_program(), *_CONFINED, *(["--share-net"] if network else [])]
    words += (word for each in emptied for word in ("--tmpfs", str(each)))
    needed = [*_STILL_NEEDED, *_programs(room.argv, room.environment.get("PATH", ""))]
    shown = _under(needed, emptied)
    words += (word for each in shown for word in ("--ro-bind", str(each), str(each)))
    # The copy also covers the working tree, so that an editable install leads to it and not to ignored files.
    for place in (top, copy):
        words += ("--bind", str(copy), str(place))
        for target, source in room.kept.items():
            words += ("--ro-bind", str(source), str(place / target.relative_to(copy)))
    for path in context.hidden:
        in_sight = not _under([path], [*emptied, top]) or (
            any(map(path.is_relative_to, shown)) and not path.is_relative_to(top)
        )
        if path.exists() and in_sight:
            words += ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", os.devnull, str(path))
    words += ("--chdir", str(room.cwd), "--")
    room.environment = _WRITABLE_CACHES | {k: v for k, v in room.environment.items() if k != "TMPDIR"}
    if room.cwd.is_dir():
        _probe(words, room.argv[0], dict(room.environment))
    room.argv = [*words, *room.argv]


def _program() -> str:
    found = shutil.which("bwrap")
    if found is None:
        raise _unavailable("bubblewrap (bwrap), which needs Linux, is not installed")
    return found


def _probe(words: Sequence[str], program: str, environment: dict[str, str] | None) -> None:
    """bwrap exits 1 for its own failures too, and those must not be logged as the command's."""
    script = f'command -v "$0" >/dev/null || exit {_NOT_FOUND}'
    command = [*words, "/bin/sh", "-c", script, program]
    done = subprocess.run(
        command, env=environment or {"PATH": os.defpath}, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode == _NOT_FOUND:
        hint = "if it lives in an ignored folder, such as .venv, list that under the command's `keep:`"
        raise CannotStart("cannot-start", f"cannot start '{program}' in the clean copy; nothing was logged", hint)
    if done.returncode != 0:
        raise _unavailable(done.stderr.decode(errors="replace").strip().partition("\n")[0])


def _programs(argv: Sequence[str], search_path: str) -> Iterator[str]:
    """The installations that the command may be started from, and the files that it names."""
    for each in (*search_path.split(os.pathsep), os.path.dirname(argv[0])):
        yield from (each, os.path.dirname(each)) if each.endswith("/bin") else (each,)
    yield from filter(os.path.isfile, argv)


def _under(paths: Iterable[str | Path], parents: Sequence[Path]) -> list[Path]:
    real = {Path(each).resolve() for each in paths if os.path.isabs(each) and os.path.exists(each)}
    return sorted(each for each in real if any(parent in each.parents for parent in parents))


def _unavailable(cause: str) -> AttestError:
    hint = "install bubblewrap and allow user namespaces, or accept a clean copy alone with --no-sandbox"
    return AttestError("no-sandbox", f"cannot make a sandbox: {cause}", hint)
