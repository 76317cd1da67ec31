"""Finds vitest's share of other files: `test` in Vite's configuration, and `import.meta.vitest` blocks in source."""

from functools import partial
from typing import TYPE_CHECKING

from attest.collect.baseline.parts.syntax import (
    Edit,
    apply_edits,
    descendants,
    field_text,
    parse_javascript,
    spliced_part,
)
from attest.collect.baseline.parts.types import ChangedPart

if TYPE_CHECKING:
    from tree_sitter import Node


def _test_settings(path: str, content: bytes) -> list["Node"]:
    """Returns each `test: …`, but for a regular expression, which plugins take under the same name."""
    found: list[Node] = []
    for node in descendants(parse_javascript(path, content)):
        is_nested = bool(found) and node.start_byte < found[-1].end_byte
        if node.type == "pair" and field_text(node, "key").strip("'\"") == "test" and not is_nested:
            if not field_text(node, "value").startswith("/"):
                found.append(node)
        elif node.type == "shorthand_property_identifier" and node.text == b"test" and not is_nested:
            found.append(node)
    return found


def _settings_in(path: str, content: bytes) -> list[bytes]:
    settings = _test_settings(path, content)
    if any(_uses_variables(setting) for setting in settings):
        # What decides its value may stand anywhere in the file.
        return [content]
    return [setting.text or b"" for setting in settings]


def _uses_variables(setting: "Node") -> bool:
    return any(node.type in ("identifier", "shorthand_property_identifier") for node in descendants(setting))


def _transplant_settings(path: str, target: bytes, donor: bytes) -> bytes:
    own, given = _test_settings(path, target), _test_settings(path, donor)
    if any(map(_uses_variables, given)) or len(given) not in (0, len(own)):
        return donor
    # An empty spread fits wherever a property stood.
    texts = [setting.text or b"" for setting in given] or [b"...{}"] * len(own)
    return apply_edits(
        target, [Edit(node.start_byte, node.end_byte, text) for node, text in zip(own, texts, strict=True)]
    )


def vite_part(path: str, old: bytes | None, new: bytes | None) -> ChangedPart | None:
    """Returns how the `test` settings of a vite.config changed, if they did."""
    return spliced_part(path, old, new, partial(_settings_in, path), partial(_transplant_settings, path))


def _blocks(path: str, content: bytes) -> list["Node"]:
    if b"import.meta.vitest" not in content:
        return []
    statements = parse_javascript(path, content).named_children
    return [node for node in statements if field_text(node, "condition") == "(import.meta.vitest)"]


def _blocks_in(path: str, content: bytes) -> list[bytes]:
    return [block.text or b"" for block in _blocks(path, content)]


def _transplant_blocks(path: str, target: bytes, donor: bytes) -> bytes:
    source = apply_edits(target, [Edit(block.start_byte, block.end_byte) for block in _blocks(path, target)])
    return b"\n".join([source, *_blocks_in(path, donor)])


def in_source_part(path: str, old: bytes | None, new: bytes | None) -> ChangedPart | None:
    """Returns how the `if (import.meta.vitest)` blocks of a source file changed, if they did."""
    return spliced_part(path, old, new, partial(_blocks_in, path), partial(_transplant_blocks, path))
