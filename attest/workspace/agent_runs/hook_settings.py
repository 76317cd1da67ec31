"""Where the agents keep the settings that decide whether attest's hooks run, and what those say of them."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from attest.collect.traces.dialects import DIALECTS
from attest.errors import AttestError
from attest.files import read_file

# Besides the file that `hook install` writes. Each may lie in a project or in the user's home.
_OTHER_SETTINGS = (
    *(".claude/settings.local.json", ".codex/config.toml", ".gemini/trustedFolders.json", ".gemini/trusted_hooks.json"),
    *(".copilot/config.json", ".copilot/settings.json", ".github/copilot/settings.json"),
    *(".github/copilot/settings.local.json", "opencode.json", "opencode.jsonc", ".opencode/opencode.json"),
    *(".config/opencode/opencode.json", ".config/opencode/opencode.jsonc"),
)
# The variables that move an agent's folder out of the user's home.
_MOVED_FOLDERS = {".claude": "CLAUDE_CONFIG_DIR", ".codex": "CODEX_HOME", ".copilot": "COPILOT_HOME"}
_MACHINE_SETTINGS = (
    *("/etc/claude-code/managed-settings.json", "/etc/codex/config.toml", "/etc/codex/requirements.toml"),
    *("/etc/gemini-cli/settings.json", "/etc/cursor/hooks.json"),
)
_MAX_SETTINGS_BYTES = 16 << 20
_OFF_SWITCH = (
    r'"(?:disableAllHooks|allowManagedHooksOnly)"\s*:\s*true'
    r'|"hooks(?:Config)?"\s*:\s*\{[^{}]*?(?:"enabled"\s*:\s*false|"disabled"\s*:\s*\[\s*"[^\]]*)'
    r"|(?m:^\s*(?:features\.)?(?:codex_)?hooks\s*=\s*false)"
)


class HookSettings(Struct, frozen=True):
    """What the settings say at one time: a digest of each of attest's hooks, and of each switch that turns hooks off.

    Both map a digest to the name of its file. `root` is the project's folder, which a session may later leave.
    """

    root: str
    hooks: dict[str, str] = {}
    off_switches: dict[str, str] = {}

    @classmethod
    def read(cls, root: Path) -> "HookSettings":
        """Reads every agent's settings for the project at `root`. A file that cannot be read has no hooks."""
        settings = cls(str(root), {}, {})
        for path in settings_files(root):
            text = _text_of(path)
            name = "/".join(path.parts[-2:])
            settings.hooks.update({_digest(path, hook): name for hook in _own_hooks(text)})
            settings.off_switches.update({_digest(path, switch): name for switch in re.findall(_OFF_SWITCH, text)})
        return settings

    def weakened_files(self) -> list[str]:
        """Returns the files from which a hook is gone, in which one has changed, or which now turn hooks off."""
        # A worktree that the session began in may have been removed since, with all its files.
        if not os.path.isdir(self.root):
            return []
        now = HookSettings.read(Path(self.root))
        lost = [name for digest, name in self.hooks.items() if digest not in now.hooks]
        switched = [name for digest, name in now.off_switches.items() if digest not in self.off_switches]
        return sorted({*lost, *switched})


def settings_names() -> list[str]:
    """Returns the paths of the settings from a project's top, or from the user's home."""
    return [*(dialect.settings_file for dialect in DIALECTS.values()), *_OTHER_SETTINGS]


def settings_files(root: Path) -> list[Path]:
    """Returns every file of settings that bears on the project at `root`, whether or not it exists."""
    files = [folder / name for folder in (root, Path.home()) for name in settings_names()]
    for name in settings_names():
        folder, _, rest = name.partition("/")
        moved = os.environ.get(_MOVED_FOLDERS.get(folder, ""))
        if moved:
            files.append(Path(moved, rest))
    return [*files, *map(Path, _MACHINE_SETTINGS)]


def _text_of(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        return read_file(path, "settings file", _MAX_SETTINGS_BYTES).decode("utf-8-sig", errors="replace")
    except (AttestError, OSError):
        return ""


def _own_hooks(text: str) -> Iterator[Any]:
    """Yields each entry that calls attest, with its event. A file that is not JSON, such as a plugin, is one entry."""
    if not _calls_attest(text):
        return
    try:
        events = json.loads(text)["hooks"].items()
        yield from [(event, entry) for event, entries in events for entry in entries if _calls_attest(str(entry))]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        yield text


def _calls_attest(text: str) -> bool:
    return re.search(r"attest\W{1,8}hook\b", text) is not None


def _digest(path: Path, value: Any) -> str:
    return hashlib.sha256(json.dumps([str(path), value], sort_keys=True).encode()).hexdigest()[:16]
