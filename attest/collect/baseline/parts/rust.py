"""Splits Rust source from the tests inside it: `#[cfg(test)]` items, `#[test]` functions and doc tests."""

import re
from collections import defaultdict
from collections.abc import Iterator

from attest.collect.baseline.parts.layout import decode
from attest.collect.baseline.parts.rust_items import RustItem, Span, items_for_tests, read_rust
from attest.collect.baseline.parts.syntax import Edit, apply_edits, as_part
from attest.collect.baseline.parts.types import Change, ChangedPart, Splice

_RUST_FENCE = re.compile(r"(?:(?:rust|ignore|should_panic|no_run|compile_fail|test_harness|edition\d+|E\d+)\b.*)?")
_STANDARD_IMPORT = re.compile(r"use_declaration (?:std|core|alloc)::")


def rust_parts(change: Change, paths: list[str]) -> list[ChangedPart]:
    """Returns how the tests inside these source files changed. They are read together, since tests move."""
    old = {path: change.base.read(path) for path in paths}
    new = {path: change.subject.read(path) for path in paths}
    donors = _follow_moves({path: old[path] or b"" for path in paths}, {path: new[path] or b"" for path in paths})
    parts = []
    for path in paths:
        old_content, new_content = old[path], new[path]
        old_tests, new_tests = _tests_in(old_content or b""), _tests_in(new_content or b"")
        if old_tests != new_tests:
            with_old_tests = None if new_content is None else _transplant(new_content, donors[path])
            with_new_tests = None if old_content is None else _transplant(old_content, new_content or b"")
            parts.append(ChangedPart(path, old_tests, new_tests, Splice(with_old_tests, with_new_tests)))
    return parts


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


def _transplant(target: bytes, donor: bytes) -> bytes:
    own, given = read_rust(target), read_rust(donor)
    if own.is_for_tests or given.is_for_tests:
        return donor
    return apply_edits(target, _edits(target, own, donor, given))


def _edits(target: bytes, own: RustItem, donor: bytes, given: RustItem | None) -> Iterator[Edit]:
    """Yields the edits that give an item of source the tests of its other version."""
    if given is not None:
        yield from _doc_edits(target, own, donor, given)
    if own.body_end is None:
        return
    others = given.children if given else ()
    source = _by_key([other for other in others if not other.is_for_tests])
    tests = _by_key([other for other in others if other.is_for_tests])
    own_source = {child.key for child in own.children if not child.is_for_tests}

    for child in own.children:
        if child.is_for_tests and tests[child.key]:
            yield Edit(child.start, child.end, _with_imports_of(target, child, donor, tests[child.key].pop(0)))
        elif child.is_for_tests and source[child.key] and child.key not in own_source:
            # It was source and now only tests need it, as the old ones may.
            other = source[child.key].pop(0)
            yield Edit(child.start, child.end, b"#[cfg(test)]\n" + donor[other.start : other.end])
        elif child.is_for_tests:
            yield Edit(child.start, child.end)
        elif source[child.key] or not _has_left_the_tests(child, own, tests[child.key]):
            yield from _edits(target, child, donor, source[child.key].pop(0) if source[child.key] else None)
        else:
            other = tests[child.key].pop(0)
            gates = () if other.key.startswith("mod_item") and other.children else other.gates
            yield Edit(child.start, child.end, _text_without(donor, other, gates))

    for other in sorted((other for left in tests.values() for other in left), key=lambda other: other.start):
        yield Edit(own.body_end, own.body_end, b"\n" + donor[other.start : other.end] + b"\n")


def _has_left_the_tests(child: RustItem, parent: RustItem, namesakes: list[RustItem]) -> bool:
    """True if an item that was only for tests is now in every build. A type's `impl` blocks all share one key."""
    still_for_tests = any(other.is_for_tests and other.key == child.key for other in parent.children)
    return bool(namesakes) and not still_for_tests and not child.key.startswith("impl_item  ")


def _by_key(items: list[RustItem]) -> defaultdict[str, list[RustItem]]:
    grouped = defaultdict(list)
    for item in items:
        grouped[item.key].append(item)
    return grouped


def _text_without(content: bytes, item: RustItem, spans: tuple[Span, ...]) -> bytes:
    return apply_edits(content[: item.end], [Edit(0, item.start), *(Edit(*span) for span in spans)])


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
        if _STANDARD_IMPORT.match(child.key) and " as " not in child.key and names and names.isdisjoint(taken):
            if all(re.search(rf"\buse\b[^;]*\b{name}\b", decode(donor)) for name in names):
                lines.append(b"#[allow(unused_imports)] " + target[child.head : child.end] + b"\n")
    return b"".join([text[:-1], *lines, text[-1:]])


def _doc_edits(target: bytes, own: RustItem, donor: bytes, given: RustItem) -> Iterator[Edit]:
    inner_place = own.children[0].start if own.children else own.body_end
    for own_docs, given_docs, place in (
        (own.outer_docs, given.outer_docs, own.start),
        (own.inner_docs, given.inner_docs, inner_place),
    ):
        # A new doc test runs in a process of its own and cannot sway an old one, so where there was no comment it stays.
        if given_docs and place is not None and _examples(target, own_docs) != _examples(donor, given_docs):
            place = own_docs[0][0] if own_docs else place
            yield Edit(place, place, b"".join(donor[start:end] for start, end in given_docs))
            yield from (Edit(*span) for span in own_docs)


def _test_names(content: bytes) -> set[str]:
    return {item.key for item in read_rust(content).walk() if item.is_test_function}


def _follow_moves(old: dict[str, bytes], new: dict[str, bytes]) -> dict[str, bytes]:
    """Returns the old files, with each test that has moved to another file put there, beside the code that it tests."""
    arrived = {path: _test_names(new[path]) - _test_names(old[path]) for path in old}
    donors = dict(old)
    additions: dict[str, list[bytes]] = defaultdict(list)
    for origin, content in old.items():
        left = _test_names(content) - _test_names(new[origin])
        moved: set[str] = set()
        while left and (names := max((left & names for names in arrived.values()), key=len)):
            destination = next(path for path in arrived if names <= arrived[path])
            if not old[destination] and not new[origin] and not moved and not donors[destination]:
                # The file was renamed, so its doc tests and its other tests go along.
                donors[destination] = content
                names = left
            else:
                additions[destination].extend(_modules_with(content, names))
            arrived[destination] -= names
            left = left - names
            moved |= names
        if moved:
            donors[origin] = _without_functions(content, moved)

    for destination, modules in additions.items():
        for number, module in enumerate(modules):
            if re.search(rb"\bmod tests?\b", donors[destination]):
                module = re.sub(rb"\bmod (tests?)\b", rb"mod \1_%d" % number, module, count=1)
            donors[destination] += b"\n" + module + b"\n"
    return donors


def _modules_with(content: bytes, names: set[str]) -> Iterator[bytes]:
    """Yields the items that hold these tests, with their helpers but without their other tests."""
    for item in items_for_tests(read_rust(content)):
        functions = [inner for inner in item.walk() if inner.is_test_function]
        if any(function.key in names for function in functions):
            others = tuple((function.start, function.end) for function in functions if function.key not in names)
            yield _text_without(content, item, others)


def _without_functions(content: bytes, names: set[str]) -> bytes:
    """Returns a file without these tests, and without a module that is then left with none."""
    edits = []
    for item in items_for_tests(read_rust(content)):
        functions = [inner for inner in item.walk() if inner.is_test_function]
        moved = [function for function in functions if function.key in names]
        gone = [item] if moved and moved == functions else moved
        edits += [Edit(inner.start, inner.end) for inner in gone]
    return apply_edits(content, edits)
