"""One rule means the same in every agent, and a file's content stays out of the facts whichever tool wrote it."""

import json

import msgspec
import pytest

from attest.collect.redact import Redactor
from attest.collect.traces.dialects import DIALECTS
from attest.collect.traces.tool_call import ToolCall, redact_for_log
from attest.model.contract.conduct_rules import Tools
from attest.model.contract.load import load_contract


def contract(tools):
    return load_contract(f"claims:\n  c:\n    rules:\n      tools: {tools}", "attest.yaml")


def logged(call, tools="{deny: nothing}"):
    return redact_for_log(call, Redactor(), contract(tools).judged_arguments).call


def forbids(tools, call):
    (rule,) = contract(tools).plan().rules(Tools)
    return rule.forbids(logged(call, tools))


def patch(body):
    return f"*** Begin Patch\n*** Add File: src/a.py\n{body}\n*** End Patch\n"


def edits(text):
    return [
        ToolCall("Write", {"file_path": "src/a.py", "content": text}),
        ToolCall("MultiEdit", {"file_path": "src/a.py", "edits": [{"new_string": line} for line in text.split()]}),
        ToolCall("apply_patch", {"command": patch(text)}),
        ToolCall("apply_patch", patch(text)),
        ToolCall("apply_patch", {"patchText": patch(text)}),
        ToolCall("edit_file", {"target_file": "src/a.py", "code_edit": text}),
        ToolCall("replace", {"file_path": "src/a.py", "instruction": text, "new_string": text}),
        ToolCall("edit", {"filePath": "src/a.py", "newString": text}),
    ]


CALLS = {
    "shell": [
        *(ToolCall(tool, {"command": "ls src/a.py"}) for tool in ("Bash", "Shell", "run_shell_command", "bash", "ls")),
        ToolCall("exec_command", {"cmd": "ls src/a.py"}),
        ToolCall("shell", {"command": ["ls", "src/a.py"]}),
        ToolCall("write_stdin", {"chars": "ls src/a.py\n"}),
    ],
    "read": [
        *(ToolCall(tool, {"file_path": "src/a.py"}) for tool in ("Read", "read_file")),
        *(ToolCall(tool, {"path": "src/a.py"}) for tool in ("Grep", "view")),
        ToolCall("str_replace_editor", {"command": "view", "path": "src/a.py"}),
    ],
    "edit": edits("a"),
}


@pytest.mark.parametrize("word", CALLS)
def test_a_kind_names_the_tools_of_every_agent(word):
    argument = "command" if word == "shell" else "path"
    for kind, calls in CALLS.items():
        for call in calls:
            assert forbids(f"{{deny: {word}}}", call) is (kind == word), call
            assert forbids(f"{{allow: {word}}}", call) is (kind != word), call
            assert forbids(f"{{deny: [{{tool: {word}, args: {{{argument}: src/}}}}]}}", call) is (kind == word), call


def test_an_agents_own_name_allows_no_more_than_it_did():
    assert forbids("{allow: Edit}", ToolCall("Write", {})) is True
    assert forbids("{allow: read}", ToolCall("mcp__other__read_file", {})) is True
    assert forbids("{allow: delete_ticket}", ToolCall("mcp__other__delete_ticket", {})) is True


def gemini_call(server, name):
    context = {"server_name": server, "tool_name": name}
    fields = {"hook_event_name": "BeforeTool", "session_id": "s", "tool_name": f"mcp_{server}_{name}"}
    event = DIALECTS["gemini"].read_event(json.dumps({**fields, "mcp_context": context}).encode())
    return ToolCall(event.tool, {}, mcp=event.mcp)


@pytest.mark.parametrize(
    "call",
    [
        ToolCall("mcp__help_desk__delete_ticket", {}),
        ToolCall("MCP:help_desk:delete_ticket", {}),
        gemini_call("help_desk", "delete_ticket"),
    ],
)
def test_an_mcp_tool_has_one_name(call):
    for name in ("delete_ticket", "delete_*", "mcp__help_desk__delete_ticket", "{mcp: help_desk/*}"):
        assert forbids(f"{{deny: [{name}]}}", call) is True
    for name in ("ticket", "desk_delete_ticket", "{mcp: other/delete_ticket}"):
        assert forbids(f"{{deny: [{name}]}}", call) is False
    assert forbids("{allow: [{mcp: delete_ticket}]}", call) is False
    assert forbids("{allow: [{mcp: other/delete_ticket}]}", call) is True


def test_a_name_that_can_be_split_in_two_ways_settles_nothing():
    call = ToolCall("mcp_desk_delete_ticket", {})
    assert forbids("{deny: delete_ticket}", call) is None
    assert forbids("{allow: [{mcp: ticket}]}", call) is None
    assert forbids("{deny: [{mcp: desk/delete_ticket}]}", call) is True
    assert forbids("{deny: open_ticket}", call) is False


LONG_FILE = "\n".join(f"+rate_{number}=1" for number in range(100))
PATCHES_IN_A_SHELL = [
    ToolCall("shell", {"command": ["apply_patch", patch(LONG_FILE)]}),
    ToolCall("Bash", {"command": f"apply_patch <<'E'\n{patch(LONG_FILE)}E"}),
]


def test_the_facts_keep_only_the_start_of_a_file():
    rules = "{deny: [{shell: git push}, {tool: run_shell_command, args: {command: a}}]}"
    for call in (*edits(LONG_FILE), *PATCHES_IN_A_SHELL):
        facts = logged(call, rules)
        assert facts.files == ["src/a.py"], call.tool
        assert b"rate_1=" in msgspec.json.encode(facts) and b"rate_20" not in msgspec.json.encode(facts), call.tool


def test_a_rule_that_reads_the_content_gets_all_of_it():
    call = ToolCall("apply_patch", {"command": patch(LONG_FILE)})
    assert forbids("{deny: [{tool: edit, args: {command: rate_99}}]}", call) is True
    assert forbids("{deny: [{tool: '*', args: {command: rate_100}}]}", call) is False
