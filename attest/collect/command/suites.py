"""Turns a command's result into a `SuiteRun`, which can be compared with a run in another folder."""

from collections.abc import Sequence
from pathlib import Path

from attest.collect.command.process import ChildResult
from attest.collect.command.products import CommandProducts
from attest.collect.redact import Redactor, without_colours
from attest.collect.suite_run import ReportedTest, SuiteRun
from attest.model.collectors.command import RunMethod
from attest.wire.text import valid_unicode

_LAST_LINES = 8
_MAX_LINE_LENGTH = 200


def suite_run_of(
    method: RunMethod,
    result: ChildResult,
    products: CommandProducts,
    redactor: Redactor,
    tops: Sequence[Path],
    rewritten: Sequence[str],
) -> SuiteRun:
    """Describes a run that has ended. `tops` are the folders that stood for the tree's top while it ran."""

    def portable(text: str) -> str:
        for top in tops:
            text = text.replace(f"{top}/", "").replace(str(top), ".")
        return redactor.text(valid_unicode(without_colours(text))) if text else ""

    tests = [
        ReportedTest(
            portable(test.name), test.result, portable(test.message), test.file and portable(test.file), test.is_group
        )
        for test in products.tests or ()
    ]
    exited_well = result.returncode == method.expect_exit
    return SuiteRun(
        tests,
        exited_well,
        trouble=portable(products.errors[0].message) if products.errors else None,
        last_words="" if exited_well else _last_lines(portable(result.stderr.text().strip() or result.stdout.text())),
        rewritten=tuple(rewritten),
    )


def _last_lines(text: str) -> str:
    lines = [line[:_MAX_LINE_LENGTH] for line in text.splitlines() if line.strip()]
    return "\n".join(lines[-_LAST_LINES:])
