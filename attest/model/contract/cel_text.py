"""Reads the text of a CEL condition as tokens, so that nothing in a string or a comment is taken for code.

The library keeps its syntax tree to itself. Every function here expects a condition that compiles.
"""

import re

TEXT_OR_COMMENT = r"""(?s)//[^\n]*|\b[bB]?[rR]('''|\"\"\"|'|").*?\1|('''|\"\"\"|'|")(?:\\.|[^\\])*?\2"""
# The function that `with_ordered_loops` calls. It gives a map's keys as a sorted list.
SORTED_KEYS = "sorted_keys"

_LOOPS = ("map", "filter", "all", "exists", "exists_one")
_TOKEN = TEXT_OR_COMMENT + r"|`[^`]*`|\w+|\S"
_BEFORE_RANGE = " cel.bind(range, "
_AFTER_RANGE = f", type(range) == type({{}}) ? {SORTED_KEYS}(dyn(range)) : dyn(range))"


def uses_variable(text: str, name: str) -> bool:
    """Returns True if a condition reads the variable `name`. A field or a loop's variable of that name is another."""
    tokens = _tokens(text)
    # For each bracket that is open, whether it is that of a loop whose variable hides `name`.
    hidden_by: list[bool] = []
    for position, token in enumerate(tokens):
        if token in ("(", "[", "{"):
            hidden_by.append(position >= 2 and _is_loop(tokens, position - 2) and tokens[position + 1] == name)
        elif token in (")", "]", "}"):
            hidden_by.pop()
        elif token == name and not _is_field(tokens, position) and not any(hidden_by):
            return True
    return False


def field_names(text: str) -> list[str]:
    """Returns each name that follows a dot."""
    tokens = _tokens(text)
    return [token.strip("`") for position, token in enumerate(tokens) if _is_field(tokens, position)]


def string_literals(text: str) -> list[str]:
    """Returns each string as it is written, with its quotes."""
    return [token for token in _tokens(text) if token.endswith(("'", '"'))]


def looks_into_containers(text: str) -> bool:
    """Returns True if a condition has a loop, a test of presence, or a list or map to compare with."""
    return any(token in (*_LOOPS, "has", "in", "[", "{") for token in _tokens(text))


def with_ordered_loops(text: str) -> str:
    """Returns the condition with each loop made to take a map's keys in sorted order. A list is left as it is.

    The library takes them in an order that differs from one process to the next.
    """
    matches = _token_matches(text)
    tokens = [match[0] for match in matches]
    insertions = []
    # Where the operand under way began, such as `facts.a[0].b`: outside all brackets, and inside each open one.
    starts: list[int | None] = [None]
    for position, token in enumerate(tokens):
        offset = matches[position].start()
        if token in (")", "]", "}"):
            starts.pop()
        elif _is_operator(token):
            starts[-1] = None
        else:
            start = offset if starts[-1] is None else starts[-1]
            starts[-1] = start
            if token in ("(", "[", "{"):
                starts.append(None)
            elif _is_loop(tokens, position):
                insertions += [(start, _BEFORE_RANGE), (offset, _AFTER_RANGE)]
    for offset, inserted in sorted(insertions, reverse=True):
        text = text[:offset] + inserted + text[offset:]
    return text


def _token_matches(text: str) -> list[re.Match[str]]:
    return [match for match in re.finditer(_TOKEN, text) if not match[0].startswith("//")]


def _tokens(text: str) -> list[str]:
    return [match[0] for match in _token_matches(text)]


def _is_loop(tokens: list[str], position: int) -> bool:
    """True if the token at `position` is the dot of `.map(` or the like."""
    return any(tokens[position : position + 3] == [".", loop, "("] for loop in _LOOPS)


def _is_field(tokens: list[str], position: int) -> bool:
    """True if a token follows an operand and a dot. A dot with no operand, as in `.subject`, names a variable."""
    if position < 2 or tokens[position - 1] != ".":
        return False
    before_dot = tokens[position - 2]
    return not _is_operator(before_dot) and before_dot not in ("(", "[", "{")


def _is_operator(token: str) -> bool:
    return token in ("in", *"+-*/%!<>=&|?:,")
