"""YAML read into typed documents, with a line number for every complaint.

Scalars stay text until a field's type asks for more, so `no` is never false and `1.10` never 1.1.
"""

import re
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec

from attest.errors import AttestError, suggest
from attest.model.yaml.parser import Node, Parser

MAX_BYTES = 1 << 20

T = TypeVar("T")
Place = tuple[str | int, ...]

_SHAPES = {dict: "keys and values", list: "a list", str: "a single value", NoneType: "nothing"}


class YamlDocument:
    """One parsed YAML file. Its errors carry `code`, and call the file `name`."""

    def __init__(self, text: str, name: str, code: str) -> None:
        self.name = name
        self._code = code
        self._root = Parser(self._error).parse(text)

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

    def _convert(self, node: Node, wanted: Any, what: str) -> Any:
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

    def _struct(self, line: int, mapping: dict[str, Node], struct: Any, what: str) -> Any:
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


def _as_json(node: Node) -> Any:
    """Where no type says what a value is, only what JSON spells as a number or a boolean is one."""
    if isinstance(node.value, list):
        return list(map(_as_json, node.value))
    if isinstance(node.value, dict):
        return {key: _as_json(each) for key, each in node.value.items()}
    typed = not node.quoted and re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", node.value or "")
    return msgspec.json.decode(node.value or "") if typed else node.value


@cache
def _field_types(struct: Any) -> dict[str, Any]:
    """Five times as quick as get_type_hints, and enough where no annotation is quoted."""
    return {k: v for each in reversed(struct.__mro__) for k, v in getattr(each, "__annotations__", {}).items()}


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
