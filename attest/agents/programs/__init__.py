"""Knows how each agent program finds its hooks: what keeps it from loading them, and how to add them for one launch.

`launch.py` and `doctor.py` both ask these classes. What a program's events and answers look like is its dialect.
"""

from attest.agents.programs.base import AgentProgram
from attest.agents.programs.claude_code import ClaudeCodeProgram
from attest.agents.programs.codex import CodexProgram
from attest.agents.programs.copilot import CopilotProgram
from attest.agents.programs.cursor import CursorProgram
from attest.agents.programs.gemini import GeminiProgram
from attest.agents.programs.opencode import OpencodeProgram

PROGRAMS: dict[str, type[AgentProgram]] = {
    program.dialect.name: program
    for program in (ClaudeCodeProgram, CodexProgram, CopilotProgram, CursorProgram, GeminiProgram, OpencodeProgram)
}
