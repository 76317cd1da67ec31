"""The reports of Jest, Vitest and Mocha. The slow tests run the real ones."""

import json

import pytest
from report_reading import Read, never_passes_when_cut, refusal


def jest(*tests, status="passed", name="a.test.js", **summary):
    tests = [{"title": f"t{number}", "ancestorTitles": ["cart"], **test} for number, test in enumerate(tests)]
    file = {"name": name, "status": status, "message": "cannot load", "assertionResults": tests}
    return {"success": True, "testResults": [file], **summary}


PASSED = {"status": "passed"}


@pytest.mark.parametrize(
    ("test", "counts"),
    [
        (PASSED, {"passed": 1}),
        ({"status": "failed", "invocations": 2}, {"failed": 1}),
        ({"status": "pending"}, {"skipped": 1}),
        ({"status": "todo"}, {"skipped": 1}),
        ({"status": "passed", "failing": True}, {"skipped": 1}),
        ({"status": "passed", "invocations": 2}, {"passed": 1, "flaky": 1}),
        ({"status": "passed", "failureMessages": ["first attempt"]}, {"passed": 1, "flaky": 1}),
    ],
)
def test_a_result_of_jest(tmp_path, test, counts):
    read = Read(tmp_path, jest(test, name=f"{tmp_path}/a.test.js"))
    assert read.counts == counts
    assert [(test.name, test.file) for test in read.tests] == [("a.test.js > cart > t0", "a.test.js")]


@pytest.mark.parametrize(
    ("report", "problem"),
    [
        (jest(), "no test passed"),
        (jest(status="failed"), "failing: a.test.js"),
        (jest(PASSED, status="failed"), "failing: a.test.js"),
        (jest(PASSED, status="something new"), "failing: a.test.js"),
        (jest(PASSED, success=False), "did not succeed"),
        (jest(PASSED, wasInterrupted=True), "interrupted"),
        (jest(PASSED, numTotalTests=2), "counts 2 tests, and 1 are listed"),
        (jest(PASSED, numFailedTestSuites=1), "no test explains"),
    ],
)
def test_jest_that_refutes(tmp_path, report, problem):
    assert problem in Read(tmp_path, report).problems[0]


def test_jest_that_is_not_understood(tmp_path):
    assert "the status 'queued'" in refusal(tmp_path, jest({"status": "queued"}))
    assert "success" in refusal(tmp_path, {"testResults": []})
    never_passes_when_cut(tmp_path, json.dumps(jest(PASSED)), step=7)


def test_a_title_may_hold_half_a_character(tmp_path):
    read = Read(tmp_path, jest(PASSED | {"title": "\ud83d \U0001f600 \\ud83d \ude00"}))
    assert read.results == {"a.test.js > cart > \ufffd \U0001f600 \\ud83d \ufffd": "passed"}


def test_jest_junit_writes_a_todo_as_a_pass(tmp_path):
    suite = '<testsuite tests="0" failures="0" skipped="0"><testcase name="to do"/></testsuite>'
    read = Read(tmp_path, f'<testsuites name="jest tests">{suite}</testsuites>')
    assert (read.counts, read.problems) == ({"skipped": 1}, ["no test passed"])


def mocha(tests, passes=(), pending=(), failures=(), **stats):
    return {"stats": stats, "tests": tests, "passes": passes, "pending": pending, "failures": failures}


GOOD = {"fullTitle": "adds", "speed": "fast", "err": {}}
BAD = {"fullTitle": "adds", "err": {"message": "1 is not 2"}}
PENDING = {"fullTitle": "adds", "err": {}}
HOOK = {"fullTitle": '"after all" hook', "err": {"message": "no database"}}


def test_mochas_tests_of_one_name_keep_their_order(tmp_path):
    read = Read(tmp_path, mocha([PENDING, BAD, GOOD | {"currentRetry": 1}], [GOOD], [PENDING], [BAD]))
    assert read.results == {"adds": "skipped", "adds #2": "failed", "adds #3": "passed"}
    assert (read.facts["flaky"], read.message_of("adds #2")) == (1, "1 is not 2")


@pytest.mark.parametrize(
    ("report", "problem"),
    [
        (mocha([]), "no test passed"),
        (mocha([GOOD], [GOOD], failures=[HOOK]), 'failing: "after all" hook'),
        (mocha([GOOD], [GOOD], failures=[BAD]), "failing: adds"),
        (mocha([GOOD]), "failing: adds"),
        (mocha([GOOD], [GOOD]) | {"stats": {"tests": 2}}, "counts 2 tests"),
        (mocha([GOOD], [GOOD]) | {"stats": {"failures": 1}}, "no test explains"),
    ],
)
def test_mocha_that_refutes(tmp_path, report, problem):
    assert problem in Read(tmp_path, report).problems[0]


def test_in_mochas_xunit_only_a_hook_is_a_group(tmp_path):
    cases = [f"<testcase classname='add' name='{name}'><failure/></testcase>" for name in ("add", HOOK["fullTitle"])]
    read = Read(tmp_path, f'<testsuite name="Mocha Tests" errors="2" skipped="-1">{"".join(cases)}</testsuite>')
    assert (read.results, read.groups) == ({"add::add": "failed"}, {'add::"after all" hook': "failed"})
