"""Tells the Rust files that are the body of a module for tests, such as that of `#[cfg(test)] mod checks;`."""

import posixpath
from collections.abc import Iterator

from attest.collect.baseline.parts.layout import join
from attest.collect.baseline.parts.rust_items import items_for_tests, read_rust
from attest.collect.baseline.parts.types import TreeFiles

_FOLDER_OWNERS = ("mod.rs", "lib.rs", "main.rs")


def is_module_of_tests(tree: TreeFiles, path: str) -> bool:
    """True if a file is compiled only for tests, going by how it or a module above it is declared."""
    folder, name = posixpath.split(path)
    module = folder if name == "mod.rs" else path.removesuffix(".rs")
    # By custom, a file that `#[path]` names lies beside the one that it tests: cart_tests.rs beside cart.rs.
    tested = join(folder, f"{name.rpartition('_')[0]}.rs")
    while module:
        folder, module_name = posixpath.split(module)
        for parent in (f"{folder}.rs", *(join(folder, owner) for owner in _FOLDER_OWNERS), tested):
            for key, text in _declarations(tree, parent):
                if (key == f"mod_item {module_name}" and parent != tested) or f'"{name}"'.encode() in text:
                    return True
        module = "" if join(folder, "Cargo.toml") in tree.paths else folder
    return False


def _declarations(tree: TreeFiles, path: str) -> Iterator[tuple[str, bytes]]:
    """Yields the key and the attributes of each module for tests that a file declares."""
    content = tree.read(path) if path in tree.paths else None
    if content and b"test" in content:
        for outermost in items_for_tests(read_rust(content)):
            for item in outermost.walk():
                if item.key.startswith("mod_item "):
                    yield item.key, content[item.start : item.head]
