"""What `init` writes. The texts are in `attest/templates/`."""

import json
import shlex
import textwrap
from importlib.resources import files
from pathlib import Path

from msgspec import Struct

from attest.model.collectors.parameters import UNFILLED
from attest.workspace.setup.detect_tests import TestCommand, usual_caches

NAMES = ("code_change", "deployment", "ui_validation", "supply_chain", "agent_task", "cited_answer")
FIXTURE = "attest-playwright.cjs"

_PLAYWRIGHT = f"npx playwright test --forbid-only --reporter=list,./{FIXTURE},json"
_NO_TESTS = """\
- type: test_report
  # No test command was found. Name yours here, so that nothing else can stand in for it:
  # collect:
  #   run: {command: pytest --junitxml=report.xml, report: report.xml}
"""


class Draft(Struct, frozen=True):
    """`caches` are ignore patterns for what the contract's commands leave in the tree."""

    contract: str
    command: str | None
    caches: list[str]
    files: dict[str, str] = {}
    to_do: list[str] = []
    check: str = "attest check"


def draft(name: str, command: TestCommand | None, root: Path) -> Draft:
    tests = textwrap.indent(_requirement(command, root) if command else _NO_TESTS, " " * 6)
    text = _text(f"{name}.yaml").replace("      - TESTS\n", tests).replace("PLAYWRIGHT_COMMAND", _PLAYWRIGHT)
    caches = usual_caches(command)
    if name == "ui_validation":
        to_do = [f"in your Playwright tests, import `test` and `expect` from ./{FIXTURE}"]
        return Draft(text, _PLAYWRIGHT, [*caches, "node_modules/", "test-results/"], {FIXTURE: _text(FIXTURE)}, to_do)
    if name == "supply_chain":
        to_do = [f"replace {UNFILLED} and the files' names in the contract, and trust the builder as it says"]
        return Draft(text, None, [], to_do=to_do, check="attest check --subject ARTIFACT")
    if name == "cited_answer":
        to_do = ["attest claims ANSWER", "attest collect span SOURCE --quote TEXT --subject ANSWER --claim s1"]
        return Draft(text, None, [], to_do=to_do, check="attest check --subject ANSWER")
    line = shlex.join(command.argv) if command else None
    if name == "deployment":
        to_do = [f"replace each {UNFILLED} in the contract, and have git ignore the artifact"]
        return Draft(text, line, caches, to_do=to_do, check="attest check --subject ARTIFACT")
    check = "attest hook install AGENT" if name == "agent_task" else "attest check"
    return Draft(text, line, caches, to_do=[] if command else ["name your test command in the contract"], check=check)


def _text(name: str) -> str:
    return files("attest").joinpath("templates", name).read_text(encoding="utf-8")


def _requirement(command: TestCommand, root: Path) -> str:
    keep = [each for each in (".venv", "venv", "node_modules") if (root / each).is_dir()]
    lines = [
        f"- type: {'test_result' if command.report else 'test_exit_code'}",
        "  collect:",
        "    run:",
        f"      command: {_scalar(shlex.join(command.argv))}",
        f"      report: {_scalar(command.report)}"
        if command.report
        else "      # With no `report:`, a run of zero tests that exits 0 will pass.",
        "      # It gets PATH, HOME, the locale and these variables, and no others.",
        f"      env: [{', '.join(map(_scalar, command.env))}]",
        *([f"      keep: [{', '.join(keep)}]  # the ignored paths that `check --isolated` may use"] if keep else []),
    ]
    return "\n".join(lines) + "\n"


def _scalar(text: str) -> str:
    plain = text != "-" and all(
        char.isalnum() or char in " ./_=-" or (char == ":" and ": " not in text) for char in text
    )
    return text if plain else json.dumps(text, ensure_ascii=False)
