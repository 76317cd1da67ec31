"""A real git repository, driven through the command line."""

import contextlib
import io
import json
import os
import shlex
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
    children = {"pass": "", "fail": "<failure/>", "error": "<error/>", "skip": "<skipped/>"}
    cases = "".join(f'<testcase classname="c" name="t{n}">{children[r]}</testcase>' for n, r in enumerate(results))
    return f'<testsuite name="s" {header}>{cases}</testsuite>'


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def id(self):
        return self.out.split()[-1]


class Project:
    spawns = False

    def __init__(self, path, **variables):
        self.path, self.variables = path, variables

    @classmethod
    def create(cls, path):
        path.mkdir(parents=True)
        project = cls(path)
        project.git("init -q -b main")
        project.write("app.py", "VERSION = 1\n")
        project.write("tests.sh", "test ! -e ../fail\n")
        project.commit()
        return project

    def set_up(self, contract=CONTRACT):
        self.contract(contract)
        self.attest("init")
        return self

    def contract(self, text):
        self.write("attest.yaml", textwrap.dedent(text))
        self.commit()

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.path / name).read_text()

    def git(self, line):
        done = subprocess.run(["git", *shlex.split(line)], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self):
        self.git("add -A")
        self.git("commit -q --allow-empty -m change")

    def fail_tests(self, failing=True):
        """Changes the command's result without changing the tree, as a flaky test would."""
        flag = self.path.parent / "fail"
        flag.touch() if failing else flag.unlink()

    def attest(self, line, code=0, *, cwd="."):
        arguments = shlex.split(line) if isinstance(line, str) else [str(each) for each in line]
        with self.environment():
            result = (self._spawn if self.spawns else self._call)(arguments, self.path / cwd)
        assert "Traceback" not in result.err and "this is a bug" not in result.err, result.err
        assert code is None or result.code == code, f"exit {result.code}\n{result.out}{result.err}"
        return result

    def environment(self):
        return patch.dict(os.environ, self.variables) if self.variables else contextlib.nullcontext()

    def json(self, line, code=0, **where):
        head, dashes, tail = line.partition(" -- ")
        return self.attest(f"{head} --json{dashes}{tail}", code, **where).json

    def refused(self, line, error_code, code=2, **where):
        """The error of a command that must write nothing."""
        before = self.size()
        error = self.json(line, code, **where)["error"]
        assert error["code"] == error_code, error
        assert self.size() == before
        return f"{error['message']} ({error['hint']})"

    def evidence(self, line="verify", code=3, claim=0):
        return self.json(line, code)["claims"][claim]["evidence"]

    def size(self):
        try:
            return self.sql("SELECT count(*) FROM entries")[0][0]
        except sqlite3.Error:
            return None

    def sql(self, statement, *arguments):
        uri = f"{(self.path / '.attest/log.db').as_uri()}?mode=rw"
        with contextlib.closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as db:
            return db.execute(statement, arguments).fetchall()

    def stored_bytes(self):
        return b"".join(each.read_bytes() for each in (self.path / ".attest").rglob("*") if each.is_file())

    def start(self, line, **options):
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
        return Result(code, *(each.buffer.getvalue().decode(errors="replace") for each in (out, err)))
