"""Parses source code, and moves pieces of it from one version of a file to another."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from attest.collect.baseline.parts.layout import decode
from attest.collect.baseline.parts.types import ChangedPart, Splice

if TYPE_CHECKING:
    from tree_sitter import Node, Parser


class Edit(NamedTuple):
    """Text to put in the place of a range of bytes."""

    start: int
    end: int
    text: bytes = b""


def apply_edits(content: bytes, edits: Iterable[Edit]) -> bytes:
    """Returns the content with edits that do not overlap. Those at one place keep their order."""
    pieces = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        pieces += [content[position : edit.start], edit.text]
        position = edit.end
    return b"".join([*pieces, content[position:]])


def as_part(pieces: Iterable[bytes]) -> bytes | None:
    """Returns pieces of a file as the text that people are shown, or None if there are none."""
    return "\n".join(f"{decode(piece).rstrip()}\n" for piece in pieces).encode() or None


def spliced_part(
    path: str,
    old: bytes | None,
    new: bytes | None,
    tests_in: Callable[[bytes], list[bytes]],
    transplant: Callable[[bytes, bytes], bytes],
) -> ChangedPart | None:
    """Returns how the tests inside a file changed, if they did. `transplant` gives one version the other's tests."""
    old_tests = as_part(tests_in(old or b""))
    new_tests = as_part(tests_in(new or b""))
    if old_tests == new_tests:
        return None
    with_old_tests = None if new is None else transplant(new, old or b"")
    with_new_tests = None if old is None else transplant(old, new or b"")
    return ChangedPart(path, old_tests, new_tests, Splice(with_old_tests, with_new_tests))


@cache
def _parser(grammar: str) -> "Parser":
    import tree_sitter_rust
    import tree_sitter_typescript
    from tree_sitter import Language, Parser

    grammars = {
        "rust": tree_sitter_rust.language,
        "typescript": tree_sitter_typescript.language_typescript,
        "tsx": tree_sitter_typescript.language_tsx,
    }
    return Parser(Language(grammars[grammar]()))


def parse_rust(content: bytes) -> "Node":
    """Returns the syntax tree of a Rust file."""
    return _parser("rust").parse(content).root_node


def parse_javascript(path: str, content: bytes) -> "Node":
    """Returns the syntax tree of JavaScript or TypeScript. The grammar of TSX covers JavaScript too."""
    grammar = "typescript" if path.endswith("ts") else "tsx"
    return _parser(grammar).parse(content).root_node


def descendants(node: "Node") -> Iterator["Node"]:
    """Yields a node and all below it, in the order of the text."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(reversed(node.named_children))


def field_text(node: "Node", field: str) -> str:
    """Returns the text of a node's named field, or "" if it has none."""
    child = node.child_by_field_name(field)
    return decode(child.text) if child else ""


def without_comments(language: str, text: str, *, keep_strings: bool = True) -> str:
    """Returns source code with spaces for its comments and docstrings, so that the rest stays where it was."""
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, String, is_token_subtype

    characters = list(text)
    for start, kind, token in get_lexer_by_name(language).get_tokens_unprocessed(f"{text}\n"):
        # Pygments counts Rust's attributes among the comments.
        is_comment = is_token_subtype(kind, Comment) and kind is not Comment.Preproc
        if is_comment or kind is String.Doc or (is_token_subtype(kind, String) and not keep_strings):
            characters[start : start + len(token)] = [letter if letter == "\n" else " " for letter in token]
    return "".join(characters[: len(text)])
