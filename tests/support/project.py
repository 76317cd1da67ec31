"""A real git repository, driven through the command line."""

import contextlib
import io
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from attest.cli.main import run_cli

CHECKOUT = Path(__file__).parents[2]
SHARED = CHECKOUT.parent / "shared"
COMMAND = "sh tests.sh"
CONTRACT = f"""
claims:
  tests-pass:
    required:
      - type: test_exit_code
        collect: {{run: {COMMAND}}}
"""


def junit(*results, header=""):
    """Returns a JUnit report with a case for each of `results`: pass, fail, error or skip."""
    children = {"pass": "", "fail": "<failure/>", "error": "<error/>", "skip": "<skipped/>"}
    cases = "".join(
        f'<testcase classname="c" name="t{number}">{children[result]}</testcase>'
        for number, result in enumerate(results)
    )
    return f'<testsuite name="s" {header}>{cases}</testsuite>'


@dataclass
class Result:
    """A command's exit code, and what it printed."""

    code: int
    out: str
    err: str

    @property
    def json(self):
        """Standard output, parsed."""
        return json.loads(self.out)

    @property
    def id(self):
        """The id of the entry that a capture logged, which is the last word that it prints."""
        return self.out.split()[-1]


class Project:
    """A directory in which to run attest, with `variables` added to the environment.

    Commands run inside the test's process, which is far quicker, unless `spawns` is set.
    """

    spawns = False

    def __init__(self, path, **variables):
        self.path, self.variables = path, variables

    @classmethod
    def create(cls, path):
        """Makes a git repository with one commit and no workspace."""
        path.mkdir(parents=True)
        project = cls(path)
        project.git("init -q -b main")
        project.write("app.py", "VERSION = 1\n")
        project.write("tests.sh", "test ! -e ../fail\n")
        project.commit()
        return project

    def copy_to(self, path):
        """Copies the directory, with its repository and workspace, and returns the copy."""
        shutil.copytree(self.path, path, ignore=shutil.ignore_patterns("*.sample"), copy_function=shutil.copy)
        return Project(path)

    def set_up(self, contract=CONTRACT):
        """Commits a contract and runs `init`, which makes a log unlike any other."""
        self.contract(contract)
        self.attest("init")
        return self

    def contract(self, text):
        """Commits `text` as attest.yaml, together with every other change, and returns the project."""
        self.write("attest.yaml", textwrap.dedent(text))
        self.commit()
        return self

    def write(self, name, content):
        """Writes text or bytes, making the folders on the way, and returns the file's path."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write_pytest_suite(self, name, code):
        """Writes a test file for a nested pytest, and keeps that from spending seconds on our installed plugins."""
        self.write(".pytest.ini", "[pytest]\naddopts = --disable-plugin-autoload\n")
        self.write(name, code)

    def read(self, name):
        """Returns a file's text."""
        return (self.path / name).read_text()

    def git(self, line):
        """Runs git, which must succeed, and returns its output."""
        command = ["git", "-c", "maintenance.auto=false", *shlex.split(line)]
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self):
        """Commits everything, even if nothing changed."""
        self.git("add -A")
        self.git("commit -q --allow-empty -m change")

    def fail_tests(self, failing=True):
        """Changes the command's result without changing the tree, as a flaky test would."""
        flag = self.path.parent / "fail"
        if failing:
            flag.touch()
        else:
            flag.unlink()

    def attest(self, line, code=0, *, cwd="."):
        """Runs a command line or a list of words. It must not crash, and must exit with `code` unless that is None."""
        arguments = shlex.split(line) if isinstance(line, str) else [str(word) for word in line]
        run = self._spawn if self.spawns else self._call
        with self.environment():
            result = run(arguments, self.path / cwd)
        assert "Traceback" not in result.err and "this is a bug" not in result.err, result.err
        assert code is None or result.code == code, f"exit {result.code}\n{result.out}{result.err}"
        return result

    def environment(self):
        """Returns a context in which the project's variables are set."""
        return patch.dict(os.environ, self.variables) if self.variables else contextlib.nullcontext()

    def json(self, line, code=0, **where):
        """Runs a command with --json, and returns what it printed, parsed."""
        head, dashes, tail = line.partition(" -- ")
        return self.attest(f"{head} --json{dashes}{tail}", code, **where).json

    def refused(self, line, error_code, code=2, **where):
        """Runs a command that must fail with `error_code` and log nothing. Returns the message and the hint."""
        before = self.size()
        error = self.json(line, code, **where)["error"]
        assert error["code"] == error_code, error
        assert self.size() == before
        return f"{error['message']} ({error['hint']})"

    def could_not_look(self, line, error_code, code=2):
        """Runs a command that must fail with `error_code`, and log only an attempt and its end. Returns the error."""
        before = self.size()
        error = self.json(line, code)["error"]
        assert error["code"] == error_code, error
        assert self.size() == before + 2
        assert self.json("list --limit 1")["entries"][0]["summary"].startswith("could not look")
        return f"{error['message']} ({error['hint']})"

    def evidence(self, line="verify", code=3, claim=0):
        """Runs a command that prints a verdict, and returns the evidence that it lists for one claim."""
        return self.json(line, code)["claims"][claim]["evidence"]

    def size(self):
        """Returns the number of entries in the local log, or None if that cannot be read."""
        try:
            return self.sql("SELECT count(*) FROM entries")[0][0]
        except sqlite3.Error:
            return None

    def sql(self, statement, *arguments):
        """Runs a statement on the log's database, behind attest's back, and returns the rows."""
        uri = f"{(self.path / '.attest/log.db').as_uri()}?mode=rw"
        with contextlib.closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as db:
            return db.execute(statement, arguments).fetchall()

    def stored_bytes(self):
        """Returns the content of every file in the workspace, in which to look for a secret."""
        return b"".join(path.read_bytes() for path in (self.path / ".attest").rglob("*") if path.is_file())

    def start(self, line, **options):
        """Starts a command as a process, and does not wait for it. `options` are those of Popen."""
        command = [sys.executable, "-m", "attest", *shlex.split(line)]
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | self.variables}
        return subprocess.Popen(command, cwd=self.path, **defaults | options)

    def _spawn(self, arguments, cwd):
        program = Path(sys.executable).with_name("attest")
        done = subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        return Result(done.returncode, done.stdout, done.stderr)

    def _call(self, arguments, cwd):
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        with contextlib.chdir(cwd), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = run_cli(arguments)
        return Result(code, *(stream.buffer.getvalue().decode(errors="replace") for stream in (out, err)))
