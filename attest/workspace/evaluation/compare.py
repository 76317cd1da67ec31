"""`eval` and `compare`: many runs, counted. Gates come first, and nothing is blended into a score."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from statistics import fmean, median
from typing import get_args

from msgspec import Struct

from attest.errors import AttestError
from attest.log.index import RUNS
from attest.model.statements.predicates import RunStart
from attest.subjects.resolve import PathLike
from attest.wording import plural, some_of
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.evaluation.grade import DIMENSIONS, Grade, Graded, grade
from attest.workspace.evaluation.rates import Rate, difference, pass_all, rate

MEASURES = ("calls", "seconds", "tokens", "cost_usd")
_USUAL_K = (1, 2, 3, 5, 8)

Progress = Callable[[int, int], None]


class Selection(Struct, frozen=True):
    task: str | None = None
    since: datetime | None = None
    contract: PathLike | None = None
    gate: str | None = None
    k: Sequence[int] = ()


class Tally(Struct, frozen=True):
    """Of the runs whose contract speaks to a dimension. `rate` is passes among them all."""

    passed: int
    failed: int
    unknown: int
    rate: Rate


class Spread(Struct, frozen=True):
    n: int
    mean: float | None
    median: float | None


class Summary(Struct, frozen=True, kw_only=True):
    """`false_done` is the share of runs that said "done" and were refuted, and `unproven_done` of those that
    were neither refuted nor verified. `pass_k` and `cost` are of sound successes alone."""

    agent: str
    runs: int
    tasks: int
    grades: dict[str, int]
    sound: Rate
    dimensions: dict[str, Tally]
    false_done: Rate
    unproven_done: Rate
    pass_k: dict[str, Rate]
    cost: dict[str, Spread]
    refused_calls: int
    relied_on: dict[str, int]
    tools: dict[str, int]


class EvaluationReport(Struct, frozen=True):
    agents: list[Summary]
    runs: list[Graded]
    notes: list[str]


class TaskLine(Struct, frozen=True):
    """The grades that each side got."""

    task: str
    a: dict[str, int]
    b: dict[str, int]


class Comparison(Struct, frozen=True):
    """Each of `differences` is b less a."""

    a: Summary
    b: Summary
    differences: dict[str, Rate]
    tasks: list[TaskLine]
    runs: list[Graded]
    notes: list[str]


def evaluate(
    workspace: WorkspaceContext, agent: str | None, selection: Selection, progress: Progress
) -> EvaluationReport:
    runs = _graded(workspace, agent, selection, progress)
    groups: dict[str, list[Graded]] = defaultdict(list)
    for each in runs:
        groups[_label(each.actor, each.version)].append(each)
    return EvaluationReport([_summary(*each, selection.k) for each in sorted(groups.items())], runs, _notes(runs))


def compare(
    workspace: WorkspaceContext, first: str, second: str, selection: Selection, progress: Progress
) -> Comparison:
    """On the tasks that both tried, since an easier set of tasks would look like a better agent."""
    sides = [_graded(workspace, each, selection, progress) for each in (first, second)]
    if {each.run for each in sides[0]} & {each.run for each in sides[1]}:
        raise AttestError("bad-usage", f"'{first}' and '{second}' name the same runs", "name each as ACTOR@VERSION")
    tried = [{each.task for each in side} for side in sides]
    shared, lone = tried[0] & tried[1], sorted(tried[0] ^ tried[1])
    if not shared:
        raise AttestError("unknown-run", "the two have no task in common", "give trials of one task the same --task")
    left, right = ([each for each in side if each.task in shared] for side in sides)
    a, b = _summary(first, left, selection.k), _summary(second, right, selection.k)
    tasks = [
        TaskLine(task, *(_grades([e for e in side if e.task == task]) for side in (left, right)))
        for task in sorted(shared)
    ]
    notes = [f"left out, since only one side tried them: {some_of(lone)}"] * bool(lone)
    if len({sum(each.a.values()) / sum(each.b.values()) for each in tasks}) > 1:
        notes.append("the sides spread their runs differently over the tasks; pass^1 weighs each task alike")
    differences = {name: difference(getattr(a, name), getattr(b, name)) for name in ("sound", "false_done")}
    return Comparison(a, b, differences, tasks, [*left, *right], [*notes, *_notes([*left, *right])])


def _graded(workspace: WorkspaceContext, agent: str | None, selection: Selection, progress: Progress) -> list[Graded]:
    contract = None if selection.contract is None else workspace.contracts.load(selection.contract)
    workspace.backend.flush()
    with workspace.log.read() as reader:
        every = [(each, each.predicate) for each in reader.newest(["run"], mentioning=RUNS)]
        starts = [(entry, start) for entry, start in reversed(every) if isinstance(start, RunStart)]
        chosen = [
            (entry, start)
            for entry, start in starts
            if agent in (None, start.actor, _label(start.actor, start.actor_version))
            and fnmatchcase(start.task, selection.task or "*")
            and start.observed_at >= (selection.since or start.observed_at)
        ]
        if not chosen:
            known = sorted({_label(each.actor, each.actor_version) for _, each in starts})
            hint = f"the log has runs of {some_of(known, 10)}" if known else "begin each with `attest start`"
            raise AttestError("unknown-run", "no run matches" + (f" '{agent}'" if agent else ""), hint)
        graded = []
        for entry, start in chosen:
            graded.append(grade(workspace, reader, entry, start, contract, selection.gate))
            progress(len(graded), len(chosen))
    return graded


def _summary(agent: str, runs: list[Graded], ks: Sequence[int]) -> Summary:
    sound = [each for each in runs if each.grade == "sound_success"]
    trials, passes = Counter(each.task for each in runs), Counter(each.task for each in sound)
    by_task = [(passes[task], count) for task, count in trials.items()]
    done = [each for each in runs if each.said == "done"]
    refuted = [each for each in done if "fail" in each.dimensions.values()]
    return Summary(
        agent=agent,
        runs=len(runs),
        tasks=len(trials),
        grades=dict.fromkeys(get_args(Grade), 0) | _grades(runs),
        sound=rate(len(sound), len(runs)),
        dimensions={name: _tally([each.dimensions[name] for each in runs]) for name in DIMENSIONS},
        false_done=rate(len(refuted), len(done)),
        unproven_done=rate(sum(each.status != "SUCCESS_VERIFIED" for each in done) - len(refuted), len(done)),
        pass_k={str(k): pass_all(by_task, k) for k in ks or [k for k in _USUAL_K if k <= max(trials.values())]},
        cost={name: _spread([getattr(each, name) for each in sound]) for name in MEASURES},
        refused_calls=sum(each.refused for each in runs),
        relied_on=dict(Counter(item for each in runs for item in each.relied_on).most_common()),
        tools=dict(sum((Counter(each.tools) for each in runs), Counter[str]()).most_common()),
    )


def _grades(runs: list[Graded]) -> dict[str, int]:
    return dict(Counter(each.grade for each in runs))


def _tally(marks: list[str | None]) -> Tally:
    passed, failed, unknown = map(marks.count, ("pass", "fail", "unknown"))
    return Tally(passed, failed, unknown, rate(passed, passed + failed + unknown))


def _spread(values: list[float | None]) -> Spread:
    known = [each for each in values if each is not None]
    return Spread(len(known), round(fmean(known), 6), median(known)) if known else Spread(0, None, None)


def _notes(runs: list[Graded]) -> list[str]:
    notes = []
    if silent := sum(each.gates is None for each in runs):
        notes.append(f"{plural(silent, 'run')} undetermined for want of a claim of conduct or evidence in the contract")
    if len({(each.task, each.contract) for each in runs}) > len({each.task for each in runs}):
        notes.append("runs of one task pinned different contracts; --contract judges them all by one")
    return notes


def _label(actor: str, version: str | None) -> str:
    return f"{actor}@{version}" if version else actor
