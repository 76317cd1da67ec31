"""Puts attest's hooks into an agent's settings, and takes them out again, leaving all else as it is."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from msgspec import Struct

from attest.collect.traces.dialects import DIALECTS, every_event_name
from attest.errors import AttestError
from attest.files import display_path, read_file, write_durably
from attest.wire import strictjson
from attest.wire.text import decode_text

# The time limit for every event but a stop.
_EVENT_SECONDS = 150
_MAX_SETTINGS_BYTES = 16 << 20


class _SettingsFile(Struct, frozen=True):
    """A settings file as it was found. One that does not exist has no settings."""

    path: Path
    settings: dict[str, Any]
    indent: str


def own_command() -> list[str]:
    """Returns the command by which an agent can start attest.

    An agent that cannot find a hook goes on without it, so plain `attest` is used only if it needs no active venv.
    """
    on_path = shutil.which("attest")
    if on_path and not (Path(on_path).parent.parent / "pyvenv.cfg").exists():
        return ["attest"]
    script = Path(sys.executable).with_name("attest")
    if script.exists():
        return [str(script)]
    return [sys.executable, "-P", "-m", "attest"]


def install(path: Path, agent: str, command: list[str], stop_seconds: int) -> bool:
    """Has the agent run `command` on each event, in place of any earlier hook of attest's.

    Returns whether the file changed. Raises `bad-settings` if it is not plain JSON.
    """
    dialect = DIALECTS[agent]
    file = _read(path)
    wanted = _without_our_hooks(file.settings, agent)
    for key, value in dialect.required_settings.items():
        wanted.setdefault(key, value)
    hooks = wanted.setdefault("hooks", {})
    for event_name, moment in dialect.events().items():
        seconds = stop_seconds if moment == "stop" else _EVENT_SECONDS
        entry = dialect.settings_entry(moment, shlex.join(command), seconds)
        present = file.settings.get("hooks", {}).get(event_name, [])
        others = hooks.get(event_name, [])
        # An entry that is right already keeps its place in the list.
        is_installed = entry in present and len(present) == len(others) + 1
        hooks[event_name] = present if is_installed else [*others, entry]
    return _write_if_changed(file, wanted)


def uninstall(path: Path, agent: str) -> bool:
    """Removes attest's hooks, and the file too if it holds nothing else. Returns whether anything changed."""
    file = _read(path)
    rest = _without_our_hooks(file.settings, agent)
    is_bare = not rest or any(rest == dialect.required_settings for dialect in DIALECTS.values())
    if rest != file.settings and is_bare and not path.is_symlink():
        path.unlink()
        return True
    return _write_if_changed(file, rest)


def _without_our_hooks(settings: dict[str, Any], agent: str) -> dict[str, Any]:
    """Returns a copy without attest's hooks. What only they filled is dropped, and what was empty before stays."""
    if "hooks" not in settings:
        return dict(settings)
    hooks = {}
    for event_name, entries in settings["hooks"].items():
        others = _other_entries(entries, agent) if isinstance(entries, list) else entries
        if others or not entries:
            hooks[event_name] = others
    rest = {**settings, "hooks": hooks}
    if settings["hooks"] and not hooks:
        del rest["hooks"]
    return rest


def _other_entries(entries: list[Any], agent: str) -> list[Any]:
    """Returns the entries that are not attest's. An entry is one command, or a group that has `hooks` of its own."""
    others = []
    for entry in entries:
        members = entry.get("hooks") if isinstance(entry, dict) else None
        if isinstance(members, list) and members:
            other_members = _other_entries(members, agent)
            if other_members:
                others.append({**entry, "hooks": other_members})
        elif not _is_our_command(entry, agent):
            others.append(entry)
    return others


def _is_our_command(entry: Any, agent: str) -> bool:
    # A path with a space in it ends in a quote.
    pattern = rf"attest'? hook {agent}( |$)"
    return isinstance(entry, dict) and re.search(pattern, str(entry.get("command"))) is not None


def _read(path: Path) -> _SettingsFile:
    text = ""
    if path.exists():
        text = decode_text(read_file(path, "settings file", _MAX_SETTINGS_BYTES), display_path(path))
    try:
        settings = strictjson.decode((text.strip() or "{}").encode(), dict[str, Any])
        if not _has_list_for_each_event(settings.get("hooks", {})):
            raise ValueError("'hooks' is not a list for each event")
    except ValueError as error:
        hint = "it is as it was; make it plain JSON, without comments, and try again"
        raise AttestError("bad-settings", f"{display_path(path)}: {error}", hint) from None
    first_indent = re.search(r'(?m)^([ \t]+)"', text)
    return _SettingsFile(path, settings, first_indent[1] if first_indent else "  ")


def _has_list_for_each_event(hooks: Any) -> bool:
    if not isinstance(hooks, dict):
        return False
    return all(isinstance(hooks[event_name], list) for event_name in every_event_name() if event_name in hooks)


def _write_if_changed(file: _SettingsFile, settings: dict[str, Any]) -> bool:
    """Saves the settings with the file's own indent and mode, through a link if it is one. Returns whether it did."""
    if settings == file.settings:
        return False
    file.path.parent.mkdir(parents=True, exist_ok=True)
    mode = file.path.stat().st_mode & 0o777 if file.path.exists() else 0o666
    text = json.dumps(settings, indent=file.indent, ensure_ascii=False) + "\n"
    write_durably(file.path.resolve(), text.encode(), mode=mode)
    return True
