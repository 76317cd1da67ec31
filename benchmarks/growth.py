"""A subject with a month of probes, and a tree with thousands of runs, each beside a smaller one."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace
from services import Web

from attest import Workspace
from attest.model.statements.predicates import Attempt
from attest.workspace.context.context import WorkspaceContext
from benchmarks.measuring import LINEAR, in_turns, tell, timed

PROBES, FAILURE_EVERY, VERDICT_BYTES = 43_200, 20, 20_000
RUNS, FEW_RUNS, SAME = 3000, 30, 1.5
PROBED = "name:production"
PROBE_CONTRACT = """
claims:
  up:
    on_conflict: latest
    required:
      - {type: system_state, collect: {http: {url: "%s"}}}
"""
RUN_CONTRACT = "claims:\n  ok: {min_source: self_report, required: [result]}\n"


def measure(bench):
    _measure_probes(bench, PROBES // bench.shrink)
    _measure_runs(bench, RUNS // bench.shrink)


def _measure_probes(bench, count):
    large, small = _probed(bench.project("month"), count), _probed(bench.project("days"), count // 10)
    verifies = [timed(f"attest verify --subject {PROBED}", project.path) for project in (large, small)]
    work = f"`verify` of {count:,} probes"
    bench.times(work, *in_turns(bench.turns(3), *verifies, warm_up=0), "a tenth", LINEAR)
    ((size,),) = large.sql("SELECT max(length(payload)) FROM entries WHERE kind = 'verdict'")
    bench.size(f"{work}: the logged verdict", size, VERDICT_BYTES)


def _probed(project, count):
    """Logs a probe for each of the last `count` minutes. They are copies of one real pass and one real failure."""
    tell(f"logging {count:,} probes")
    with Web() as web, closing(WorkspaceContext.near(project.path)) as workspace:
        project.contract(PROBE_CONTRACT % web.url)
        passing = _probe_once(project, workspace, web, 200)
        failing = _probe_once(project, workspace, web, 500)
        trust, subjects = workspace.config.trust(), [workspace.subject(PROBED)]
        key = workspace.signer("harness", trust)
        now = datetime.now(UTC)
        with workspace.writer.batch():
            for minute in range(count):
                fields = {"observed_at": now - timedelta(minutes=count - minute)}
                attempt, evidence = failing if minute % FAILURE_EVERY == 0 else passing
                begun = key.sign(subjects, replace(attempt, **key.stamp(), **fields))
                fields["provenance"] = replace(evidence.provenance, attempt=begun.id)
                workspace.writer.submit(begun, trust)
                workspace.writer.submit(key.sign(subjects, replace(evidence, **key.stamp(), **fields)), trust)
    return project


def _probe_once(project, workspace, web, status):
    """Returns the attempt and the evidence that a probe logs when it meets this status."""
    web.pages["/"] = (status, "", {})
    project.attest(f"check --subject name:sample-{status}", None)
    with workspace.log.read() as reader:
        attempt, evidence = (
            entry.predicate for entry in reader.closure([workspace.subject(f"name:sample-{status}").ref])
        )
    assert isinstance(attempt, Attempt) and evidence.polarity == ("supports" if status == 200 else "refutes")
    return attempt, evidence


def _measure_runs(bench, count):
    many, tenth, few = (
        _with_runs(bench, *each) for each in (("many", count), ("tenth", count // 10), ("few", FEW_RUNS))
    )
    replays = [timed("attest replay --all", project.path) for project in (many, tenth)]
    bench.times(f"`replay --all` of {count:,} runs", *in_turns(bench.turns(3), *replays, warm_up=0), "a tenth", LINEAR)

    verifies = [
        timed(f"attest verify --run run-0 --receipt ../{each.path.name}.json", each.path) for each in (many, few)
    ]
    work, beside = f"one run among {count:,}", f"among {FEW_RUNS}"
    bench.times(f"{work}: `verify`", *in_turns(bench.turns(11), *verifies), beside, SAME)
    receipts = [(bench.home / f"{each.path.name}.json").read_bytes() for each in (many, few)]
    assert all(json.loads(receipt)["entries"] for receipt in receipts)
    bench.sizes(f"{work}: its receipt", *map(len, receipts), beside, SAME)


def _with_runs(bench, name, count):
    """Makes a project with `count` runs on one tree, each with one item and one verdict."""
    tell(f"logging {count:,} runs")
    project = bench.project(name)
    project.contract(RUN_CONTRACT)
    project.commit()
    with Workspace.open(project.path) as ws:
        for number in range(count):
            run = ws.start(task=f"task-{number}", actor="bot", run=f"run-{number}")
            ws.record(type="result", run=run.id, facts={"n": number})
            assert ws.verify(run=run.id)
    return project
