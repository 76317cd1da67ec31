"""Drafts the contract that `init` writes. The templates' texts are in `attest/templates/`."""

import json
import re
import shlex
import textwrap
from importlib.resources import files
from pathlib import Path

from msgspec import Struct, structs

from attest.model.collectors.method import UNFILLED
from attest.workspace.setup.detect_tests import TestCommand, usual_caches

DEFAULT = "code_change"
NAMES = (DEFAULT, "deployment", "ui_validation", "supply_chain", "agent_task", "cited_answer")
FIXTURE = "attest-playwright.cjs"

_PLAYWRIGHT = f"npx playwright test --forbid-only --reporter=list,./{FIXTURE},json"
# How far a claim's requirements are indented in the templates.
_INDENT = " " * 6
_NO_TESTS = """\
- type: test_report
  # No test command was found. Name yours here, so that nothing else can stand in for it:
  # collect:
  #   run: {command: pytest --junitxml=report.xml, report: report.xml}
"""


class Draft(Struct, frozen=True, kw_only=True):
    """What a template gives a project.

    Attributes:
        contract: The contract's text.
        test_command: The test command that it names, if any.
        caches: Patterns for git to ignore, for what the contract's commands leave in the tree.
        files: The text of each further file to write, by its name.
        to_do: What the user must do before the contract can hold.
        first_command: The command to run after that.
    """

    contract: str
    test_command: str | None = None
    caches: list[str] = []
    files: dict[str, str] = {}
    to_do: list[str] = []
    first_command: str = "attest check"


def draft(name: str, command: TestCommand | None, root: Path) -> Draft:
    """Fills in the template `name` for the project at `root`, whose tests `command` runs."""
    contract = _contract_text(name, command, root)
    caches = usual_caches(command)
    command_line = shlex.join(command.argv) if command else None
    if name == "ui_validation":
        return Draft(
            contract=contract,
            test_command=_PLAYWRIGHT,
            caches=[*caches, "node_modules/", "test-results/"],
            files={FIXTURE: _read_template(FIXTURE)},
            to_do=[f"in your Playwright tests, import `test` and `expect` from ./{FIXTURE}"],
        )
    if name == "supply_chain":
        return Draft(
            contract=contract,
            to_do=[f"replace {UNFILLED} and the files' names in the contract, and trust the builder as it says"],
            first_command="attest check --subject ARTIFACT",
        )
    if name == "cited_answer":
        return Draft(
            contract=contract,
            to_do=["attest claims ANSWER", "attest collect span SOURCE --quote TEXT --subject ANSWER --claim s1"],
            first_command="attest check --subject ANSWER",
        )
    if name == "deployment":
        return Draft(
            contract=contract,
            test_command=command_line,
            caches=caches,
            to_do=[f"replace each {UNFILLED} in the contract, and have git ignore the artifact"],
            first_command="attest check --subject ARTIFACT",
        )
    return Draft(
        contract=contract,
        test_command=command_line,
        caches=caches,
        to_do=[] if command else ["name your test command in the contract"],
        first_command="attest hook install AGENT" if name == "agent_task" else "attest check",
    )


def for_project(template: Draft, project: str | None) -> Draft:
    """Returns a draft whose contract names its project, if that is a folder below the repository's top."""
    if project is None or project == "." or not project.isprintable():
        return template
    line = f"project: {_yaml_scalar(project)}  # evidence from the repository's other folders does not count\n"
    contract = re.sub(r"(?m)^task_type: .*\n", lambda task_type: task_type[0] + line, template.contract, count=1)
    return structs.replace(template, contract=contract)


def _contract_text(name: str, command: TestCommand | None, root: Path) -> str:
    requirement = _NO_TESTS if command is None else _test_requirement(command, root)
    text = _read_template(f"{name}.yaml")
    text = text.replace(f"{_INDENT}- TESTS\n", textwrap.indent(requirement, _INDENT))
    return text.replace("PLAYWRIGHT_COMMAND", _PLAYWRIGHT)


def _read_template(file_name: str) -> str:
    return files("attest").joinpath("templates", file_name).read_text(encoding="utf-8")


def _test_requirement(command: TestCommand, root: Path) -> str:
    """Returns the YAML of a requirement that this command's tests pass."""
    if command.report:
        evidence_type = "test_result"
        report_line = f"report: {_yaml_scalar(command.report)}"
    else:
        evidence_type = "test_exit_code"
        report_line = "# With no `report:`, a run of zero tests that exits 0 will pass."
    lines = [
        f"- type: {evidence_type}",
        "  collect:",
        "    run:",
        f"      command: {_yaml_scalar(shlex.join(command.argv))}",
        f"      {report_line}",
        "      # It gets PATH, HOME, the locale and these variables, and no others.",
        f"      env: [{', '.join(map(_yaml_scalar, command.env))}]",
    ]
    keep = [name for name in (".venv", "venv", "node_modules") if (root / name).is_dir()]
    if keep:
        lines.append(f"      keep: [{', '.join(keep)}]  # the ignored paths that `check --isolated` may use")
    return "\n".join(lines) + "\n"


def _yaml_scalar(text: str) -> str:
    """Returns `text` as it is, or in quotes if it has punctuation that YAML could read as syntax."""
    has_plain_characters = all(character.isalnum() or character in " ./_=-:" for character in text)
    has_plain_ends = text == text.strip() and not text.endswith(":") and text.partition(" ")[0] != "-"
    if has_plain_characters and has_plain_ends and ": " not in text:
        return text
    return json.dumps(text, ensure_ascii=False)
