"""Puts attest's hooks into an agent's settings, and takes them out again, leaving all else as it is."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from attest.agents.dialects import DIALECTS, Cursor
from attest.errors import AttestError
from attest.files import read_file, shown, write_durably
from attest.wire import strictjson
from attest.wire.text import decode_text

_CALL_SECONDS = 150


def own_command() -> list[str]:
    """An agent that cannot find a hook goes on without it, so `attest` alone must not depend on an active venv."""
    found = shutil.which("attest")
    if found and not (Path(found).parent.parent / "pyvenv.cfg").exists():
        return ["attest"]
    script = Path(sys.executable).with_name("attest")
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", "attest"]


def install(path: Path, agent: str, command: list[str], stop_seconds: int) -> bool:
    """Returns whether anything changed."""
    dialect, (settings, indent) = DIALECTS[agent], _read(path)
    wanted = _without_ours(settings, agent)
    if isinstance(dialect, Cursor):
        wanted.setdefault("version", 1)
    for name, moment in dialect.events().items():
        entry = dialect.entry(moment, shlex.join(command), stop_seconds if moment == "stop" else _CALL_SECONDS)
        present = settings.get("hooks", {}).get(name, [])
        others = wanted.setdefault("hooks", {}).get(name, [])
        wanted["hooks"][name] = present if entry in present and len(present) == len(others) + 1 else [*others, entry]
    return _write(path, settings, wanted, indent)


def uninstall(path: Path, agent: str) -> bool:
    settings, indent = _read(path)
    rest = _without_ours(settings, agent)
    if rest != settings and rest in ({}, {"version": 1}) and not path.is_symlink():
        path.unlink()
        return True
    return _write(path, settings, rest, indent)


def _without_ours(settings: dict[str, Any], agent: str) -> dict[str, Any]:
    def kept(entries: list[Any]) -> list[Any]:
        found = []
        for entry in entries:
            inner = entry.get("hooks") if isinstance(entry, dict) else None
            if isinstance(inner, list) and inner:
                found += [{**entry, "hooks": rest}] if (rest := kept(inner)) else []
            elif not (isinstance(entry, dict) and re.search(rf"attest'? hook {agent}( |$)", str(entry.get("command")))):
                found.append(entry)
        return found

    before = settings.get("hooks", {})
    hooks = {name: kept(each) if isinstance(each, list) else each for name, each in before.items()}
    hooks = {name: each for name, each in hooks.items() if each or not before[name]}
    return {
        key: hooks if key == "hooks" else each
        for key, each in settings.items()
        if key != "hooks" or hooks or not before
    }


def _read(path: Path) -> tuple[dict[str, Any], str]:
    text = decode_text(read_file(path, "settings file", 16 << 20), shown(path)) if path.exists() else ""
    try:
        settings = strictjson.decode((text.strip() or "{}").encode(), dict[str, Any])
        hooks = settings.get("hooks", {})
        events = {name for each in DIALECTS.values() for name in each.events()}
        if not isinstance(hooks, dict) or not all(isinstance(hooks[each], list) for each in events & hooks.keys()):
            raise ValueError("'hooks' is not a list for each event")
    except ValueError as error:
        hint = "it is as it was; make it plain JSON, without comments, and try again"
        raise AttestError("bad-settings", f"{shown(path)}: {error}", hint) from None
    indent = re.search(r'(?m)^([ \t]+)"', text)
    return settings, indent[1] if indent else "  "


def _write(path: Path, old: dict[str, Any], new: dict[str, Any], indent: str) -> bool:
    if new != old:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
        write_durably(path.resolve(), (json.dumps(new, indent=indent, ensure_ascii=False) + "\n").encode(), mode=mode)
    return new != old
