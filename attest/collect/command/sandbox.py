"""Confines a command with bubblewrap: it can write only its copy of the tree, and cannot see keys or log."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from attest.collect.command.process import NOT_FOUND_STATUS, CannotStart
from attest.confinement import confinement_in_force, without_loader_variables
from attest.errors import AttestError

_NO_PRIVILEGES = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_READ_ONLY_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
# These hold the sockets of docker, systemd, ssh-agent and tmux, each of which would run a command outside.
_EMPTIED = ("/tmp", "/var/tmp", "/run", "/var/run")
# These may lie in an emptied directory, or link into one.
_STILL_NEEDED = ("/etc/resolv.conf", "/run/current-system")
_WRITABLE_CACHES = {"TMPDIR": "/tmp", "GOCACHE": "/tmp/go-build", "npm_config_cache": "/tmp/npm"}


class SandboxPaths(Struct, frozen=True, kw_only=True):
    """The places that a sandbox is built from."""

    # The top of the working tree, its clean copy, and the directory in the copy where the command starts.
    top: Path
    copy: Path
    cwd: Path
    # Ignored files that the command may read: the real path of each, by its place in the copy.
    kept: Mapping[Path, Path]
    # What the command must not see.
    hidden: Sequence[Path]


def check_sandbox_available() -> None:
    """Raises `no-sandbox` unless bubblewrap is installed and can make a sandbox on this system."""
    _probe([*_bubblewrap(), "--"], "true", {"PATH": os.defpath})


def confine(
    argv: Sequence[str], environment: Mapping[str, str], paths: SandboxPaths, *, network: bool
) -> tuple[list[str], dict[str, str]]:
    """Returns the command line and the environment that run `argv` in a sandbox.

    It tries the sandbox first. Raises `no-sandbox` if that cannot be made, and CannotStart if it lacks the program.
    """
    wrapper = _bubblewrap()
    if network:
        wrapper.append("--share-net")
    wrapper += _mounts(paths, [*_STILL_NEEDED, *_program_paths(argv, environment.get("PATH", ""))])
    # The caller's own TMPDIR would be read-only or gone.
    inherited = {name: value for name, value in environment.items() if name != "TMPDIR"}
    confined_environment, settings = without_loader_variables(_WRITABLE_CACHES | inherited)
    wrapper += [*settings, "--chdir", str(paths.cwd), "--"]
    # A missing directory is reported when the command is started.
    if paths.cwd.is_dir():
        _probe(wrapper, argv[0], confined_environment)
    return [*wrapper, *argv], confined_environment


def _bubblewrap() -> list[str]:
    """Returns the start of every sandbox's command line."""
    confinement = confinement_in_force()
    program = shutil.which("bwrap") if confinement is None else confinement.bubblewrap
    if program is None:
        raise _unavailable("bubblewrap (bwrap), which needs Linux, is not installed")
    return [program, *_NO_PRIVILEGES, *_READ_ONLY_SYSTEM]


def _mounts(paths: SandboxPaths, needed: Sequence[str]) -> list[str]:
    """Returns the flags that lay out the file system. Their order matters: a later mount covers an earlier one."""
    flags: list[str] = []
    emptied = sorted({Path(directory).resolve() for directory in _EMPTIED if os.path.isdir(directory)})
    for directory in emptied:
        flags += ["--tmpfs", str(directory)]

    restored = _existing_below(needed, emptied)
    for path in restored:
        flags += ["--ro-bind", str(path), str(path)]

    # The copy also covers the working tree, so that an editable install leads to it and not to ignored files.
    for mount_point in (paths.top, paths.copy):
        flags += ["--bind", str(paths.copy), str(mount_point)]
        for target, source in paths.kept.items():
            flags += ["--ro-bind", str(source), str(mount_point / target.relative_to(paths.copy))]

    for path in paths.hidden:
        if not (path.exists() and _is_in_sight(path, paths.top, emptied, restored)):
            continue
        if path.is_dir():
            flags += ["--tmpfs", str(path)]
        else:
            flags += ["--ro-bind", os.devnull, str(path)]
    return flags


def _is_in_sight(path: Path, top: Path, emptied: Sequence[Path], restored: Sequence[Path]) -> bool:
    """True if the other mounts leave the path visible: nothing covers it, or a restored directory brings it back."""
    is_covered = bool(_existing_below([path], [*emptied, top]))
    is_restored = any(map(path.is_relative_to, restored)) and not path.is_relative_to(top)
    return not is_covered or is_restored


def _probe(wrapper: Sequence[str], program: str, environment: Mapping[str, str]) -> None:
    """Checks that the sandbox starts, and that the program can be found in it.

    bwrap exits 1 for its own failures too, and those must not be logged as the command's.
    """
    script = f'command -v "$0" >/dev/null || exit {NOT_FOUND_STATUS}'
    command = [*wrapper, "/bin/sh", "-c", script, program]
    probe = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if probe.returncode == NOT_FOUND_STATUS:
        hint = "if it lives in an ignored folder, such as .venv, list that under the command's `keep:`"
        raise CannotStart("cannot-start", f"cannot start '{program}' in the clean copy", hint)
    if probe.returncode != 0:
        first_line, _, _ = probe.stderr.decode(errors="replace").strip().partition("\n")
        raise _unavailable(first_line)


def _program_paths(argv: Sequence[str], search_path: str) -> Iterator[str]:
    """Yields the installations that the command may be started from, and the files that it names."""
    for directory in (*search_path.split(os.pathsep), os.path.dirname(argv[0])):
        yield directory
        if directory.endswith("/bin"):
            yield os.path.dirname(directory)
    yield from filter(os.path.isfile, argv)


def _existing_below(paths: Iterable[str | Path], parents: Sequence[Path]) -> list[Path]:
    """Resolves the absolute paths that exist, and returns those that lie below one of `parents`, sorted."""
    real_paths = {Path(path).resolve() for path in paths if os.path.isabs(path) and os.path.exists(path)}
    return sorted(path for path in real_paths if any(parent in path.parents for parent in parents))


def _unavailable(cause: str) -> AttestError:
    hint = "install bubblewrap and allow user namespaces, or accept a clean copy alone with --no-sandbox"
    return AttestError("no-sandbox", f"cannot make a sandbox: {cause}", hint)
