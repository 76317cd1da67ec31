"""Reads a Rust file as a list of items, and tells which of them exist only for tests."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from attest.collect.baseline.parts.layout import decode
from attest.collect.baseline.parts.syntax import Edit, apply_edits, field_text, parse_rust

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST_ATTRIBUTE = re.compile(r"#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck|proptest|wasm_bindgen_test)[](]")
_COMMENTS = ("line_comment", "block_comment")
_MAX_DEPTH = 50

Span = tuple[int, int]


class RustItem(NamedTuple):
    """A function, module or the like, from its first attribute to its end. A whole file is one too."""

    # Its kind and name, such as "function_item total", by which it is found in another version of the file.
    key: str
    start: int
    end: int
    # Where the item itself starts, after its comments and attributes.
    head: int
    # Where more items can be added, if it has a body of items.
    body_end: int | None
    children: tuple["RustItem", ...]
    # The attributes such as `#[cfg(test)]` that keep it out of a plain build.
    gates: tuple[Span, ...]
    is_test_function: bool
    is_for_tests: bool
    outer_docs: tuple[Span, ...]
    inner_docs: tuple[Span, ...]

    def walk(self) -> Iterator["RustItem"]:
        """Yields it and every item inside it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def source_items(self) -> Iterator["RustItem"]:
        """Yields it and every item inside it, but for those that exist only for tests."""
        if not self.is_for_tests:
            yield self
            for child in self.children:
                yield from child.source_items()


def _needs_test(attribute: str) -> bool:
    """True for `cfg(test)`, and for a `cfg(all(…))` with `test` among its conditions."""
    match = re.fullmatch(r"#!?\[cfg\((.*)\)\]", re.sub(r'"[^"]*"', "", attribute))
    if not match:
        return False
    calls: list[str] = []
    for name, opening, closing in re.findall(r"(\w+)(\()?|(\))", match[1]):
        if opening:
            calls.append(name)
        elif closing:
            calls = calls[:-1]
        elif name in ("test", "doctest") and set(calls) <= {"all"}:
            return True
    return False


def _squeezed(node: "Node") -> str:
    return "".join(decode(node.text).split())


def _key(node: "Node") -> str:
    if node.type == "impl_item":
        names = (re.sub(r"(?s)<.*", "", field_text(node, field)) for field in ("trait", "type"))
        return " ".join([node.type, *names])
    return f"{node.type} {field_text(node, 'name') or field_text(node, 'argument') or _squeezed(node)}"


def _doc_spans(nodes: list["Node"], style: str) -> tuple[Span, ...]:
    comments = (node for node in nodes if node.type in _COMMENTS and node.child_by_field_name(style))
    return tuple(comment.byte_range for comment in comments)


def _body(node: "Node") -> "Node | None":
    """Returns the part of a file, module, trait or `impl` that holds its items."""
    if node.type == "source_file":
        return node
    body = node.child_by_field_name("body")
    return body if body and body.type == "declaration_list" else None


def _attributes(before: list["Node"], inside: list["Node"]) -> list["Node"]:
    outer = [node for node in before if node.type == "attribute_item"]
    return outer + [node for node in inside if node.type == "inner_attribute_item"]


def _item(node: "Node", before: list["Node"], depth: int) -> RustItem:
    body = _body(node) if depth <= _MAX_DEPTH else None
    inside = body.named_children if body else []
    attributes = _attributes(before, inside)
    gates = tuple(attribute.byte_range for attribute in attributes if _needs_test(_squeezed(attribute)))
    is_test_function = any(_TEST_ATTRIBUTE.match(_squeezed(attribute)) for attribute in attributes)
    key = "" if node is body else _key(node)
    # Macros such as `proptest!` hold their tests as bare tokens.
    is_macro_of_tests = node.type in ("macro_invocation", "expression_statement") and "#[test]" in key
    return RustItem(
        key=key,
        start=(before or [node])[0].start_byte,
        end=node.end_byte,
        head=node.start_byte,
        body_end=None if body is None else body.end_byte - (body is not node),
        children=tuple(_items(inside, depth + 1)),
        gates=gates,
        is_test_function=is_test_function,
        is_for_tests=bool(gates) or is_test_function or is_macro_of_tests or key == "mod_item tests",
        outer_docs=_doc_spans(before, "outer"),
        inner_docs=_doc_spans(inside, "inner"),
    )


def _items(nodes: list["Node"], depth: int) -> Iterator[RustItem]:
    before: list[Node] = []
    for node in nodes:
        if node.type == "attribute_item" or (node.type in _COMMENTS and node.child_by_field_name("outer")):
            before.append(node)
        elif node.type not in (*_COMMENTS, "inner_attribute_item", "empty_statement"):
            item = _item(node, before, depth)
            after = node.next_sibling
            # The grammar takes the semicolon after a macro for a statement of its own.
            yield item._replace(end=after.end_byte) if after and after.type == "empty_statement" else item
            before = []


@lru_cache(maxsize=32)
def read_rust(content: bytes) -> RustItem:
    """Returns a file as an item that holds the others."""
    return _item(parse_rust(content), [], 0)._replace(start=0, end=len(content), body_end=len(content))


def items_for_tests(item: RustItem) -> Iterator[RustItem]:
    """Yields the outermost items that exist only for tests."""
    if item.is_for_tests:
        yield item
    else:
        for child in item.children:
            yield from items_for_tests(child)


def text_without(content: bytes, item: RustItem, spans: Iterable[Span]) -> bytes:
    """Returns an item's text with these pieces of it left out."""
    return apply_edits(content[: item.end], [Edit(0, item.start), *(Edit(*span) for span in spans)])
