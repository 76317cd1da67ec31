"""Splits Rust source from the tests inside it: `#[cfg(test)]` items, `#[test]` functions and doc tests."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from attest.collect.baseline.parts.layout import decode
from attest.collect.baseline.parts.rust_items import RustItem, Span, items_for_tests, read_rust, text_without
from attest.collect.baseline.parts.rust_moves import follow_moves
from attest.collect.baseline.parts.syntax import Edit, apply_edits, as_part
from attest.collect.baseline.parts.types import Change, ChangedPart, Splice, TreeFiles

_RUST_FENCE = re.compile(r"(?:(?:rust|ignore|should_panic|no_run|compile_fail|test_harness|edition\d+|E\d+)\b.*)?")
_STANDARD_IMPORT = re.compile(r"use_declaration (?:std|core|alloc)::")
# All of a type's own `impl` blocks share one key, so two with that key need not be versions of each other.
_INHERENT_IMPL = "impl_item  "
# Any other attribute could export it, as `#[no_mangle]` does.
_PRIVATE_FUNCTION = re.compile(
    rb"(?:(?://.*\n|#\[(?:cfg_attr\([^\]]*, ?)?(?:allow|expect|inline|track_caller)\b[^\]]*\])\s*)*(?:async )?fn (\w+)"
)

_Departed = dict[str, tuple[bytes, RustItem]]


def rust_parts(change: Change, paths: list[str]) -> list[ChangedPart]:
    """Returns how the tests inside these source files changed. They are read together, since tests move."""
    old = {path: change.base.read(path) or b"" for path in paths}
    new = {path: change.subject.read(path) or b"" for path in paths}
    donors = follow_moves(old, new)
    departed = _departed(old, new)
    parts = []
    for path in paths:
        old_tests, new_tests = _tests_in(old[path]), _tests_in(new[path])
        if old_tests != new_tests:
            helpers = b"".join(_removed_helpers(change, old[path], departed))
            with_old_tests = _Transplant(new[path], donors[path], departed).result() + helpers
            splice = Splice(
                with_old_tests if path in change.subject.paths else None,
                _Transplant(old[path], new[path], {}).result() if path in change.base.paths else None,
            )
            parts.append(ChangedPart(path, old_tests, new_tests, splice))
    return parts


def _departed(old: dict[str, bytes], new: dict[str, bytes]) -> _Departed:
    """Returns the items of source that are no longer in their files, each with its old file."""
    departed: _Departed = {}
    for path, content in old.items():
        remaining = {item.key for item in read_rust(new[path]).source_items()}
        departed |= {
            item.key: (content, item) for item in read_rust(content).source_items() if item.key not in remaining
        }
    return departed


def _removed_helpers(change: Change, content: bytes, departed: _Departed) -> Iterator[bytes]:
    """Yields each function that has left this file, and that only tests called although nothing marked it as theirs."""
    for item in read_rust(content).children:
        if item.is_for_tests or departed.get(item.key, (None,))[0] != content:
            continue
        private = _PRIVATE_FUNCTION.match(content, item.start)
        if private and private[1] != b"main" and _count_in_source(change.base, private[1]) == 1:
            yield b"\n#[cfg(test)]\n" + content[item.start : item.end] + b"\n"


def _count_in_source(tree: TreeFiles, name: bytes) -> int:
    """Counts a name in all of a tree's Rust, outside its inline tests. Other files can call a private function too."""
    contents = (tree.read(path) or b"" for path in tree.paths if path.endswith(".rs"))
    return sum(len(re.findall(rb"\b%b\b" % name, without_tests(content))) for content in contents if name in content)


def without_tests(content: bytes) -> bytes:
    """Returns a file with empty lines in the place of its tests."""
    items = items_for_tests(read_rust(content))
    return apply_edits(
        content, [Edit(it.start, it.end, b"\n" * content.count(b"\n", it.start, it.end)) for it in items]
    )


def _tests_in(content: bytes) -> bytes | None:
    return as_part(_pieces(content, read_rust(content)))


def _pieces(content: bytes, item: RustItem) -> Iterator[bytes]:
    if item.is_for_tests:
        yield content[item.start : item.end]
        return
    examples = _examples(content, item.outer_docs) + _examples(content, item.inner_docs)
    if examples:
        name = item.key.partition(" ")[2].strip() or "the module"
        yield "\n".join([f"// Doc tests of {name}", *examples]).encode()
    for child in item.children:
        yield from _pieces(content, child)


def _examples(content: bytes, comments: tuple[Span, ...]) -> list[str]:
    """Returns the blocks of Rust code in a doc comment."""
    text = "".join(decode(content[start:end])[3:].removeprefix(" ") for start, end in comments)
    if not re.search(r"```|~~~|    ", text):
        return []
    from markdown_it import MarkdownIt

    blocks = (token for token in MarkdownIt().parse(text) if token.type in ("fence", "code_block"))
    return [f"```{block.info}\n{block.content}```" for block in blocks if _RUST_FENCE.fullmatch(block.info.strip())]


class _Transplant:
    """Gives the `target` version of a file the tests of the `donor` version."""

    def __init__(self, target: bytes, donor: bytes, departed: _Departed) -> None:
        self._target = target
        self._donor = donor
        self._departed = departed

    def result(self) -> bytes:
        """Returns the target's source with the donor's tests."""
        own, given = read_rust(self._target), read_rust(self._donor)
        if given.is_for_tests or (own.is_for_tests and not self._donor):
            return self._donor
        return apply_edits(self._target, self._edits(own, given))

    def _edits(self, own: RustItem, given: RustItem | None) -> Iterator[Edit]:
        """Yields the edits that give an item of source the tests of its other version."""
        if given is not None:
            yield from _doc_edits(self._target, own, self._donor, given)
        elif own.key in self._departed:
            yield from _doc_edits(self._target, own, *self._departed[own.key])
        if own.body_end is None:
            return
        others = given.children if given else ()
        source = _by_key([other for other in others if not other.is_for_tests])
        tests = _by_key([other for other in others if other.is_for_tests])
        for child in own.children:
            yield from self._child_edits(child, own, source[child.key], tests[child.key])
        for other in sorted(chain(*tests.values()), key=lambda other: other.start):
            yield Edit(own.body_end, own.body_end, b"\n" + self._donor[other.start : other.end] + b"\n")

    def _child_edits(
        self, child: RustItem, parent: RustItem, source: list[RustItem], tests: list[RustItem]
    ) -> Iterator[Edit]:
        """Yields the edits for one item, and takes its other version out of the donor's `source` or `tests`."""
        if child.is_for_tests:
            text = b""
            if tests:
                text = _with_imports_of(self._target, child, self._donor, tests.pop(0))
            elif source and not _has_twin(child, parent):
                # It was source and now only tests need it, as the old ones may.
                text = b"#[cfg(test)]\n" + text_without(self._donor, source.pop(0), [])
            yield Edit(child.start, child.end, text)
        elif source:
            yield from self._edits(child, source.pop(0))
        elif tests and not _has_twin(child, parent) and not child.key.startswith(_INHERENT_IMPL):
            # It was only for tests and is now in every build. It may still be their helper, so its old text is used.
            other = tests.pop(0)
            yield Edit(child.start, child.end, text_without(self._donor, other, other.gates))
        else:
            yield from self._edits(child, None)


def _has_twin(child: RustItem, parent: RustItem) -> bool:
    """True if an item is there twice, once for tests and once as source."""
    return any(other.key == child.key and other.is_for_tests != child.is_for_tests for other in parent.children)


def _by_key(items: list[RustItem]) -> defaultdict[str, list[RustItem]]:
    grouped = defaultdict(list)
    for item in items:
        grouped[item.key].append(item)
    return grouped


def _with_imports_of(target: bytes, own: RustItem, donor: bytes, given: RustItem) -> bytes:
    """Returns the donor's module of tests, with the standard library's names that only the target's module imports.

    Tests take their parent's imports through `use super::*`, so one that the source no longer needs moves to them.
    """
    text = donor[given.start : given.end]
    if given.body_end is None:
        return text
    imported = " ".join(child.key for child in given.children if not child.is_test_function)
    taken = set(re.findall(r"\w+", imported))
    lines = []
    for child in own.children:
        names = set(re.findall(r"(\w+)\s*(?:[,}]|$)", child.key))
        # A renamed import could stand in for the code under test.
        is_plain = _STANDARD_IMPORT.match(child.key) and " as " not in child.key
        was_in_file = all(re.search(rf"\buse\b[^;]*\b{name}\b", decode(donor)) for name in names)
        if is_plain and was_in_file and names and names.isdisjoint(taken):
            lines.append(b"#[allow(unused_imports)] " + target[child.head : child.end] + b"\n")
    return b"".join([text[:-1], *lines, text[-1:]])


def _doc_edits(target: bytes, own: RustItem, donor: bytes, given: RustItem) -> Iterator[Edit]:
    inner_place = own.children[0].start if own.children else own.body_end
    for own_docs, given_docs, place in (
        (own.outer_docs, given.outer_docs, own.start),
        (own.inner_docs, given.inner_docs, inner_place),
    ):
        # A doc test runs in a process of its own and cannot sway another, so one in a new comment stays.
        if given_docs and place is not None and _examples(target, own_docs) != _examples(donor, given_docs):
            place = own_docs[0][0] if own_docs else place
            yield Edit(place, place, b"".join(donor[start:end] for start, end in given_docs))
            yield from (Edit(*span) for span in own_docs)
