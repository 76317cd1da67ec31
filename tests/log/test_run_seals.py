"""The seal of a question about a run: what it leaves out, what it keeps, and what it costs."""

import pytest
from dishonest_log import sealing_falsely

from attest import Workspace
from attest.log import reader as reading
from attest.model.statements.subject import RUN, Subject
from attest.workspace.context.context import WorkspaceContext

CONTRACT = "claims:\n  ok: {min_source: self_report, required: [result]}\n"
RECEIVE = "receipt verify ../receipt.json --trust .attest/trust.yaml --subject name:job --contract attest.yaml"


@pytest.fixture
def runs(project):
    """A project whose claim one typed item meets."""
    return project.contract(CONTRACT)


def record(project, *run_ids):
    with Workspace.open(project.path) as ws, ws.batch():
        return [ws.record(type="result", subject="name:job", run=run).id for run in run_ids]


def seal(project, run):
    workspace = WorkspaceContext.open(project.path)
    try:
        run_subject = Subject.labelled(RUN, run)
        return workspace.log.seal([workspace.subject("name:job"), run_subject], None, run_subject.ref)
    finally:
        workspace.close()


def test_it_leaves_out_other_runs_and_says_so(runs):
    of_none, own = record(runs, None, "a")
    assert not seal(runs, "a").seal.omits_other_runs
    record(runs, "b")
    sealed = seal(runs, "a")
    assert [entry.id for entry in sealed.entries] == [of_none, own] and sealed.seal.omits_other_runs
    assert runs.json("log audit")["seals"] == 2


def test_it_says_so_when_the_other_run_is_long_ago(runs):
    record(runs, "b", *["a"] * 40)
    assert seal(runs, "a").seal.omits_other_runs


def test_a_binding_brings_in_another_runs_entry(runs):
    own, other = record(runs, "a", "b")
    runs.attest(f"bind {other} --claim ok --subject name:job")
    sealed = seal(runs, "a")
    assert [entry.id for entry in sealed.entries][:2] == [own, other] and not sealed.seal.omits_other_runs
    runs.attest("log audit")


def test_another_runs_build_stays_in(runs):
    build = runs.json("run --run b --output ../app -- touch ../app")["id"]
    workspace = WorkspaceContext.open(runs.path)
    run = Subject.labelled(RUN, "a").ref
    with workspace.log.read() as reader:
        assert build in [entry.id for entry in reader.closure_for_run([workspace.subject("../app").ref, run], run)]
    workspace.close()


def test_other_runs_entries_are_not_even_read(runs, monkeypatch):
    opened = []
    open_entry = reading.open_entry
    monkeypatch.setattr(reading, "open_entry", lambda *arguments: opened.append(1) or open_entry(*arguments))
    counts = []
    for others in (3, 100):
        record(runs, *(f"other-{number}" for number in range(others)), f"own-{others}")
        opened.clear()
        verdict = runs.json(f"verify --subject name:job --run own-{others}")["id"]
        runs.attest(f"replay {verdict}")
        counts.append(len(opened))
    assert counts[0] == counts[1] > 0


def test_a_question_without_a_run_and_a_search_find_every_run(runs):
    ids = record(runs, "a", None, "b")
    assert [item["id"] for item in runs.evidence("verify --subject name:job", 0)] == ids
    assert {entry["id"] for entry in runs.json("list --subject name:job --kind evidence")["entries"]} == set(ids)


@pytest.mark.parametrize(("logged", "says"), [(["a", "b"], False), (["a"], True)])
def test_a_false_word_on_other_runs_is_found(runs, logged, says):
    record(runs, *logged)
    with sealing_falsely(omits_other_runs=says):
        runs.attest("verify --subject name:job --run a --receipt ../receipt.json")
    record(runs, "a")
    runs.attest("log export ../public --envelopes")
    for line in ("log audit", "log audit ../public --trust .attest/trust.yaml", f"{RECEIVE} --run a --log ../public"):
        assert "leaves out other runs' entries" in runs.attest(line, 6).out
    assert runs.json("replay --all", 6)["changed"][0]["problems"][0]["code"] == "bad-seal"


def test_a_later_failure_in_another_run_reaches_a_recipient_who_names_no_run(runs):
    record(runs, "a")
    runs.attest("verify --subject name:job --run a --receipt ../receipt.json")
    runs.attest("record --type result --subject name:job --run b --refutes --claim ok", None)
    runs.attest("log export ../public --envelopes")
    runs.attest(f"{RECEIVE} --run a --log ../public")
    assert runs.json(f"{RECEIVE} --log ../public", 4)["status"] == "INCONCLUSIVE"


def test_a_lost_row_of_a_runs_index_hides_nothing(runs):
    record(runs, "a", "a")
    runs.sql("DELETE FROM about WHERE position = 1 AND key LIKE '% in attestRun:%'")
    assert "bad-index" in runs.attest("verify --subject name:job --run a", 6).out
