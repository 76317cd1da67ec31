"""Test results added up, whatever format they came in."""

from typing import Any, Literal

from attest.collect.redact import Redactor
from attest.errors import AttestError
from attest.model.third_party.sbom import Inventory
from attest.wording import some_of

Result = Literal["passed", "failed", "errored", "skipped"]
MAX_NAMES = 100


class Tally:
    def __init__(self) -> None:
        self.counts: dict[str, int] = {"passed": 0, "failed": 0, "errored": 0, "skipped": 0}
        self.flaky = 0
        self.failing: list[str] = []
        # Trouble that belongs to no single test.
        self.faults: list[str] = []
        # Passes of groups in which no test passed.
        self.hollow = 0
        # Facts that only some formats have.
        self.extra: dict[str, Any] = {}

    def add(self, name: str, result: Result, *, flaky: bool = False) -> None:
        self.counts[result] += 1
        self.flaky += flaky and result == "passed"
        if result in ("failed", "errored"):
            self.name_failure(name)

    def name_failure(self, name: str) -> None:
        if len(self.failing) < MAX_NAMES:
            self.failing.append(name)

    def fault(self, text: str) -> None:
        if len(self.faults) < MAX_NAMES:
            self.faults.append(text)

    def facts(self) -> dict[str, Any]:
        total = sum(self.counts.values()) + self.extra.get("other", 0)
        return {"total": total, **self.counts, "flaky": self.flaky, **self.extra, "failing_tests": self.failing}

    def problems(self) -> list[str]:
        """Empty only if these results can support "the tests passed"."""
        failing = [f"failing: {some_of(self.failing, 3)}"] if self.failing else []
        return [*failing, *self.faults] or ([] if self.counts["passed"] > self.hollow else ["no test passed"])


def bad_report(place: str, cause: str, hint: str) -> AttestError:
    return AttestError("bad-report", f"{place}: cannot read the report: {cause}", hint)


def inventory_facts(inventory: Inventory) -> dict[str, Any]:
    """Names are not redacted: conditions ban them, and a variable could otherwise hide one."""
    facts = inventory.facts()
    return facts | {"purls": [Redactor().text(each) if "?" in each else each for each in facts["purls"]]}
