"""Reads a report straight into facts, problems and tests, with no workspace."""

import json

import pytest

from attest import AttestError
from attest.collect.redact import Redactor
from attest.collect.reports.reader import Reports

COUNTS = ("passed", "failed", "errored", "skipped", "flaky")


class Read:
    """What a report in `folder` comes to. `content` is text, bytes, or a value to write as JSON."""

    def __init__(self, folder, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = folder / "report"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.tests = []
        reports = Reports(Redactor(), "error", lambda _: None, folder)
        reports.keep_tests_in(self.tests)
        reports.read(path, "report")
        self.facts = reports.facts()
        self.problems = reports.problems()
        # Only the counts that are not zero.
        self.counts = {name: self.facts[name] for name in COUNTS if self.facts.get(name)}
        self.results = {test.name: test.result for test in self.tests if not test.is_group}
        self.groups = {test.name: test.result for test in self.tests if test.is_group}

    def message_of(self, name):
        """Returns why a test or group did not pass."""
        return next(test.message for test in self.tests if test.name == name)


def refusal(folder, content):
    """Returns the message with which a report is refused as `bad-report`."""
    with pytest.raises(AttestError) as raised:
        Read(folder, content)
    assert raised.value.code == "bad-report"
    return raised.value.message


def never_passes_when_cut(folder, text, step=1):
    """Checks that a report which passes does so no longer, wherever it is cut off."""
    assert Read(folder, text).problems == []
    for length in range(0, len(text.rstrip()), step):
        try:
            assert Read(folder, text[:length]).problems, text[:length]
        except AttestError as error:
            assert error.code == "bad-report"
