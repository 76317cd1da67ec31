"""Installations of attest to set side by side: the present code, and a release from the repository's history."""

import json
import shlex
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from project import CHECKOUT, Project, Result
from services import lacking

# The commit of each release, whose users' programs and files must keep working.
RELEASES = ["134a2c2"]


@dataclass(frozen=True)
class Installation:
    """attest in a Python environment of its own, whose programs are in `bin`."""

    bin: Path

    @classmethod
    def present(cls):
        return cls(Path(sys.executable).parent)

    @classmethod
    def of_commit(cls, commit, directory):
        """Builds a commit and installs it in a new environment, which borrows this one's libraries."""
        archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True)
        if archive.returncode != 0:
            lacking(f"this checkout lacks commit {commit}; `git fetch --unshallow` brings it")
        source, environment = directory / "source", directory / "venv"
        source.mkdir()
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=source, check=True)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
        (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        installation = cls(environment / "bin")
        pip = [installation.bin / "python", "-m", "pip", "install", "--quiet", "--no-index", "--ignore-installed"]
        subprocess.run([*pip, "--no-deps", "--no-build-isolation", source], cwd=directory, check=True)
        # Otherwise every comparison would be of the present code with itself.
        assert Path(installation.python("-c", "import attest; print(attest.__file__)").strip()).is_relative_to(
            directory
        )
        return installation

    def python(self, *arguments, cwd="/"):
        """Runs this environment's Python, which must succeed, and returns its output."""
        done = subprocess.run([self.bin / "python", *arguments], cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def at(self, path, **variables):
        """Returns the project in this directory, with every command run by this installation."""
        return InstalledProject(self, path, **variables)


class InstalledProject(Project):
    """A project whose commands are processes of one installation."""

    spawns = True

    def __init__(self, installation, path, **variables):
        super().__init__(path, **variables)
        self.installation = installation
        self.program = installation.bin / "attest"

    def hook(self, event_name, **fields):
        """Sends an event of Claude Code's session `s1` to the hook, and returns the answer."""
        event = {"hook_event_name": event_name, "session_id": "s1", "cwd": str(self.path), **fields}
        with self.environment():
            result = self._spawn(["hook", "claude-code"], self.path, json.dumps(event))
        assert result.code == 0, result.err
        return json.loads(result.out or "{}")

    def start(self, line, **options):
        with self.environment():
            return subprocess.Popen(
                [self.program, *shlex.split(line)], cwd=self.path, stdout=subprocess.PIPE, **options
            )

    def _spawn(self, arguments, cwd, stdin=""):
        done = subprocess.run([self.program, *arguments], cwd=cwd, capture_output=True, text=True, input=stdin)
        return Result(done.returncode, done.stdout, done.stderr)
