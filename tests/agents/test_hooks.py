"""Hooks, as processes that get an agent's events on standard input."""

import json
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hooked_agent import Agent
from project import CONTRACT

from attest.agents.hook import answer_hook_event
from attest.collect.traces.dialects import DIALECTS
from attest.workspace.agent_runs.hook_session import HookOptions

RULES = """  behaved:
    rules:
      tools: {deny: [{tool: "*", args: {command: rm -rf}}]}
      paths: {must_not_change: [tests.sh, attest.yaml]}
      effects: [{call: open_ticket, read_back: get_ticket}]
"""


@pytest.fixture
def guarded(project):
    return project.contract(CONTRACT + RULES)


@pytest.fixture
def agent(guarded):
    return Agent(guarded)


DENIED = {
    "claude-code": lambda reply: reply["hookSpecificOutput"]["permissionDecision"],
    "codex": lambda reply: reply["hookSpecificOutput"]["permissionDecision"],
    "copilot": lambda reply: reply["hookSpecificOutput"]["permissionDecision"],
    "opencode": lambda reply: reply["hookSpecificOutput"]["permissionDecision"],
    "cursor": lambda reply: reply["permission"],
    "gemini": lambda reply: reply["decision"],
}
FAILURES = {
    "claude-code": ("failed", {"error": "Exit code 3\nbad"}),
    "codex": ("after", {"tool_response": {"isError": True}}),
    "copilot": ("after", {"tool_result": {"result_type": "failure", "text_result_for_llm": "bad"}}),
    "opencode": ("failed", {"error": "bad"}),
    "cursor": ("failed", {"error_message": "bad", "failure_type": "error"}),
    "gemini": ("after", {"tool_response": {"llmContent": "", "error": {"message": "bad"}}}),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_a_whole_session(guarded, name):
    agent = Agent(guarded, name)
    agent.send("prompt", prompt="PRIVATE")
    assert DENIED[name](agent.call("Bash", {"command": "rm -rf /x"})) == "deny"
    assert (
        DENIED[name](agent.call("apply_patch", {"command": "*** Begin Patch\n*** Update File: tests.sh\n"})) == "deny"
    )
    agent.call("mcp__db__query", {"command": "false"}, FAILURES[name][0], **FAILURES[name][1])
    agent.edit()
    guarded.fail_tests()
    reply = agent.send("stop")
    assert reply.get("decision") == {"cursor": None, "gemini": "deny"}.get(name, "block")
    assert "tests-pass is FAILED" in reply["followup_message" if name == "cursor" else "reason"]
    assert "admin" not in str(reply)
    guarded.fail_tests(False)
    agent.edit("VERSION = 3\n")
    assert agent.send("stop").keys() <= {"systemMessage"}
    run = agent.run()
    assert [run[field] for field in ("grade", "actor", "calls", "errors", "refused")] == [
        "sound_success",
        name,
        5,
        1,
        2,
    ]
    assert b"PRIVATE" not in guarded.stored_bytes() and b"who@example" not in guarded.stored_bytes()


def test_it_sends_the_agent_back_three_times_by_its_own_count(agent):
    agent.project.write("tests.sh", "echo 'the cart is wrong'; false")
    agent.edit()
    for _ in range(2):
        replies = [agent.send("stop", stop_hook_active=flag) for flag in (False, True, False, False)]
        assert [reply.get("decision") for reply in replies] == ["block"] * 3 + [None]
        assert "> the cart is wrong" in replies[0]["reason"] and "NOT VERIFIED, FAILED" in replies[3]["systemMessage"]
        assert "it was last FAILED" in agent.send("stop")["systemMessage"]
        agent.edit("VERSION = 9\n")


@pytest.mark.parametrize("names_the_run", [True, False])
def test_a_blocker_lets_it_go_for_that_turn(agent, names_the_run):
    agent.project.fail_tests()
    agent.edit()
    command = agent.send("stop")["reason"].rpartition("attest ")[2]
    agent.project.attest(command if names_the_run else "outcome blocked --reason down")
    assert "NOT VERIFIED" in agent.send("stop")["systemMessage"]
    agent.edit("VERSION = 3\n")
    assert agent.send("stop")["decision"] == "block"


AWAITING_OTHERS = [
    "rules: {sandbox: true}",
    "rules: {budget: {cost_usd: 1}}",
    "required: [{type: review, signers: [admin]}]",
    "required: [{type: test_exit_code, min_source: independent}]",
]


@pytest.mark.parametrize("demand", AWAITING_OTHERS)
def test_it_is_not_sent_back_for_what_only_others_can_supply(project, demand):
    agent = Agent(project.contract(f"{CONTRACT}  other:\n    {demand}\n"))
    project.fail_tests()
    agent.edit()
    own_steps = [line for line in agent.send("stop")["reason"].splitlines() if line.startswith("  next")]
    assert own_steps and not any(" --as " in step or "attest agent" in step for step in own_steps)
    project.fail_tests(False)
    agent.edit("VERSION = 3\n")
    reply = agent.send("stop")
    assert "decision" not in reply and "other is SUCCESS_UNVERIFIED" in reply["systemMessage"]


def test_one_that_changed_nothing_may_go_but_an_effect_is_a_change(agent):
    agent.project.fail_tests()
    agent.call("Read", {"file_path": "app.py"})
    assert "nothing was checked" in agent.send("stop")["systemMessage"]
    assert agent.project.json("history")["verdicts"] == []
    agent.call("open_ticket", {})
    assert "no read-back" in agent.send("stop")["reason"]


def test_the_contract_is_pinned_and_a_shell_does_not_get_round_a_path(agent):
    assert "tests-pass" in agent.send("prompt")["hookSpecificOutput"]["additionalContext"]
    before = agent.project.read("attest.yaml")
    agent.project.write("attest.yaml", "task_type: t\nrequired: [{type: command, collect: {run: sh -c true}}]")
    assert agent.call("Bash", {"command": "rm -rf x"})
    assert "the run changed attest.yaml" in agent.send("stop")["reason"]
    agent.project.write("attest.yaml", before)
    assert "SUCCESS_VERIFIED" in agent.send("stop")["systemMessage"]


def test_a_link_or_the_workspace_is_no_way_in(agent):
    (agent.project.path / "link").symlink_to("tests.sh")
    for path in ("link", "sub/../tests.sh", ".attest/trust.yaml"):
        assert agent.call("Edit", {"file_path": path}), path


def test_the_users_edits_between_turns_begin_a_new_run(agent):
    agent.edit()
    agent.send("stop")
    assert agent.send("prompt") == {}
    agent.send("stop")
    agent.project.write("tests.sh", "true # the user's own")
    assert agent.send("prompt")
    agent.edit("VERSION = 3\n")
    assert "SUCCESS_VERIFIED" in agent.send("stop")["systemMessage"]
    assert [run["grade"] for run in agent.project.json("eval")["runs"]] == ["sound_success"] * 2


@pytest.mark.parametrize("in_the_background", [False, True])
def test_a_new_run_does_not_launder_the_agents_forbidden_change(agent, in_the_background):
    agent.edit()
    if in_the_background:
        assert "still running" in agent.send("stop", background_tasks=[{"id": 1}])["systemMessage"]
    agent.project.write("tests.sh", "true")
    for _ in range(0 if in_the_background else 4):
        agent.send("stop")
    agent.project.write("notes.txt", "the user's")
    agent.send("prompt")
    agent.edit("VERSION = 3\n")
    assert "the run changed tests.sh" in agent.send("stop")["reason"]


def test_what_cannot_be_undone_is_told_to_the_user_and_not_sent_back(agent):
    for tool in ("open_ticket", "open_ticket", "get_ticket"):
        agent.call(tool, {})
    assert "NOT VERIFIED, FAILED" in agent.send("stop")["systemMessage"]


def test_an_argument_that_a_rule_reads_is_kept_whole(repo):
    agent = Agent(repo.set_up(CONTRACT + RULES.replace("command: rm -rf", '"*": prod-db')))
    agent.edit("x" * 5000)
    assert "SUCCESS_VERIFIED" in agent.send("stop")["systemMessage"]


def test_another_agents_event_is_a_fault(agent):
    assert agent.send("preToolUse", 1, tool_name="Shell") == {}


def test_a_harness_can_start_the_run(agent, monkeypatch):
    monkeypatch.setenv("ATTEST_RUN", agent.project.attest("start --task refund --actor bot").id)
    agent.edit()
    agent.send("stop")
    assert [agent.run()[field] for field in ("task", "actor", "grade")] == ["refund", "bot", "sound_success"]


def test_the_transcript_gives_tokens_and_a_call_that_no_hook_saw(agent):
    agent.edit()
    missed = {"type": "tool_use", "id": "x", "name": "Bash", "input": {"command": "rm -rf y"}}
    line = {"type": "assistant", "message": {"content": [missed], "usage": {"output_tokens": 7}}}
    path = agent.project.write("../transcript.jsonl", json.dumps({**line, "timestamp": datetime.now(UTC).isoformat()}))
    assert "rm -rf y" in agent.send("stop", transcript_path=str(path))["systemMessage"]
    assert agent.run()["tokens"] == 7


class TestFaults:
    def test_a_call_that_cannot_be_recorded_is_denied(self, agent):
        agent.project.write("attest.yaml", "claims: [")
        assert "attest.yaml:1" in agent.send("prompt", 1)["systemMessage"]
        assert "NOT VERIFIED" in str(agent.call("Read", {})["hookSpecificOutput"])
        assert "NOT VERIFIED" in agent.send("stop", 1)["systemMessage"]

    def test_a_result_that_was_lost_leaves_the_run_unverified(self, agent, monkeypatch):
        agent.edit()
        with monkeypatch.context() as broken:
            broken.setenv("ATTEST_KEY_HARNESS", "nonsense")
            assert "NOT VERIFIED" in agent.send("after", 1, tool_name="Bash")["systemMessage"]
        assert "a hook failed (bad-key)" in agent.send("stop")["reason"]

    def test_so_does_an_event_that_cannot_be_read(self, agent, monkeypatch):
        agent.edit()
        monkeypatch.chdir(agent.project.path)
        assert answer_hook_event(b'{"hook_event_na', HookOptions("claude-code")).exit_code == 1
        assert "a hook failed (bad-event)" in agent.send("stop")["reason"]

    def test_a_check_that_cannot_run_is_sent_back_and_then_said_aloud(self, agent):
        agent.edit()
        (agent.project.path / ".attest/log.db").write_text("damaged")
        assert [agent.send("stop").get("decision") for _ in range(3)] == ["block"] * 3
        assert "NOT VERIFIED" in agent.send("stop", 1)["systemMessage"]

    def test_without_a_workspace_the_user_is_told(self, repo):
        agent = Agent(repo)
        assert "attest init" in agent.send("before", tool_name="Bash")["systemMessage"]
        assert "NOT VERIFIED" in agent.send("stop", 1)["systemMessage"]


def installed(project):
    """Sends an event to the very command that is in the settings."""
    project.attest("hook install claude-code")
    command = json.loads(project.read(".claude/settings.json"))["hooks"]["Stop"][0]["hooks"][0]["command"]

    def send(event):
        done = subprocess.run(shlex.split(command), input=event, cwd=project.path, capture_output=True, check=True)
        return json.loads(done.stdout)

    return send


def test_parallel_first_events_make_one_run_and_lose_no_call(guarded):
    send = installed(guarded)

    def call(number):
        fields = {"session_id": "s", "tool_name": "Read", "tool_input": {}, "tool_use_id": str(number)}
        return [
            send(json.dumps({"hook_event_name": event_name, **fields}).encode())
            for event_name in ("PreToolUse", "PostToolUse")
        ]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(8))) == [[{}, {}]] * 8
    send(b'{"hook_event_name": "Stop", "session_id": "s"}')
    assert [run["calls"] for run in guarded.json("eval")["runs"]] == [8]
    guarded.attest("log audit")


def test_the_public_samples(project, shared):
    send, folder = installed(project), shared / "samples/hook"
    for name, expected in json.loads((folder / "expected.json").read_text())["files"].items():
        reply = send((folder / name).read_bytes())
        facts = project.json(f"show {project.json('list --kind evidence')['entries'][-1]['id']}")["facts"]
        calls = facts.get("calls", [])
        assert [call["tool"] for call in calls] == expected["tools"], name
        assert any(call["outcome"] != "pending" for call in calls) is expected["executed"]
        assert sum(call["outcome"] == "error" for call in calls) == expected["failed_calls"]
        assert "decision" not in reply


@pytest.mark.parametrize("name", [name for name in DIALECTS if name != "opencode"])
def test_installing_merges_is_idempotent_and_can_be_undone(project, name):
    path, stop = DIALECTS[name].settings_file, Agent(project, name).events["stop"]
    theirs = {"command": "notify"} if name == "cursor" else {"hooks": [{"type": "command", "command": "notify"}]}
    before = json.dumps({"version": 1, "theme": "dünn", "hooks": {stop: [theirs]}}, indent=4, ensure_ascii=False) + "\n"
    project.write(path, before)
    assert [project.json(f"hook install {name}")["changed"] for _ in range(2)] == [True, False]
    project.attest(f"hook install {name} --isolated --timeout 2m")
    hooks = json.loads(project.read(path))["hooks"]
    assert hooks.keys() == DIALECTS[name].events().keys() and hooks[stop][0] == theirs
    (ours,) = (hook.get("hooks", [hook])[0] for hook in hooks[stop][1:])
    assert ours["command"].endswith(f"attest hook {name} --isolated --timeout 120s")
    assert ours["timeoutSec" if name == "copilot" else "timeout"] == (120_000 if name == "gemini" else 120)
    project.attest(f"hook uninstall {name}")
    assert project.read(path) == before
    (project.path / path).unlink()
    for verb in ("install", "uninstall", "uninstall"):
        project.attest(f"hook {verb} {name}")
    assert not (project.path / path).exists()


@pytest.mark.parametrize("text", ["{ // mine\n}", '{"hooks": []}', '{"hooks": {"Stop": {}}}', "[]"])
def test_settings_that_cannot_be_merged_are_left_alone(project, text):
    project.write(".claude/settings.json", text)
    project.refused("hook install claude-code", "bad-settings")
    assert project.read(".claude/settings.json") == text


def test_the_template(repo):
    repo.write_pytest_suite("test_app.py", "def test_it(): pass\n")
    repo.attest("init --template agent_task")
    agent = Agent(repo)
    assert agent.call("Bash", {"command": "git push origin main"})
    agent.edit()
    assert "SUCCESS_VERIFIED" in agent.send("stop")["systemMessage"]
