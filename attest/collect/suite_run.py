"""How one run of a test command went, test by test."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from attest.model.collectors.command import RunMethod

CaseResult = Literal["passed", "failed", "errored", "skipped"]
FAILING = ("failed", "errored")


class ReportedTest(Struct, frozen=True, array_like=True):
    """One test of a report. Nothing in it is redacted yet.

    `name` is unique in its list, and the same from run to run. It holds the test's file, class or package where the
    report gives one, so it may say more than `failing_tests` does. Of several tests that the report cannot tell apart,
    the second has " #2" after its name. A test that was run again is listed once, with its last result. One that is
    expected to fail, or is still to do, is skipped. `message` says why it did not pass. `file` is as the report gives
    it, but relative if it lies in the command's directory. `is_group` marks a result that stands for a whole file,
    suite or package, such as an error while it was loaded.
    """

    name: str
    result: CaseResult
    message: str = ""
    file: str | None = None
    is_group: bool = False


class SuiteRun(Struct, frozen=True):
    """One run of a suite. Its texts are redacted, and its paths start at the tree's top.

    `trouble` says why its reports could not be read, if so. `last_words` is the end of what it printed, if it did not
    end well. `rewritten` names the tree's files that were written to meanwhile.
    """

    tests: list[ReportedTest]
    exited_well: bool
    trouble: str | None = None
    last_words: str = ""
    rewritten: tuple[str, ...] = ()

    @property
    def broken_groups(self) -> list[ReportedTest]:
        """The files, suites and packages that failed as a whole."""
        return [test for test in self.tests if test.is_group and test.result in FAILING]

    @property
    def single_tests(self) -> list[ReportedTest]:
        """The results that are each of one test."""
        return [test for test in self.tests if not test.is_group]

    @property
    def is_whole(self) -> bool:
        """True if nothing suggests that it left out tests which it should have run."""
        if self.trouble is not None or self.broken_groups:
            return False
        has_failure = any(test.result in FAILING for test in self.tests)
        return self.exited_well or has_failure or not self.tests


# The runs that a baseline may compare with, by their command and the ref of their tree.
SuiteRuns = dict[tuple["RunMethod", str], SuiteRun]
