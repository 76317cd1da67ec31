"""tools/check_plain_code.py finds what it is meant to, and lets plain code through."""

import subprocess
import sys

import pytest
from project import CHECKOUT

NESTED = "a conditional expression holds another"
VAGUE = "`each` does not say what it holds"


def complaints(tmp_path, files, place="source"):
    """Runs the tool as `make lint` does, and returns the lines that it printed."""
    for name, text in files.items():
        path = tmp_path / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    command = [sys.executable, CHECKOUT / "tools/check_plain_code.py", place]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == (1 if done.stderr else 0)
    return done.stderr.splitlines()


def expression_of_complexity(complexity):
    return " and ".join(["x"] * complexity)


OVER_THE_LIMIT = expression_of_complexity(16)
OFFENCES = {
    "function": (f"def f(x): return {OVER_THE_LIMIT}", 1, "f has a complexity of 16"),
    "coroutine": (f"async def f(x): return {OVER_THE_LIMIT}", 1, "f has a complexity of 16"),
    "method": (f"class C:\n    def m(x): return {OVER_THE_LIMIT}", 2, "m has a complexity of 16"),
    "inner function": (f"def f():\n    def g(x): return {OVER_THE_LIMIT}", 2, "g has a complexity of 16"),
    "branches": ("def f(x):\n" + "    if x: pass\n" * 15, 1, "f has a complexity of 16"),
    "conditional in the else": ("x = a if b else c if d else e", 1, NESTED),
    "conditional in a call": ("x = f(a if b else c) if d else e", 1, NESTED),
    "each in a loop": ("\nfor each in x: pass", 2, VAGUE),
    "each in a comprehension": ("x = [1 for _, each in y]", 1, VAGUE),
    "each assigned": ("each = 1", 1, VAGUE),
    "each in a with": ("with x as each: pass", 1, VAGUE),
}


@pytest.mark.parametrize("offence", OFFENCES)
def test_an_offence_is_named_with_its_line(tmp_path, offence):
    code, line, message = OFFENCES[offence]
    (complaint,) = complaints(tmp_path, {"deep/er/a.py": code})
    assert complaint.startswith(f"source/deep/er/a.py:{line}: {message}")


def test_two_classes_of_one_name(tmp_path):
    files = {"a.py": "class Entry: pass", "deep/b.py": "class Entry: pass"}
    assert complaints(tmp_path, files) == ["source/deep/b.py:1: source/a.py has a class Entry too: rename one"]


def test_a_file_can_be_checked_alone(tmp_path):
    (complaint,) = complaints(tmp_path, {"a.py": "each = 1", "b.py": "each = 1"}, "source/b.py")
    assert complaint.startswith(f"source/b.py:1: {VAGUE}")


def test_plain_code_passes(tmp_path):
    files = {
        "at_the_limit.py": f"def f(x): return {expression_of_complexity(15)}",
        "side_by_side.py": "x = (a if b else c, d if e else f)",
        "contract_field.py": "class Contract:\n    each: str = ''\nprint(Contract().each)",
    }
    assert complaints(tmp_path, files) == []
