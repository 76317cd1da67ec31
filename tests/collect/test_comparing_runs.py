"""Two runs of a suite are compared test by test, and the lines that explain a difference are picked."""

import pytest

from attest.collect.baseline import comparing
from attest.collect.baseline.declared import has_file_run
from attest.collect.baseline.excerpts import ChangedLines
from attest.collect.baseline.findings import FindingList
from attest.collect.baseline.parts.types import ChangedPart
from attest.collect.redact import Redactor
from attest.collect.suite_run import ReportedTest, SuiteRun

RESULTS = {"+": "passed", "!": "failed", "-": "skipped"}


def run(*tests):
    """Returns a run from words such as +passes, !fails and -skipped. A name that ends in / is a group."""
    listed = [ReportedTest(test[1:], RESULTS[test[0]], is_group=test.endswith("/")) for test in tests]
    return SuiteRun(listed, exited_well=all(test.result != "failed" for test in listed))


def found(on_base, now, may_skip=False):
    regressions = comparing.regressions(run(*on_base.split()), run(*now.split()), lambda test: may_skip)
    return [f"{regression.kind} {regression.test.name}" for regression in regressions]


@pytest.mark.parametrize(
    ("on_base", "now", "expected"),
    [
        ("+a !b", "+a +b", []),
        ("+a !b", "+a !b", ["fails b"]),
        ("+a +b", "+a -b", ["skipped b"]),
        ("+a !b", "+a +trivial", ["missing b"]),
        ("+a -b", "+a -b", []),
        ("+a -b", "+a", []),
        ("+a", "+a !made_by_the_source", ["fails made_by_the_source"]),
        ("+row[0x7f01]", "+row[0x7f99]", []),
        ("+old::a", "+new::a", []),
        ("+Shop.Old.Adds", "+Shop.New.Adds", []),
        ("+t/a.sh", "+t/b.sh", ["missing t/a.sh"]),
        ("+row[1] +row[2]", "+row[1]", ["missing row[2]"]),
        ("-x::a +y::a", "-p::a !q::a", ["fails q::a"]),
        ("+file::a", "!file/", ["missing file::a"]),
        ("!file/", "!file/", ["fails file/"]),
        ("!file/", "+file::a", []),
        ("!file/", "-file::a", ["skipped file::a"]),
        ("!file/", "-file/", ["skipped file/"]),
    ],
)
def test_regressions(on_base, now, expected):
    assert found(on_base, now) == expected


def test_a_test_that_the_base_could_not_load_may_skip_itself():
    assert found("!file/", "-file::a", may_skip=True) == []


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [("+a !b", "+a +b", ["b"]), ("+a +b", "+a +b", []), ("+a -b", "+a +b", []), ("+a !file/", "+a +b", ["b"])],
)
def test_proving_tests(before, after, expected):
    assert [test.name for test in comparing.proving_tests(run(*before.split()), run(*after.split()))] == expected


@pytest.mark.parametrize(
    ("with_held_out", "total", "failed"),
    [("+a +h", 1, 0), ("+a +h !i", 2, 1), ("+a -h", 1, 1), ("!a", 1, 1), ("!file/", 1, 1), ("+a", 0, 0)],
)
def test_held_out_counts(with_held_out, total, failed):
    counts = comparing.held_out_counts(run("+a"), run(*with_held_out.split()))
    assert (counts.total, counts.failed) == (total, failed)


@pytest.mark.parametrize(
    ("path", "name", "template"),
    [
        ("test_a.py", "test_a::test_b[1]", "def test_a():\n    {a}\n\ndef test_b(n):\n    {b}\n"),
        ("a.test.js", "cart > b works", "it('a works', () => {{\n  {a}\n}})\nit('b works', () => {{\n  {b}\n}})\n"),
        ("a_test.go", "cart.TestB/row", "func TestA(t T) {{\n\t{a}\n}}\n\nfunc TestB(t T) {{\n\t{b}\n}}\n"),
        ("lib.rs", "tests::b", "#[test]\nfn a() {{\n    {a}\n}}\n#[test]\nfn b() {{\n    {b}\n}}\n"),
    ],
)
def test_only_a_tests_own_lines_are_shown(path, name, template):
    old, new = template.format(a="before", b="seven"), template.format(a="after", b="four")
    shown = ChangedLines([ChangedPart(path, old.encode(), new.encode())]).about(ReportedTest(name, "failed"))
    changed = [line[0] + line[1:].strip() for line in shown.splitlines()[1:] if line[0] in "+-"]
    assert changed == ["-seven", "+four"]


def test_a_test_that_moved_to_another_file_shows_its_new_lines():
    old, new = b"def test_b():\n    assert 7\n", b"def test_b():\n    assert 4\n"
    lines = ChangedLines([ChangedPart("test_a.py", old, None), ChangedPart("test_z.py", None, new)])
    shown = lines.about(ReportedTest("test_a::test_b", "failed")).splitlines()
    assert shown == ["--- test_a.py, now in test_z.py", " def test_b():", "-    assert 7", "+    assert 4"]


def test_a_long_message_keeps_whole_lines_at_both_ends():
    lines = [f"line number {number}" for number in range(200)]
    findings = FindingList(".", "gitTree:a", [], Redactor())
    findings.add_test(comparing.Regression("fails", ReportedTest("a", "failed"), "\n".join(lines)))
    kept = findings.logged()[0].message.splitlines()
    assert (kept[0], kept[-1], set(kept) - set(lines)) == (lines[0], lines[-1], {"…"})


def digests(parts, *names, project=".", base="gitTree:a"):
    findings = FindingList(project, base, parts, Redactor())
    for name in names:
        findings.add_test(comparing.Regression("fails", ReportedTest(name, "failed"), ""))
    return [finding.digest for finding in findings.logged()]


def test_a_findings_digest_is_of_the_project_the_test_and_the_change():
    change = [ChangedPart("test_a.py", b"7", b"4")]
    assert digests(change, "a") == digests(change, "a", base="gitTree:b")
    others = [
        digests(change, "a"),
        digests(change, "b"),
        digests(change, "a", project="api"),
        digests([ChangedPart("test_a.py", b"7", b"5")], "a"),
        digests([*change, ChangedPart("conftest.py", None, b"")], "a"),
        digests([], "a"),
        digests([], "a", base="gitTree:b"),
    ]
    assert len({digest for [digest] in others}) == len(others)


def test_a_new_file_of_tests_changes_the_digest_only_if_the_test_is_in_it():
    change = [ChangedPart("test_a.py", b"def test_a(): 7", None)]
    unrelated, moved = (ChangedPart("test_new.py", None, text) for text in (b"def test_b(): 1", b"def test_a(): 4"))
    assert digests([*change, unrelated], "test_a") == digests(change, "test_a") != digests([*change, moved], "test_a")


def test_the_finding_that_stands_for_many_depends_on_each_of_them():
    names = [f"test_{number}" for number in range(150)]
    assert len(digests([], *names)) == 101
    assert digests([], *names)[-1] != digests([], *names[:-1], "another")[-1]


@pytest.mark.parametrize(
    ("path", "text", "names", "expected"),
    [
        ("a.test.js", "test('one', f)\ntest('two', f)", ["one"], False),
        ("a.test.js", "test('one', f)\nif (windows) {\n  test('two', f)\n}", ["one"], True),
        ("a.test.js", "describe('a', () => {\n  it('one', f)\n})", ["other"], False),
        ("a.test.js", "// test('one', f)\ntest(`row ${row}`, f)", [], True),
        ("a_test.go", "func TestA(t *testing.T) {}\nfunc TestB(t *testing.T) {}", ["shop::TestA"], False),
        ("a_test.go", "func TestA(t *testing.T) {}\nfunc TestMain(m *testing.M) {}", ["shop::TestA/row"], True),
        ("a_test.go", "//go:build slow\nfunc TestA(t *testing.T) {}", [], True),
    ],
)
def test_a_file_has_run_unless_a_test_that_it_surely_declares_has_no_result(path, text, names, expected):
    assert has_file_run(path, text, names) is expected
