"""The contract that `init` writes, around the test command that it finds."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from attest.collect.run import child_environment

PYTEST_REPORT = ".attest/junit.xml"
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
    if _has_npm_tests(root / "package.json"):
        return TestCommand(("npm", "test"), caches=("node_modules/",))
    if (root / "Cargo.toml").is_file():
        return TestCommand(("cargo", "test"), env=("CARGO_HOME", "RUSTUP_HOME"), caches=("/target/",))
    if (root / "go.mod").is_file():
        return TestCommand(("go", "test", "-count=1", "./..."), env=("GOPATH", "GOCACHE", "GOMODCACHE", "GOPROXY"))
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


def contract_text(command: TestCommand | None) -> str:
    head = (
        '# What "done" means here. `attest check` runs each `collect` and judges the result.\n'
        "version: 1\n"
        "task_type: code_change\n"
        "on_conflict: latest  # a later pass answers an earlier failure; the verdict shows the attempt\n"
        "claims:\n"
        "  tests-pass:\n"
        "    says: The test suite passes on this source\n"
        "    required:\n"
    )
    if command is None:
        return head + (
            "      - type: test_report\n"
            "        # No test command was found. Name yours here, so that nothing else can stand in for it:\n"
            "        # collect:\n"
            "        #   run: {command: pytest --junitxml=report.xml, report: report.xml}\n"
        )
    lines = [
        f"      - type: {'test_result' if command.report else 'test_exit_code'}",
        "        collect:",
        "          run:",
        f"            command: {_scalar(shlex.join(command.argv))}",
        *([f"            report: {_scalar(command.report)}"] if command.report else []),
        "            # It gets PATH, HOME, the locale and these variables, and no others.",
        f"            env: [{', '.join(command.env)}]",
    ]
    return head + "\n".join(lines) + "\n"


def _scalar(text: str) -> str:
    plain = all(char.isalnum() or char in " ./_=-" or (char == ":" and ": " not in text) for char in text)
    return text if plain else json.dumps(text, ensure_ascii=False)


def _has_npm_tests(manifest: Path) -> bool:
    try:
        return "no test specified" not in json.loads(manifest.read_bytes())["scripts"]["test"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _pytest(root: Path, in_git: bool) -> TestCommand:
    no_cache = () if in_git else ("-p", "no:cacheprovider")
    return TestCommand(
        (*_pytest_program(root), *no_cache, f"--junitxml={PYTEST_REPORT}"), PYTEST_REPORT, (_NO_BYTECODE,)
    )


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
