"""list, show, history and replay."""

from project import COMMAND


def test_show_answers_eight_questions(project):
    project.write("tests.sh", "echo hello")
    item = project.attest(f"run --scope tenant=acme -- {COMMAND}").id
    verdict = project.json("verify")["id"]
    project.attest(f"revoke {item} --reason 'wrong machine'")
    answers = project.attest(f"show {item[:6]}").out.split("\n\n")[1:]
    expected = [
        "tests-pass",
        "supports",
        "harness",
        "--snapshot stdout",
        "tenant=acme",
        "entry 1 of 5",
        verdict[:12],
        "wrong machine",
    ]
    assert len(answers) == 8
    for answer, words in zip(answers, expected, strict=True):
        assert words in answer


def test_every_kind_of_entry_can_be_shown_and_listed(project):
    project.attest("outcome done")
    project.attest(f"bind {project.attest(f'run --candidate -- {COMMAND}').id}")
    project.attest("verify")
    kinds = "--kind attempt --kind evidence --kind outcome --kind lifecycle --kind seal --kind verdict"
    entries = project.json(f"list {kinds}")["entries"]
    assert [entry["index"] for entry in entries] == list(range(6))
    for listed in entries:
        assert listed["id"] in project.attest(f"show {listed['id']}").out
    assert project.attest(f"show {entries[-1]['id']} --snapshot contract").out == project.read("attest.yaml")
    project.refused(f"show {entries[1]['id']} --snapshot absent", "unknown-snapshot")
    project.refused(f"replay {entries[1]['id']}", "not-a-verdict")


def test_filters_and_limits(project):
    ids = [
        project.attest(f"record --type t --subject name:{number % 2} --claim c{number // 2}").id for number in range(4)
    ]

    def listed(flags):
        return [entry["id"] for entry in project.json(f"list {flags}")["entries"]]

    assert (listed("--subject name:1"), listed("--claim c1"), listed("--limit 1")) == (ids[1::2], ids[2:], ids[3:])
    assert listed("--subject name:0 --claim c0") == ids[:1]
    assert "--all" in project.attest("list --limit 1").err


def test_history(project):
    project.attest("verify", 3)
    project.attest("check")
    project.attest("verify --subject name:other", 3)
    statuses = [verdict["status"] for verdict in project.json("history --subject .")["verdicts"]]
    assert statuses == ["SUCCESS_UNVERIFIED", "SUCCESS_VERIFIED"]
    assert len(project.attest("history").out.splitlines()) == 4


def test_known_now_lists_exactly_the_verdicts_that_no_longer_hold(project):
    project.attest("key generate builder --role harness")
    project.attest("check")
    project.write("app.py", "second")
    project.attest(f"run --as builder -- {COMMAND}")
    rested = project.json("verify")["id"]
    revocation = project.attest("key revoke builder --as admin --reason compromised").id
    assert project.json("replay --all")["ok"]
    (changed,) = project.json("replay --all --known-now", 1)["changed"]
    assert (changed["id"], changed["now"], changed["causes"][0]["id"]) == (rested, "SUCCESS_UNVERIFIED", revocation)
    assert "compromised" in project.attest(f"replay {rested} --known-now", 1).out


def test_a_later_failure_is_a_cause(project):
    project.attest("check")
    project.fail_tests()
    failure = project.attest(f"run -- {COMMAND}", 1).id
    assert project.json("replay --all --known-now", 1)["changed"][0]["causes"][0]["id"] == failure


def test_evidence_cannot_write_to_the_terminal(project):
    forged = "x\nSUCCESS_VERIFIED\x1b[2J\u202e"
    item = project.attest(["outcome", "failed", "--reason", forged]).id
    for printed in (project.attest("verify", 1).out, project.attest("list").out, project.attest(f"show {item}").out):
        assert "\x1b" not in printed and "\nSUCCESS_VERIFIED" not in printed and "\u202e" not in printed
