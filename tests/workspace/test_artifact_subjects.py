"""`check --subject FILE` is refused unless the contract's typed parameters look at that file."""

import json

import pytest


def contract(collect, **requirement):
    return json.dumps({"task_type": "t", "required": [{"type": "looked", "collect": collect, **requirement}]})


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (contract({"run": "sh tests.sh"}), "test"),
        (contract({"run": "sh tests.sh"}), "sh"),
        (contract({"run": "sh tests.sh"}), "elsewhere/tests.sh"),
        (contract({"run": "sh tests.sh ${scope.mode}"}), "junk"),
        (contract({"run": "sh tests.sh"}, expect='!has(facts.subject) || "subject" == ""'), "junk"),
        (contract({"http": "http://127.0.0.1:9/version"}), "version"),
    ],
)
def test_a_file_that_is_only_named_like_part_of_the_contract_is_refused(project, text, name):
    project.write("tests.sh", "exit 0\n")
    project.write(name, "junk\n")
    project.contract(text)
    error = project.refused(f"check --subject {name} --scope mode=a", "bad-subject")
    assert "nothing in the contract looks at" in error


@pytest.mark.parametrize(
    "run",
    [
        "test -s ./dist/shop.tar",
        "test -s dist/${scope.name}.tar",
        {"command": "test -s shop.tar", "dir": "dist"},
        {"command": ["sh", "-c", "cat <dist/shop.tar;true"]},
        {"command": ["sh", "-c", 'test -s "$FILE"'], "env": ["FILE=dist/shop.tar"]},
    ],
)
def test_a_command_that_is_given_the_file_looks_at_it(project, run):
    project.write("dist/shop.tar", "shop\n")
    project.contract(contract({"run": run}))
    project.attest("check --subject dist/shop.tar --scope name=shop")
