"""JUnit reports, as public tools write them and as they go wrong."""

import json

import pytest
from project import SHARED, junit

EXPECTED = SHARED / "samples/junit/expected.json"
SAMPLES = json.loads(EXPECTED.read_text())["files"] if EXPECTED.exists() else {"absent": {}}
COUNTS = ("total", "passed", "failed", "errored", "skipped", "flaky")


def collect(project, content):
    project.write("../r.xml", content)
    return project.json("collect report ../r.xml")


@pytest.mark.parametrize("name", SAMPLES)
def test_public_sample(project, shared, name):
    expected = SAMPLES[name]
    result = project.attest(["collect", "report", shared / "samples/junit" / name, "--json"], None).json
    if "total" not in expected:
        assert result["error"]["code"] == "bad-report"
        return
    assert {key: result["facts"][key] for key in COUNTS} == {key: expected[key] for key in COUNTS}
    assert result["polarity"] == ("supports" if expected["green"] else "refutes")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (junit("pass", "fail", header='tests="2" failures="0"'), "failing: c::t1"),
        (junit("pass", header='failures="1"'), "no test case explains"),
        (junit("pass", header='errors="many"'), "no test case explains"),
        (junit("skip"), "no test passed"),
        (junit(header='tests="9"'), "no test passed"),
        ('<testsuite><error/><testcase name="a"/></testsuite>', "outside any test"),
        ('<testsuite><testcase name="a" status="failed"/></testsuite>', "failing: a"),
        ('<testsuite><testcase name="a"><skipped/><failure/></testcase></testsuite>', "failing: a"),
        ('<n:testsuite xmlns:n="urn:n"><n:testcase name="a"><n:failure/></n:testcase></n:testsuite>', "failing: a"),
        (f"<testsuites><testsuite>{junit('error')}</testsuite>{junit('pass')}</testsuites>", "failing: c::t0"),
    ],
)
def test_bad_news_in_any_dialect_refutes(project, content, problem):
    item = collect(project, content)
    assert item["polarity"] == "refutes"
    assert problem in item["facts"]["problems"][0]


def test_a_pass_on_retry_is_flaky(project):
    item = collect(project, '<testsuite failures="1"><testcase name="a"><flakyFailure/></testcase></testsuite>')
    assert (item["polarity"], item["facts"]["flaky"]) == ("supports", 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "iso-8859-1"])
def test_encodings(project, encoding):
    declared = "iso-8859-1" if encoding == "iso-8859-1" else "UTF-8"
    text = f'<?xml version="1.0" encoding="{declared}"?>\r\n' + junit("fail").replace("t0", "caf\xe9")
    assert collect(project, text.encode(encoding))["facts"]["failing_tests"] == ["c::caf\xe9"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (junit("pass")[:-5], "not well-formed"),
        (junit("pass") + junit("fail"), "not well-formed"),
        ("<html/>", "its root is <html>"),
        ('<!DOCTYPE x [<!ENTITY a "b">]>' + junit("pass"), "entities"),
        ("<testsuite>" * 500, "nested"),
        (b"<testsuite name='\xff'/>", "cannot be decoded"),
        ('<?xml version="1.0" encoding="zlib"?><testsuite/>', "unknown encoding"),
    ],
)
def test_an_unreadable_report_is_refused(project, content, cause):
    project.write("../r.xml", content)
    assert cause in project.refused("collect report ../r.xml", "bad-report")


def test_files_add_up_and_none_counts_twice(project):
    project.write("../a.xml", junit("pass", "pass"))
    project.write("../b.xml", junit("skip"))
    (project.path.parent / "c.xml").symlink_to("a.xml")
    facts = project.json("collect report ../a.xml ../*.xml")["facts"]
    assert (facts["total"], facts["passed"]) == (3, 2)


def test_a_report_on_disk_is_weaker_than_one_seen_written(project):
    project.contract("task_type: t\nrequired: [test_report]")
    collect(project, junit("pass"))
    assert project.evidence()[0]["reason"] == "source-too-weak"
    project.attest("run --report new.xml -- cp ../r.xml new.xml")
    project.attest("verify")
