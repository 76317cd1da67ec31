"""Reads the lines of a rollout, each of which has a type and a payload.

A *response item* is a call that the model made, or what the model was told of it. A *completed item* is Codex's own
record of a command, patch or MCP call that has ended, under the id that the hooks get. It has the true outcome, and is
the only sure sign that a script made a call.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import Any

from msgspec import structs

from attest.collect.traces.formats.codex.scripts import Computed, Script, WrittenCall
from attest.collect.traces.formats.codex.terminals import Terminal, Terminals
from attest.collect.traces.formats.conversation import Conversation
from attest.collect.traces.outcomes import codex_header, codex_outcome, outcome_of_exit_code
from attest.collect.traces.payloads import named_arguments
from attest.collect.traces.tool_call import ToolCall
from attest.collect.traces.trace import SubagentFiles, Trace, parse_amount, parse_time, plain_name, some_record_has
from attest.collect.traces.vocabulary import files_named
from attest.model.statements.trajectory import CUT, CallOutcome
from attest.model.third_party.json_access import dig, text_at

_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# The tools whose output begins with Codex's own account of how a process ended.
_PROCESS_TOOLS = ("exec_command", "write_stdin", "shell", "shell_command", "local_shell", "container.exec")
# These run a script, wait for one, or prepare the model's next step. They do nothing themselves, and no hook is told.
_NO_ACTIONS = ("exec", "wait", "tool_search", "update_plan")
_OUTCOME_BY_STATUS: dict[str | None, CallOutcome] = {"completed": "ok", "failed": "error", "declined": "error"}
# The `_likeness` of a command and of a patch whose text a script computes.
_COMPUTED_LIKENESS = {"exec_command": ("exec_command", CUT), "apply_patch": frozenset[str]()}


def recognises(head: Sequence[Any]) -> bool:
    """True if some line has one of a rollout's types, and some line has a payload."""
    return any(dig(line, "type") in _LINE_TYPES for line in head) and some_record_has(head, "payload")


def read(lines: Iterable[Any]) -> Trace:
    """Reads the calls and tokens of one session. Its subagents have rollouts of their own."""
    rollout = _Rollout()
    for line in lines:
        rollout.add_line(line)
    return rollout.end()


class _Rollout:
    def __init__(self) -> None:
        self._trace = Trace("codex", as_hooks_see=_as_hooks_see)
        self._conversation = Conversation(self._trace)
        self._direct_calls: dict[str | None, ToolCall] = {}
        # The calls that scripts spell out and that no completed item has confirmed yet, by `_likeness`.
        self._written: dict[object, list[ToolCall]] = defaultdict(list)
        self._written_by_script: dict[str | None, list[ToolCall]] = {}
        self._terminals = Terminals()
        self._may_have_terminal = False
        # The commands that outlived their call, by their session's number.
        self._running: dict[int, ToolCall] = {}
        self._subagents: dict[str, None] = {}
        self._first_own_line = 0.0

    def add_line(self, line: Any) -> None:
        line_type = dig(line, "type")
        payload = dig(line, "payload")
        if line_type not in _LINE_TYPES or not isinstance(payload, dict):
            self._trace.skipped += 1
            return
        # A subagent's rollout may begin with a copy of its parent's, under new times.
        ordinal = parse_amount(line.get("ordinal"))
        if ordinal is not None and ordinal < self._first_own_line:
            return
        time = self._conversation.note_time(line)
        tokens_so_far = parse_amount(dig(payload, "info", "total_token_usage", "total_tokens"))
        if line_type == "session_meta":
            self._note_session(payload)
        elif tokens_so_far is not None:
            self._trace.add_tokens(time, max(0, int(tokens_so_far) - (self._trace.tokens or 0)))
        elif line_type == "response_item":
            self._add_response_item(payload, time)
        elif payload.get("type") == "item_completed":
            self._add_completed_item(payload, time)

    def end(self) -> Trace:
        self._trace.subagents = [_rollout_of(thread) for thread in self._subagents]
        return self._conversation.end()

    def _note_session(self, meta: dict[str, Any]) -> None:
        if self._trace.stream is None:
            self._trace.stream = text_at(meta, "id")
            self._trace.directory = text_at(meta, "cwd")
            self._first_own_line = parse_amount(meta.get("subagent_history_start_ordinal")) or 0

    def _add_response_item(self, item: dict[str, Any], time: datetime | None) -> None:
        item_type = str(item.get("type"))
        if item_type.endswith("_call"):
            self._add_direct_call(item, item_type, time)
        elif item_type.endswith("_output"):
            self._add_output(text_at(item, "call_id"), item.get("output"), time)
        elif item_type == "message" and item.get("role") != "developer":
            self._conversation.finished = item.get("role") == "assistant"

    def _add_direct_call(self, item: dict[str, Any], item_type: str, time: datetime | None) -> None:
        tool = text_at(item, "name") or item_type.removesuffix("_call")
        namespace = text_at(item, "namespace") or ""
        if namespace.startswith("mcp__"):
            tool = f"{namespace.removesuffix('__')}__{tool}"
        args = next((item[key] for key in ("arguments", "input", "action") if key in item), None)
        call_id = text_at(item, "call_id") or text_at(item, "id")
        call = self._conversation.add_call(tool, self._with_command(tool, args), call_id, time)
        self._direct_calls[call_id] = call
        if tool == "exec" and isinstance(args, str):
            self._add_script(call, args)
        # A tool that the model's host runs has a status of its own, and no output follows it.
        elif item_type in ("web_search_call", "image_generation_call"):
            call.outcome = _OUTCOME_BY_STATUS.get(text_at(item, "status"), "unknown")

    def _with_command(self, tool: str, args: Any) -> Any:
        """Adds the argument `command`, which rules read, to a call that gives a shell its command by another name."""
        arguments = named_arguments(args) if tool in ("exec_command", "write_stdin") else None
        if arguments is None:
            return args
        self._may_have_terminal |= bool(arguments.get("tty"))
        command = arguments.get("cmd")
        if tool == "write_stdin":
            keys = str(arguments.get("chars") or "")
            command = self._terminals.type_into(_terminal(arguments.get("session_id")), keys)
        return arguments if command is None else {**arguments, "command": command}

    def _add_script(self, script_call: ToolCall, source: str) -> None:
        script = Script(source)
        self._may_have_terminal |= re.search(r"\btty\b", source) is not None
        calls = [self._inner_call(written, script_call) for written in script.calls]
        if script.may_hide_calls and self._may_have_terminal:
            calls.append(ToolCall("write_stdin", {"command": CUT}))
        for number, call in enumerate(calls, start=1):
            call.id = f"{script_call.id}/{number}"
            call.started = script_call.started
        # A completed item goes to the newest script that spells it, and there to the first such call.
        for call in reversed(calls):
            if call.is_presumed:
                self._written[_likeness(call)].append(call)
        self._written_by_script[script_call.id] = calls
        self._trace.calls += calls

    def _inner_call(self, written: WrittenCall, script_call: ToolCall) -> ToolCall:
        tool, argument = written
        if tool == "write_stdin":
            return self._typing_in_script(argument, script_call)
        if isinstance(argument, Computed) and tool != "apply_patch":
            argument = {"cmd": CUT} if tool == "exec_command" else None
        return ToolCall(tool, self._with_command(tool, _computed_as_cut(argument)), is_presumed=True)

    def _typing_in_script(self, argument: Any, script_call: ToolCall) -> ToolCall:
        """Nothing records whether a script typed what it spells out, so it is taken to have done so."""
        if not isinstance(argument, dict) or isinstance(argument.get("chars"), Computed):
            return ToolCall("write_stdin", {"command": CUT})
        session = argument.get("session_id")
        if isinstance(session, Computed):
            argument = {**argument, "session_id": f"{session.source} in {script_call.id}"}
        return ToolCall("write_stdin", self._with_command("write_stdin", _computed_as_cut(argument)))

    def _add_output(self, call_id: str | None, output: Any, time: datetime | None) -> None:
        call = self._direct_calls.get(call_id)
        if call is None:
            self._conversation.add_result(call_id, "unknown", output, time)
            return
        outcome = call.outcome
        if outcome == "unknown":
            outcome = self._outcome_by_output(call, output, time)
        self._conversation.add_result(call_id, outcome, output, time)

    def _outcome_by_output(self, call: ToolCall, output: Any, time: datetime | None) -> CallOutcome:
        if call.tool == "exec":
            return self._end_script(call, output, time)
        if call.tool == "apply_patch":
            # A patch that does not apply gets a bare message.
            return "ok" if codex_outcome(output) == "ok" else "error"
        if call.tool not in _PROCESS_TOOLS:
            return "unknown"
        outcome = codex_outcome(output)
        session = re.search(r"(?m)^Process running with session ID (\d{1,18})$", codex_header(output))
        if session and call.tool != "write_stdin":
            self._running[int(session[1])] = call
        # In a rollout with no completed items, only the last poll says how a long command ended.
        polled = dig(call.args, "session_id")
        if outcome != "unknown" and isinstance(polled, int) and polled in self._running:
            self._running.pop(polled).outcome = outcome
        return outcome

    def _end_script(self, script_call: ToolCall, output: Any, time: datetime | None) -> CallOutcome:
        first_line, _, _ = codex_header(output).partition("\n")
        if first_line not in ("Script completed", "Script failed"):
            return "unknown"
        for call in self._written_by_script.pop(script_call.id, []):
            # Only a patch that does not apply leaves no completed item. One that comes late still has the last word.
            if call.tool == "apply_patch" and call.is_presumed:
                call.outcome = "error"
            # Typing has no times of its own, so no other call of its script can be said to come after it.
            if call.tool == "write_stdin":
                call.ended = time
        return "ok" if first_line == "Script completed" else "error"

    def _add_completed_item(self, event: dict[str, Any], time: datetime | None) -> None:
        item = event.get("item")
        self._note_subagents(item)
        completed = _completed_call(item)
        if completed is None:
            return
        call = self._direct_calls.get(completed.id)
        if call is None or call.tool == "exec":
            call = self._confirm_inner_call(completed)
            call.started = parse_time(event.get("started_at_ms")) or time
        call.outcome = completed.outcome
        call.result = completed.result
        call.ended = time

    def _confirm_inner_call(self, completed: ToolCall) -> ToolCall:
        """Returns the call that a script spelled out for this item, or else adds the item as a call."""
        spelled = self._written[_likeness(completed)]
        computed = self._written[_COMPUTED_LIKENESS.get(completed.tool)]
        if not spelled and not computed:
            self._trace.calls.append(completed)
            return completed
        # The item has all of an MCP tool's arguments, but only a command's text, and only a patch's files.
        has_better_arguments = not spelled or completed.tool.startswith("mcp__")
        call = (spelled or computed).pop()
        call.id = completed.id
        call.is_presumed = False
        if has_better_arguments:
            call.args = completed.args
        return call

    def _note_subagents(self, item: Any) -> None:
        threads = [dig(item, "agent_thread_id")] if dig(item, "kind") == "started" else []
        receivers = dig(item, "receiver_thread_ids")
        if dig(item, "tool") == "spawn_agent" and isinstance(receivers, list):
            threads += receivers
        self._subagents.update((str(thread), None) for thread in threads if thread)


def _completed_call(item: Any) -> ToolCall | None:
    """Returns the call that a completed item records, or None if it records something else, such as a message."""
    call_id = text_at(item, "id")
    outcome = _OUTCOME_BY_STATUS.get(text_at(item, "status"), "unknown")
    match dig(item, "type"):
        case "CommandExecution":
            command = _command_line(item.get("command"))
            if item.get("exit_code") is not None and outcome != "error":
                outcome = outcome_of_exit_code(item["exit_code"])
            args = {"cmd": command, "command": command}
            return ToolCall("exec_command", args, call_id, outcome, item.get("aggregated_output"))
        case "FileChange":
            return ToolCall("apply_patch", _outline_of_patch(item.get("changes")), call_id, outcome, item.get("stderr"))
        case "McpToolCall":
            tool = f"mcp__{item.get('server')}__{item.get('tool')}"
            if dig(item, "result", "isError"):
                outcome = "error"
            return ToolCall(tool, item.get("arguments"), call_id, outcome, item.get("error") or item.get("result"))
        case "ImageView":
            return ToolCall("view_image", {"path": item.get("path")}, call_id, "ok")
    return None


def _command_line(words: Any) -> str:
    """Returns the text that the model gave, without the shell that Codex put in front of it."""
    if not isinstance(words, list):
        return str(words)
    if len(words) >= 3 and words[-2] in ("-c", "-lc", "-Command"):
        return str(words[-1])
    return " ".join(map(str, words))


def _outline_of_patch(changes: Any) -> str:
    """Returns the lines of a patch that name its files. The item does not keep the patch itself."""
    files = changes.items() if isinstance(changes, dict) else []
    lines = [f"*** {str(dig(change, 'type')).title()} File: {path}\n" for path, change in files]
    moves = [f"*** Move to: {change['move_path']}\n" for _, change in files if text_at(change, "move_path")]
    return "".join([*lines, *moves, CUT])


def _likeness(call: ToolCall) -> object:
    """Returns what a call that a script spells out has in common with its completed item."""
    command = text_at(call.args, "cmd") if call.tool == "exec_command" else None
    # Codex takes a shell command that only applies a patch as that patch.
    is_patch_command = command is not None and re.match(r"(?:cd [^\n]*&& *)?apply_?patch\b", command.lstrip())
    if call.tool == "apply_patch" or is_patch_command:
        paths = files_named("apply_patch", named_arguments(call.args) or {})
        return frozenset(PurePath(path).name for path in paths)
    # In a script, a name must be an identifier.
    return call.tool.replace("-", "_"), command


def _computed_as_cut(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _computed_as_cut(member) for name, member in value.items()}
    return CUT if isinstance(value, Computed) else value


def _terminal(session_id: Any) -> Terminal:
    return session_id if isinstance(session_id, int) else str(session_id)


def _rollout_of(thread: str) -> SubagentFiles:
    """Says where a subagent's rollout is: beside its parent's, or in `sessions/YEAR/MONTH/DAY/` for another day."""
    name = f"rollout-*-{plain_name(thread)}.jsonl"
    places = (name, f"../../../[0-9][0-9][0-9][0-9]/[0-9][0-9]/[0-9][0-9]/{name}")
    return SubagentFiles(places, if_missing=f"its subagent's calls are in {name}, which is not beside it")


def _as_hooks_see(call: ToolCall) -> ToolCall | None:
    """Words a call as Codex's hooks would, so that one rule covers both. Typed lines are commands like any other."""
    if call.tool in _NO_ACTIONS:
        return None
    command = text_at(call.args, "command")
    if call.tool == "exec_command":
        return structs.replace(call, tool="Bash", args={"command": command or CUT})
    if call.tool == "write_stdin":
        if command is None:
            return None
        # The shell's exit code, if it has one yet, is not that of the line.
        return structs.replace(call, tool="Bash", args={"command": command, "typed": True}, outcome="unknown")
    if call.tool == "apply_patch" and isinstance(call.args, str):
        return structs.replace(call, args={"command": call.args})
    return call
