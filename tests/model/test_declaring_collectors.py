"""A collector is declared once, and adding one takes two source files."""

import json
import os
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
from project import CHECKOUT

from attest.model.collectors.catalog import COLLECT_KINDS, COLLECTORS, EXAMPLES
from attest.model.contract.collector_syntax import spec_of
from attest.model.contract.load_collectors import load_method, typed_method
from attest.workspace.capture.signer import CaptureOptions

TOY_DECLARATION = '''
from attest.model.collectors.spellings import NAMES


class WordsMethod(FileMethod, frozen=True):
    """Log how many words a file has."""

    at_least: int = 1
    ignore: tuple[str, ...] = ()

    kind = "words"
    declaration = Declaration(
        provides=("word_count",),
        observed=False,
        module="attest.collect.tree.words",
        examples={"word_count": Example("collect words FILE")},
        spellings={"ignore": NAMES},
        short_form="path",
        argument=Argument("path", "FILE"),
        flags=(
            Flag("--at-least", "N", "The fewest words that support.", "integer"),
            Flag("--ignore", "WORD", "Do not count this word.", "texts"),
        ),
    )

    @staticmethod
    def headline_of(facts):
        return f"{facts['words']} words"


COLLECTORS = (*COLLECTORS, WordsMethod)
'''
TOY_CODE = """
from attest.collect.observation import Observation
from attest.model.statements.predicates import Origin


def collect_words(method, context):
    words = [word for word in (context.root / method.path).read_text().split() if word not in method.ignore]
    return Observation(
        method=method.captured(),
        names=method.names,
        subjects=[context.subject or context.tree.fingerprint()],
        refutes=len(words) < method.at_least,
        facts={"words": len(words)},
        source=Origin("file", method.path),
    )
"""
CONTRACT = """\
task_type: written
min_source: self_report
required:
  - type: word_count
    collect: {words: {path: essay.txt, at_least: 3, ignore: um}}
"""


@pytest.fixture(scope="module")
def toy_source(tmp_path_factory):
    """A copy of the source in which exactly two files differ."""
    source = tmp_path_factory.mktemp("toy")
    shutil.copytree(CHECKOUT / "attest", source / "attest")
    with (source / "attest/model/collectors/tree.py").open("a") as declarations:
        declarations.write(TOY_DECLARATION)
    (source / "attest/collect/tree/words.py").write_text(TOY_CODE)
    return source


@pytest.fixture
def python(project, toy_source):
    """Runs Python on that copy, in a project whose contract names the toy collector, and returns what it prints."""
    project.write("essay.txt", "one um two three")
    project.contract(CONTRACT)

    def run(*arguments, code=0):
        environment = os.environ | {"PYTHONPATH": str(toy_source)}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=project.path, env=environment, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout or done.stderr

    return run


def test_a_contract_can_name_a_new_collector(project, python):
    assert "3 words" in python("-m", "attest", "check", "--json")
    project.write("essay.txt", "one um two")
    assert "2 words" in python("-m", "attest", "check", "--json", code=1)
    project.write("attest.yaml", CONTRACT.replace("at_least", "at_lest"))
    assert "attest.yaml:5: unknown key 'at_lest'" in python("-m", "attest", "check", code=2)


def test_a_new_collector_has_a_command_with_flags_and_help(python):
    printed = python("-m", "attest", "collect", "words", "--help")
    assert "Log how many words a file has." in printed and "--at-least N" in printed and "--claim ID" in printed
    typed = ["collect", "words", "./essay.txt", "--at-least", "4", "--ignore", "one", "--ignore", "two", "--json"]
    item = json.loads(python("-m", "attest", *typed))
    assert (item["type"], item["polarity"], item["summary"]) == ("word_count", "refutes", "2 words")


def test_python_can_call_a_new_collector_and_its_declaration_lowers_the_source(python):
    program = "import attest; print(attest.Workspace.open().collect('words', path='essay.txt').summary)"
    assert python("-c", program) == "3 words\n"
    (evidence,) = json.loads(python("-m", "attest", "verify", "--json"))["claims"][0]["evidence"]
    assert evidence["source"] == "self_report"


def test_the_schema_warnings_and_examples_know_a_new_collector(python):
    program = """if True:
        import json
        from attest.model.collectors.catalog import EXAMPLES
        from attest.model.contract.load import load_contract
        from attest.model.json_schemas import generate

        contract = load_contract("task_type: t\\nrequired: [word_cuont, {type: a, collect: {words: a.txt}}]", "c")
        definitions = json.loads(generate()["contract.v1.schema.json"])["$defs"]
        print(json.dumps([definitions, contract.warnings, EXAMPLES["word_count"].command]))
    """
    definitions, (misspelt, on_disk), example = json.loads(python("-c", program))
    assert list(definitions["WordsSpec"]["properties"]) == ["path", "at_least", "ignore"]
    assert {"$ref": "#/$defs/WordsSpec"} in definitions["CollectSpec"]["properties"]["words"]["anyOf"]
    assert "did you mean 'word_count'?" in misspelt
    assert "drops one level of source" in on_disk
    assert example == "collect words FILE"


@pytest.mark.parametrize("kind", COLLECTORS)
def test_a_declaration_is_its_collectors_own_and_names_real_things(kind):
    collector = COLLECTORS[kind]
    declaration = collector.declaration
    assert {"kind", "declaration"} <= vars(collector).keys()
    assert callable(getattr(import_module(declaration.module), f"collect_{kind}"))
    assert declaration.spellings.keys() <= set(collector.__struct_fields__)
    assert declaration.short_form in (None, *spec_of(collector).__struct_fields__)
    for evidence_type, example in declaration.examples.items():
        assert evidence_type in declaration.provides
        assert EXAMPLES[evidence_type] is example, "another collector has an example for this type"


@pytest.mark.parametrize("kind", COLLECT_KINDS)
def test_every_key_of_a_collector_can_be_typed_and_is_no_option_of_the_capture(kind):
    declaration = COLLECTORS[kind].declaration
    typed_keys = {flag.key or flag.name.removeprefix("--").replace("-", "_") for flag in declaration.flags}
    if declaration.argument is not None:
        typed_keys.add(declaration.argument.key)
    keys = set(spec_of(COLLECTORS[kind]).__struct_fields__)
    # A baseline runs the contract's commands, so it takes its other keys from the contract too.
    assert typed_keys - {"expect"} == ({"of"} if kind == "baseline" else keys)
    assert keys.isdisjoint(CaptureOptions.__struct_fields__)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("http", {"url": "https://cdn.example/shop.tar"}),
        ("object", {"url": "s3://releases/shop.tar"}),
        ("sql", {"query": "SELECT 1 FROM files WHERE name = :name", "params": {"name": "shop.tar"}}),
    ],
)
def test_a_read_back_names_the_file_that_it_asks_about(kind, parameters):
    assert typed_method(kind, parameters).remote_files == ["shop.tar"]


def test_a_commands_paths_are_its_whole_words_and_a_diff_has_none():
    assert "./dist/shop.tar" in COLLECTORS["run"](("sh", "-c", "tar tf dist/shop.tar|wc")).local_paths
    assert COLLECTORS["run"](("sh", "tests.sh")).local_paths == ["./tests.sh"]
    assert load_method("diff").local_paths == []
