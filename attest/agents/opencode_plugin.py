"""Writes and reads attest's plugin for opencode, which stands where other agents have hooks in their settings."""

import json
import re
from pathlib import Path

import msgspec
from msgspec import Struct

_SETTINGS_LINE = r"(?m)^const SETTINGS = (\{.*\});\r?$"
_FIRST_LINE = "// Written by `attest hook install opencode`"


class PluginSettings(Struct, frozen=True, rename="camel", omit_defaults=True):
    """What differs between copies of the plugin. `is_launched` marks the copy that a supervisor loads."""

    command: list[str]
    event_seconds: int
    stop_seconds: int
    is_launched: bool = False


def plugin_text(settings: PluginSettings) -> str:
    """Returns the plugin's source."""
    template = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    line = f"const SETTINGS = {json.dumps(msgspec.to_builtins(settings))};"
    return re.sub(_SETTINGS_LINE, lambda _: line, template)


def is_our_plugin(text: str) -> bool:
    """True if some version of attest wrote this source."""
    return text.startswith(_FIRST_LINE)


def settings_of(text: str) -> PluginSettings | None:
    """Returns the settings in a plugin's source, or None if they are not there as attest wrote them."""
    line = re.search(_SETTINGS_LINE, text)
    try:
        return msgspec.json.decode(line[1], type=PluginSettings) if line else None
    except msgspec.DecodeError:
        return None
