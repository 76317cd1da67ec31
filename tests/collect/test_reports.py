"""Every format of report but JUnit, and a command's JSON."""

import json

import pytest
from project import SHARED, junit

SAMPLES = {
    f"{folder}/{name}": expected
    for folder in ("tap", "ctrf", "sarif")
    if SHARED.is_dir()
    for name, expected in json.loads((SHARED / "samples" / folder / "expected.json").read_text())["files"].items()
}


def collect(project, content, flags=""):
    project.write("../report", content if isinstance(content, str | bytes) else json.dumps(content))
    return project.json(f"collect report ../report {flags}")


@pytest.mark.parametrize("name", SAMPLES or ["absent"])
def test_public_sample(project, shared, name):
    # In some of the expected answers, a remark has taken the place of the count of notes.
    expected = {key: value for key, value in SAMPLES[name].items() if isinstance(value, int)}
    green = expected.pop("green") if "green" in expected else expected["scan_complete"] and not expected["error"]
    item = project.json(f"collect report {shared / 'samples' / name}")
    assert {key: item["facts"][key] for key in expected} == expected
    assert (item["polarity"] == "supports") == green


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("ok 1\nok 2", "no plan"),
        ("1..3\nok 1\nok 2", "3 tests were planned"),
        ("1..1\nok 1\nok 2", "1 tests were planned"),
        ("1..2\nok 1\nok 1", "numbers repeat"),
        ("ok 1\n1..2\nok 2", "between tests"),
        ("1..1\nok 1\n1..1", "more than one plan"),
        ("1..0 # SKIP no database", "no test passed"),
        ("1..1\nok 1 # skip", "no test passed"),
        ("1..1\nok 1\n    bail out! disk", "bail out! disk"),
        ("1..2\nok 1\nnot ok 2 - http://a/#todo list", "failing: http"),
        ("1..1\nok 1 - issue #12 # SKIP", "no test passed"),
        ("1..1\n    1..3\n    ok 1\nok 1 - outer", "planned 3 subtests"),
        ("1..1\nok 1 - /shop/a.test.js\n  ---\n  duration_ms: 3\n  ...", "no test passed"),
        ("a.t .. \n1..1\nok 1\nok\nb.t .. \n1..2\nok 1\nFailed 1/2 subtests", "b.t: 2 tests were planned"),
        ("=== RUN   T\n--- PASS: T (0s)\n    --- SKIP: T/a (0s)\nok  \tshop\t0s", "no test passed"),
        ("1..2\nok\nnot ok", "failing: test 2"),
        ("1..2\nok 1\nnot ok 2 - issue \\# TODO list", "failing: issue"),
        ("1..2\nok 1\nnot ok 2 - see #todo-list", "failing: see"),
        ("1..2\nok 1\nnot ok 2 - a # b # TODO", "failing: a"),
        ("1..2\nok 1\n\x1b[31mnot ok\x1b[0m 2 - red", "failing: red"),
        ("1..2\nok 1\n  ---\n  cut: off\nnot ok 2 - after", "failing: after"),
        ("1..1\n    ok 1\n    not ok 2 - inner\n    1..2\nok 1 - outer", "its subtest 'inner'"),
        ("1..1\n    ok 1 # SKIP\n    1..1\nok 1 - only skips inside", "no test passed"),
        ("1..1\nok 1 - empty\n  ---\n  type: 'suite'\n  ...", "no test passed"),
    ],
)
def test_tap_that_refutes(project, text, problem):
    assert problem in collect(project, text)["facts"]["problems"][0]


@pytest.mark.parametrize(
    "text",
    [
        "> shop@1 test\n\nTAP version 14\r\n1..1\r\nok 1\r\n",
        "1..1\nok 1\n  ---\n  out: |\n    not ok 1\n    ...\n    Bail out!\n  ...\nokay then",
        "1..2\nok 1\n    not ok 1\n    1..1\nnot ok 2 # TODO later",
        "t/a.t .. \nok 1 - one\n1..1\nok\nAll tests successful.\nResult: PASS\n",
        b"1..1\nok 1 - caf\xe9\n",
        "1..1\nok 1\n".encode("utf-16"),
    ],
)
def test_tap_that_supports(project, text):
    item = collect(project, text)
    assert (item["polarity"], item["facts"]["passed"]) == ("supports", 1)


def ctrf(*statuses, **summary):
    return {"results": {"summary": summary, "tests": [{"name": status, "status": status} for status in statuses]}}


def test_ctrf(project):
    assert collect(project, ctrf("passed", "failed", failed=0))["facts"]["failing_tests"] == ["failed"]
    assert "1 are listed" in collect(project, ctrf("passed", tests=50))["summary"]
    assert "no test explains" in collect(project, ctrf("passed", failed=1))["summary"]
    assert collect(project, ctrf("other", "pending", passed=2))["facts"]["problems"] == ["no test passed"]


def sarif(*results, **run):
    rules = [{"id": "low", "defaultConfiguration": {"level": "note"}}, {"id": "high", "guid": "g"}]
    rules[1]["defaultConfiguration"] = {"level": "error"}
    packs = [{"name": "pack", "rules": [{"id": "packed", "defaultConfiguration": {"level": "error"}}]}]
    tool = {"driver": {"name": "scanner", "rules": rules}, "extensions": packs}
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": list(results), **run}]}


@pytest.mark.parametrize(
    ("result", "counted"),
    [
        ({}, "warning"),
        ({"ruleId": "high"}, "error"),
        ({"ruleId": "high/variant"}, "error"),
        ({"ruleIndex": 1}, "error"),
        ({"ruleId": "low", "ruleIndex": -1}, "note"),
        ({"ruleId": "high", "ruleIndex": 0}, "error"),
        ({"ruleId": "high", "ruleIndex": 9}, "error"),
        ({"rule": {"guid": "g"}}, "error"),
        ({"rule": {"index": 0, "toolComponent": {"index": 0}}}, "error"),
        ({"ruleIndex": 0, "rule": {"toolComponent": {"name": "pack"}}}, "error"),
        ({"ruleId": "packed"}, "error"),
        ({"ruleId": "high", "level": "note"}, "note"),
        ({"ruleId": "high", "kind": "pass"}, "none"),
        ({"ruleId": "high", "suppressions": []}, "error"),
        ({"ruleId": "high", "suppressions": [{"status": "underReview"}, {"state": "rejected"}]}, "error"),
        ({"ruleId": "high", "suppressions": [{"kind": "inSource"}]}, "suppressed"),
    ],
)
def test_a_findings_level(project, result, counted):
    item = collect(project, sarif(result))
    assert [key for key in ("error", "warning", "note", "none", "suppressed") if item["facts"][key]] == [counted]
    assert (item["type"], item["polarity"] == "refutes") == ("scan_result", counted == "error")


def test_an_invocation_may_raise_a_rule(project):
    raised = {"descriptor": {"id": "low"}, "configuration": {"level": "error"}}
    assert collect(project, sarif({"ruleId": "low"}, invocations=[{"ruleConfigurationOverrides": [raised]}]))["facts"][
        "error"
    ]


@pytest.mark.parametrize(
    "scan",
    [
        {"runs": []},
        sarif(results=None),
        sarif(invocations=[{"executionSuccessful": True}, {"executionSuccessful": False}]),
        sarif(externalPropertyFileReferences={"results": [{}]}),
    ],
)
def test_an_incomplete_scan_always_refutes(project, scan):
    item = collect(project, scan, "--fail-on none")
    assert (item["polarity"], item["facts"]["scan_complete"]) == ("refutes", False)


def test_fail_on(project):
    assert collect(project, sarif({}), "--fail-on warning")["polarity"] == "refutes"
    assert collect(project, sarif({"level": "error"}), "--fail-on none")["polarity"] == "supports"


def test_a_scan_and_a_test_report_cannot_pose_as_each_other(project):
    project.write("scan", json.dumps(sarif()))
    project.write("tests", junit("pass"))
    for wanted, report, code in (("scan_result", "scan", 0), ("test_result", "scan", 3), ("scan_result", "tests", 3)):
        run = f"{{command: cat {report}, report: '-'}}"
        project.contract(f"task_type: t\nrequired: [{{type: {wanted}, collect: {{run: {run}}}}}]")
        project.attest("check", code)


def test_formats_add_up(project):
    for name, content in enumerate([junit("pass"), "1..1\nok 1", json.dumps(ctrf("passed")), json.dumps(sarif({}))]):
        project.write(f"../reports/{name}", content)
    facts = project.json("collect report '../reports/*'")["facts"]
    assert (facts["passed"], facts["warning"], facts["problems"]) == (3, 1, [])


def playwright(status, *results, expected="passed", **report):
    test = {"status": status, "expectedStatus": expected, "results": [{"status": result} for result in results]}
    good = {"status": "expected", "results": [{"status": "passed"}]}
    return {"suites": [{"specs": [{"tests": [good]}], "suites": [{"specs": [{"tests": [test]}]}]}], **report}


@pytest.mark.parametrize(
    ("report", "counted", "polarity"),
    [
        (playwright("flaky", "failed", "passed"), "flaky", "supports"),
        (playwright("expected", "failed", expected="failed"), "skipped", "supports"),
        (playwright("unexpected", "timedOut"), "failed", "refutes"),
        (playwright("skipped", "interrupted"), "errored", "refutes"),
        (playwright("skipped"), "skipped", "refutes"),
        (playwright("expected", "passed", errors=[{"message": "no such module"}]), "passed", "refutes"),
        (playwright("expected", "passed", stats={"unexpected": 1}), "passed", "refutes"),
    ],
)
def test_playwrights_json(project, report, counted, polarity):
    item = collect(project, report | {"config": {"webServer": {"env": {"A": "from the environment"}}}})
    assert item["facts"][counted] and item["polarity"] == polarity
    assert b"from the environment" not in project.stored_bytes()


@pytest.mark.parametrize(
    "content",
    [
        "all is well",
        "{}",
        "[]",
        json.dumps(sarif())[:-3],
        '{"runs": [{"results": [{}], "results": []}]}',
        json.dumps(sarif({"level": "critical"})),
        json.dumps(sarif() | {"version": "1.0.0"}),
        json.dumps(ctrf("passed", "broken")),
        '{"results": {"summary": {"passed": 9}}}',
        '{"suites": 3}',
        '{"suites": [' * 5000,
    ],
    ids=range(11),
)
def test_an_unreadable_report(project, content):
    project.write("../report", content)
    project.refused("collect report ../report", "bad-report")


class TestJsonFacts:
    def test_a_command_reads_state_back(self, project):
        run = "{command: cat ../state, json_facts: true}"
        project.contract(
            f"task_type: t\nrequired: [{{type: system_state, collect: {{run: {run}}}, expect: facts.json.ready == 3}}]"
        )
        project.write("../state", '{"ready": 3, "exit_code": 9, "token": "hidden"}')
        item = project.json("run -- cat ../state")
        assert (item["type"], item["facts"]["exit_code"], item["facts"]["json"]["token"]) == (
            "system_state",
            0,
            "[REDACTED]",
        )
        project.attest("verify")
        project.write("../state", '{"ready": 2}')
        project.attest("check --subject name:later", 1)

    @pytest.mark.parametrize(
        "printed", ["", "warning\n{}", '{"a": 1, "a": 2}', "[NaN]", f'["{"x" * (1 << 20)}"]'], ids=range(5)
    )
    def test_anything_else_refutes(self, project, printed):
        project.write("../state", printed)
        assert project.json("run --json-facts -- cat ../state", 2)["polarity"] == "refutes"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("sha256:{}", "sha256:abababababab"),
        ("{}\r\n", "sha256:abababababab"),
        ("host:5000/app@sha256:{}\n", "host:5000/app"),
    ],
)
def test_an_images_digest(project, text, name):
    project.write("../digest", text.format("AB" * 32))
    assert project.json("run --output-digest d -- cp ../digest d")["facts"]["outputs"] == {name: "ab" * 32}
    assert project.git("status --porcelain") == ""
    assert "left over" in project.json("run --output-digest d -- true", 2)["summary"]
    assert project.json("run --output-digest d -- cp app.py d", 2)["polarity"] == "refutes"
