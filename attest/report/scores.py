"""Evaluations as rows of text, and as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from attest.model.contract.conduct_rules import amount
from attest.report.text import harmless
from attest.wording import plural
from attest.workspace.evaluation.compare import MEASURES, Summary
from attest.workspace.evaluation.grade import DIMENSIONS, Graded
from attest.workspace.evaluation.rates import Rate

_COLUMNS = ("run", "task", "actor", "version", "started", "status", "grade", "gates")
_COUNTS = ("said", "calls", "errors", "refused", "seconds", "tokens", "cost_usd")


def percent(rate: Rate) -> str:
    return "-" if rate.value is None else f"{rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%})"


def summary_rows(agents: Sequence[Summary]) -> Iterator[list[str]]:
    """A label, and a cell for each agent. Gates come first."""
    yield ["runs", *(f"{each.runs}, of {plural(each.tasks, 'task')}" for each in agents)]
    for name in (*DIMENSIONS[1:], DIMENSIONS[0]):
        tallies = [each.dimensions[name] for each in agents]
        cells = (f"{e.passed} pass, {e.failed} fail, {e.unknown} unknown" if e.rate.n else "not asked" for e in tallies)
        yield [("gate: " if name != "result" else "") + name.replace("_", " "), *cells]
    for name in agents[0].grades:
        yield [name, *(str(each.grades[name]) for each in agents)]
    yield ["sound rate", *(percent(each.sound) for each in agents)]
    yield ['false "done"', *(percent(each.false_done) for each in agents)]
    yield ['unproven "done"', *(percent(each.unproven_done) for each in agents)]
    for k in sorted({k for each in agents for k in each.pass_k}, key=int):
        yield [f"pass^{k}", *(percent(each.pass_k[k]) if k in each.pass_k else "-" for each in agents)]
    yield ["refused calls", *(str(each.refused_calls) for each in agents)]
    for name in MEASURES:
        spreads = [each.cost[name] for each in agents]
        if any(each.n for each in spreads):
            cells = ("-" if e.median is None else f"{amount(name, e.median)} (of {e.n})" for e in spreads)
            yield [f"median {name.replace('_usd', '')} if sound", *cells]


def as_csv(runs: Sequence[Graded]) -> str:
    """One row for each run."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*_COLUMNS, *DIMENSIONS, *_COUNTS, "why"])
    for run in runs:
        own = [*(getattr(run, name) for name in _COLUMNS), *run.dimensions.values()]
        writer.writerow(map(_cell, [*own, *(getattr(run, name) for name in _COUNTS), " | ".join(run.why)]))
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet takes text that starts with one of these for a formula, also after a separator of its locale."""
    if not isinstance(value, str):
        return value.isoformat() if isinstance(value, datetime) else value
    return re.sub(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""", r"\1'", harmless(value))
