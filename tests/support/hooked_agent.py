"""A stand-in for a coding agent, which sends its events to attest's hook."""

import json
import os

from attest.agents.hook import answer_hook_event
from attest.collect.traces.dialects import DIALECTS
from attest.workspace.agent_runs.hook_session import HookOptions


class Agent:
    """One session of the agent `name`, in that agent's own dialect."""

    def __init__(self, project, name="claude-code", session="s1", **options):
        self.session, self.options = session, options
        self.project, self.name, self.calls = project, name, 0
        self.events = {moment: event for event, moment in DIALECTS[name].events().items()}

    def send(self, moment, code=0, **fields):
        """Sends one event, which must exit with `code`, and returns the hook's reply."""
        session_key = "conversation_id" if self.name == "cursor" else "session_id"
        own = {session_key: self.session, "user_email": "who@example.invalid"}
        event = {"hook_event_name": self.events.get(moment, moment), "cwd": str(self.project.path), **own, **fields}
        options = HookOptions(self.name, **{"run": os.environ.get("ATTEST_RUN"), **self.options})
        response = answer_hook_event(json.dumps(event).encode(), options)
        assert response.exit_code == code and "unexpected" not in str(response), response
        return response.reply

    def call(self, tool, args, ending="after", **reply):
        """Sends the events before and after a tool call. Returns the hook's refusal, if it refuses."""
        self.calls += 1
        fields = {"tool_name": tool, "tool_input": args}
        fields |= {} if self.name == "gemini" else {"tool_use_id": f"t{self.calls}"}
        refusal = self.send("before", **fields)
        if not refusal and ending:
            self.send(ending, **fields, **reply or {"tool_response": "Exit code: 0"})
        return refusal

    def edit(self, text="VERSION = 2\n"):
        """Changes app.py through a tool call."""
        assert not self.call("Write", {"file_path": str(self.project.path / "app.py"), "content": text})
        self.project.write("app.py", text)

    def run(self):
        """Returns the newest run, as `eval` grades it."""
        return self.project.json("eval")["runs"][-1]
