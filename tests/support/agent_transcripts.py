"""Writes small transcripts in the shapes that the agents' own programs write. Each line has the present time."""

import json
from datetime import UTC, datetime


def now():
    return datetime.now(UTC).isoformat()


class Transcript:
    """A file of JSON lines that grows."""

    def __init__(self, path):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, **record):
        with self.path.open("a") as file:
            file.write(json.dumps({"timestamp": now(), **record}) + "\n")
        return self


class Rollout(Transcript):
    """Codex's."""

    def __init__(self, path, **meta):
        super().__init__(path)
        self.add(type="session_meta", payload={"id": path.stem, **meta})

    def response(self, kind, **fields):
        return self.add(type="response_item", payload={"type": kind, **fields})

    def call(self, call_id, tool, output="", **args):
        self.response("function_call", name=tool, call_id=call_id, arguments=json.dumps(args))
        return self.response("function_call_output", call_id=call_id, output=output)

    def script(self, call_id, source, *items):
        self.response("custom_tool_call", name="exec", call_id=call_id, input=source)
        for item in items:
            self.completed(item)
        output = [{"type": "input_text", "text": "Script completed\nWall time 0.1 seconds\nOutput:\n"}]
        return self.response("custom_tool_call_output", call_id=call_id, output=output)

    def completed(self, item):
        return self.add(type="event_msg", payload={"type": "item_completed", "item": item})

    def tokens(self, total):
        return self.add(type="event_msg", payload={"info": {"total_token_usage": {"total_tokens": total}}})

    def last_word(self):
        return self.response("message", role="assistant")


def command_item(call_id, command, exit_code=0):
    status = "failed" if exit_code else "completed"
    words = ["/bin/bash", "-lc", command]
    return {"type": "CommandExecution", "id": call_id, "command": words, "status": status, "exit_code": exit_code}


def patch_item(call_id, path):
    return {"type": "FileChange", "id": call_id, "changes": {path: {"type": "add"}}, "status": "completed"}


def subagent_item(thread):
    return {"type": "SubAgentActivity", "id": "spawn", "kind": "started", "agent_thread_id": thread}


def gemini_text(output, *footer):
    """What Gemini CLI tells the model of a shell command."""
    lines = ["<untrusted_context>", f"Output: {output}", *footer, "Process Group PGID: 41", "</untrusted_context>"]
    return "\n".join(lines)


class GeminiSession(Transcript):
    """Gemini CLI's, in which a message is written when a call is asked for, and again when it has ended."""

    def __init__(self, path, session_id="s1"):
        super().__init__(path)
        self.add(sessionId=session_id, projectHash="0")
        self.asked = {}

    def ask(self, call_id, tool="run_shell_command", **args):
        call = {"id": call_id, "name": tool, "args": args, "status": "scheduled"}
        message = {"id": f"m{call_id}", "type": "gemini", "timestamp": now(), "tokens": {"total": 10}}
        self.asked[call_id] = message, call
        return self.add(**message, toolCalls=[call])

    def end(self, call_id, *footer, status="success", **fields):
        message, call = self.asked[call_id]
        result = [{"functionResponse": {"response": {"output": gemini_text("out", *footer)}}}]
        ended = {**call, "status": status, "timestamp": now(), "result": result, "resultDisplay": "out", **fields}
        return self.add(**message, toolCalls=[ended])

    def last_word(self):
        return self.add(id=now(), type="gemini", content="Done.")
