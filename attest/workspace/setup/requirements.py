"""Writes the YAML that is particular to a project: a requirement for each suite, and the claim that keeps its tests."""

import json
import re
import textwrap
from collections.abc import Iterable, Sequence

from attest.workspace.setup.detect.suite import Suite
from attest.workspace.setup.detect.survey import Survey

KEPT_CLAIM = "tests-kept"
_NO_TESTS = """\
- type: test_report
  # No test command was found. Name yours here, so that nothing else can stand in for it:
  # collect:
  #   run: {command: pytest --junitxml=report.xml, report: report.xml}
"""
_MAX_LIST_WIDTH = 80


def suite_requirements(found: Survey) -> str:
    """Returns the requirements that a project's suites pass, with a comment for all that they leave out."""
    parts = [_requirement(suite) if suite.obstacle is None else _open_requirement(suite) for suite in found.suites]
    comments = [_comment(f"Not covered: {gap.what}: {gap.why}") for gap in found.gaps]
    return "".join([*(parts or [_NO_TESTS]), *comments])


def kept_claim(of: str, patterns: Sequence[str], *, name: str = KEPT_CLAIM, proves: bool = False) -> str:
    """Returns the claim that the base's tests, run by the commands of the claim `of`, still pass."""
    says = "The tests that this work started with still pass, or someone accepted their change"
    requirement = textwrap.indent(kept_requirement(of, patterns, proves=proves), " " * 4)
    return f"{yaml_scalar(name)}:\n  says: {says}\n  required:\n{requirement}"


def kept_requirement(of: str, patterns: Sequence[str], *, proves: bool = False) -> str:
    """Returns that claim's one requirement."""
    lines = [f"of: {yaml_scalar(of)}"]
    if proves:
        lines.append("proves: true  # some test must fail on the old source, and pass now")
    lines.append("# The files that are put back as they were, besides the usual names. `!` takes one out.")
    lines.append(_list("tests", patterns))
    return "- type: test_baseline\n  collect:\n    baseline:\n" + textwrap.indent("\n".join(lines), " " * 6) + "\n"


def yaml_scalar(text: str) -> str:
    """Returns `text` as it is, or in quotes if YAML could read it as syntax, or as something that is no text."""
    is_plain = re.fullmatch(r"[A-Za-z./_][\w ./=:-]*", text) and not re.search(r": |[ :]$", text)
    is_keyword = re.fullmatch(r"(?i)true|false|yes|no|on|off|null|\.(?:inf|nan|\d.*)", text)
    return text if is_plain and not is_keyword else json.dumps(text, ensure_ascii=not text.isprintable())


def _requirement(suite: Suite) -> str:
    evidence_type = "test_result" if suite.report else "test_exit_code"
    return f"- type: {evidence_type}\n{textwrap.indent(_collect(suite), '  ')}"


def _open_requirement(suite: Suite) -> str:
    """Returns a requirement that no other suite's evidence meets, with the command that cannot run as a comment."""
    own_type = re.sub(r"[^a-z0-9]+", "_", f"{suite.title} suite".lower())[-60:].lstrip("_0123456789")
    advice = f"Not run, because {suite.obstacle}. Then take the # off the lines below."
    return f"- type: {own_type}\n  {_comment(advice)}{textwrap.indent(_collect(suite), '  # ')}"


def _collect(suite: Suite) -> str:
    lines = [f"command: {yaml_scalar(suite.command)}"]
    if suite.folder != ".":
        lines.append(f"dir: {yaml_scalar(suite.folder)}")
    if suite.report:
        lines.append(f"report: {yaml_scalar(suite.report)}")
    else:
        lines.append("# With no `report:`, a run of zero tests that exits 0 will pass.")
    lines += ["# It gets PATH, HOME, the locale and these variables, and no others.", _list("env", suite.env)]
    if suite.keep:
        lines += ["# The ignored paths that it may use in a clean copy.", _list("keep", suite.keep)]
    if suite.may_change:
        lines.append(_list("may_change", suite.may_change))
    return "collect:\n  run:\n" + textwrap.indent("\n".join(lines), " " * 4) + "\n"


def _list(key: str, values: Iterable[str]) -> str:
    """Returns a key with its list, on one line if that is short."""
    scalars = [yaml_scalar(value) for value in values]
    one_line = f"{key}: [{', '.join(scalars)}]"
    if len(one_line) <= _MAX_LIST_WIDTH:
        return one_line
    return "\n".join([f"{key}:", *(f"  - {scalar}" for scalar in scalars)])


def _comment(text: str) -> str:
    """Returns one line of comment. A project's own text, which it may quote, cannot end that line."""
    return "# " + "".join(character if character.isprintable() else " " for character in text) + "\n"
