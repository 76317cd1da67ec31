"""Starts an agent program with attest's hooks, without a change to the project or to the user's settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct


class AgentLaunch(Struct, frozen=True):
    """How to start a program so that its hooks load.

    `agent` is its dialect's name, or None for a program that has no hooks. `variables` add to its environment.
    `settings` are the files and folders that decide whether the hooks load, which it must not be able to change.
    """

    argv: list[str]
    agent: str | None = None
    variables: dict[str, str] = {}
    settings: list[Path] = []


def with_hooks(argv: Sequence[str], environment: Mapping[str, str], root: Path, scratch: Path) -> AgentLaunch:
    """Returns how to start `argv` in the project at `root`. It may write files in `scratch`, and nowhere else."""
    return AgentLaunch(list(argv))


def why_no_hook_fired(launch: AgentLaunch, root: Path) -> list[str]:
    """Returns the likely reasons, each with its remedy, why a program that has ended sent no event."""
    return [f"attest knows no hooks for {launch.argv[0]}"]
