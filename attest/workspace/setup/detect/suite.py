"""What is found in a project: suites, and tests that no suite covers."""

import posixpath
import shlex
import shutil

from msgspec import Struct

REPORTS_FOLDER = ".attest/reports"


class Suite(Struct, frozen=True, kw_only=True):
    """A test command, with all that a contract says of it.

    Attributes:
        runner: The test runner's name, for people.
        folder: Where it runs, from the project's folder. The paths in `argv` and `report` start there.
        report: Where each test's result is, or None if there is only an exit status.
        keep: The ignored paths that it needs in a clean copy, from the project's folder.
        may_change: The tree's files that it writes to, as in a .gitignore.
        caches: What it leaves in the tree, as patterns for git to ignore.
        patterns: The files that belong to its tests, as in a .gitignore in the project's folder.
        has_tests: False for a project that has no test yet.
        obstacle: Why it cannot run on this machine, and what to do about that.
        links: The links that it needs, from a path in the project to one of this machine.
    """

    runner: str
    folder: str
    argv: tuple[str, ...]
    report: str | None = None
    env: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    may_change: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    has_tests: bool = True
    obstacle: str | None = None
    links: dict[str, str] = {}

    @property
    def command(self) -> str:
        """The command, as it is typed in a shell."""
        return shlex.join(self.argv)

    @property
    def title(self) -> str:
        """Its name for people, such as "jest in web/"."""
        return located(self.runner, self.folder)


class Gap(Struct, frozen=True):
    """Tests that no suite runs: `what` they are, and `why`."""

    what: str
    why: str


def located(name: str, folder: str) -> str:
    """Returns a name with its folder, unless that is the project's own."""
    return name if folder == "." else f"{name} in {folder}/"


def report_path(folder: str, name: str) -> str:
    """Returns a place for the report `name` of a suite, from that suite's folder. It lies outside the tree."""
    return posixpath.relpath(posixpath.join("/", REPORTS_FOLDER, folder, name), posixpath.join("/", folder))


def missing_program(program: str) -> str | None:
    """Returns the obstacle to a suite whose program is not on PATH, or None if it is there."""
    return None if shutil.which(program) else f"{program} is not on PATH: install it"
