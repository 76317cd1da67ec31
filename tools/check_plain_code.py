"""The rules of plain code that ruff does not have. Usage: python tools/check_plain_code.py PATH..."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

from radon.complexity import cc_visit_ast

MAX_COMPLEXITY = 15

# A line number, and what is wrong there.
Complaint = tuple[int, str]


def complex_functions(module: ast.Module) -> Iterator[Complaint]:
    """Finds functions over the limit by radon's count, which unlike ruff's includes `and`, `or` and comprehensions."""
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            complexity = cc_visit_ast(node)[0].complexity
            if complexity > MAX_COMPLEXITY:
                yield node.lineno, f"{node.name} has a complexity of {complexity}, over {MAX_COMPLEXITY}: split it"


def nested_conditionals(module: ast.Module) -> Iterator[Complaint]:
    """Finds conditional expressions that hold another."""
    for node in ast.walk(module):
        if isinstance(node, ast.IfExp) and sum(isinstance(inner, ast.IfExp) for inner in ast.walk(node)) > 1:
            yield node.lineno, "a conditional expression holds another: use statements"


def vague_variables(module: ast.Module) -> Iterator[Complaint]:
    """Finds variables called `each`. A class may have such a field, because contracts have that key."""
    fields = {node.target for node in ast.walk(module) if isinstance(node, ast.AnnAssign)}
    for node in ast.walk(module):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == "each" and node not in fields:
            yield node.lineno, "`each` does not say what it holds: use a noun"


def check(paths: list[Path]) -> list[str]:
    """Returns a line for each complaint about these files."""
    lines = []
    class_homes: dict[str, Path] = {}
    for path in paths:
        module = ast.parse(path.read_bytes())
        complaints = [*complex_functions(module), *nested_conditionals(module), *vague_variables(module)]
        for node in module.body:
            if isinstance(node, ast.ClassDef) and class_homes.setdefault(node.name, path) != path:
                complaints.append((node.lineno, f"{class_homes[node.name]} has a class {node.name} too: rename one"))
        lines += [f"{path}:{number}: {message}" for number, message in sorted(complaints)]
    return lines


if __name__ == "__main__":
    places = [Path(argument) for argument in sys.argv[1:]]
    files = [file for place in places for file in (sorted(place.rglob("*.py")) if place.is_dir() else [place])]
    sys.exit("\n".join(check(files)) or None)
