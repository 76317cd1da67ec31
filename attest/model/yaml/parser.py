"""From YAML text to plain nodes, refusing whatever two readers might take differently."""

from collections.abc import Callable
from typing import Any

import msgspec
import yaml

from attest.errors import AttestError

MAX_DEPTH = 32
MAX_NODES = 100_000

_NULLS = ("", "~", "null", "Null", "NULL")


class Node(msgspec.Struct):
    """A value as written, with its line. `size` counts the values under it, with aliases expanded."""

    line: int
    value: "str | list[Node] | dict[str, Node] | None"
    size: int = 1
    quoted: bool = False


class Parser:
    def __init__(self, error: Callable[[int, str, str], AttestError]) -> None:
        self._error = error
        self._anchors: dict[str, Node] = {}

    def parse(self, text: str) -> Node:
        try:
            events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            roots = [
                self._compose(next(events), events, 0) for event in events if isinstance(event, yaml.DocumentStartEvent)
            ]
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            line = min(mark.line + 1, len(text.splitlines()) or 1) if mark else 1
            raise self._error(
                line,
                f"this is not valid YAML: {error.problem}",
                _syntax_hint("\n".join(text.split("\n")[max(0, line - 2) : line])),
            ) from None
        except yaml.YAMLError as error:
            position = getattr(error, "position", 0)
            line = text.encode().count(b"\n", 0, position) + 1
            raise self._error(line, "this line holds a control character", "remove it") from None
        filled = [root for root in roots if root.value is not None]
        if len(filled) > 1:
            raise self._error(filled[1].line, "a second YAML document starts here", "remove the '---' line")
        return filled[0] if filled else Node(1, None)

    def _compose(self, event: Any, events: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(line, f"no anchor is named '{event.anchor}'", "quote a value that starts with *")
            known = self._anchors[event.anchor]
            return msgspec.structs.replace(known, line=line)
        if event.tag is not None:
            # Otherwise `expect: ! facts.ok` would silently lose its negation.
            raise self._error(line, "YAML reads a leading ! as a tag", "put the whole value in quotes")
        if depth > MAX_DEPTH:
            raise self._error(line, f"this is nested more than {MAX_DEPTH} levels deep", "flatten it")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(line, None if not event.style and event.value in _NULLS else event.value, 1, bool(event.style))
        else:
            children = []
            while not isinstance(child := next(events), yaml.CollectionEndEvent):
                children.append(self._compose(child, events, depth + 1))
            is_list = isinstance(event, yaml.SequenceStartEvent)
            size = 1 + sum(child.size for child in children)
            if size > MAX_NODES:
                raise self._error(line, f"this expands to over {MAX_NODES:,} values", "use fewer aliases")
            node = Node(line, children if is_list else self._pair_up(children), size)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _pair_up(self, children: list[Node]) -> dict[str, Node]:
        mapping: dict[str, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error(key.line, "a key must be text", "quote a value that starts with { or [")
            if key.value in mapping:
                first = mapping[key.value].line
                raise self._error(key.line, f"duplicate key '{key.value}'", f"merge it with line {first}")
            mapping[key.value] = msgspec.structs.replace(value, line=key.line)
        return mapping


def _syntax_hint(lines: str) -> str:
    unseen = {"\t": "a tab", "\N{NO-BREAK SPACE}": "a no-break space", "```": "a Markdown fence"}
    if found := next((name for mark, name in unseen.items() if mark in lines), None):
        return f"there is {found} on this line or the one before; take it out, and use plain spaces"
    return "indent with spaces, close every bracket, and quote a value that holds ': ' or ${…}"
