"""Whatever a release offered to programs is still offered: commands, flags, Python names, schemas and routes."""

import json
import subprocess

import pytest
from installations import RELEASES
from project import CHECKOUT

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def broken_commands(released, present):
    """Yields each way in which a command line that the release took may now be refused, or mean something else."""
    for name, command in released.items():
        if name not in present:
            yield f"{name} is gone"
            continue
        old, new = command["parameters"], present[name]["parameters"]
        for flag in new.keys() - old.keys():
            if new[flag]["required"]:
                yield f"{name} now requires {flag}"
        for flag in old:
            if flag not in new:
                yield f"{name} has lost {flag}"
            elif not accepts_as_much(old[flag], new[flag]):
                yield f"{name} has changed {flag}"


def accepts_as_much(old, new):
    keeps_choices = not new["choices"] or (old["choices"] and set(old["choices"]) <= set(new["choices"]))
    return (
        keeps_choices
        and (old["required"] or not new["required"])
        and (new["repeats"] or not old["repeats"])
        and old["takes_value"] == new["takes_value"]
        and old["default"] == new["default"]
    )


def broken_names(released, present):
    """Yields each Python name that is gone, and each signature that refuses or misreads a call that it took."""
    for name, old in released.items():
        if name not in present:
            yield f"{name} is gone"
        elif old is not None and not takes_the_same_calls(old, present[name] or []):
            yield f"{name} has changed its signature"


def takes_the_same_calls(old, new):
    old_positional, new_positional = ([p for p in parameters if p["kind"] in POSITIONAL] for parameters in (old, new))
    added = [parameter for parameter in new if parameter not in old]
    return (
        all(parameter in new for parameter in old)
        and new_positional[: len(old_positional)] == old_positional
        and all(parameter["default"] is not None or parameter["kind"].startswith("VAR") for parameter in added)
    )


def test_every_command_and_flag_is_still_offered(released_surface, present_surface):
    assert "--known-now" in released_surface["commands"]["attest replay"]["parameters"]
    assert list(broken_commands(released_surface["commands"], present_surface["commands"])) == []


def test_every_python_name_and_signature_is_still_offered(released_surface, present_surface):
    assert {"Workspace.cite.citations", "Verdict.claims.evidence.reason"} <= released_surface["python"].keys()
    assert list(broken_names(released_surface["python"], present_surface["python"])) == []


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda commands: commands.pop("attest bind"), "attest bind is gone"),
        (lambda commands: commands["attest run"]["parameters"].pop("--claim"), "attest run has lost --claim"),
        (lambda commands: commands["attest run"]["parameters"]["--claim"].update(repeats=False), "changed --claim"),
        (lambda commands: commands["attest run"]["parameters"]["--fail-on"]["choices"].pop(), "changed --fail-on"),
        (lambda commands: commands["attest run"]["parameters"].update(X={"required": True}), "now requires X"),
    ],
)
def test_a_break_in_a_command_is_noticed(released_surface, damage, complaint):
    damaged = json.loads(json.dumps(released_surface["commands"]))
    damage(damaged)
    (noticed,) = broken_commands(released_surface["commands"], damaged)
    assert complaint in noticed


@pytest.mark.parametrize(
    "damage",
    [
        lambda parameters: parameters.pop(),
        lambda parameters: parameters[-1].update(default="'admin'"),
        lambda parameters: parameters.append({"name": "why", "kind": "KEYWORD_ONLY", "default": None}),
        lambda parameters: parameters.insert(1, {"name": "why", "kind": "POSITIONAL_OR_KEYWORD", "default": "''"}),
    ],
)
def test_a_break_in_a_signature_is_noticed(released_surface, damage):
    damaged = json.loads(json.dumps(released_surface["python"]))
    damage(damaged["Workspace.revoke"])
    assert list(broken_names(released_surface["python"], damaged)) == ["Workspace.revoke has changed its signature"]


@pytest.mark.parametrize("commit", RELEASES)
def test_every_published_schema_keeps_its_definitions_and_fields(release, commit):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout

    paths = git("ls-tree", "--name-only", commit, "schemas/").split()
    assert len(paths) > 10
    for path in paths:
        old = json.loads(git("show", f"{commit}:{path}"))["$defs"]
        new = json.loads((CHECKOUT / path).read_text())["$defs"]
        for name, definition in old.items():
            assert definition.get("properties", {}).keys() <= new[name].get("properties", {}).keys(), (path, name)
