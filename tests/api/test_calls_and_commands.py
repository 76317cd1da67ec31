"""Each call of the Python API gives what its command prints with `--json`, and is false on bad news."""

import logging
from datetime import UTC, datetime

import pytest
from played_runs import RULES, play
from project import COMMAND, CONTRACT, Project

import attest

QUOTE = "Free cancellation within 24 hours"


@pytest.fixture
def ws(project):
    with attest.Workspace.open(project.path) as opened:
        yield opened


def refusal(call, *arguments, **keywords):
    with pytest.raises(attest.AttestError) as raised:
        call(*arguments, **keywords)
    return raised.value.code


def alter_snapshot(project, content):
    (stored,) = [path for path in (project.path / ".attest/snapshots").rglob("*") if holds(path, content)]
    stored.chmod(0o600)
    stored.write_bytes(b"altered")


def holds(path, content):
    return path.is_file() and path.read_bytes() == content


class TestBrowsing:
    def test_list(self, project, ws):
        assert not ws.list()
        ws.record(type="note", candidate=True, subject="name:other")
        ws.check()
        ws.outcome("done")
        for keywords, flags in [
            ({}, ""),
            ({"limit": 1}, "--limit 1"),
            ({"limit": 1, "all": True}, "--limit 1 --all"),
            ({"kind": "verdict"}, "--kind verdict"),
            ({"kind": ["seal", "outcome"]}, "--kind seal --kind outcome"),
            ({"subject": ".", "claim": "tests-pass"}, "--subject . --claim tests-pass"),
        ]:
            assert ws.list(**keywords).to_dict() == project.json(f"list {flags}")
        newest = ws.list(limit=1)
        assert newest and newest.more and [entry.kind for entry in newest.entries] == ["outcome"]

    def test_history(self, project, ws):
        assert not ws.history()
        ids = [ws.verify().id, ws.check().id]
        assert [verdict.id for verdict in ws.history().verdicts] == ids
        assert ws.history(subject=".", limit=1).to_dict() == project.json("history --subject . --limit 1")

    @pytest.mark.parametrize("keywords", [{"kind": "evidense"}, {"limit": 0}, {"limit": -1}])
    def test_a_list_that_could_only_mislead_is_refused(self, ws, keywords):
        assert refusal(ws.list, **keywords) == "bad-usage"

    def test_show(self, project, ws):
        item = ws.run("echo hello", candidate=True)
        ws.bind(item.id, claim="tests-pass")
        ws.verify()
        for entry in ws.list(kind=["evidence", "lifecycle", "seal", "verdict"]).entries:
            assert ws.show(entry.id[:8]).to_dict() == project.json(f"show {entry.id}")
        output = ws.show(item.id, snapshot="stdout")
        assert output.content == b"hello\n"
        assert output.to_dict() == project.json(f"show {item.id} --snapshot stdout")
        assert refusal(ws.show, item.id, snapshot="absent") == "unknown-snapshot"

    def test_an_altered_snapshot_makes_show_and_audit_false(self, project, ws):
        item = ws.run("echo hello", candidate=True)
        assert ws.show(item.id) and ws.audit()
        alter_snapshot(project, b"hello\n")
        details, audit = ws.show(item.id), ws.audit()
        assert not details and details.to_dict() == project.json(f"show {item.id}", 6)
        assert not audit and audit.to_dict() == project.json("log audit", 6)
        assert [problem.code for problem in audit.problems] == ["bad-snapshot"]

    def test_replay(self, project, ws):
        item = ws.run(COMMAND)
        verdict = ws.verify().id
        assert ws.replay(verdict, known_now=True) and ws.replay(all=True, known_now=True)
        ws.revoke(item.id, reason="wrong runner")
        assert ws.replay(verdict) and ws.replay(verdict).to_dict() == project.json(f"replay {verdict}")
        changed, summary = ws.replay(verdict, known_now=True), ws.replay(all=True, known_now=True)
        assert not changed and changed.to_dict() == project.json(f"replay {verdict} --known-now", 1)
        assert not summary and summary.to_dict() == project.json("replay --all --known-now", 1)
        assert summary.changed == [changed] and isinstance(changed.causes[0], attest.ReplayCause)

    def test_a_replay_that_cannot_be_computed_is_false(self, project, ws):
        verdict = ws.check().id
        alter_snapshot(project, project.read("attest.yaml").encode())
        replay = ws.replay(verdict)
        assert not replay and not ws.replay(all=True)
        assert replay.to_dict() == project.json(f"replay {verdict}", 6)

    def test_a_replay_is_of_one_verdict_or_of_all(self, ws):
        assert refusal(ws.replay) == refusal(ws.replay, ws.check().id, all=True) == "bad-usage"

    def test_audit(self, project, ws):
        ws.check(receipt="../receipt.json")
        audit = ws.audit(since="../receipt.json")
        assert audit and audit.since == audit.size
        assert audit.to_dict() == project.json("log audit --since ../receipt.json")

    def test_report(self, project, ws, monkeypatch):
        monkeypatch.chdir(project.path)
        unverified = ws.verify().id
        ws.check()
        page = ws.report("page.html")
        written = project.read("page.html")
        assert page and page.to_dict() == project.json("report page.html")
        assert project.read("page.html") == written
        assert not ws.report("page.html", verdict=unverified)
        assert refusal(ws.report, "app.py") == "bad-usage"


class TestWithoutAWorkspace:
    @pytest.fixture
    def outsider(self, project, ws, tmp_path):
        """The current directory, which has a receipt, a trust file and a copy of the log."""
        ws.check(receipt=tmp_path / "receipt.json")
        (tmp_path / "trust.yaml").write_text(ws.export_trust())
        project.attest("log export ../copy --envelopes")
        return Project(tmp_path)

    @pytest.fixture
    def job(self, project):
        """A clone with the keys and no workspace, as in CI."""
        project.git("clone -q . ../job")
        with attest.Workspace.open(project.path.parent / "job", missing_ok=True) as opened:
            yield opened

    def test_audit_copy(self, outsider):
        audit = attest.audit_copy(outsider.path / "copy", "trust.yaml", since="receipt.json")
        assert audit and audit.to_dict() == outsider.json("log audit copy --trust trust.yaml --since receipt.json")
        for bundle in (outsider.path / "copy/envelopes").rglob("*"):
            if bundle.is_file():
                bundle.unlink()
        assert attest.audit_copy("copy", "trust.yaml", tree_only=True).seals is None
        broken = attest.audit_copy(outsider.path / "copy", "trust.yaml")
        assert not broken and not outsider.json("log audit copy --trust trust.yaml", 6)["ok"]

    def test_report_receipt(self, outsider):
        page = attest.report_receipt("page.html", receipt="receipt.json", trust="trust.yaml", as_issued=True)
        command = "report page.html --receipt receipt.json --trust trust.yaml --as-issued"
        assert page and page.to_dict() == outsider.json(command)
        assert not attest.report_receipt("page.html", receipt="receipt.json", trust="trust.yaml")

    def test_every_capture_goes_to_a_file(self, project, ws, job):
        out = "../items.json"
        ids = [
            job.record(type="note", out=out).id,
            job.run(COMMAND, out=out).id,
            job.collect("file", path="app.py", candidate=True, out=out).id,
            job.outcome("done", out=out),
            *(item.id for item in job.collect_contract(claim="tests-pass", out=out)),
        ]
        assert not (job.root / ".attest").exists() and not ws.list()
        assert ws.import_items(out) == ids
        assert ws.verify()

    def test_a_failure_in_the_file_fails_the_verdict(self, project, ws, job):
        project.fail_tests()
        assert [item.polarity for item in job.collect_contract(out="../items.json")] == ["refutes"]
        ws.import_items("../items.json")
        assert ws.verify().status is attest.Status.FAILED

    def test_a_call_that_needs_the_log_is_refused_before_anything_runs(self, job):
        assert refusal(job.run, "touch ran") == "no-workspace"
        assert {refusal(call) for call in (job.list, job.audit, job.check, job.collect_contract)} == {"no-workspace"}
        assert not (job.root / "ran").exists() and not (job.root / ".attest").exists()


class TestEvaluating:
    @pytest.fixture
    def bench(self, project):
        project.contract(CONTRACT + RULES)
        play(project, "careful")
        play(project, "hasty", strays=True)
        return project

    def test_eval(self, bench, ws):
        everyone = ws.eval()
        assert not everyone and everyone.to_dict() == bench.json("eval")
        careful = ws.eval(actor="careful", task="t*", since=datetime(2001, 1, 1, tzinfo=UTC), k=2)
        assert careful and careful.to_dict() == bench.json("eval --actor careful --task 't*' --since 2001-01-01 --k 2")
        assert (refusal(ws.eval, actor="nobody"), refusal(ws.eval, k=0)) == ("unknown-run", "bad-usage")

    def test_compare(self, bench, ws):
        worse = ws.compare("careful", "hasty")
        assert not worse and worse.regressions == ["sound", "false_done", "side_effects"]
        assert worse.to_dict() == bench.json("compare careful hasty")
        assert ws.compare("hasty", "careful")
        assert "<h1>careful and hasty</h1>" in bench.attest("compare careful hasty --format html").out

    def test_a_worse_result_is_a_regression_even_where_no_run_can_be_sound(self, project, ws):
        play(project, "old")
        play(project, "new", right=False, says="failed")
        assert ws.compare("old", "new").regressions == ["result"]


class TestAnswers:
    @pytest.fixture
    def project(self, repo):
        repo.attest("init --template cited_answer")
        repo.write("../answer.md", f"{QUOTE}.")
        repo.write("../terms.md", f"{QUOTE}.\n")
        return repo

    def test_claims(self, project, ws, monkeypatch):
        monkeypatch.chdir(project.path)
        assert ws.claims("../answer.md").to_dict() == project.json("claims ../answer.md")
        project.write("../list.json", f'[{{"id": "free", "says": "{QUOTE}"}}]')
        listed = ws.claims("../answer.md", list="../list.json")
        assert [claim.id for claim in listed.claims] == ["free"]
        assert listed.to_dict() == project.json("claims ../answer.md --list ../list.json")

    def test_bind_and_revise(self, project, ws, tmp_path):
        ws.claims("../answer.md")
        span = ws.collect("span", path="../terms.md", quote=QUOTE, candidate=True)
        assert not ws.verify(subject="../answer.md")
        binding = ws.bind(span.id, claim="s1", subject="../answer.md")
        assert ws.verify(subject="../answer.md") and ws.show(binding).claims == ["s1"]

        project.write("../new.md", "Cancellation costs $50.\n")
        printed = project.copy_to(tmp_path / "twin").json("revise ../terms.md ../new.md --carry")
        project.attest("log resume")
        revision = ws.revise(tmp_path / "terms.md", "../new.md", carry=True)
        assert revision.to_dict() == {**printed, "ids": revision.ids}
        assert [use.why for use in revision.affected] == ["the quote is gone"]
        assert not ws.verify(subject="../answer.md")

    def test_a_carried_span_takes_the_new_edition(self, project, ws):
        ws.claims("../answer.md")
        ws.collect("span", path="../terms.md", quote=QUOTE, subject="../answer.md", claim="s1")
        project.write("../new.md", f"{QUOTE}.\n\nPets stay free.\n")
        expiry = datetime(2100, 1, 1, tzinfo=UTC)
        (use,) = ws.revise("../terms.md", "../new.md", carry=True, revision="v2", expires_at=expiry).affected
        carried = ws.show(use.carried)
        assert (carried.source.revision, carried.expires_at) == ("v2", expiry)

    def test_a_notice_is_logged_by_the_call_and_printed_by_the_command(self, project, ws, caplog):
        with caplog.at_level(logging.INFO, "attest"):
            ws.revise("wiki@1", "wiki@2")
        assert "no span cites wiki@1" in caplog.text
        assert "no span cites faq@1" in project.attest("revise faq@1 faq@2").err
