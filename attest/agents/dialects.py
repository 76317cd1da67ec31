"""How each agent words its hooks' events, and wants them answered."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from attest.collect.traces.tool_call import ToolCall, by_exit_code
from attest.errors import AttestError
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig, text_at

MAX_EVENT_BYTES = 64 << 20

Moment = Literal["prompt", "before", "after", "failed", "stop"]


class Event(Struct, frozen=True):
    """`moment` is None for an event that attest has no use for. `again` is the agent's word that it was sent back."""

    name: str
    moment: Moment | None
    session: str
    directory: Path
    call: ToolCall
    transcript: Path | None
    again: bool
    busy: bool


class Dialect:
    """Claude Code's, which the others follow in part."""

    settings = ".claude/settings.json"
    timeout_unit = 1
    advice = "restart Claude Code, or review the new hooks with /hooks"

    def events(self) -> dict[str, Moment]:
        names = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop")
        return dict(zip(names, ("prompt", "before", "after", "failed", "stop"), strict=True))

    def read(self, text: bytes) -> Event:
        if len(text) > MAX_EVENT_BYTES:
            raise _bad_event(f"it has over {MAX_EVENT_BYTES >> 20} MiB")
        try:
            given = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise _bad_event(f"it is not JSON: {error}") from None
        name, session = (
            text_at(given, "hook_event_name"),
            text_at(given, "conversation_id") or text_at(given, "session_id"),
        )
        if not (name and session):
            raise _bad_event("it names no event or no session")
        moment, tool = self.events().get(name), text_at(given, "tool_name")
        if moment is None and any(name in each.events() for each in DIALECTS.values()):
            raise _bad_event(f"{name} is another agent's event; install the hooks for that one")
        if moment in ("before", "after", "failed") and not tool:
            raise _bad_event("it names no tool")
        result = next(
            (given[key] for key in ("error", "error_message", "tool_response", "tool_output") if given.get(key)), None
        )
        outcome = "error" if moment == "failed" else self.outcome(tool or "", result)
        roots = given.get("workspace_roots")
        transcript = text_at(given, "transcript_path")
        return Event(
            name=name,
            moment=None if moment == "stop" and given.get("status") in ("aborted", "error") else moment,
            session=session.encode(errors="replace").decode(),
            directory=Path(text_at(given, "cwd") or (str(roots[0]) if isinstance(roots, list) and roots else ".")),
            call=ToolCall(
                tool or "",
                given.get("tool_input"),
                text_at(given, "tool_use_id"),
                outcome,
                result if moment != "before" else None,
            ),
            transcript=Path(transcript).expanduser() if transcript else None,
            again=bool(given.get("stop_hook_active") or given.get("loop_count")),
            busy=bool(given.get("background_tasks")),
        )

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        return "error" if dig(result, "interrupted") or dig(result, "isError") else "ok"

    def entry(self, moment: Moment, command: str, seconds: int) -> dict[str, Any]:
        hook = {"type": "command", "command": command, "timeout": seconds * self.timeout_unit}
        return {"hooks": [hook]} if moment in ("prompt", "stop") else {"matcher": "*", "hooks": [hook]}

    def carry_on(self, event: Event, message: str | None = None) -> dict[str, Any]:
        """It never grants a permission, which stays the user's to give. `message` is for the user."""
        return {"systemMessage": message} if message else {}

    def brief(self, event: Event, context: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": context}}

    def deny(self, event: Event, reason: str) -> dict[str, Any]:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": event.name, **decision}}

    def send_back(self, reason: str) -> dict[str, Any]:
        return {"decision": "block", "reason": reason}


class Codex(Dialect):
    settings = ".codex/hooks.json"
    advice = "Codex skips a new hook until you trust it with /hooks"

    def events(self) -> dict[str, Moment]:
        return {name: moment for name, moment in super().events().items() if moment != "failed"}

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        """It has no event for a failure."""
        found = by_exit_code(result)
        return super().outcome(tool, result) if found == "unknown" and tool.startswith("mcp__") else found


class Cursor(Dialect):
    settings = ".cursor/hooks.json"
    advice = "restart Cursor if it does not pick the hooks up"

    def events(self) -> dict[str, Moment]:
        names = ("beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure", "stop")
        return dict(zip(names, super().events().values(), strict=True))

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        return "error" if by_exit_code(result) == "error" else "ok"

    def entry(self, moment: Moment, command: str, seconds: int) -> dict[str, Any]:
        return {"command": command, "timeout": seconds}

    def carry_on(self, event: Event, message: str | None = None) -> dict[str, Any]:
        return {"continue": True} if event.moment == "prompt" else {}

    def brief(self, event: Event, context: str) -> dict[str, Any]:
        return self.carry_on(event)

    def deny(self, event: Event, reason: str) -> dict[str, Any]:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def send_back(self, reason: str) -> dict[str, Any]:
        return {"followup_message": reason}


class Gemini(Dialect):
    settings = ".gemini/settings.json"
    timeout_unit = 1000
    advice = "restart Gemini CLI, and accept the project's hooks"

    def events(self) -> dict[str, Moment]:
        return {"BeforeAgent": "prompt", "BeforeTool": "before", "AfterTool": "after", "AfterAgent": "stop"}

    def outcome(self, tool: str, result: Any) -> CallOutcome:
        exited = tool == "run_shell_command" and re.search(r"(?m)^Exit Code: [1-9]", str(dig(result, "llmContent")))
        return "error" if dig(result, "error") or exited else "ok"

    def entry(self, moment: Moment, command: str, seconds: int) -> dict[str, Any]:
        """Its matchers are regular expressions, and none means every tool."""
        return {"hooks": super().entry(moment, command, seconds)["hooks"]}

    def deny(self, event: Event, reason: str) -> dict[str, Any]:
        return self.send_back(reason)

    def send_back(self, reason: str) -> dict[str, Any]:
        return {"decision": "deny", "reason": reason}


DIALECTS = {"claude-code": Dialect(), "codex": Codex(), "cursor": Cursor(), "gemini": Gemini()}


def _bad_event(why: str) -> AttestError:
    return AttestError("bad-event", f"cannot read the event: {why}", "the agent sends it on standard input")
