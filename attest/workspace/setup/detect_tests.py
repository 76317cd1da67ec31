"""Finds a project's test command, and the way to make it say how many tests passed."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from attest.collect.command.collector import child_environment
from attest.model.collectors.command import STANDARD_OUTPUT

JUNIT_REPORT = ".attest/junit.xml"
# Stale bytecode can outlive a same-size edit made within a second, and pass for the new source.
_NO_BYTECODE = "PYTHONDONTWRITEBYTECODE=1"
_PYTHON_CACHES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".coverage")
_PYTEST_FILES = ("pytest.ini", "conftest.py", "test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini")
_PROBE_SECONDS = 20


class TestCommand(Struct, frozen=True):
    """A test command, with the `report` and `env` to write for it in a contract.

    `caches` are what it leaves in the tree, as patterns for git to ignore.
    """

    argv: tuple[str, ...]
    report: str | None = None
    env: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()


_CARGO = TestCommand(("cargo", "test"), STANDARD_OUTPUT, env=("CARGO_HOME", "RUSTUP_HOME"), caches=("/target/",))
_GO = TestCommand(("go", "test", "-v", "-count=1", "./..."), STANDARD_OUTPUT, env=("GOPATH", "GOMODCACHE", "GOPROXY"))
_MAKE = TestCommand(("make", "test"))


def usual_caches(command: TestCommand | None) -> list[str]:
    """Returns the patterns for git to ignore: the caches that any project may get, and those of its test command."""
    caches = [*_PYTHON_CACHES, ".DS_Store"]
    if command is not None:
        caches += command.caches
    return caches


def detect_test_command(root: Path, *, in_git: bool) -> TestCommand | None:
    """Returns the command that runs the tests of the project at `root`, or None if it finds none.

    A project's own manifest outranks stray Python tests, which outrank a Makefile.
    """
    has_python_tests = any(next(root.glob(pattern), None) for pattern in _PYTEST_FILES)
    has_python_manifest = any((root / name).is_file() for name in _PYTHON_MANIFESTS)
    if has_python_tests and has_python_manifest:
        return _pytest(root, in_git)
    npm_script = _npm_test_script(root / "package.json")
    if npm_script:
        return _npm(npm_script)
    if (root / "Cargo.toml").is_file():
        return _CARGO
    if (root / "go.mod").is_file():
        return _GO
    if (root / "pom.xml").is_file():
        return _maven(root)
    if has_python_tests or has_python_manifest:
        return _pytest(root, in_git)
    if _has_test_target(root / "Makefile"):
        return _MAKE
    return None


def _has_test_target(makefile: Path) -> bool:
    return makefile.is_file() and re.search(rb"^test:", makefile.read_bytes(), re.MULTILINE) is not None


def _maven(root: Path) -> TestCommand:
    program = "./mvnw" if (root / "mvnw").is_file() else "mvn"
    reports = "**/target/surefire-reports/TEST-*.xml"
    return TestCommand((program, "--batch-mode", "test"), reports, env=("JAVA_HOME",), caches=("target/",))


def _npm_test_script(manifest: Path) -> str | None:
    """Returns the `test` script of a package.json, unless it is the placeholder that `npm init` writes."""
    try:
        script = str(json.loads(manifest.read_bytes())["scripts"]["test"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return None if "no test specified" in script else script


def _npm(script: str) -> TestCommand:
    """Returns `npm test`, with a reporter if the script is a single command of a known test runner."""
    argv = ("npm", "test")
    caches = ("node_modules/",)
    if re.fullmatch(r"node [^&|;]*--test\b[^&|;]*", script) and "--test-reporter" not in script:
        return TestCommand(argv, STANDARD_OUTPUT, env=("NODE_OPTIONS=--test-reporter=tap",), caches=caches)
    if re.fullmatch(r"vitest\b[^&|;]*", script):
        reporters = ("--reporter=default", "--reporter=junit", f"--outputFile.junit={JUNIT_REPORT}")
        return TestCommand((*argv, "--", *reporters), JUNIT_REPORT, caches=caches)
    if re.fullmatch(r"mocha\b[^&|;]*", script) and not re.search(" -R| --reporter", script):
        return TestCommand((*argv, "--", "--reporter=tap"), STANDARD_OUTPUT, caches=caches)
    return TestCommand(argv, caches=caches)


def _pytest(root: Path, in_git: bool) -> TestCommand:
    # Outside git nothing can be ignored, so pytest's cache would change the tree.
    no_cache = () if in_git else ("-p", "no:cacheprovider")
    argv = (*_pytest_program(root), *no_cache, f"--junitxml={JUNIT_REPORT}")
    return TestCommand(argv, JUNIT_REPORT, env=(_NO_BYTECODE,))


def _pytest_program(root: Path) -> tuple[str, ...]:
    """Returns `python -m pytest` where that works, since it also finds the modules at the project's top."""
    for python in (".venv/bin/python", "venv/bin/python", "python", "python3"):
        if _has_pytest(python, root):
            return python, "-m", "pytest"
    if shutil.which("pytest"):
        return ("pytest",)
    python = sys.executable if _has_pytest(sys.executable, root) else "python3"
    return python, "-m", "pytest"


def _has_pytest(python: str, root: Path) -> bool:
    """True if this interpreter finds pytest, in the small environment that a contract's command gets."""
    script = "import importlib.util, sys; sys.exit(importlib.util.find_spec('pytest') is None)"
    argv = [python, "-B", "-c", script]
    try:
        probe = subprocess.run(argv, cwd=root, env=child_environment(()), capture_output=True, timeout=_PROBE_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return probe.returncode == 0
