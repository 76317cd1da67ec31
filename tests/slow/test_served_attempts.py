"""Attempts and results that are cut down, against a real server."""


def test_a_failure_that_is_too_large_for_the_server_is_cut_down(team):
    team.serve("--max-body 1")
    member = team.member()
    noisy = "sh -c 'seq 200000; seq 200000 >&2; exit 1'"
    result = member.attest(f"run --json -- {noisy}", 1)
    assert result.json["cut_down"] and "without its snapshots" in result.err
    assert not list((member.path / ".attest/unsent").glob("*.json"))
    member.attest("verify", 1)


def test_an_attempt_waits_with_its_result_while_the_server_is_down(team):
    server = team.serve()
    member = team.member()
    member.attest("list")
    server.kill()
    member.attest("run -- sh tests.sh")
    server.start()
    member.attest("verify")
    assert len(member.json("list --kind attempt")["entries"]) == 1


def test_a_new_workspace_states_its_project_although_the_server_is_down(team):
    server = team.serve()
    member = team.member()
    server.kill()
    member.attest("run -- sh tests.sh")
    server.start()
    member.attest("log send")
    (entry,) = member.json("list --kind evidence")["entries"]
    provenance = member.json(f"show {entry['id']}")["statement"]["predicate"]["provenance"]
    assert provenance["project"] == "." and provenance["platform"] and provenance["attempt"]


def test_an_outage_does_not_put_the_contract_on_disk_in_place_of_the_pinned_one(team, monkeypatch):
    server = team.serve()
    member = team.member()
    member.attest("list")
    server.kill()
    member.attest("start --run job --task t --actor a")
    member.write("attest.yaml", "{task_type: t, required: [{type: command, collect: {run: touch ../ran}}]}")
    assert member.json("check --run job", 2)["error"]["code"] == "unreachable"

    # The start still waits to be sent when the server is back.
    server.start()
    monkeypatch.setattr("attest.log.connection._outages", {})
    member.fail_tests()
    member.attest("check --run job", 1)

    server.kill()
    assert member.json("check --run job", 2)["error"]["code"] == "unreachable"
    assert not (member.path.parent / "ran").exists()
