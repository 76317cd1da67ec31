"""Whatever a public call can return is exported, and `import attest` stays light."""

import inspect
import subprocess
import sys
import typing

import pytest

import attest

PUBLIC = {name: getattr(attest, name) for name in attest.__all__}
# The names that annotations of arguments use, and that no call returns.
ARGUMENT_TYPES = {"ReadableSpan": object}


def hints_of(annotated):
    """An annotation that names a type which is neither imported nor public raises NameError here."""
    return typing.get_type_hints(annotated, localns=PUBLIC | ARGUMENT_TYPES)


def annotations_handed_out(public):
    """Returns the types of a class's fields and properties, and what its calls return."""
    if inspect.isroutine(public):
        return [hints_of(public)["return"]]
    if not inspect.isclass(public):
        return []
    annotations = [hint for name, hint in hints_of(public).items() if not name.startswith("_")]
    # Of a result's methods only `to_dict` is public.
    is_result = hasattr(public, "__struct_fields__")
    for name, member in inspect.getmembers(public):
        if isinstance(member, property) and not name.startswith("_"):
            annotations.append(hints_of(member.fget)["return"])
        elif is_attests(member) and not name.startswith("_") and (name == "to_dict" or not is_result):
            annotations += annotations_handed_out(member)
    return annotations


def is_attests(thing):
    return (getattr(thing, "__module__", None) or "").startswith("attest.")


def classes_in(annotation):
    if inspect.isclass(annotation) and is_attests(annotation):
        yield annotation
    for argument in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from classes_in(argument)


def types_handed_out(names):
    return {cls for name in names for hint in annotations_handed_out(PUBLIC[name]) for cls in classes_in(hint)}


def test_every_type_that_is_handed_out_is_exported():
    unexported = {cls for cls in types_handed_out(PUBLIC) if PUBLIC.get(cls.__name__) is not cls}
    assert unexported == set()


def test_no_result_type_is_exported_that_nothing_hands_out():
    results = {public for public in PUBLIC.values() if hasattr(public, "__struct_fields__")}
    assert results - types_handed_out(PUBLIC) == set()


def test_the_walk_reaches_methods_unions_and_containers():
    assert {attest.EntryDetails, attest.SnapshotContent, attest.CitedAnswer} <= types_handed_out(["Workspace"])
    assert {attest.Rate, attest.DimensionTally} <= types_handed_out(["AgentSummary"])


@pytest.mark.parametrize("name", [name for name, public in PUBLIC.items() if hasattr(public, "__struct_fields__")])
def test_a_result_is_frozen(name):
    assert PUBLIC[name].__struct_config__.frozen


def test_importing_attest_loads_nothing_else():
    program = "import sys, attest; print(*sorted(m for m in sys.modules if m.startswith(('attest', 'msgspec'))))"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["attest", "attest.version"]
