"""Finds the value that follows a secret-looking name, in shell, JSON, YAML, TOML, ini, XML, code and prose."""

import re
from collections.abc import Iterator

from attest.collect.redact import layouts
from attest.collect.redact.names import KEYWORDS, Secrecy, has_keyword, secrecy_of
from attest.collect.redact.values import (
    SecretSpan,
    bare_value_at,
    compiled,
    fits,
    is_code,
    line_before,
    looks_chosen,
    looks_random,
    to_its_end,
    value_at,
)

# From a keyword to the end of its name. `passed` and `passing` fill test logs, so they are turned away at once.
_END_OF_NAME = rf"(?:{'|'.join(map(re.escape, KEYWORDS))})(?!ed\b|ing\b)[a-z0-9_.-]*+"
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_.-"
_MAX_NAME_LENGTH = 100
# The end of a quoted name, a declared type, and the sign.
_ASSIGNS = (
    r"""(?:\\?["'`])?\]?(?:: ?&?(?:str|[Ss]tring|SecretStr)(?= ?=)| string(?= =))?"""
    r"(?P<before>[ \t]{0,80}+)(?P<sign>=>|<-|[:?]=|=(?![=~])|:(?!:)|\uff1a)(?P<after>[ \t]{0,80}+)"
)
# What may stand between a name and its value where there is no sign.
_GAP = r"[ \t]{1,80}+(?:(?:is|was|to|is set to|(?i:for) \S{1,80}?(?: is| =|:)):? )?"
_SCHEME = (
    r"(?i:basic|bearer|token|digest|negotiate|ntlm|api-?key|key|bot|ssws|splunk|oauth|jwt) +"
    r"|[A-Z][\w-]{1,30}+ (?=\S{12})"
)
# After a sign and a space: a call, a member that holds a secret, a type, or the start of a parameter's description.
_SPACED_CODE = (
    r"[\w.]++[(\[](?:$|\n|[^\n]*[)\]])|(?:[a-z_]++\.)++\w*(?:token|secret|password|key)\b"
    r"|[A-Z]\w*(?:Token|Key|Auth)(?=[,)]| [=|])|(?:The|An?) [a-z]"
)
# What stands before a name in a command that sets it: `ENV`, `setx`, `npm config set`, or a line of .netrc.
_SETS = (
    r"(?:^\s*(?:ENV|#define)|\b(?:setx|setenv|set -[a-zA-Z]+|(?i:config(?:ure)? set)|git config(?: --\w+)?)"
    r"|\b(?:machine|default)\b.* login \S+|\bmachine \S+)\s+[^\s;&|]*$"
)


def find_settings(text: str, lowered: str, exempt: frozenset[str]) -> Iterator[SecretSpan]:
    """Yields the value of each secret-looking name that is not `exempt`."""
    if not has_keyword(lowered):
        return
    hidden_up_to = 0
    for keyword in compiled(_END_OF_NAME).finditer(lowered):
        if keyword.end() <= hidden_up_to:
            continue
        before = lowered[max(0, keyword.start() - _MAX_NAME_LENGTH) : keyword.start()]
        start = keyword.start() - len(before) + len(before.rstrip(_NAME_CHARACTERS))
        # Java's `-Dname=value` defines a name, and is no flag of that name.
        name = SecretSpan(start + 2 * text.startswith("-D", start), keyword.end())
        secrecy = _secrecy_in_place(text, name, exempt)
        if secrecy is not Secrecy.NONE:
            for value in _values_of(text, name, secrecy):
                hidden_up_to = max(hidden_up_to, value.end if value.start - name.end < _MAX_NAME_LENGTH else 0)
                yield value


def _secrecy_in_place(text: str, name: SecretSpan, exempt: frozenset[str]) -> Secrecy:
    """Returns the secrecy of a name, which for two names depends on what stands before them."""
    spelled = text[name.start : name.end]
    before = text[max(0, name.start - 12) : name.start].lower()
    if spelled == "PWD" and before.endswith(";") and spelled not in exempt:
        # In an ODBC connection string it is no folder.
        return Secrecy.PASSWORD
    if spelled.lower() == "key" and before.endswith(("api ", "secret ", "access ", "license ")):
        return Secrecy.LIKELY
    return secrecy_of(spelled, exempt)


def _values_of(text: str, name: SecretSpan, secrecy: Secrecy) -> Iterator[SecretSpan]:
    spelled = text[name.start : name.end]
    sign = compiled(_ASSIGNS).match(text, name.end)
    if sign is not None and spelled.lower().endswith("cookie") and (cookies := layouts.cookies_at(text, sign.end())):
        yield from cookies
        return
    if sign is not None:
        values = layouts.values_below(text, name, sign.end()) or [_assigned_value(text, name, sign, secrecy)]
    elif secrecy >= Secrecy.POSSIBLE:
        values = [layouts.labelled_value(text, name) or _value_after_gap(text, name, secrecy)]
    else:
        values = []
    yield from (to_its_end(text, value) for value in values if value and fits(text[value.start : value.end], secrecy))


def _assigned_value(text: str, name: SecretSpan, sign: re.Match[str], secrecy: Secrecy) -> SecretSpan | None:
    spelled = text[name.start : name.end]
    start = sign.end()
    if spelled.lower().endswith("authorization"):
        return _header_value(text, start)
    # A shell's default, as in `${PASSWORD:-x}`, an ADO string's braces, and a YAML anchor.
    prefix = compiled(r"\$\{\w{1,80}+:[-=]|(?<=:)[-=]|\{(?=[^\s\"'{}]{1,200}+\};)|(?<=: )&\w{1,80}+ (?=\S)").match(
        text, start
    )
    value = value_at(text, prefix.end() if prefix else start)
    if value is None or value.start > start:
        return value
    if _is_no_setting(text, name, sign) or _is_no_bare_value(text, name, sign, value):
        return None
    if secrecy is Secrecy.PASSWORD and sign["after"] and not line_before(text, name.start).strip(" \t-+"):
        # In YAML and ini, a phrase needs no quotes.
        phrase = compiled(r"(?m)(?: [\w!?.-]{1,40}+){1,12}+(?=\r?$| +#)").match(text, value.end)
        return SecretSpan(value.start, phrase.end()) if phrase else value
    return value


def _is_no_setting(text: str, name: SecretSpan, sign: re.Match[str]) -> bool:
    """True for a file's name before a message, a part of a URL or an ARN, and a test's result."""
    if sign["sign"] != ":":
        return False
    preceding = text[name.start - 1 : name.start]
    return preceding == "/" or (preceding == ":" and not sign["after"]) or text[name.start : name.end] == "PASS"


def _is_no_bare_value(text: str, name: SecretSpan, sign: re.Match[str], value: SecretSpan) -> bool:
    """True if what follows the sign is code, prose, or the next word of a command."""
    word = text[value.start : value.end]
    spelled = text[name.start : name.end].lower()
    if word[0] in "[{=" or is_code(text, value.start) or (sign["after"] and word.startswith("--")):
        return True
    if sign["after"] and compiled(_SPACED_CODE).match(text, value.start, value.start + 200):
        return True
    if spelled == "pwd" and word.startswith(("/", "~")):
        return True
    if sign["sign"] == "=" and sign["after"] and not sign["before"]:
        # `PASSWORD= git push` sets nothing.
        return not looks_chosen(word)
    return word.replace("_", "").replace(".", "").isalpha() and _is_an_ordinary_word(text, name, sign, value)


def _is_an_ordinary_word(text: str, name: SecretSpan, sign: re.Match[str], value: SecretSpan) -> bool:
    word = text[value.start : value.end]
    spelled = text[name.start : name.end].lower()
    following = text[value.end : value.end + 2]
    if spelled.startswith(("self.", "this.")) and sign["before"]:
        return True
    if word.lower() == spelled.rpartition(".")[2] and (sign["after"] or following.startswith((",", ")"))):
        # `self.password = password` and `login(password=password)` pass a variable on. YAML's is a real password.
        return sign["sign"] != ":" or following.startswith(",")
    return sign["sign"] == ":" and _is_in_a_sentence(text, name, following)


def _is_in_a_sentence(text: str, name: SecretSpan, following: str) -> bool:
    """True for `invalid token: signature is wrong`, with words on both sides."""
    preceding = text[max(0, name.start - 2) : name.start]
    return preceding[:1].isalpha() and preceding[1:] == " " and following[:1] == " " and following[1:].isalpha()


def _header_value(text: str, start: int) -> SecretSpan | None:
    """Returns the credential of an Authorization header, and leaves its scheme."""
    start += text.startswith(('"', "'"), start)
    scheme = compiled(_SCHEME).match(text, start, start + 60)
    value = bare_value_at(text, scheme.end() if scheme else start)
    if value is None or is_code(text, value.start):
        return None
    word = text[value.start : value.end]
    return value if (scheme and len(word) >= 6) or looks_chosen(word) or len(word) >= 16 else None


def _value_after_gap(text: str, name: SecretSpan, secrecy: Secrecy) -> SecretSpan | None:
    """Returns the value in `--token x`, `ENV TOKEN x` or `the password is x`."""
    gap = compiled(_GAP).match(text, name.end)
    value = value_at(text, gap.end()) if gap else None
    if gap is None or value is None or text[gap.end()] == "-" or text[name.end - 1] == ".":
        return None
    spelled = text[name.start : name.end]
    word = text[value.start : value.end]
    if spelled.startswith("-") and spelled.lstrip("-")[:1].isalpha():
        # `--token TOKEN` is a line of a usage message.
        is_usage = word.isupper() and word.replace("_", "-").lower() in spelled
        return None if is_usage or word.startswith(("id=", "type=")) else value
    if secrecy < Secrecy.SURE:
        return None
    is_secret = _is_set_by_a_command(text, name, value, secrecy) or _stands_out_in_prose(text, value, secrecy)
    return value if is_secret else None


def _stands_out_in_prose(text: str, value: SecretSpan, secrecy: Secrecy) -> bool:
    """True if the word after `password` or `token` is no ordinary word."""
    word = text[value.start : value.end]
    if secrecy is Secrecy.PASSWORD and text[value.start - 1] in "'\"":
        return True
    if is_code(text, value.start) or compiled(r"=[^=]|^[(\[]").search(word) or not looks_chosen(word):
        return False
    return secrecy is Secrecy.PASSWORD or len(word) >= 24 or (len(word) >= 12 and looks_random(word))


def _is_set_by_a_command(text: str, name: SecretSpan, value: SecretSpan, secrecy: Secrecy) -> bool:
    before = line_before(text, name.start)
    is_whole_line = not before.strip() and text[value.end : value.end + 1] in ("", "\r", "\n")
    if is_whole_line and secrecy is Secrecy.PASSWORD:
        # A line of .netrc or redis.conf. `passwd` and `sshpass` are programs.
        spelled = text[name.start : name.end]
        return spelled.islower() and spelled not in ("passwd", "htpasswd", "chpasswd", "sshpass")
    return compiled(_SETS).search(before[-120:]) is not None
