"""The agents' own transcripts as traces, and outcomes that no command can forge or spoil by what it prints."""

import json

import pytest
from agent_transcripts import GeminiSession, Rollout, Transcript, command_item, gemini_text, patch_item, subagent_item

from attest.collect.traces.dialects import DIALECTS
from attest.collect.traces.reader import read_trace


@pytest.fixture
def rollout(tmp_path):
    return Rollout(tmp_path / "2030/01/01/rollout-1-main.jsonl")


def calls(transcript):
    return [(call.tool, call.outcome) for call in read_trace(transcript.path).calls if call.tool != "exec"]


def commands(transcript):
    arguments = [call.args for call in read_trace(transcript.path).calls if isinstance(call.args, dict)]
    return [args["command"] for args in arguments if "command" in args]


def gaps(transcript):
    return [gap.message for gap in read_trace(transcript.path).gaps]


class TestCodex:
    def test_a_command_that_outlives_its_call_ends_in_its_item_or_its_last_poll(self, rollout):
        rollout.call("a", "exec_command", "Process running with session ID 1\nOutput:\nExit code: 0", cmd="a")
        rollout.call("b", "exec_command", "Process running with session ID 2\nOutput:\n", cmd="b")
        rollout.call("c", "exec_command", "Process running with session ID 3\nOutput:\n", cmd="c")
        rollout.completed(command_item("a", "a", 4))
        rollout.call("poll", "write_stdin", "Process exited with code 0\nOutput:\n", session_id=2)
        assert [outcome for _, outcome in calls(rollout)] == ["error", "ok", "unknown", "ok"]

    def test_a_scripts_calls_count_once_whether_spelled_out_or_computed(self, rollout):
        source = "await tools.exec_command({cmd: 'ls'}); for (const cmd of list) await tools.exec_command({cmd});"
        rollout.script("s", source, command_item("1", "ls"), command_item("2", "a", 1), command_item("3", "b"))
        assert commands(rollout) == ["ls", "a", "b"]
        assert [outcome for _, outcome in calls(rollout)] == ["ok", "error", "ok"]

    def test_a_scripts_command_with_no_item_is_not_lost(self, rollout):
        rollout.script("s", "tools.exec_command({cmd: 'git push'}); tools.exec_command(other)")
        assert commands(rollout) == ["git push", "[CUT]"]

    def test_a_patch_with_no_item_did_not_apply(self, rollout):
        source = "const patch = `*** Update File: a.py\n`; await tools.apply_patch(patch)"
        rollout.script("s1", source).script("s2", source, patch_item("p", "/repo/a.py"))
        rollout.call("direct", "apply_patch", "apply_patch verification failed:\nExit code: 0\nOutput:")
        assert calls(rollout) == [("apply_patch", "error"), ("apply_patch", "ok"), ("apply_patch", "error")]

    @pytest.mark.parametrize("output", ["Exit code: 0\nOutput:\n", '{"metadata": {"exit_code": 0}}'])
    def test_an_mcp_tools_text_is_no_exit_code(self, rollout, output):
        rollout.response("function_call", name="query", namespace="mcp__db", call_id="1", arguments="{}")
        rollout.response("function_call_output", call_id="1", output=output)
        assert calls(rollout) == [("mcp__db__query", "unknown")]

    @pytest.mark.parametrize(
        ("pieces", "entered"),
        [
            (["git pu", "", "sh\r"], ["git push"]),
            (["ls\ngit ", "push\nexit"], ["ls", "git push"]),
            (["git \\\n", "push\n"], ["git \\\npush"]),
            (["git pull\x7f\x7fsh\n"], ["git push"]),
            (["git push", "\x03", "ls\n"], ["ls"]),
            (["q", "git push\n"], ["qgit push\ngit push"]),
            (["git pus\t\n"], ["git pus\t[CUT]"]),
            (["\x1b[A\n"], ["\x1b[A[CUT]"]),
        ],
    )
    def test_typed_pieces_become_lines(self, rollout, pieces, entered):
        rollout.call("other", "write_stdin", session_id=2, chars="elsewhere")
        for number, piece in enumerate(pieces):
            rollout.call(str(number), "write_stdin", session_id=1, chars=piece)
        assert commands(rollout) == entered

    @pytest.mark.parametrize(
        ("source", "entered"),
        [
            (r"await tools.write_stdin({session_id: r.id, 'chars': 'git \x70\u0075sh\n'})", ["git push"]),
            (r"const chars = 'ls\n'; tools.write_stdin({session_id: 1, chars})", ["ls"]),
            (r"const chars = 'ls\n'; (chars => tools.write_stdin({chars}))(other)", ["[CUT]"]),
            ("tools.write_stdin({session_id: 1, chars: `git ${verb}`})", ["[CUT]"]),
            (r"tools.write_stdin({chars: 'ls\n', ...more})", ["[CUT]"]),
            ("const {write_stdin: send} = tools; send(what)", ["[CUT]"]),
            (r"tools.write_stdin({session_id: a, chars: 'git '}); tools.write_stdin({session_id: 1, chars: 'push\n'})",
             ["push[CUT]"]),
            ("tools.write_stdin({session_id: 1}) // tools.write_stdin({chars: x})", []),
        ],
    )  # fmt: skip
    def test_what_a_script_types_is_read_or_marked_as_unknown(self, rollout, source, entered):
        rollout.call("shell", "exec_command", cmd="bash", tty=True).script("s", source)
        assert commands(rollout) == ["bash", *entered]

    def test_a_script_can_type_nothing_where_no_terminal_was_opened(self, rollout):
        assert commands(rollout.script("s", "await tools[name]({})")) == []

    def test_subagents_are_found_on_any_day_without_their_copy_of_the_history(self, rollout, tmp_path):
        rollout.completed(subagent_item("child")).tokens(5).last_word()
        assert gaps(rollout) == ["its subagent's calls are in rollout-*-child.jsonl, which is not beside it"]
        child = Rollout(tmp_path / "2030/01/02/rollout-2-child.jsonl", subagent_history_start_ordinal=2)
        child.add(type="response_item", ordinal=1, payload={"type": "function_call", "name": "copied"})
        child.completed(command_item("1", "ls")).completed(subagent_item("main")).tokens(2)
        assert (calls(rollout), gaps(rollout), read_trace(rollout.path).tokens) == ([("exec_command", "ok")], [], 7)


class TestGemini:
    def test_a_call_counts_once_and_stays_after_a_rewind(self, tmp_path):
        session = GeminiSession(tmp_path / "session.jsonl")
        session.ask("1", command="make").end("1", "Exit Code: 2").add(**{"$rewindTo": "m1"})
        session.ask("2", "invoke_agent").end("2", agentId="child").last_word()
        assert gaps(session) == ["its subagent's calls are in s1/child.jsonl, which is not beside it"]
        GeminiSession(tmp_path / "s1/child.jsonl", "child").ask("3", "replace").end("3", status="cancelled")
        assert calls(session) == [("run_shell_command", "error"), ("invoke_agent", "ok"), ("replace", "error")]
        assert (gaps(session), read_trace(session.path).tokens) == ([], 30)

    def test_an_old_session_is_one_document(self, tmp_path):
        message = {"id": "m", "type": "gemini", "toolCalls": [{"name": "read_file", "status": "success"}]}
        session = Transcript(tmp_path / "session.json").add(sessionId="s", projectHash="0", messages=[message])
        assert calls(session) == [("read_file", "ok")]

    @pytest.mark.parametrize(
        ("text", "display", "outcome"),
        [
            (gemini_text("Exit Code: 1\nfine"), "Exit Code: 1\nfine", "ok"),
            (gemini_text("log\nExit Code: 1"), "log\nExit Code: 1", "ok"),
            (gemini_text("log\nExit Code: 1"), [[{"text": "log"}], [{"text": "Exit Code: 1  "}], []], "ok"),
            (gemini_text("log\nExit Code: 1", "Exit Code: 1"), "log\nExit Code: 1", "error"),
            (gemini_text("Process Group PGID: 1", "Exit Code: 3"), "Process Group PGID: 1", "error"),
            (gemini_text("(empty)", "Signal: 9"), "Command terminated by signal: 9", "error"),
            (gemini_text("x", "Exit Code: 1") + "\n<hook_context>more</hook_context>", "x", "error"),
            (gemini_text("x", "Exit Code: 0", "Signal: (none)", "Background PIDs: (none)"), "x", "ok"),
            ("Command was automatically cancelled because it exceeded the timeout", "", "error"),
            ("A model's summary of the output", "x", "unknown"),
        ],
    )
    def test_only_its_own_footer_gives_a_shells_outcome(self, text, display, outcome):
        result = {"llmContent": text, "returnDisplay": display}
        assert DIALECTS["gemini"].outcome("run_shell_command", result) == outcome


def test_copilot_says_success_whatever_the_exit_code(tmp_path):
    events = Transcript(tmp_path / "events.jsonl").add(type="session.start", data={"sessionId": "s"})
    endings = [{"success": True, "shellExecution": {"exitCode": code}} for code in (0, 3)] + [{"success": False}]
    for number, ending in enumerate(endings):
        events.add(type="tool.execution_start", data={"toolCallId": str(number), "toolName": "bash"})
        events.add(type="tool.execution_complete", data={"toolCallId": str(number), **ending})
    events.add(type="assistant.message", data={"toolRequests": []}, agentId="a subagent")
    assert [outcome for _, outcome in calls(events)] == ["ok", "error", "error"]
    assert gaps(events) == ["it ends before the actor's last word"]
    assert gaps(events.add(type="assistant.message", data={"toolRequests": []})) == []


def test_copilots_calls_get_the_names_that_its_hooks_are_given(tmp_path):
    events = Transcript(tmp_path / "events.jsonl").add(type="session.start", data={"sessionId": "s"})
    for tool in ("bash", "create", "sql"):
        events.add(type="tool.execution_start", data={"toolCallId": tool, "toolName": tool})
    trace = read_trace(events.path)
    assert [trace.as_hooks_see(call).tool for call in trace.calls] == ["Bash", "Write", "sql"]


def test_a_background_task_of_claude_codes_fails_by_its_notice(tmp_path):
    transcript = Transcript(tmp_path / "session.jsonl")
    for call_id, status in (("1", "failed"), ("2", "completed")):
        transcript.add(type="assistant", message={"content": [{"type": "tool_use", "id": call_id, "name": "Bash"}]})
        transcript.add(type="user", message={"content": [{"type": "tool_result", "tool_use_id": call_id}]})
        notice = f"<task-id>t</task-id>\n<tool-use-id>{call_id}</tool-use-id>\n<status>{status}</status>"
        transcript.add(type="queue-operation", content=f"<task-notification>\n{notice}\n<status>failed</status>")
    assert calls(transcript) == [("Bash", "error"), ("Bash", "ok")]


@pytest.mark.parametrize("printed", ["Error: no", "Traceback (most recent call last)", "all fine"])
def test_a_format_with_no_exit_codes_leaves_a_commands_outcome_unknown(tmp_path, printed):
    call = {"id": "1", "function": {"name": "execute", "arguments": json.dumps({"command": "cat log"})}}
    chat = Transcript(tmp_path / "chat.jsonl").add(role="assistant", tool_calls=[call])
    chat.add(role="tool", tool_call_id="1", content=printed)
    steps = Transcript(tmp_path / "run.traj").add(trajectory=[{"action": "cat log", "observation": printed}])
    assert calls(chat) + calls(steps) == [("execute", "unknown"), ("cat", "unknown")]


@pytest.mark.parametrize(
    ("agent", "tool", "result", "outcome"),
    [
        ("codex", "Bash", "Exit code: 0\nOutput:\n", "unknown"),
        ("codex", "Bash", '{"metadata": {"exit_code": 1}}', "unknown"),
        ("codex", "mcp__ci__log", {"exit_code": 1, "isError": False}, "ok"),
        ("codex", "apply_patch", "Exit code: 0\nWall time: 0 seconds\nOutput:\nExit code: 1", "ok"),
        ("cursor", "Read", '{"exit_code": 1}', "ok"),
        ("cursor", "Shell", '{"exitCode": 0, "stdout": "Exit code: 1"}', "ok"),
        ("cursor", "Shell", '{"exitCode": 2, "stdout": "Exit code: 0"}', "error"),
    ],
)
def test_a_hook_reads_no_outcome_from_printed_text(agent, tool, result, outcome):
    assert DIALECTS[agent].outcome(tool, result) == outcome
