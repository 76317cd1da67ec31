"""Finds a project's test command, and the way to make it say how many tests passed."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from attest.collect.command.collector import child_environment
from attest.model.collectors.parameters import STANDARD_OUTPUT

JUNIT_REPORT = ".attest/junit.xml"
# Stale bytecode can outlive a same-size edit made within a second, and pass for the new source.
_NO_BYTECODE = "PYTHONDONTWRITEBYTECODE=1"
_PYTHON_CACHES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".coverage")
_PYTEST_MARKS = ("pytest.ini", "conftest.py", "test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py")
_PYTHON_PROJECTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini")


class TestCommand(Struct, frozen=True):
    """`caches` are what it leaves in the tree, as ignore patterns."""

    argv: tuple[str, ...]
    report: str | None = None
    env: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()


def usual_caches(command: TestCommand | None) -> list[str]:
    return [*_PYTHON_CACHES, ".DS_Store", *(command.caches if command else ())]


def detect(root: Path, *, in_git: bool) -> TestCommand | None:
    """A project's own manifest outranks stray Python tests, which outrank a Makefile."""
    has_pytests = any(next(root.glob(pattern), None) for pattern in _PYTEST_MARKS)
    is_python = any((root / name).is_file() for name in _PYTHON_PROJECTS)
    if has_pytests and is_python:
        return _pytest(root, in_git)
    if script := _npm_test_script(root / "package.json"):
        return _npm(script)
    if (root / "Cargo.toml").is_file():
        return TestCommand(("cargo", "test"), STANDARD_OUTPUT, ("CARGO_HOME", "RUSTUP_HOME"), ("/target/",))
    if (root / "go.mod").is_file():
        return TestCommand(
            ("go", "test", "-v", "-count=1", "./..."), STANDARD_OUTPUT, ("GOPATH", "GOMODCACHE", "GOPROXY")
        )
    if (root / "pom.xml").is_file():
        program = "./mvnw" if (root / "mvnw").is_file() else "mvn"
        reports = "**/target/surefire-reports/TEST-*.xml"
        return TestCommand((program, "--batch-mode", "test"), reports, ("JAVA_HOME",), ("target/",))
    if has_pytests or is_python:
        return _pytest(root, in_git)
    makefile = root / "Makefile"
    if makefile.is_file() and b"\ntest:" in b"\n" + makefile.read_bytes():
        return TestCommand(("make", "test"))
    return None


def _npm_test_script(manifest: Path) -> str | None:
    try:
        script = str(json.loads(manifest.read_bytes())["scripts"]["test"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return None if "no test specified" in script else script


def _npm(script: str) -> TestCommand:
    argv, caches = ("npm", "test"), ("node_modules/",)
    if re.fullmatch(r"node [^&|;]*--test\b[^&|;]*", script) and "--test-reporter" not in script:
        return TestCommand(argv, STANDARD_OUTPUT, ("NODE_OPTIONS=--test-reporter=tap",), caches)
    if re.fullmatch(r"vitest\b[^&|;]*", script):
        reporters = ("--reporter=default", "--reporter=junit", f"--outputFile.junit={JUNIT_REPORT}")
        return TestCommand((*argv, "--", *reporters), JUNIT_REPORT, caches=caches)
    if re.fullmatch(r"mocha\b[^&|;]*", script) and not re.search(" -R| --reporter", script):
        return TestCommand((*argv, "--", "--reporter=tap"), STANDARD_OUTPUT, caches=caches)
    return TestCommand(argv, caches=caches)


def _pytest(root: Path, in_git: bool) -> TestCommand:
    no_cache = () if in_git else ("-p", "no:cacheprovider")
    return TestCommand((*_pytest_program(root), *no_cache, f"--junitxml={JUNIT_REPORT}"), JUNIT_REPORT, (_NO_BYTECODE,))


def _pytest_program(root: Path) -> tuple[str, ...]:
    """`python -m pytest` where that works, since it also finds the modules at the project's top."""
    for python in (".venv/bin/python", "venv/bin/python", "python", "python3"):
        if _has_pytest(python, root):
            return python, "-m", "pytest"
    if shutil.which("pytest"):
        return ("pytest",)
    return (sys.executable if _has_pytest(sys.executable, root) else "python3"), "-m", "pytest"


def _has_pytest(python: str, root: Path) -> bool:
    probe = "import importlib.util, sys; sys.exit(importlib.util.find_spec('pytest') is None)"
    try:
        done = subprocess.run(
            [python, "-B", "-c", probe], cwd=root, env=child_environment(()), capture_output=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0
