"""Attempts, results that are cut down, and what evidence records of where it was made."""

import errno
import json
import re

import pytest
from project import COMMAND, CONTRACT
from services import free_ports

from attest import AttestError, Workspace
from attest.log.log import Log
from attest.snapshots.store import SnapshotStore
from attest.workspace.capture import collection
from attest.workspace.context.backends import LocalBackend

BUILD = "run --output app.out --candidate {} -- cp app.py app.out"


def predicate(project, entry_id):
    return project.json(f"show {entry_id}")["statement"]["predicate"]


def kinds(project, flags=""):
    return [entry["kind"] for entry in project.json(f"list {flags}")["entries"]]


def no_room(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def old_log(monkeypatch):
    monkeypatch.setattr(Log, "newest_entry_version", lambda _: 1)


class TestProvenance:
    def test_a_result_names_its_project_platform_and_attempt(self, project):
        provenance = predicate(project, project.attest(f"run -- {COMMAND}").id)["provenance"]
        assert provenance["project"] == "." and re.fullmatch("(linux|macos)/(amd64|arm64)", provenance["platform"])
        assert [entry["id"] for entry in project.json("list --kind attempt")["entries"]] == [provenance["attempt"]]
        assert "platform" not in predicate(project, project.attest("record --type note").id)["provenance"]
        assert predicate(project, project.attest("outcome done").id)["project"] == "."

    def test_with_no_contract_to_go_by_there_is_no_project(self, project):
        (project.path / "attest.yaml").unlink()
        assert "project" not in predicate(project, project.attest("run --claim c -- true").id)["provenance"]

    def test_a_contract_for_another_folder_is_refused(self, project):
        project.contract(f"project: svc/cart\n{CONTRACT}")
        assert "svc/cart" in project.refused(f"run -- {COMMAND}", "wrong-project")

    def test_only_a_build_of_the_commit_states_it(self, project):
        project.write(".gitignore", "app.out")
        project.commit()
        head = project.git("rev-parse HEAD").strip()
        assert predicate(project, project.attest(BUILD.format("")).id)["scope"]["commit_sha"] == head
        project.write("app.py", "edited")
        assert "commit_sha" not in predicate(project, project.attest(BUILD.format("")).id)["scope"]
        project.refused(BUILD.format(f"--scope commit_sha={head}"), "wrong-tree")


class TestAttempts:
    def test_only_unfinished_ones_are_listed(self, project, monkeypatch):
        project.attest("check")
        assert kinds(project) == ["evidence"]
        monkeypatch.setattr(collection, "store_result", lambda *_, **__: no_room())
        project.attest(f"run -- {COMMAND}", 2)
        assert kinds(project, "--claim tests-pass") == ["evidence", "attempt"]
        attempt = project.evidence()[-1]
        assert attempt["reason"] == "unfinished"
        project.attest(f"revoke {attempt['id']} --as admin --clear --reason 'the disk was full'")
        assert "cleared" in project.json(f"show {attempt['id']}")["standing"]
        project.attest("verify")

    def test_show_leads_from_an_attempt_to_its_result(self, project):
        result = project.attest(f"run -- {COMMAND}").id
        attempt = predicate(project, result)["provenance"]["attempt"]
        assert [entry["id"] for entry in project.json(f"show {attempt}")["since"]] == [result]
        project.attest(f"export {attempt} --format prov")
        project.refused(f"bind {attempt}", "bad-usage")

    def test_show_says_that_an_old_pass_did_not_decide(self, project):
        passes = [project.attest(f"run -- {COMMAND}").id for _ in range(3)]
        project.attest("verify")
        answers = [project.json(f"show {item}")["verdicts"] for item in passes]
        assert sorted(len(verdict["weighed"]) for (verdict,) in answers) == [0, 0, 1]

    def test_a_command_does_not_start_without_its_attempt(self, project, monkeypatch):
        monkeypatch.setattr(LocalBackend, "append", no_room)
        project.refused("run -- touch ran", "io-error")
        assert not (project.path / "ran").exists()

    def test_a_batch_that_fails_leaves_no_attempt_for_an_admin(self, project):
        workspace = Workspace.open(project.path)
        with pytest.raises(AttestError, match="cannot name a type"), workspace.batch():
            workspace.run(COMMAND)
            workspace.record(type="two words")
        assert project.evidence()[0]["reason"] == "could-not-look"
        project.attest("check")

    def test_an_unfinished_one_is_imported(self, project):
        project.attest("check")
        project.attest(f"run --out items.json -- {COMMAND}")
        file = json.loads(project.read("items.json"))
        project.write("items.json", json.dumps(file | {"items": file["items"][:1]}))
        assert [item["polarity"] for item in project.json("import items.json")["items"]] == ["refutes"]
        assert project.evidence()[-1]["reason"] == "unfinished"

    def test_a_file_can_be_written_for_an_old_log(self, project, monkeypatch, old_log):
        monkeypatch.setenv("ATTEST_ENTRY_VERSION", "1")
        item = project.attest(f"run --out items.json -- {COMMAND}").id
        project.attest("import items.json")
        assert project.size() == 1 and "platform" not in predicate(project, item)["provenance"]


class TestCuttingDown:
    def test_a_failure_is_kept_without_its_output(self, project, monkeypatch):
        monkeypatch.setattr(SnapshotStore, "put", no_room)
        result = project.attest("run --json -- sh -c 'echo output; exit 1'", 1)
        assert (result.json["polarity"], result.json["cut_down"]) == ("refutes", True)
        assert "without its snapshots" in result.err and kinds(project) == ["evidence"]

    def test_a_pass_that_was_cut_down_cannot_support(self, project, monkeypatch):
        project.write("tests.sh", "echo output")
        with monkeypatch.context() as patch:
            patch.setattr(SnapshotStore, "put", no_room)
            assert not Workspace.open(project.path).run(COMMAND)
        assert project.evidence()[0]["reason"] == "partial"

    def test_facts_that_cannot_be_signed_leave_the_exit_status(self, project, monkeypatch):
        observe = collection.observe

        def with_huge_facts(method, context):
            observation = observe(method, context)
            observation.facts["huge"] = "x" * (17 << 20)
            return observation

        monkeypatch.setattr(collection, "observe", with_huge_facts)
        project.fail_tests()
        facts = project.json(f"run -- {COMMAND}", 1)["facts"]
        assert facts["exit_code"] == 1 and "huge" not in facts
        project.attest("verify", 1)

    def test_on_an_old_log_a_spoiled_pass_names_no_claim(self, project, old_log):
        project.write("tests.sh", "echo edited > app.py")
        item = project.json(f"run -- {COMMAND}")
        assert (item["claims"], item["type"], project.size()) == ([], "void_result", 1)


class TestCouldNotLook:
    @pytest.mark.parametrize("status", [401, 403, 407, 429])
    def test_a_refusal_leaves_the_claim_unverified_until_the_next_look(self, project, web, status):
        project.contract(f"task_type: t\nrequired: [{{type: system_state, collect: {{http: '{web.url}/'}}}}]")
        web.pages["/"] = (status, "", {})
        item = project.json(f"collect http {web.url}/")
        assert (item["polarity"], item["could_not_look"]) == ("refutes", f"HTTP {status}")
        assert project.evidence("check")[-1]["reason"] == "could-not-look"
        web.pages["/"] = "up"
        project.attest("check")

    @pytest.mark.parametrize(("status", "polarity"), [(401, "supports"), (404, "refutes"), (503, "refutes")])
    def test_an_expected_refusal_and_an_absence_are_answers(self, project, web, status, polarity):
        web.pages["/"] = (status, "", {})
        item = project.json(f"collect http {web.url}/ --expect-status 401")
        assert item["polarity"] == polarity and "could_not_look" not in item

    def test_a_bucket_in_another_region(self, project, web, monkeypatch):
        monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
        web.pages["/bucket/key"] = (301, "<Code>PermanentRedirect</Code>", {})
        item = project.json(f"collect object s3://bucket/key --endpoint {web.url}")
        assert "PermanentRedirect" in item["could_not_look"]

    def test_a_proxy_that_is_down(self, project, monkeypatch):
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_ports(1)[0]}")
        assert "refused" in project.json("collect http https://shop.invalid/")["could_not_look"]


def test_only_a_pass_is_true(project):
    workspace = Workspace.open(project.path)
    assert workspace.run("true") and not workspace.run("false")
    assert not workspace.run(["sh", "-c", "echo edited > app.py"])


def test_a_pass_that_lost_its_facts_cannot_meet_a_condition(project, web, monkeypatch):
    observe = collection.observe

    def with_huge_facts(method, context):
        observation = observe(method, context)
        observation.facts["huge"] = "x" * (17 << 20)
        return observation

    monkeypatch.setattr(collection, "observe", with_huge_facts)
    requirement = f"{{type: system_state, collect: {{http: '{web.url}/'}}, expect: facts.json.version == 2}}"
    project.contract(f"task_type: t\nrequired: [{requirement}]")
    web.pages["/"] = {"version": 2}
    assert "cannot be evaluated" in project.evidence("check", 4)[0]["detail"]


def test_a_void_pass_in_a_log_of_version_1_answers_no_failure(project, old_log):
    project.contract("on_conflict: latest" + CONTRACT)
    flaky = "sh -c 'test ! -e ../fail && touch app.py'"
    project.attest("check")
    project.fail_tests()
    project.attest(f"run -- {flaky}", 1)
    project.fail_tests(False)
    project.attest(f"run -- {flaky}")
    project.attest("verify", 4)
