"""What stops `check` between two collectors, and what counts as looking at an artifact."""

import re
import signal

import pytest
from services import eventually

INTERRUPTED_EXIT = 130


def followed_by_a_deployment(evidence_type, collector):
    """Returns a contract whose second, independent claim leaves the file `deployed` beside the project."""
    return f"""
        claims:
          first:
            required: [{{type: {evidence_type}, collect: {collector}}}]
          second:
            required: [{{type: command, collect: {{run: touch ../deployed}}}}]
        """


def assert_stopped_after_logging(project, process):
    assert process.returncode == INTERRUPTED_EXIT
    assert not (project.path.parent / "deployed").exists()
    (entry,) = project.json("list")["entries"]
    assert "interrupted by SIGTERM" in entry["summary"]


def test_an_interrupted_command_stops_check(project):
    project.write("wait.sh", "touch ../started; exec sleep 600\n")
    project.contract(followed_by_a_deployment("command", "{run: sh wait.sh}"))
    with project.start("check") as process:
        eventually((project.path.parent / "started").stat)
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert_stopped_after_logging(project, process)


@pytest.mark.parametrize("on_conflict", ["latest", "inconclusive"])
def test_the_advice_after_a_stopped_command_leads_to_a_pass(project, on_conflict):
    project.write("once.sh", "test -e ../ran || { touch ../ran; kill -TERM $$; }\n")
    claims = "claims: {first: {required: [{type: command, collect: {run: sh once.sh}}]}}"
    project.contract(f"on_conflict: {on_conflict}\n{claims}")
    verdict = project.attest("check", 1).out
    assert "stopped before it ended" in verdict and "fix the cause" not in verdict
    for command in re.findall(r": attest (.*)", verdict):
        project.attest(command)
    project.attest("verify")


def test_an_interrupted_read_back_stops_check(project, web):
    project.contract(followed_by_a_deployment("system_state", f'{{http: {{url: "{web.url}", wait: 10m}}}}'))
    with project.start("check") as process:
        eventually(lambda: web.seen[0])
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert_stopped_after_logging(project, process)


def test_a_command_that_a_signal_kills_does_not_stop_check(project):
    project.write("die.sh", "kill -TERM $$\n")
    project.contract(followed_by_a_deployment("command", "{run: sh die.sh}"))
    statuses = [claim["status"] for claim in project.json("check", 1)["claims"]]
    assert statuses == ["FAILED", "SUCCESS_VERIFIED"]


def test_a_problem_that_reads_like_an_interruption_does_not_stop_check(project):
    project.write("interrupted by a user.sarif", '{"version": "2.1.0", "runs": []}')
    project.contract(followed_by_a_deployment("scan_result", "{report: interrupted by a user.sarif}"))
    scan, deployment = project.json("check", 1)["claims"]
    assert "interrupted by a user.sarif: the scan is incomplete" in scan["evidence"][0]["summary"]
    assert deployment["status"] == "SUCCESS_VERIFIED"


def test_an_artifact_named_like_a_word_of_attest_is_not_taken_as_looked_at(project):
    project.write("run", "an artifact that no collector reads\n")
    assert "nothing in the contract looks at" in project.refused("check --subject run", "bad-subject")


def test_a_cells_command_counts_for_that_cell_although_no_scope_is_typed(project):
    project.contract("""
        claims:
          tests-pass:
            matrix: {python: [a, b]}
            required: [{type: test_exit_code, collect: {run: "sh tests.sh ${scope.python}"}}]
    """)
    for python in ("a", "b"):
        project.attest(f"run -- sh tests.sh {python}")
    project.attest("verify")
    project.fail_tests()
    project.attest("run --candidate -- sh tests.sh a", 1)
    project.attest("verify", 4)
