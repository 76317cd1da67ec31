"""Follows Rust's inline tests when the code that they test moves to another file."""

import re

from attest.collect.baseline.parts.rust_items import items_for_tests, read_rust, text_without
from attest.collect.baseline.parts.syntax import Edit, apply_edits


def follow_moves(old: dict[str, bytes], new: dict[str, bytes]) -> dict[str, bytes]:
    """Returns the old files, with each test that has gone along with its code put in the file where that code is now.

    A test that has moved alone stays, since its old text was written for its old place.
    """
    donors = dict(old)
    arrived = {path: _names(new[path]) - _names(old[path]) for path in old}
    for origin, content in old.items():
        left = _names(content) - _names(new[origin])
        for destination in sorted(old, key=lambda path: -len(left & arrived[path])):
            moved = left & arrived[destination]
            tests = {key for key, is_test in moved if is_test}
            has_code_moved = len(moved) > len(tests) or not new[origin]
            if not tests or not has_code_moved:
                continue
            if not new[origin] and not donors[destination] and moved == left:
                # The file was renamed, so its helpers and the examples of the module go along.
                donors[destination] = content
            else:
                donors[destination] = _with_tests(donors[destination], content, tests)
            donors[origin] = _without_tests(donors[origin], tests)
            arrived[destination] -= moved
            left -= moved
    return donors


def _names(content: bytes) -> set[tuple[str, bool]]:
    """Returns the key of each test and each item of source, with whether it is a test."""
    file = read_rust(content)
    tests = {(item.key, True) for item in file.walk() if item.is_test_function}
    source = (item for item in file.source_items() if not item.key.startswith("use_declaration"))
    return tests | {(item.key, False) for item in source if item.key}


def _with_tests(content: bytes, origin: bytes, keys: set[str]) -> bytes:
    """Returns a file with these tests of another added, each in its module and with that module's helpers."""
    for item in items_for_tests(read_rust(origin)):
        functions = [inner for inner in item.walk() if inner.is_test_function]
        others = [(function.start, function.end) for function in functions if function.key not in keys]
        if len(others) < len(functions):
            text = text_without(origin, item, others)
            if item.children and any(own.key == item.key for own in read_rust(content).children):
                # The file has a module of that name already. Its length serves as a number that no other has.
                text = re.sub(rb"\bmod (\w+)", rb"mod \1_%d" % len(content), text, count=1)
            content += b"\n" + text + b"\n"
    return content


def _without_tests(content: bytes, keys: set[str]) -> bytes:
    """Returns a file without these tests, and without a module that is then left with none."""
    edits = []
    for item in items_for_tests(read_rust(content)):
        functions = [inner for inner in item.walk() if inner.is_test_function]
        moved = [function for function in functions if function.key in keys]
        gone = [item] if moved and moved == functions else moved
        edits += [Edit(inner.start, inner.end) for inner in gone]
    return apply_edits(content, edits)
