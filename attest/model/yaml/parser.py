"""From YAML text to plain nodes, refusing whatever two readers might take differently.

That is a tag, a duplicate key, a key that is not text, and a second document. PyYAML only splits the text into events.
"""

from collections.abc import Callable, Iterator
from typing import Any

import yaml
from msgspec import Struct, structs

from attest.errors import AttestError

MAX_DEPTH = 32
MAX_NODES = 100_000

_NULLS = ("", "~", "null", "Null", "NULL")
# The C loader is absent where PyYAML was built without libyaml.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_EASILY_MISSED = {"\t": "a tab", "\N{NO-BREAK SPACE}": "a no-break space", "```": "a Markdown fence"}


class YamlNode(Struct):
    """A value as it is written, with its line. `size` counts it and the values under it, with aliases expanded."""

    line: int
    value: "str | list[YamlNode] | dict[str, YamlNode] | None"
    size: int = 1
    quoted: bool = False


class YamlParser:
    """Parses one YAML text. `error` makes the exception to raise, from a line, a message and a hint."""

    def __init__(self, error: Callable[[int, str, str], AttestError]) -> None:
        self._error = error
        self._anchors: dict[str, YamlNode] = {}

    def parse(self, text: str) -> YamlNode:
        """Returns the root of the one document that is not empty, or a null node if there is none."""
        try:
            roots = self._read_documents(yaml.parse(text, Loader=_LOADER))
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(text, error) from None
        except yaml.YAMLError as error:
            # Only a forbidden character is reported without a mark.
            offset = getattr(error, "position", 0)
            line = text.encode().count(b"\n", 0, offset) + 1
            raise self._error(line, "this line holds a control character", "remove it") from None
        filled = [root for root in roots if root.value is not None]
        if len(filled) > 1:
            raise self._error(filled[1].line, "a second YAML document starts here", "remove the '---' line")
        return filled[0] if filled else YamlNode(1, None)

    def _read_documents(self, events: Iterator[Any]) -> list[YamlNode]:
        roots = []
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                roots.append(self._read_node(next(events), events, depth=0))
        return roots

    def _read_node(self, event: Any, events: Iterator[Any], depth: int) -> YamlNode:
        """Builds the node that starts with `event`, and takes the rest of it from `events`."""
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(line, f"no anchor is named '{event.anchor}'", "quote a value that starts with *")
            return structs.replace(self._anchors[event.anchor], line=line)
        if event.tag is not None:
            # Otherwise `expect: ! facts.ok` would silently lose its negation.
            raise self._error(line, "YAML reads a leading ! as a tag", "put the whole value in quotes")
        if depth > MAX_DEPTH:
            raise self._error(line, f"this is nested more than {MAX_DEPTH} levels deep", "flatten it")
        if isinstance(event, yaml.ScalarEvent):
            node = _scalar_node(event, line)
        else:
            node = self._read_collection(event, events, line, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _read_collection(self, start: Any, events: Iterator[Any], line: int, depth: int) -> YamlNode:
        children = []
        for event in events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            children.append(self._read_node(event, events, depth + 1))
        size = 1 + sum(child.size for child in children)
        if size > MAX_NODES:
            raise self._error(line, f"this expands to over {MAX_NODES:,} values", "use fewer aliases")
        if isinstance(start, yaml.SequenceStartEvent):
            return YamlNode(line, children, size)
        return YamlNode(line, self._pair_up(children), size)

    def _pair_up(self, children: list[YamlNode]) -> dict[str, YamlNode]:
        """Turns alternating keys and values into a mapping, in which each value has the line of its key."""
        mapping: dict[str, YamlNode] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error(key.line, "a key must be text", "quote a value that starts with { or [")
            if key.value in mapping:
                first_line = mapping[key.value].line
                raise self._error(key.line, f"duplicate key '{key.value}'", f"merge it with line {first_line}")
            mapping[key.value] = structs.replace(value, line=key.line)
        return mapping

    def _syntax_error(self, text: str, error: yaml.MarkedYAMLError) -> AttestError:
        line = 1
        if error.problem_mark:
            # At the end of the text, the mark is past the last line.
            last_line = len(text.splitlines()) or 1
            line = min(error.problem_mark.line + 1, last_line)
        nearby_lines = text.split("\n")[max(0, line - 2) : line]
        return self._error(line, f"this is not valid YAML: {error.problem}", _syntax_hint(nearby_lines))


def _scalar_node(event: yaml.ScalarEvent, line: int) -> YamlNode:
    quoted = bool(event.style)
    if not quoted and event.value in _NULLS:
        return YamlNode(line, None)
    return YamlNode(line, event.value, quoted=quoted)


def _syntax_hint(nearby_lines: list[str]) -> str:
    for characters, name in _EASILY_MISSED.items():
        if any(characters in line for line in nearby_lines):
            return f"there is {name} on this line or the one before; take it out, and use plain spaces"
    return "indent with spaces, close every bracket, and quote a value that holds ': ' or ${…}"
