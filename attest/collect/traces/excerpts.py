"""Shortens a call's arguments and commands for the signed facts, which can never be erased."""

import json
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from attest.collect.traces.vocabulary import PATCH_START, PATH_ARGUMENTS, strings_in
from attest.model.statements.trajectory import CUT, UNKNOWN, WILDCARD

# The length of a name, an id, an error, a command's word or a file's content.
MAX_EXCERPT = 200

# Arguments that hold a file's content, whatever the tool.
_BULKY_ARGUMENTS = frozenset(
    (
        *("content", "contents", "file_text", "new_source", "patch"),
        *("new_str", "new_string", "newString", "old_str", "old_string", "oldString"),
    )
)


def arguments_for_facts(
    arguments: dict[str, Any], judged: Collection[str], limit: int, *, edits_files: bool
) -> dict[str, Any]:
    """Cuts each argument to `limit`, and a file's content to an excerpt, unless a rule reads it and so it is `judged`.

    Every agent names an edit's arguments differently, so all but its paths count as content.
    """
    if "*" in judged:
        return dict(shortened(arguments, limit))
    bulky = _BULKY_ARGUMENTS.difference(judged)
    kept = {}
    for name, value in arguments.items():
        if name in judged or name in PATH_ARGUMENTS:
            kept[name] = value
        elif edits_files:
            kept[name] = _excerpt(value)
        else:
            kept[name] = _without_patch(value)
    return dict(shortened(kept, limit, bulky))


def commands_for_facts(
    commands: list[list[str]], arguments: dict[str, Any], redacted: dict[str, Any], limit: int
) -> list[list[str]]:
    """Returns the commands with long words cut, and without any word that may hold what was redacted.

    One unknown command stands for those that come after `limit` characters.
    """
    before, after = _all_text(arguments), _all_text(redacted)
    if before != after:
        counts_after = Counter(_pieces(after))
        # A piece that is a secret in one place may be an ordinary word in another, and then both go.
        intact = {piece for piece, count in Counter(_pieces(before)).items() if counts_after[piece] >= count}
        commands = [[_if_intact(word, intact) for word in command] for command in commands]
    kept: list[list[str]] = []
    for command in commands:
        words = [_cut_word(word) for word in command]
        limit -= len(" ".join(words))
        if limit < 0:
            return [*kept, [UNKNOWN]]
        kept.append(words)
    return kept


def shortened(value: Any, limit: int, bulky_keys: Collection[str] = ()) -> Any:
    """Cuts each string and list in a JSON value to `limit`, and those under a bulky key to an excerpt."""
    if isinstance(value, str):
        return cut(value, limit)
    if isinstance(value, dict):
        return {
            key: shortened(member, min(limit, MAX_EXCERPT) if key in bulky_keys else limit, bulky_keys)
            for key, member in value.items()
        }
    if isinstance(value, list):
        members = [shortened(member, limit, bulky_keys) for member in value[:limit]]
        if len(value) > limit:
            members.append(CUT)
        return members
    return value


def cut(text: str, limit: int) -> str:
    """Returns the text, or its start with a mark if it is longer than `limit`."""
    return text if len(text) <= limit else text[:limit] + CUT


def _excerpt(value: Any) -> Any:
    """Cuts a value as a whole, since a list of many small edits can hold a file too."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return value if len(text) <= MAX_EXCERPT else cut(text, MAX_EXCERPT)


def _without_patch(value: Any) -> Any:
    """Cuts a patch that a shell or a script hands to the patch tool."""
    if isinstance(value, list):
        return [_without_patch(member) for member in value]
    if isinstance(value, str) and PATCH_START in value:
        return cut(value, value.index(PATCH_START) + MAX_EXCERPT)
    return value


def _all_text(arguments: dict[str, Any]) -> str:
    return "\n".join(text for name in ("command", "cmd", "chars", "input") for text in strings_in(arguments.get(name)))


def _pieces(text: str) -> list[str]:
    """Returns each run of letters and digits."""
    return re.findall(r"[^\W_]+", text)


def _if_intact(word: str, intact: Collection[str]) -> str:
    """Keeps a word up to the first piece that the redacted text lacks."""
    for piece in re.finditer(r"[^\W_]+", word):
        if piece[0] not in intact:
            return word[: piece.start()] + UNKNOWN
    # A secret may be made of signs alone.
    return word if _pieces(word) or re.fullmatch(f"[-+./~!{{}};{WILDCARD}]{{0,3}}", word) else UNKNOWN


def _cut_word(word: str) -> str:
    return word if len(word) <= MAX_EXCERPT else word[:MAX_EXCERPT] + UNKNOWN
