"""Finds the interpreter that runs a Python project's tests, in words that also work in a clean copy of the tree.

That rules out the environment managers' own `run`. In a copy, `uv run` would point the real environment's editable
install at the copy, Poetry and Pipenv would look for an environment of that other path, and tox would build anew.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from attest.collect.command.collector import child_environment
from attest.workspace.setup.detect.files import ProjectFiles, join, relative, upwards

_PROBE_SECONDS = 20
_USUAL_NAMES = (".venv", "venv", "env", ".env")
# The file that shows a manager, its program, and the command that makes an environment in the project.
_MANAGERS = (
    ("uv.lock", "uv", "uv sync"),
    ("poetry.lock", "poetry", "poetry install"),
    ("Pipfile", "pipenv", "pipenv install --dev"),
    ("pdm.lock", "pdm", "pdm install"),
)
_WHERE_IS_IT = {"poetry": ("env", "info", "--path"), "pipenv": ("--venv",)}


class Interpreter(Struct, frozen=True):
    """A Python, as a command in the suite's folder names it.

    `environment` is the folder in the project that holds it, if any. If that must first be made as a link, `target` is
    where it leads.
    """

    program: str
    environment: str | None = None
    target: str | None = None


def interpreters(files: ProjectFiles, folder: str) -> Iterator[Interpreter]:
    """Yields the interpreters that may run this folder's tests, best first.

    A project that has an environment, or a manager to make one, is not offered the system's Python.
    """
    own = _own_environments(files, folder)
    yield from (_in_environment(path, folder) for path in own)
    manager = _manager(files, folder)
    if manager and not own:
        yield from _managed_elsewhere(files, folder, manager[0])
    is_activated = "VIRTUAL_ENV" in os.environ or "CONDA_PREFIX" in os.environ
    on_path = [Interpreter(program) for program in ("python", "python3") if shutil.which(program)]
    if is_activated:
        yield from on_path
    for python in sorted((files.root / folder).glob(".tox/py*/bin/python"), reverse=True):
        yield _in_environment(join(folder, ".tox", python.parts[-3]), folder)
    if not (is_activated or own or manager):
        yield from on_path


def _own_environments(files: ProjectFiles, folder: str) -> list[str]:
    """Returns the virtual environments in this folder and above it, nearest first."""
    paths = [join(above, name) for above in upwards(folder) for name in _USUAL_NAMES]
    return [path for path in paths if (files.root / path / "bin/python").exists()]


def has_own_environment(files: ProjectFiles, folder: str) -> bool:
    """True if the project has an environment, or a manager to make one. A program from elsewhere lacks its packages."""
    return bool(_own_environments(files, folder) or _manager(files, folder))


def install_advice(files: ProjectFiles, folder: str) -> str:
    """Returns what to do so that the project has an environment with its test runner."""
    manager = _manager(files, folder)
    if manager:
        return f"run `{manager[1]}`, with the tests' dependencies"
    if join(folder, "tox.ini") in files:
        return "run `tox devenv .venv`"
    return "install it in .venv, or activate the environment that has it"


def has_module(files: ProjectFiles, folder: str, interpreter: Interpreter, module: str) -> bool:
    """True if this interpreter finds the module, in the small environment that a contract's command gets."""
    program = f"{interpreter.target}/bin/python" if interpreter.target else interpreter.program
    # The project's folder is taken off the path, so that none of its code runs.
    script = (
        "import sys; sys.path[:] = filter(None, sys.path); "
        f"import importlib.util; sys.exit(importlib.util.find_spec({module!r}) is None)"
    )
    return _output(files, folder, [program, "-B", "-c", script], child_environment(())) is not None


def _in_environment(environment: str, folder: str, target: str | None = None) -> Interpreter:
    return Interpreter(f"{relative(environment, folder)}/bin/python", environment, target)


def _manager(files: ProjectFiles, folder: str) -> tuple[str, str] | None:
    """Returns the installed program that manages the project's environment, and its command to make one."""
    for above in upwards(folder):
        for mark, program, command in _MANAGERS:
            if (files.root / above / mark).is_file() and shutil.which(program):
                return program, command
    return None


def _managed_elsewhere(files: ProjectFiles, folder: str, manager: str) -> Iterator[Interpreter]:
    """Yields the environment that a manager keeps outside the project, to be reached by a link called .venv."""
    link = join(folder, ".venv")
    if manager not in _WHERE_IS_IT or os.path.lexists(files.root / link):
        return
    target = _output(files, folder, [manager, *_WHERE_IS_IT[manager]], child_environment(None))
    if target and Path(target, "bin/python").exists():
        yield _in_environment(link, folder, target)


def _output(files: ProjectFiles, folder: str, argv: list[str], environment: dict[str, str]) -> str | None:
    """Returns what a command prints, or None if it fails or may not run."""
    if not files.may_run:
        return None
    cwd = files.root / folder
    try:
        done = subprocess.run(
            argv, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else None
