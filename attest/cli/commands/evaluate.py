"""eval and compare."""

from typing import Any

import click

from attest.cli import options, output
from attest.model.times import parse_instant
from attest.report import scores
from attest.wording import plural
from attest.workspace.evaluation import compare as evaluation
from attest.workspace.evaluation.compare import Comparison, EvaluationReport, Selection

_MAX_LINES = 20

_selecting = options.several(
    options.single("--task", metavar="GLOB", help="Only these tasks."),
    options.single("--since", metavar="TIME", help="Only runs begun since then."),
    options.single("--contract", metavar="FILE", help="Judge every run by this. [default: the one that each pinned]"),
    options.gate,
    click.option("--k", metavar="N", type=click.IntRange(1), multiple=True, help="The k of pass^k. Repeatable."),
    click.option(
        "--format",
        "as_format",
        type=click.Choice(["table", "json", "csv", "html"]),
        help="CSV has a row for each run, and HTML charts.",
    ),
    options.as_json,
)


@click.command("eval")
@options.single("--actor", metavar="NAME[@VERSION]", help="Only this agent's runs.")
@_selecting
def eval_command(actor: str | None, as_json: bool, as_format: str | None, **picked: Any) -> None:
    """Grade many runs: sound or lucky success, safe or unsafe failure.

    Each is judged again from the log, which it leaves as it is. It is a report and no gate, so it exits 0.

    \b
    Example:
      attest eval --task 'refund-*' --format csv > runs.csv
    """
    options.check_one_format(as_json, as_format)
    found = evaluation.evaluate(options.open_site(), actor, _selection(**picked), output.progress("graded"))
    if _as_data(found, "json" if as_json else as_format):
        return
    output.table(["", *(each.agent for each in found.agents)], list(scores.summary_rows(found.agents)))
    unsound = [each for each in found.runs if each.grade != "sound_success"]
    if unsound:
        output.say()
        rows = [
            (each.run, each.task, each.grade, next(iter(each.why), f"it says {each.said or 'nothing'}"))
            for each in unsound
        ]
        output.table(("RUN", "TASK", "GRADE", "WHY"), rows[-_MAX_LINES:])
    _close(found, len(unsound))


@click.command("compare")
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@_selecting
def compare_command(first: str, second: str, as_json: bool, as_format: str | None, **picked: Any) -> None:
    """Set two agents, or two versions, side by side.

    Each is ACTOR or ACTOR@VERSION. Only tasks that both tried are counted.

    \b
    Example:
      attest compare reporter@1.4 reporter@1.5
    """
    options.check_one_format(as_json, as_format)
    found = evaluation.compare(options.open_site(), first, second, _selection(**picked), output.progress("graded"))
    if _as_data(found, "json" if as_json else as_format):
        return
    a, b = found.a, found.b
    output.table(["", first, second], list(scores.summary_rows([a, b])))
    output.say()
    for name, gap in found.differences.items():
        unclear = ", which may be chance" if gap.value is not None and gap.low <= 0 <= gap.high else ""
        output.say(f"{name.replace('_', ' ')}, {second} less {first}: {scores.percent(gap)}{unclear}")
    tasks = [
        (each.task, *(", ".join(f"{n} {grade}" for grade, n in side.items()) for side in (each.a, each.b)))
        for each in found.tasks
    ]
    names = sorted({*a.relied_on, *b.relied_on}, key=lambda each: (each in a.relied_on and each in b.relied_on, each))
    relied = [(name, *(f"{side.relied_on.get(name, 0)} of {side.runs} runs" for side in (a, b))) for name in names]
    tools = [(name, *(plural(side.tools.get(name, 0), "call") for side in (a, b))) for name in {**a.tools, **b.tools}]
    for title, rows in (("TASK", tasks), ("RELIED ON", relied), ("TOOL", tools)):
        if rows:
            output.say()
            output.table((title, first, second), rows[:_MAX_LINES])
    _close(found, max(map(len, (tasks, relied, tools))))


def _selection(since: str | None, **picked: Any) -> Selection:
    return Selection(since=None if since is None else parse_instant(since), **picked)


def _as_data(found: EvaluationReport | Comparison, form: str | None) -> bool:
    if form == "json":
        output.say_json(found)
    elif form == "csv":
        click.echo(scores.as_csv(found.runs).encode(), nl=False)
    elif form == "html":
        from attest.report import html

        click.echo(html.evaluation_page(found).encode(), nl=False)
    return form not in (None, "table")


def _close(found: EvaluationReport | Comparison, longest: int) -> None:
    output.say()
    output.say(
        "Intervals are 95%." + (f" Lists stop at {_MAX_LINES} lines; --json has all." if longest > _MAX_LINES else "")
    )
    for note in found.notes:
        output.notice(note)
