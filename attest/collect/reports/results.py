"""The result of one test, in the same form whichever report it came from."""

from typing import Literal

from msgspec import Struct

CaseResult = Literal["passed", "failed", "errored", "skipped"]


class ReportedTest(Struct, frozen=True, array_like=True):
    """One test of a report. Nothing in it is redacted yet.

    `name` is as `failing_tests` has it, and holds the test's file, class or package where the report gives one. A test
    that was run again is listed once, with its last result. One that is expected to fail, or is still to do, is
    skipped. `message` says why it did not pass. `file` is as the report gives it. `is_group` marks a result that stands
    for a whole file, suite or package, such as an error while it was loaded.
    """

    name: str
    result: CaseResult
    message: str = ""
    file: str | None = None
    is_group: bool = False
