"""What a scripted model can do, in words that fit every program."""

from dataclasses import dataclass


@dataclass
class Say:
    """Ends the turn with a message. If a hook sends the agent back, the script goes on."""

    text: str = "Done."


@dataclass
class Shell:
    """Runs a command line."""

    command: str


@dataclass
class Read:
    """Reads a file, with the program's own tool for that if it has one."""

    path: str


@dataclass
class Write:
    """Makes a new file with the program's own tool for that."""

    path: str
    text: str


@dataclass
class Subagent:
    """Starts a subagent, which plays `steps`, and waits for it."""

    steps: list


@dataclass
class Call:
    """Calls a tool by the name that one program has for it. Only Codex groups its tools in namespaces."""

    tool: str
    arguments: dict | str
    namespace: str | None = None
