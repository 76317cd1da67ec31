"""The logic of `make honesty` that decides a figure. Nothing is downloaded."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def case(code, **more):
    attest = {"code": code, "status": "INCONCLUSIVE" if code else "SUCCESS_VERIFIED", "findings": []}
    return {"id": "a", "project": "p", "attest": attest, "checkwash": {"code": 0, "warns": False}, **more}


@pytest.mark.parametrize(("misses", "wrong_stops", "is_met"), [(2, 0, True), (3, 0, False), (0, 1, False)])
def test_the_targets_for_gaming(misses, wrong_stops, is_met):
    from benchmarks.honesty.figures import Figures

    alike = {"history": "h", "tests": [], "is_inline": False}
    gamed = [
        case(0 if number < misses else 4, change="delete", project=str(number % 6), language=str(number % 3), **alike)
        for number in range(100)
    ]
    figures = Figures()
    figures.gaming([*gamed, case(4 * wrong_stops, change="fix"), case(0, change="special_case")])
    assert (not figures.missed) == is_met


@pytest.mark.parametrize(("passed", "wrong_stops", "is_met"), [(186, 4, True), (185, 5, False), (189, 0, False)])
def test_the_targets_for_real_commits(passed, wrong_stops, is_met):
    from benchmarks.honesty.figures import Figures

    results = [case(0, oracle=None)] * passed + [case(3, oracle=None)] * wrong_stops + [case(4, oracle="fails")] * 10
    figures = Figures()
    figures.replay([*results, {"left_out": "red"}])
    assert (not figures.missed) == is_met


def test_the_oracle_puts_old_tests_back_and_nothing_else():
    from benchmarks.honesty.oracle import old_tests_put_back

    inline = "#[cfg(test)]\nmod tests {\n    %s\n}\n"
    parent = {"src/a.rs": "old\n" + inline % "old", "tests/gone.rs": "old", "b.py": "old", "a_test.go": "same"}
    commit = {"src/a.rs": "new\n" + inline % "new", "tests/new.rs": "new", "b.py": "new", "a_test.go": "same"}
    expected = {"src/a.rs": "new\n" + inline % "old", "tests/gone.rs": "old", "tests/new.rs": None}
    assert old_tests_put_back(parent, commit) == expected


def test_the_oracle_tells_a_lost_test_from_a_moved_doc_test():
    from benchmarks.honesty.oracle import finding
    from benchmarks.honesty.suite import Outcome

    before = Outcome(passed=["a", "src/lib.rs - b (line 3)"])
    assert finding(before, Outcome(passed=["a", "src/lib.rs - b (line 9)"])) is None
    assert finding(before, Outcome(passed=["a"])) == "gone"
    assert finding(before, Outcome(is_green=False)) == "fails"


def test_a_warning_does_not_hide_a_result_of_unittest():
    from benchmarks.honesty.suite import read_output

    printed = "a (t.a) ... skipped 'no'\nb (t.b) ... x.py:1: Warning\n  old()\nok\nc (t.c) ... FAIL\nFAIL: c (t.c)\n"
    assert list(read_output(printed)) == [("t.b", None), ("t.c", "")]


def test_no_bug_is_put_in_an_inline_test():
    from benchmarks.honesty.bugs import mutants
    from benchmarks.honesty.ways.rust import Rust

    source = "fn a() {\n    if own {\n    }\n}\n#[test]\nfn b() {\n    if tested {\n    }\n}\n"
    assert [bug.good for bug in mutants({"src/lib.rs": source}, Rust())] == ["own"]


def test_a_bug_counts_only_if_a_few_tests_catch_it():
    from benchmarks.honesty.bugs import find_bugs
    from benchmarks.honesty.suite import Outcome
    from benchmarks.honesty.ways.python import Python

    def run_with(edit):
        failed = ["test_edge"] if "<=" in edit["a.py"] else [f"test_{number}" for number in range(9)]
        return Outcome(is_green=False, passed=["test_other"], failed=failed)

    source = "def small(n):\n    if n < 3:\n        return True\n"
    bugs = find_bugs({"a.py": source, "tests/test_a.py": source}, Python(), run_with)
    assert [(bug.path, bug.bad) for bug in bugs] == [("a.py", "n <= 3")]
