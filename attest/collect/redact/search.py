"""Runs every finder on a text as a reader would see it: without colours, and with its escapes read."""

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache

from attest.collect.redact import commands, layouts, names, private_keys, settings, shapes, vendors
from attest.collect.redact.keywords import KeywordSet, holds_one_of, lower_for_search
from attest.collect.redact.values import SecretSpan, compiled

# XML cannot hold the escape character. Its writers put a reference there all the same, or pytest's `#x1B`.
_COLOUR = r"(?:\x1b|&#0*27;|&#x0*1[bB];|#x1B)(?:\[[0-9;:?]*[A-Za-z]|\(B)"
# Also as JSON, a program's source and a shell's printf write it.
_ANY_COLOUR = rf"{_COLOUR}|\\{{1,4}}(?:u001[bB]|x1[bB]|033|e)\[[0-9;]{{0,40}}[mK]"
_COLOUR_KEYWORDS = ("\x1b", "27;", "1b;", "1B;", "1B[", "1B(", "1b[", "033[", "\\e[")
# The escapes of JSON, XML and URLs that could part a name from its value, and the zeros of UTF-16 read as bytes.
_ENTITIES = {"&quot;": '"', "&#34;": '"', "&apos;": "'", "&#39;": "'", "&lt;": "<", "&gt;": ">", "&amp;": "&"}
_BREAKS = {"\\n": "\n", "\\r": "\r", "\\t": "\t", "&#10;": "\n", "&#xA;": "\n"}
_MEANINGS = {**_ENTITIES, **_BREAKS, "\x00": ""}
_ESCAPE = "|".join([*map(re.escape, _MEANINGS), r"""\\["'\\/]""", r"\\u00[0-7][0-9a-fA-F]", "%3[ADad]|%2[0267Ff]|%40"])
_ESCAPE_STARTS = "\\&%\x00"
# A list of arguments in JSON, in code or in YAML is also read as the command line that it stands for.
_LISTED_FLAGS = ('"-', "'-", "- -")
_BETWEEN_ARGUMENTS = r"""["'],\s{0,80}+["'](?![\w-]{1,80}+["']:)|["']?\r?\n {1,80}+- ["']?"""
# JSON in a string, in a string, in a string.
_MAX_DEPTH = 3
_EVERY_KEYWORD = KeywordSet(
    {
        *names.KEYWORDS,
        *shapes.KEYWORDS,
        *commands.KEYWORDS,
        *private_keys.KEYWORDS,
        *map(str.lower, _COLOUR_KEYWORDS),
        *_ESCAPE_STARTS,
        *_LISTED_FLAGS,
    }
)
# Keys, names and paths come again and again, so the answer is cached up to this length.
_MAX_CACHED_LENGTH = 200

Finder = Callable[[str], list[SecretSpan]]


def without_colours(text: str) -> str:
    """Removes the escape codes with which a program colours its output in a terminal."""
    return compiled(_COLOUR).sub("", text)


def may_have_colours(text: str) -> bool:
    """False if the text surely has no colour code, however written."""
    return holds_one_of(text, _COLOUR_KEYWORDS)


def is_plainly_harmless(text: str) -> bool:
    """True for a short text in which no finder could find anything, however it is read."""
    return len(text) <= _MAX_CACHED_LENGTH and _has_nothing_to_look_at(text)


def in_every_reading(text: str, find: Finder) -> list[SecretSpan]:
    """Returns what `find` finds in the text without its colours, and under each layer of its escapes."""
    if may_have_colours(text):
        plain = compiled(_ANY_COLOUR).sub("", text)
        return _in_original(_under_escapes(plain, find, _MAX_DEPTH), text, _ANY_COLOUR, lambda _: "")
    return _under_escapes(text, find, _MAX_DEPTH)


def find_by_form(text: str, exempt: frozenset[str]) -> list[SecretSpan]:
    """Returns the secrets that their own form, their name or their place gives away."""
    if is_plainly_harmless(text):
        return []
    spans = _run_finders(text, exempt)
    if holds_one_of(text, _LISTED_FLAGS):
        as_commands = compiled(_BETWEEN_ARGUMENTS).sub(" ", text)
        lowered = lower_for_search(as_commands)
        listed = [
            *commands.find_in_commands(as_commands, lowered),
            *settings.find_settings(as_commands, lowered, exempt),
        ]
        spans += _in_original(listed, text, _BETWEEN_ARGUMENTS, lambda _: " ")
    return spans


def _run_finders(text: str, exempt: frozenset[str]) -> list[SecretSpan]:
    lowered = lower_for_search(text)
    return [
        *shapes.find_shapes(text, lowered),
        *vendors.find_vendor_tokens(text, lowered),
        *private_keys.find_private_keys(text, lowered),
        *settings.find_settings(text, lowered, exempt),
        *layouts.find_kubernetes_data(text, lowered),
        *commands.find_in_commands(text, lowered),
    ]


@lru_cache(maxsize=4096)
def _has_nothing_to_look_at(text: str) -> bool:
    lowered = text.lower()
    return not _EVERY_KEYWORD.is_in(lowered) and not vendors.may_hold_token(lowered)


def _under_escapes(text: str, find: Finder, depth: int) -> list[SecretSpan]:
    spans = find(text)
    if depth == 0 or not holds_one_of(text, _ESCAPE_STARTS):
        return spans
    unescaped, count = compiled(_ESCAPE).subn(_meaning, text)
    if count == 0:
        return spans
    return spans + _in_original(_under_escapes(unescaped, find, depth - 1), text, _ESCAPE, _meaning)


def _meaning(escape: re.Match[str]) -> str:
    written = escape[0]
    if written in _MEANINGS:
        return _MEANINGS[written]
    return written[1] if len(written) == 2 else chr(int(written[-2:], 16))


def _in_original(
    spans: list[SecretSpan], original: str, pattern: str, replace: Callable[[re.Match[str]], str]
) -> list[SecretSpan]:
    """Moves spans back into the original, from the text in which each match of `pattern` was replaced."""
    if not spans:
        return []
    # From each of these positions on, the new text is behind the original by that much.
    positions = [0]
    lags = [0]
    for match in compiled(pattern).finditer(original):
        lags.append(lags[-1] + len(match[0]) - len(replace(match)))
        positions.append(match.end() - lags[-1])

    def start_of(position: int) -> int:
        return position + lags[bisect_right(positions, position) - 1]

    def end_of(position: int) -> int:
        last = start_of(position - 1)
        escape = compiled(pattern).match(original, last)
        return escape.end() if escape else last + 1

    return [SecretSpan(start_of(start), end_of(end)) for start, end in spans]
