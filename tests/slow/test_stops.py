"""What a stop costs, what the user is told at one, and the ways out of one."""

import json
import os
import signal
import subprocess

import pytest
from hooked_agent import Agent
from project import CONTRACT, junit
from services import eventually

from attest.agents.blockers import blocker_in
from attest.agents.tools import AgentTools
from attest.workspace.agent_runs.open_sessions import close_open_sessions
from attest.workspace.agent_runs.run_check import check_work
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.check import CheckOptions
from attest.workspace.verdicts.verify import VerifyOptions

RULES = """  behaved:
    rules:
      tools: {deny: [WebFetch]}
      effects: [{call: migrate}]
"""
SLOW_TESTS = "touch ../started; sleep 60"


@pytest.fixture
def agent(project):
    """Its project counts how often the tests run."""
    project.write(".gitignore", "vendor/\n")
    project.write("tests.sh", "echo >> ../runs; echo the cart is wrong; test ! -e ../fail")
    return Agent(project.contract("on_conflict: latest" + CONTRACT + RULES))


def times_run(agent):
    return len(agent.project.read("../runs"))


def opened(agent):
    return WorkspaceContext.open(agent.project.path)


def refutations(project):
    return [entry for entry in project.json("list --kind evidence")["entries"] if entry["polarity"] == "refutes"]


class TestCost:
    def test_the_agents_check_its_stop_and_the_last_check_run_the_suite_once(self, agent):
        agent.edit()
        agent.call("mcp__attest__run_checks", {}, ending=None)
        assert AgentTools(opened(agent), VerifyOptions()).run_checks()["verified"]
        run = agent.run()["run"]
        # Until it stops, it may make a call that no hook tells of.
        assert "still open" in agent.project.attest(f"verify --run {run}", 3).out
        assert "SUCCESS_VERIFIED" in agent.send("stop")["systemMessage"]
        assert check_work(opened(agent), VerifyOptions(run=run), CheckOptions())
        assert times_run(agent) == 1

    def test_stopping_again_does_not_get_past_a_flaky_test_but_asking_does(self, agent):
        agent.project.fail_tests()
        agent.edit()
        agent.send("stop")
        agent.project.fail_tests(False)
        reason = agent.send("stop")["reason"]
        assert "> the cart is wrong" in reason and "was not run again" in reason and times_run(agent) == 1
        assert AgentTools(opened(agent), VerifyOptions()).run_checks()["verified"]

    def test_an_ignored_file_or_an_effect_has_it_run_again(self, agent):
        agent.project.write("vendor/lib/a.js", "1")
        agent.edit()
        AgentTools(opened(agent), VerifyOptions()).run_checks()
        agent.project.write("vendor/lib/a.js", "22")
        agent.send("stop")
        assert times_run(agent) == 2
        agent.call("migrate", {})
        agent.send("stop")
        assert times_run(agent) == 3

    def test_a_pass_that_the_agent_logged_itself_spares_nothing(self, agent):
        agent.edit()
        agent.project.attest(f"check --run {agent.run()['run']}", 3)
        agent.project.fail_tests()
        assert "> the cart is wrong" in agent.send("stop")["reason"] and times_run(agent) == 2


class TestBlockers:
    @pytest.mark.parametrize(("name", "field"), [("codex", "last_assistant_message"), ("gemini", "prompt_response")])
    def test_a_line_in_the_last_message_is_one_and_only_its_reason_is_kept(self, agent, name, field):
        agent = Agent(agent.project, name)
        agent.project.fail_tests()
        agent.edit()
        message = "PRIVATE musings\n\n**ATTEST-BLOCKED: it refuses password=hunter2hunter2**\n"
        told = agent.send("stop", **{field: message})["systemMessage"]
        assert "the agent reported blocked (it refuses password=" in told and "NOT VERIFIED" in told
        stored = agent.project.stored_bytes()
        assert b"PRIVATE" not in stored and b"hunter2" not in stored

    @pytest.mark.parametrize(
        "message",
        ["I need no ATTEST-BLOCKED: line", "> ATTEST-BLOCKED: quoted", "ATTEST-BLOCKED:", "ATTEST-BLOCKED: WHY"],
    )
    def test_a_mention_is_none(self, message):
        assert blocker_in(message) is None

    def test_a_long_reason_is_cut_between_words(self):
        assert blocker_in(f"ATTEST-BLOCKED: the key is {'k' * 2000}") == "the key is [CUT]"

    def test_the_command_works_as_typed_with_no_attest_on_the_path(self, agent):
        command = agent.send("prompt")["hookSpecificOutput"]["additionalContext"].rpartition("run: ")[2]
        environment = {**os.environ, "PATH": os.defpath}
        subprocess.run(command, shell=True, cwd=agent.project.path, env=environment, check=True, capture_output=True)
        assert "the agent reported blocked" in agent.send("stop")["systemMessage"]


class TestTimeouts:
    def test_a_stop_that_runs_out_of_time_says_so_and_logs_no_failure(self, project):
        agent = Agent(project, timeout=0.01)
        agent.edit()
        project.write("tests.sh", SLOW_TESTS)
        assert "stopped before they had finished" in agent.send("stop")["systemMessage"]
        assert "the last check did not finish" in agent.send("stop")["systemMessage"]
        assert refutations(project) == []
        assert project.evidence(f"verify --run {agent.run()['run']}")[0]["reason"] == "unfinished"

    def test_nor_does_a_hook_that_the_agent_ends(self, project):
        Agent(project).edit()
        project.write("tests.sh", SLOW_TESTS)
        with project.start("hook claude-code", stdin=subprocess.PIPE) as hook:
            hook.stdin.write(json.dumps({"hook_event_name": "Stop", "session_id": "s1"}).encode())
            hook.stdin.close()
            eventually((project.path.parent / "started").stat)
            hook.send_signal(signal.SIGTERM)
            assert b"stopped before they had finished" in hook.stdout.read()
        assert refutations(project) == []

    def test_a_commands_own_timeout_is_still_a_failure(self, project):
        project.write("tests.sh", SLOW_TESTS)
        agent = Agent(project.contract(CONTRACT.replace("sh tests.sh", "{command: sh tests.sh, timeout: 1s}")))
        agent.edit()
        assert "timed out after" in agent.send("stop")["reason"]


class TestClosingMessage:
    def test_it_counts_what_was_observed_and_recalls_a_failure_from_another_session(self, project):
        project.write("results.xml", junit("pass", "pass", "skip"))
        project.write("tests.sh", "cp results.xml .attest/r.xml")
        agent = Agent(
            project.contract(CONTRACT.replace("sh tests.sh", "{command: sh tests.sh, report: .attest/r.xml}"))
        )
        agent.edit()
        assert "Observed tests: 2 passed, 1 skipped" in agent.send("stop")["systemMessage"]
        project.write("results.xml", junit("pass", "fail"))
        project.attest("check", 1)
        told = Agent(project, session="next").send("stop")["systemMessage"]
        assert (
            "nothing changed" in told and "tests-pass last failed on this very tree (tests: 1 passed, 1 failed)" in told
        )


class TestAfterTheProgram:
    def test_a_session_that_never_stopped_is_closed(self, agent):
        agent.project.attest("start --task t --actor bot --run r1")
        Agent(agent.project, run="r1").edit()
        agent.project.attest("check --run r1", 3)
        close_open_sessions(opened(agent), "r1")
        agent.project.attest("verify --run r1")
        size = agent.project.size()
        close_open_sessions(opened(agent), "another")
        assert agent.project.size() == size

    def test_a_session_that_is_resumed_under_another_run_belongs_to_that(self, agent):
        agent.send("prompt")
        assert "--run r2 " in str(Agent(agent.project, run="r2").send("prompt"))
