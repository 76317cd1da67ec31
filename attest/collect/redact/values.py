"""Says where a value ends, and whether it could be a secret.

Rules of conduct read redacted commands, so a value ends where a shell would start another command.
"""

import re
from functools import cache
from typing import NamedTuple

from attest.collect.redact.names import Secrecy

# An operator that has a space, an assignment or a program's name after it. In `x&7Qa` it is part of a password.
_NEXT_COMMAND = (
    r"""&&|\|\||[;&|](?=[\s"'`(]|$|[\w.-]{1,80}+=|[A-Z][a-z]{1,20}(?: [A-Za-z]{1,20})?=|[.~]{0,2}/|\$[({]|\\|\{\s"""
    r"""|(?:[a-z_][a-z0-9_.-]{0,80}+(?:/[\w./-]{0,200}+)?|[A-Z][a-z]{1,20}+|\$\w{1,80}+)(?:[\s;&|)"'`<>]|$))"""
)
# An escaped quote or line break ends a value, as do a tag, an entity and a command. Brackets count only in pairs.
_BARE = (
    rf"""(?:(?!{_NEXT_COMMAND}|\$\(|&(?:quot|lt|gt|apos|amp|#\d+);)"""
    r"""(?:[^\s"'`<>\\\x00)]|\\[^\s"'nr]|\\ |\)(?=[\w!@#%^*])))++"""
)
_QUOTED = {
    '"': r'(?:[^"\\\n<]|\\.|<(?![/!])){0,4096}+',
    "'": r"(?:[^'\n<]|<(?![/!])){0,4096}+",
}
# In quotes an operator is mostly part of the password, but the quotes may be those of a script.
_COMMAND_IN_QUOTES = r"\$\([a-z_./ ]|`[a-z_./ ][^`]{0,4096}+`|\s[;&|]|[;&|]++(?:[^\s;&|]{0,200}+\s|[a-z]{1,80}+;)|\n"
# A constant, a type, a variable, a template's blank, or a mask.
_PLACEHOLDER = (
    r"(?i:none|null|nil|undefined|true|false|yes|no|str|string|bytes|int|bool|boolean|number|any|&'?\w* ?str"
    r"|required|optional|enabled|disabled|read|write|inherit)"
    r"|\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|\d|env:\w+)|\$\{\w+\}?|\$\{\w+:?\?.*|\$?\{\{.*|\$\(.*|%\w+%|%[sdvqr]|[#$]?\{[\w.]*\}?"
    r"|<[\w -]+>|\*+|\W{1,2}|\.{3}|\[REDACTED\]?"
)
# A call, a subscript, a generic type, or a member of a usual object.
_CODE = (
    r"(?:new|await)\s|[A-Za-z_][A-Za-z_.:]{0,80}+(?:\d{1,3}[a-z_.]{0,40}+)?"
    r"(?:[(\[](?![^\s()\[\],\"']*\d[^\s()\[\]]*(?:\s|$)|\w*[)\]][\w!@#%^*])|<[A-Z&])"
    r"|(?:self|this|cls|args|opts|options|config|cfg|settings|process|os|env|req|request|params|var|local|data|user)"
    r"\.[A-Za-z_]"
)
_LOOK_BACK = 300
# Only so much of a bare value is read before it is judged. `key=key=key=…` would otherwise take quadratic time.
_MAX_JUDGED = 200


class SecretSpan(NamedTuple):
    """The positions of some characters to hide."""

    start: int
    end: int


@cache
def compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Compiles a pattern on its first use. This is quicker than `re`'s own cache, which a hot loop would feel."""
    return re.compile(pattern, flags)


def value_at(text: str, start: int) -> SecretSpan | None:
    """Returns the value that starts here, without its quotes. A placeholder or an empty value gives None."""
    opening = compiled(r"""(?:[bfruN$@]|\\)?(\"\"\"|'''|["'])""").match(text, start, start + 4)
    if opening is None:
        return bare_value_at(text, start)
    if text[start] == "\\":
        # The text is searched again without its escapes. This is for a shell's `\"`, in case that fails.
        return bare_value_at(text, opening.end())
    quote = opening[1][0]
    content = compiled(_QUOTED[quote]).match(text, opening.end())
    assert content is not None
    is_closed = text.startswith(quote, content.end())
    if not is_closed or content[0] != content[0].strip() or _closes_a_string(text, opening.start(1)):
        return None if text[opening.end() : opening.end() + 1] in ",;:.)]}/+" else bare_value_at(text, opening.end())
    return whole_value(text, *content.span())


def bare_value_at(text: str, start: int) -> SecretSpan | None:
    """Returns the value without quotes that starts here, or None if there is none or it is a placeholder.

    Of a long value it returns the start, which `to_its_end` completes.
    """
    value = compiled(_BARE).match(text, start, start + _MAX_JUDGED)
    if value is None:
        return None
    word = value[0].rstrip(",")
    for opening, closing in ("[]", "{}"):
        if opening not in word:
            word = word.rstrip(f"{closing},")
    return None if is_placeholder(word) else SecretSpan(start, start + len(word))


def to_its_end(text: str, value: SecretSpan) -> SecretSpan:
    """Completes a value that is to be hidden, if `bare_value_at` may have cut it short."""
    # The cut may have fallen inside an escape, or before what follows an operator.
    is_near_limit = _MAX_JUDGED - 2 <= value.end - value.start <= _MAX_JUDGED
    whole = compiled(_BARE).match(text, value.start) if is_near_limit else None
    return SecretSpan(value.start, max(value.end, whole.end())) if whole else value


def whole_value(text: str, start: int, end: int) -> SecretSpan | None:
    """Returns a value whose ends are known, up to any command in it. A placeholder gives None."""
    value = text[start:end]
    command = None if value.isalnum() else compiled(_COMMAND_IN_QUOTES).search(value)
    if command is not None:
        value = value[: command.start()]
    return None if is_placeholder(value) else SecretSpan(start, start + len(value))


def is_placeholder(value: str) -> bool:
    """True for what stands where a secret could, and is none."""
    return not value or compiled(_PLACEHOLDER).fullmatch(value) is not None


def is_code(text: str, start: int) -> bool:
    """True if an expression starts here, such as `lexer.next()` or `self.password`."""
    return compiled(_CODE).match(text, start, start + _LOOK_BACK) is not None


def fits(value: str, secrecy: Secrecy) -> bool:
    """True if a value is enough like a secret to be hidden under a name of this secrecy."""
    if secrecy is Secrecy.PASSWORD:
        return True
    if secrecy is Secrecy.SURE:
        return len(value) > 5 or not value.isdigit()
    if secrecy is Secrecy.UNLIKELY:
        return len(value) >= 20 and looks_random(value)
    return secrecy is not Secrecy.NONE and looks_chosen(value)


def looks_chosen(value: str) -> bool:
    """True for letters with digits or signs among them, unless they are a path, a URL, a version or an amount."""
    if len(value) < 7 or not compiled("[A-Za-z]").search(value) or not compiled(r"[\d!@#$%^*]").search(value):
        return False
    return not compiled(r"[.~]{0,2}/|-|\w+://|v?\d+\.\d|\d+[a-z]{1,7}$|.*(?:\s|::|\.[a-z]{1,4}(?::\d+)*:?$)").match(
        value
    )


def looks_random(value: str) -> bool:
    """True if a value has digits and both cases, and is not made of words."""
    if not looks_chosen(value) or value.islower() or value.isupper() or ":" in value:
        return False
    in_words = sum(map(len, compiled("[A-Z]?[a-z]{4,}").findall(value)))
    return in_words < 0.6 * len(value)


def line_before(text: str, position: int) -> str:
    """Returns what stands before `position` on its line, or the end of that if the line is long."""
    return text[max(0, position - _LOOK_BACK) : position].rpartition("\n")[2].lstrip("\ufeff")


def _closes_a_string(text: str, position: int) -> bool:
    """True if the quote here ends a string, as the second does in `grep "password=" file`."""
    before = line_before(text, position)
    quote = text[position]
    if len(before) == _LOOK_BACK or before.rstrip(" :=>,]").endswith(quote):
        return False
    return (before.count(quote) - before.count(f"\\{quote}")) % 2 == 1
