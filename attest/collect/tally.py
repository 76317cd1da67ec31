"""Test results added up, whatever format they came in."""

from typing import Any, Literal

from attest.model.terms import some_of

Result = Literal["passed", "failed", "errored", "skipped"]
MAX_NAMES = 100


class Tally:
    def __init__(self) -> None:
        self.counts: dict[str, int] = {"passed": 0, "failed": 0, "errored": 0, "skipped": 0}
        self.flaky = 0
        self.failing: list[str] = []
        # Trouble that belongs to no single test.
        self.faults: list[str] = []

    def add(self, name: str, result: Result, *, flaky: bool = False) -> None:
        self.counts[result] += 1
        self.flaky += flaky and result == "passed"
        if result in ("failed", "errored") and len(self.failing) < MAX_NAMES:
            self.failing.append(name)

    def fault(self, text: str) -> None:
        if len(self.faults) < MAX_NAMES:
            self.faults.append(text)

    def facts(self) -> dict[str, Any]:
        return {"total": sum(self.counts.values()), **self.counts, "flaky": self.flaky, "failing_tests": self.failing}

    def problems(self) -> list[str]:
        """Empty only if these results can support "the tests passed"."""
        failing = [f"failing: {some_of(self.failing, 3)}"] if self.failing else []
        return [*failing, *self.faults] or ([] if self.counts["passed"] else ["no test passed"])
