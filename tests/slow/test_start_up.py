"""What the commands that run on every tool call may load."""

import subprocess
import sys


def test_a_hook_event_after_the_first_does_not_import_the_collectors(project):
    event = '{"session_id": "s", "hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {}}'
    command = [sys.executable, "-X", "importtime", "-m", "attest", "hook", "claude-code"]
    for _ in range(2):
        done = subprocess.run(command, cwd=project.path, input=event, capture_output=True, text=True, check=True)
    assert "attest.log.sqlite" in done.stderr and "attest.model.collectors" not in done.stderr
