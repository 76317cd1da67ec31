"""Reads attest's own source as syntax trees, for the tests of its structure."""

import ast
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import resolve_name

from project import CHECKOUT


@dataclass
class Module:
    """One source file. `path` is relative to the checkout, and the file need not exist."""

    path: str
    text: str

    @cached_property
    def name(self):
        """The dotted name by which it is imported."""
        return self.path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @cached_property
    def nodes(self):
        """Every node of its syntax tree, at any depth."""
        return list(ast.walk(ast.parse(self.text)))

    @cached_property
    def imports(self):
        """A pair for everything that it imports, inside functions and under TYPE_CHECKING too.

        The first is the full dotted name, and the second the name by which the module's code then refers to it.
        """
        package = self.path.rpartition("/")[0].replace("/", ".")
        pairs = []
        for node in self.nodes:
            if isinstance(node, ast.Import):
                pairs += [(alias.name, alias.asname or alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                pairs += [(f"{origin}.{alias.name}", alias.asname or alias.name) for alias in node.names]
        return pairs


@cache
def attest_modules():
    """Returns every module of the package, at any depth."""
    paths = sorted((CHECKOUT / "attest").rglob("*.py"))
    return tuple(Module(path.relative_to(CHECKOUT).as_posix(), path.read_text()) for path in paths)


def is_within(name, *parents):
    """True if the dotted name is one of `parents`, or lies under one."""
    return any(name == parent or name.startswith(f"{parent}.") for parent in parents)
