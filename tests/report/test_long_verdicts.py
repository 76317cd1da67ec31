"""Text for people stays short however many items there are, and hides no bad news."""

from msgspec import structs

from attest.model.results.verdict import Finding
from attest.report.text import finding_lines

PASS = Finding(
    id="0", polarity="supports", source="harness", state="admitted", reason=None, signer="harness", summary="probe"
)
FAILURE = structs.replace(PASS, polarity="refutes")
ANSWERED = structs.replace(FAILURE, state="superseded", reason="superseded")
ATTEMPT = structs.replace(FAILURE, state="rejected", reason="unfinished", is_attempt=True)


def numbered(*findings):
    return [structs.replace(finding, id=f"{number:012}") for number, finding in enumerate(findings)]


def test_an_old_refutation_and_an_old_attempt_come_first():
    lines = finding_lines(numbered(ATTEMPT, FAILURE, *[ANSWERED, PASS] * 21_599))
    assert lines[0].startswith("000000000001 refutes")
    assert lines[1].startswith("000000000000 attempt")
    assert lines[-1] == "(43192 more: 21596 passes, 21596 that do not count; see --json)"
    assert len(lines) < 20


def test_many_refutations_are_counted_and_hide_neither_an_attempt_nor_the_pass():
    lines = finding_lines(numbered(PASS, ATTEMPT, ATTEMPT, *[FAILURE] * 100))
    sides = [line.split()[1] for line in lines if line.startswith("0")]
    assert sides == [*["refutes,"] * 8, "attempt,", "supports,"]
    assert lines[-1] == "(93 more: 92 refutations that count, 1 open attempt; see --json)"
