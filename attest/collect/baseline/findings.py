"""Writes a baseline's findings, each with the digest that an approval of it is about."""

import hashlib
from collections.abc import Sequence

from msgspec import structs

from attest.collect.baseline.comparing import Regression, shape_of
from attest.collect.baseline.excerpts import ChangedLines
from attest.collect.baseline.parts.names import is_collected
from attest.collect.baseline.parts.types import ChangedPart, RunnerMention
from attest.collect.redact import Redactor
from attest.collect.suite_run import ReportedTest
from attest.model.statements.predicates import BaselineFinding
from attest.wire import strictjson
from attest.wire.text import valid_unicode
from attest.wording import plural

# An entry lists this many findings, and has the lines of so many. One more finding stands for all the rest.
_MAX_FINDINGS = 100
_MAX_SHOWN = 20
_MAX_NAME_LENGTH = 300
_MAX_MESSAGE_LENGTH = 600


class FindingList:
    """The findings of one baseline. `base` is the base's ref, and `parts` is all that changed in the tests."""

    def __init__(self, project: str, base: str, parts: Sequence[ChangedPart], redactor: Redactor) -> None:
        self.lines = ChangedLines(parts)
        self._project = project
        self._redactor = redactor
        self._change = _digest_of_change(parts, base)
        self._new_test_files = [part for part in parts if part.old is None and is_collected(part.path)]
        new_paths = {part.path for part in self._new_test_files}
        self._other_change = _digest_of_change([part for part in parts if part.path not in new_paths], base)
        self._findings: dict[str, BaselineFinding] = {}

    def __len__(self) -> int:
        return len(self._findings)

    def add_test(self, regression: Regression) -> None:
        """Adds an old test that does not pass. Its approval holds until the tests change again, but for added ones."""
        test = regression.test
        identity = test.name if regression.is_named_on_base else shape_of(test.name)
        # A new file of tests is tied to the approval only if this test may have moved there.
        new_homes = [part for part in self._new_test_files if self.lines.has_test(part, test)]
        digest = _digest([self._project, "test", identity, self._other_change, _digest_of_change(new_homes, "")])
        diff = self.lines.about(test) if len(self) < _MAX_SHOWN else ""
        self._add(BaselineFinding(digest, regression.kind, test.name, regression.message, diff))

    def add_mention(self, mention: RunnerMention) -> None:
        """Adds source that names a test runner. Its approval holds until those lines change."""
        path = valid_unicode(mention.path)
        lines = [valid_unicode(line) for line in mention.lines]
        digest = _digest([self._project, "source", path, mention.name, lines])
        message = f"line {mention.line_number} names {mention.name}, so it may behave differently under test"
        diff = "\n".join([f"--- {path}", *(f"+{line[:_MAX_NAME_LENGTH]}" for line in lines[:_MAX_SHOWN])])
        self._add(BaselineFinding(digest, "runner-aware", path, message, diff))

    def add_unchecked(self, path: str, message: str, state: str = "") -> None:
        """Adds a change whose effect no run can show. `state` tells it from a later one that `parts` would not."""
        digest = _digest([self._project, "unchecked", valid_unicode(path), state, self._change])
        self._add(BaselineFinding(digest, "unchecked", valid_unicode(path), message))

    def add_contract(self, part: ChangedPart) -> None:
        """Adds a contract that asks less of the tests. Its approval holds until the contract changes again."""
        path = valid_unicode(part.path)
        digest = _digest([self._project, "contract", path, _hash(part.old), _hash(part.new), self._change])
        diff = ChangedLines([part]).about(ReportedTest(path, "errored", file=path, is_group=True))
        self._add(BaselineFinding(digest, "unchecked", path, part.problem or "", diff))

    def logged(self) -> tuple[BaselineFinding, ...]:
        """Returns the findings as they are signed."""
        findings = list(self._findings.values())
        rest = findings[_MAX_FINDINGS:]
        if len(rest) <= 1:
            return tuple(findings)
        digest = _digest(sorted(finding.digest for finding in rest))
        names = ", ".join(finding.test for finding in rest[:_MAX_SHOWN])[:_MAX_MESSAGE_LENGTH]
        return (*findings[:_MAX_FINDINGS], BaselineFinding(digest, rest[0].kind, plural(len(rest), "more test"), names))

    def _add(self, finding: BaselineFinding) -> None:
        redact = self._redactor.text
        self._findings.setdefault(
            finding.digest,
            structs.replace(
                finding,
                test=finding.test[:_MAX_NAME_LENGTH],
                message=_both_ends(redact(finding.message).strip()),
                diff=redact(valid_unicode(finding.diff)),
            ),
        )


def _both_ends(message: str) -> str:
    """Shortens a long message in the middle, since some runners start with the gist and others end with it."""
    if len(message) <= _MAX_MESSAGE_LENGTH:
        return message
    half = _MAX_MESSAGE_LENGTH // 2
    start, end = message[:half], message[-half:]
    whole_first_lines = start.rpartition("\n")[0]
    whole_last_lines = end.partition("\n")[2]
    return f"{whole_first_lines or start}\n…\n{whole_last_lines or end}"


def _digest_of_change(parts: Sequence[ChangedPart], base: str) -> str:
    # With no change to tie it to, an approval would cover the same test for ever.
    return _digest([[valid_unicode(part.path), _hash(part.old), _hash(part.new)] for part in parts] or base)


def _hash(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _digest(value: object) -> str:
    return hashlib.sha256(strictjson.encode(value)).hexdigest()
