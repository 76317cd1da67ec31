"""Gives a shell's word its value: without quotes, with braces expanded, and with what is not known marked."""

import codecs
import re
from collections.abc import Mapping, Sequence

from tree_sitter import Node

from attest.collect.traces.shell.command import PIPE_NAME
from attest.model.statements.trajectory import UNKNOWN, WILDCARD

# Until a word is whole, private characters stand for those that are special because they were not quoted.
_SPECIAL = "{,}*?[] "
_ACTIVE = "".join(chr(0xF0000 + position) for position in range(len(_SPECIAL)))
_OPEN, _COMMA, _CLOSE, _STAR, _QUESTION, _OPEN_SET, _CLOSE_SET, _SPACE = list(_ACTIVE)
_ACTIVATE = str.maketrans(_SPECIAL, _ACTIVE)
_DEACTIVATE = str.maketrans(_ACTIVE, _SPECIAL)

_CHOICE = f"{_OPEN}([^{_OPEN}{_CLOSE}{_COMMA}]*{_COMMA}[^{_OPEN}{_CLOSE}]*){_CLOSE}"
_RANGE = rf"{_OPEN}-?\w+\.\.[-\w.]+{_CLOSE}"
_GLOB = f"(?:[{_STAR}{_QUESTION}]|{_OPEN_SET}[^{_OPEN_SET}{_CLOSE_SET}]+{_CLOSE_SET})+"
_MAX_CHOICES = 256
_PLAIN_NODES = ("word", "number", "variable_name", "extglob_pattern", "brace_expression", "regex", "test_operator")


def text_of(node: Node) -> str:
    """Returns the source text of a node."""
    return (node.text or b"").decode(errors="replace")


def expand(parts: Sequence[Node], variables: Mapping[str, str]) -> list[str]:
    """Returns the words that adjoining nodes become. There may be several, as for `{a,b}`."""
    value = _joined(parts, variables)
    if not any(character in value for character in _ACTIVE):
        is_unset = not value and all(part.type.endswith("expansion") for part in parts)
        return [] if is_unset else [value]
    words = [word for choice in _choices(value) for word in choice.split(_SPACE) if word]
    return [re.sub(_GLOB, WILDCARD, re.sub(_RANGE, UNKNOWN, word)).translate(_DEACTIVATE) for word in words]


def assigned_value(node: Node, variables: Mapping[str, str]) -> str:
    """Returns the value on the right of an assignment, which is neither split nor expanded."""
    return _value(node, variables).translate(_DEACTIVATE)


def _joined(parts: Sequence[Node], variables: Mapping[str, str]) -> str:
    values = []
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        # $"text" is text that may be translated.
        if not (part.type == "$" and following is not None and following.type == "string"):
            values.append(_value(part, variables))
    return "".join(values)


def _value(node: Node, variables: Mapping[str, str]) -> str:
    text = text_of(node)
    match node.type:
        case "concatenation" | "command_name" | "translated_string" | "variable_assignment":
            return _joined(node.children, variables)
        case "process_substitution":
            return PIPE_NAME
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            return _unescaped_as_in_c(text[2:-1])
        case "string":
            return _double_quoted(node, variables)
        case "simple_expansion" | "expansion":
            return re.sub(r"\s", " ", _variable(text, variables)).translate(_ACTIVATE)
    if node.type in _PLAIN_NODES or not node.is_named:
        return _unquoted(text)
    return UNKNOWN


def _unquoted(text: str) -> str:
    pieces = re.split(r"(?s)\\(.)", text)
    plain, escaped = pieces[::2], [*pieces[1::2], ""]
    # The grammar leaves some expansions and quotes inside a word.
    if any(re.search(r"""[`'"]|\$.""", piece) for piece in plain):
        return UNKNOWN
    return "".join(piece.translate(_ACTIVATE) + kept.strip("\n") for piece, kept in zip(plain, escaped, strict=True))


def _double_quoted(node: Node, variables: Mapping[str, str]) -> str:
    source = node.text or b""
    pieces = []
    position = source.index(b'"') + 1
    for child in node.named_children:
        if child.type != "string_content":
            # The grammar counts the space before an expansion as a part of it.
            text = text_of(child).lstrip()
            end = child.end_byte - node.start_byte
            pieces += [_unescaped(source[position : end - len(text.encode())]), _variable(text, variables)]
            position = end
    return "".join([*pieces, _unescaped(source[position:-1])])


def _unescaped(source: bytes) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", source.decode(errors="replace"))


def _unescaped_as_in_c(text: str) -> str:
    if not text.isascii() or re.search(r"\\(?![abfnrtv\\'\"]|x[2-7][0-9a-fA-F]|1[0-7]{2}|0[4-7][0-7])", text):
        return UNKNOWN
    return codecs.decode(text, "unicode_escape")


def _variable(text: str, variables: Mapping[str, str]) -> str:
    reference = re.fullmatch(r"\$(\w+)|\$\{(\w+)\}", text.strip())
    if reference is None:
        return UNKNOWN
    return variables.get(reference[1] or reference[2], UNKNOWN)


def _choices(value: str) -> list[str]:
    """Expands each `{a,b}`."""
    finished: list[str] = []
    waiting = [value]
    while waiting:
        if len(finished) + len(waiting) > _MAX_CHOICES:
            return [UNKNOWN]
        word = waiting.pop()
        braces = re.search(_CHOICE, word)
        if braces is None:
            finished.append(word)
        else:
            before, after = word[: braces.start()], word[braces.end() :]
            waiting += [before + choice + after for choice in reversed(braces[1].split(_COMMA))]
    return finished
