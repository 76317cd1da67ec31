"""The four promises, every exit code and every admission reason, through the installed command."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from project import COMMAND, CONTRACT, junit

from attest.model.statements.predicates import Lifecycle
from attest.model.statements.subject import SOURCE, Subject
from attest.workspace.context.context import WorkspaceContext

TYPED = "task_type: work\nrequired: [approval]\nmin_source: self_report\n"


def test_exit_0_verified(real):
    assert real.attest("check").out.startswith("SUCCESS_VERIFIED")


def test_exit_1_failed_with_integrity_intact(real):
    real.fail_tests()
    verdict = real.json("check", 1)
    assert (verdict["status"], verdict["integrity"]) == ("FAILED", {"ok": True, "problems": []})


def test_exit_2_bad_usage(real):
    assert "did you mean 'verify'" in real.refused("verfy", "bad-usage")


def test_exit_3_unverified(real):
    assert real.json("verify", 3)["claims"][0]["missing"] == ["test_exit_code"]


def test_exit_4_inconclusive(real):
    real.fail_tests()
    real.attest("check", 1)
    real.fail_tests(False)
    assert real.json("check", 4)["status"] == "INCONCLUSIVE"


def test_exit_5_blocked(real):
    real.attest("outcome blocked --reason 'no database'")
    assert "no database" in real.attest("verify", 5).out


def test_exit_6_claims_are_not_judged(real):
    real.attest("check")
    real.sql("UPDATE entries SET payload = replace(payload, 'local', 'cloud') WHERE position = 0")
    verdict = real.json("verify", 6)
    assert (verdict["integrity"]["problems"][0]["code"], verdict["claims"]) == ("bad-signature", [])


class TestNothingPassesByDefault:
    def test_no_tests(self, real):
        real.write("none.xml", junit())
        real.contract("task_type: t\nrequired: [test_report]")
        real.attest("run --report r.xml -- cp none.xml r.xml")
        assert "no test passed" in real.attest("verify", 1).out

    @pytest.mark.parametrize("text", ["", "claims: {}", "task_type: t\nrequired: []", "task_type: t\noptional: [a]"])
    def test_an_empty_contract(self, real, text):
        real.contract(text)
        real.refused("check", "bad-contract")

    def test_an_error_in_a_condition(self, real):
        real.contract(CONTRACT + "        expect: facts.absent == 0\n")
        assert "cannot be evaluated" in real.attest("check", 4).out

    def test_a_repeated_gate_is_not_judged_on_the_last_alone(self, real):
        real.refused("verify --gate a --gate b", "bad-usage")


def test_bad_news_cannot_be_left_out(real):
    real.fail_tests()
    real.attest("check", 1)
    real.fail_tests(False)
    real.attest("check --receipt ../r.json", 4)
    real.write("../trust.yaml", real.attest("trust export").out)
    receipt = json.loads(real.read("../r.json"))
    del receipt["entries"][0]
    real.write("../r.json", json.dumps(receipt))
    verdict = real.json("receipt verify ../r.json --trust ../trust.yaml --as-issued", 6)
    assert verdict["integrity"]["problems"][0]["code"] == "incomplete"


def test_nobody_proves_their_own_work(real):
    real.attest("outcome done")
    real.attest("record --type test_exit_code --fact exit_code=0")
    real.attest("record --type test_exit_code --fact exit_code=0 --as harness")
    real.attest(f"run --as agent -- {COMMAND}")
    assert [(item["source"], item["reason"]) for item in real.evidence()] == [("self_report", "source-too-weak")] * 3


def test_a_verdict_is_a_pure_function(real):
    # The evidence must be fresh for the verdict and stale for the replay. A busy machine needs a longer life for it.
    for max_age in (1, 4, 16, 64):
        real.contract(CONTRACT + f"freshness: {{max_age: {max_age}s}}\n")
        verdict = real.json("check", None)
        if verdict["status"] == "SUCCESS_VERIFIED":
            break
    assert verdict["status"] == "SUCCESS_VERIFIED"
    real.fail_tests()
    real.attest(f"run -- {COMMAND}", 1)
    real.write("app.py", "changed")
    real.write("attest.yaml", "broken: [")
    time.sleep(max_age)
    replayed = real.json(f"replay {verdict['id']}")
    assert (replayed["matches"], replayed["recomputed"], replayed["claims"]) == (
        True,
        verdict["status"],
        verdict["claims"],
    )


class TestAdmissionReasons:
    @staticmethod
    def state_and_reason(project, line="verify"):
        """Has the installed command judge what was logged, and returns what it says of the first item."""
        project.spawns = True
        first = project.evidence(line)[0]
        return first["state"], first["reason"]

    def test_untrusted_signer(self, project):
        project.write("../before.yaml", project.attest("trust export").out)
        project.attest("key generate newcomer --role harness")
        project.attest(f"run --as newcomer -- {COMMAND}")
        assert self.state_and_reason(project, "verify --trust ../before.yaml") == ("rejected", "untrusted-signer")

    def test_revoked_key(self, project):
        project.attest("check")
        project.attest("key revoke harness --as admin --reason leaked")
        assert self.state_and_reason(project) == ("revoked", "revoked-key")

    def test_source_too_weak(self, project):
        project.contract(CONTRACT + "min_source: independent\n")
        assert self.state_and_reason(project, "check") == ("rejected", "source-too-weak")

    def test_wrong_scope(self, project):
        project.attest(f"run --scope environment=staging -- {COMMAND}")
        assert self.state_and_reason(project, "verify --scope environment=production") == ("rejected", "wrong-scope")

    def test_wrong_method(self, project):
        project.attest("run -- true")
        assert self.state_and_reason(project) == ("rejected", "wrong-method")

    def test_stale(self, project):
        project.contract(TYPED + "freshness: {max_age: 30m}")
        project.attest(f"record --type approval --observed-at {(datetime.now(UTC) - timedelta(hours=1)).isoformat()}")
        assert self.state_and_reason(project) == ("expired", "stale")

    def test_not_yet_valid(self, project):
        project.contract(TYPED)
        project.attest("record --type approval --valid-at 2999-01-01")
        assert self.state_and_reason(project) == ("rejected", "not-yet-valid")

    def test_source_revised(self, project):
        project.contract(TYPED)
        project.attest("record --type approval --ref OPS-1 --revision 3")
        project.attest("verify")
        context = WorkspaceContext.open(project.path)
        key = context.signer("harness", context.config.trust())
        revision = Lifecycle(**key.stamp(), action="revise", observed_at=datetime.now(UTC))
        context.writer.submit(key.sign([Subject.labelled(SOURCE, "OPS-1@3")], revision), context.config.trust())
        context.close()
        assert self.state_and_reason(project) == ("superseded", "source-revised")

    def test_revoked(self, project):
        project.attest(f"revoke {project.attest(f'run -- {COMMAND}').id[:8]} --reason 'wrong machine'")
        assert self.state_and_reason(project) == ("revoked", "revoked")

    def test_superseded(self, project):
        old, new = project.attest(f"run -- {COMMAND}").id, project.attest("run -- true").id
        project.attest(f"supersede {old} {new}")
        assert self.state_and_reason(project) == ("superseded", "superseded")
