"""The scripted model. Run as a module, it serves a plan's script for as long as the plan's command runs."""

import fcntl
import json
import pickle
import re
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from live import wires
from live.agent_programs import MODEL_PORT
from live.steps import Say, Subagent

# Gemini CLI asks who speaks next and which model to use, and wants JSON. The others take any text as a title.
_ASIDE = {"next_speaker": "user", "reasoning": "-", "complexity_reasoning": "-", "complexity_score": 1, "title": "-"}
_SET_INTERFACE_FLAGS, _INTERFACE_IS_UP = 0x8914, 1


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with the next step, and appends the request to the file `record`."""

    def __init__(self, program, script, directory, record):
        super().__init__(("127.0.0.1", MODEL_PORT), _Handler)
        self.program, self.directory, self.record = program, directory, record
        self.main = list(script)
        # The steps that each subagent has left, by the task that it was given.
        self.subagents = {}
        self.lock = threading.Lock()

    def answer(self, request):
        """Returns the `Say` or `Call` that comes next in the conversation to which the request belongs."""
        if not wires.offers_tools(request):
            return Say(json.dumps(_ASIDE))
        with self.lock:
            with self.record.open("a") as file:
                print(json.dumps(request), file=file)
            prompts = wires.prompts(request)
            steps = next((steps for task, steps in self.subagents.items() if task in prompts), self.main)
            step = steps.pop(0) if steps else Say("The script has ended.")
            if isinstance(step, Subagent):
                task = f"Do side job {len(self.subagents) + 1}."
                self.subagents[task] = [*step.steps, self.program.subagent_ending]
                step, *waiting = self.program.start_subagent(task)
                steps[:0] = waiting
            return self.program.in_own_tools(step, self.directory)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if re.search("count_?tokens", self.path, re.IGNORECASE):
            kind, text = "application/json", json.dumps({"input_tokens": 50, "totalTokens": 50})
        else:
            kind, text = wires.reply(self.path, request, self.server.answer(request))
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


def _bring_up_loopback():
    """Refuses to go on unless loopback is the only way out, since the programs call their makers by default."""
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        sys.exit(f"this network namespace has more than loopback: {interfaces}")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_IS_UP))


def main(plan_file):
    """Runs the plan's command beside the model, and returns its status."""
    plan = pickle.loads(Path(plan_file).read_bytes())
    _bring_up_loopback()
    model = ScriptedModel(plan["program"], plan["script"], plan["directory"], plan["record"])
    threading.Thread(target=model.serve_forever, daemon=True).start()
    return subprocess.run(plan["command"], cwd=plan["directory"], env=plan["environment"]).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
