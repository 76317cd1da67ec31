"""TRX, and the XML of NUnit."""

import pytest
from report_reading import Read, never_passes_when_cut


def result(outcome, inside="", name="Adds"):
    return f'<UnitTestResult testId="1" testName="{name}" outcome="{outcome}">{inside}</UnitTestResult>'


def trx(results, outcome="Completed", summary=""):
    definitions = '<UnitTest id="1"><TestMethod className="Shop.Cart, Shop, Version=1.0"/></UnitTest>'
    ending = f'<ResultSummary outcome="{outcome}">{summary}</ResultSummary>' if outcome else ""
    return (
        '<?xml version="1.0"?><!-- <a> --><TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010">'
        f"<Results>{results}</Results><TestDefinitions>{definitions}</TestDefinitions>{ending}</TestRun>"
    )


def rows(*outcomes):
    inner = "".join(result(outcome, name=f"Adds ({number})") for number, outcome in enumerate(outcomes))
    return f"<InnerResults>{inner}</InnerResults>"


@pytest.mark.parametrize(
    ("outcome", "counted"),
    [
        ("Passed", "passed"),
        ("Failed", "failed"),
        ("NotExecuted", "skipped"),
        ("Inconclusive", "skipped"),
        ("Timeout", "errored"),
        ("PassedButRunAborted", "errored"),
        ("", "errored"),
    ],
)
@pytest.mark.parametrize("name", ["Adds", "Shop.Cart.Adds"])
def test_an_outcome_in_trx(tmp_path, outcome, counted, name):
    read = Read(tmp_path, trx(result(outcome, name=name)))
    assert (read.counts, read.results) == ({counted: 1}, {"Shop.Cart.Adds": counted})


def test_a_test_with_rows_is_counted_by_them(tmp_path):
    read = Read(tmp_path, trx(result("Failed", rows("Passed", "Failed")), "Failed", '<Counters total="3"/>'))
    assert read.results == {"Shop.Cart.Adds (0)": "passed", "Shop.Cart.Adds (1)": "failed"}
    assert len(read.problems) == 1


def test_a_message_in_trx(tmp_path):
    error = "<Output><StdOut>noise</StdOut><ErrorInfo><Message>&#x1B;[31mnot 2</Message></ErrorInfo></Output>"
    assert Read(tmp_path, trx(result("Failed", error))).message_of("Shop.Cart.Adds") == "not 2"


def case(attributes, inside=""):
    return f'<test-case name="Adds" fullname="Shop.Cart.Adds" {attributes}>{inside}</test-case>'


def nunit(cases, suite='result="Passed"', run=""):
    return f'<test-run {run}><test-suite fullname="Shop.Cart" {suite}>{cases}</test-suite></test-run>'


@pytest.mark.parametrize(
    ("attributes", "counted"),
    [
        ('result="Passed"', "passed"),
        ('result="Warning"', "passed"),
        ('result="Failed"', "failed"),
        ('result="Failed" label="Error"', "errored"),
        ('result="Skipped" label="Invalid"', "errored"),
        ('result="Skipped" label="Ignored"', "skipped"),
        ('result="Inconclusive"', "skipped"),
        ('result="Success" executed="True" success="True"', "passed"),
        ('result="NotRunnable" executed="False"', "errored"),
        ('executed="True" success="False"', "failed"),
        ('executed="False"', "skipped"),
        ("", "errored"),
    ],
)
def test_a_result_of_nunit(tmp_path, attributes, counted):
    read = Read(tmp_path, nunit(case(attributes)))
    assert (read.counts, read.results) == ({counted: 1}, {"Shop.Cart.Adds": counted})


PASSED = case('result="Passed"')


@pytest.mark.parametrize(
    ("report", "problem"),
    [
        (trx(""), "no test passed"),
        (trx(result("Passed"), None), "no summary"),
        (trx(result("Passed"), "Aborted"), "outcome is 'Aborted'"),
        (trx(result("Passed"), summary='<RunInfos><RunInfo outcome="Error"/></RunInfos>'), "outside any test"),
        (trx(result("Passed"), summary='<Counters total="2"/>'), "more tests than the 1"),
        (trx(result("Passed"), summary='<Counters timeout="1"/>'), "no test explains"),
        (trx(result("Failed", rows("Passed"))), "failing: Shop.Cart.Adds"),
        (trx(result("Passed", rows("Failed"))), "failing: Shop.Cart.Adds (0)"),
        (nunit(""), "no test passed"),
        (nunit(PASSED, 'result="Failed" site="TearDown"'), "'Shop.Cart' has an error outside any test"),
        (nunit(PASSED, run='failed="1"'), "no test case explains"),
        (nunit(PASSED, run='total="2"'), "more tests than the 1"),
        (nunit(case('result="Passed"', "<failure/>")), "failing: Shop.Cart.Adds"),
        (f'<test-results errors="1">{PASSED}</test-results>', "no test case explains"),
    ],
)
def test_a_report_that_refutes(tmp_path, report, problem):
    assert problem in Read(tmp_path, report).problems[0]


@pytest.mark.parametrize("report", [trx(result("Passed")), nunit(PASSED)], ids=["trx", "nunit"])
def test_a_cut_off_report_never_passes(tmp_path, report):
    never_passes_when_cut(tmp_path, report, step=9)
