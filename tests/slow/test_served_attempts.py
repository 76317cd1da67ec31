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
