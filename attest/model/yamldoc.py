"""YAML read into typed documents, with a line number for every complaint.

Scalars stay text until a field's type asks for more, so `no` is never false and `1.10` never 1.1.
"""

import re
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import msgspec
import yaml

from attest.errors import AttestError, suggest

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_NODES = 100_000

T = TypeVar("T")
Place = tuple[str | int, ...]

_NULLS = ("", "~", "null", "Null", "NULL")
_SHAPES = {dict: "keys and values", list: "a list", str: "a single value", NoneType: "nothing"}


class _Node(msgspec.Struct):
    line: int
    value: "str | list[_Node] | dict[str, _Node] | None"
    size: int = 1
    quoted: bool = False


class YamlDocument:
    def __init__(self, text: str, name: str, code: str) -> None:
        self.name = name
        self._code = code
        self._anchors: dict[str, _Node] = {}
        self._root = self._parse(text)

    def read(self, into: type[T]) -> T:
        if self._root.value is None:
            raise self._error(1, "the file is empty", "see the examples in the docs for what it must hold")
        return cast(T, self._convert(self._root, into, "the file"))

    def error(self, place: Place, message: str, hint: str | None) -> AttestError:
        """An error on the line of `place`, or of as much of it as exists."""
        node = self._root
        for step in place:
            if isinstance(node.value, dict) and step in node.value:
                node = node.value[str(step)]
            elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
        return self._error(node.line, message, hint)

    def _error(self, line: int, message: str, hint: str | None) -> AttestError:
        return AttestError(self._code, f"{self.name}:{line}: {message}", hint)

    def _parse(self, text: str) -> _Node:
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
        return filled[0] if filled else _Node(1, None)

    def _compose(self, event: Any, events: Any, depth: int) -> _Node:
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
            node = _Node(line, None if not event.style and event.value in _NULLS else event.value, 1, bool(event.style))
        else:
            children = []
            while not isinstance(child := next(events), yaml.CollectionEndEvent):
                children.append(self._compose(child, events, depth + 1))
            is_list = isinstance(event, yaml.SequenceStartEvent)
            size = 1 + sum(child.size for child in children)
            if size > MAX_NODES:
                raise self._error(line, f"this expands to over {MAX_NODES:,} values", "use fewer aliases")
            node = _Node(line, children if is_list else self._pair_up(children), size)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _pair_up(self, children: list[_Node]) -> dict[str, _Node]:
        mapping: dict[str, _Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error(key.line, "a key must be text", "quote a value that starts with { or [")
            if key.value in mapping:
                first = mapping[key.value].line
                raise self._error(key.line, f"duplicate key '{key.value}'", f"merge it with line {first}")
            mapping[key.value] = msgspec.structs.replace(value, line=key.line)
        return mapping

    def _convert(self, node: _Node, wanted: Any, what: str) -> Any:
        if wanted is Any:
            return _as_json(node)
        options = [each for each in _alternatives(wanted) if each is not NoneType]
        value = node.value
        if value is None and any(_is_struct(each) and not _required(each) for each in options):
            value = {}
        chosen = next((each for each in options if _shape(each) is type(value)), None)
        if chosen is None:
            shapes = " or ".join(dict.fromkeys(_SHAPES[_shape(each)] for each in options))
            hint = "write a list as [a, b]" if list in map(_shape, options) else "check the indentation"
            found = _SHAPES[type(value)]
            raise self._error(node.line, f"{what} needs {shapes}, but has {found}", hint)
        if isinstance(value, list):
            return [self._convert(each, get_args(chosen)[0], f"an item of {what}") for each in value]
        if isinstance(value, dict):
            if _is_struct(chosen):
                return self._struct(node.line, value, chosen, what)
            return {key: self._convert(each, get_args(chosen)[1], f"'{key}'") for key, each in value.items()}
        return self._scalar(node.line, str(value), chosen, what)

    def _struct(self, line: int, mapping: dict[str, _Node], struct: Any, what: str) -> Any:
        types = _field_types(struct)
        for key, child in mapping.items():
            if key not in struct.__struct_fields__:
                raise self._error(child.line, f"unknown key '{key}'", suggest(key, struct.__struct_fields__))
        for key in _required(struct):
            if key not in mapping:
                raise self._error(line, f"{what} has no '{key}'", f"add '{key}:'")
        return struct(**{key: self._convert(each, types[key], f"'{key}'") for key, each in mapping.items()})

    def _scalar(self, line: int, text: str, wanted: Any, what: str) -> Any:
        if wanted is int:
            if text.isascii() and text.isdigit() and len(text) < 10:
                return int(text)
            raise self._error(line, f"{what} must be a whole number, not '{text}'", "write digits only")
        if wanted is float:
            if re.fullmatch(r"[0-9]{0,12}\.?[0-9]{1,12}", text):
                return float(text)
            raise self._error(line, f"{what} must be a number, not '{text}'", "write it like 0.5, with no unit")
        if wanted is bool:
            choices: dict[str, Any] = {"true": True, "false": False, "yes": True, "no": False}
            text = text.lower()
        elif get_origin(wanted) is Literal:
            choices = {str(each): each for each in get_args(wanted)}
        else:
            return text
        if text not in choices:
            raise self._error(line, f"{what} cannot be '{text}'", f"choose from: {', '.join(choices)}")
        return choices[text]


def _as_json(node: _Node) -> Any:
    """Where no type says what a value is, only what JSON spells as a number or a boolean is one."""
    if isinstance(node.value, list):
        return list(map(_as_json, node.value))
    if isinstance(node.value, dict):
        return {key: _as_json(each) for key, each in node.value.items()}
    typed = not node.quoted and re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", node.value or "")
    return msgspec.json.decode(node.value or "") if typed else node.value


def _syntax_hint(lines: str) -> str:
    unseen = {"\t": "a tab", "\N{NO-BREAK SPACE}": "a no-break space", "```": "a Markdown fence"}
    if found := next((name for mark, name in unseen.items() if mark in lines), None):
        return f"there is {found} on this line or the one before; take it out, and use plain spaces"
    return "indent with spaces, close every bracket, and quote a value that holds ': ' or ${…}"


@cache
def _field_types(struct: Any) -> dict[str, Any]:
    return get_type_hints(struct)


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _is_struct(annotation: Any) -> bool:
    return hasattr(annotation, "__struct_fields__")


def _shape(annotation: Any) -> type:
    origin = get_origin(annotation)
    return dict if origin is dict or _is_struct(annotation) else list if origin is list else str


def _required(struct: Any) -> list[str]:
    fields, defaults = struct.__struct_fields__, struct.__struct_defaults__
    padded = (msgspec.NODEFAULT,) * (len(fields) - len(defaults)) + defaults
    return [name for name, default in zip(fields, padded, strict=True) if default is msgspec.NODEFAULT]
