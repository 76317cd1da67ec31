"""Static copies of a log, audits of them, and what they add to a receipt."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from dishonest_log import sealing_falsely
from published_log import AUDIT, EXPORT, grow, publish

RECEIVE = "receipt verify ../receipt.json --trust ../trust.yaml --subject . --contract attest.yaml"


@pytest.fixture
def published(project):
    return publish(project)


def problems(project, line):
    return [(problem["code"], problem["message"]) for problem in project.json(line, 6)["problems"]]


def serve(web, folder):
    for path in filter(Path.is_file, folder.rglob("*")):
        web.pages[f"/log/{path.relative_to(folder)}"] = (
            200,
            gzip.compress(path.read_bytes()),
            {"Content-Encoding": "gzip"},
        )
    return f"{web.url}/log"


def test_a_second_export_writes_only_what_is_new(published, tmp_path):
    grow(published, 300)
    published.attest(EXPORT)
    before = (tmp_path / "public/tile/0/000").stat().st_mtime_ns
    assert published.json(EXPORT)["written"] == 0
    grow(published, 1)
    assert published.json("log export ../public")["written"] == 3
    assert (tmp_path / "public/tile/0/000").stat().st_mtime_ns == before


def test_an_audit_by_url_needs_no_workspace_or_keys(published, tmp_path, web):
    shutil.rmtree(published.path / ".attest")
    shutil.rmtree(tmp_path / "home")
    report = published.json(f"log audit {serve(web, tmp_path / 'public')} --trust ../trust.yaml")
    assert (report["ok"], report["size"], report["seals"]) == (True, 4, 1)
    published.refused(f"log audit {web.url}/elsewhere --trust ../trust.yaml", "missing-log")


def test_without_envelopes_only_the_tree_can_be_audited(published, tmp_path):
    published.attest("log export ../bare")
    assert not (tmp_path / "bare/envelopes").exists()
    assert problems(published, "log audit ../bare --trust ../trust.yaml")[0][0] == "incomplete"
    assert "no signature or seal" in published.attest("log audit ../bare --trust ../trust.yaml --tree-only").out


@pytest.mark.parametrize(
    ("name", "change", "code"),
    [
        ("tile/0/000.p/4", lambda data: data[::-1], "bad-tree"),
        ("tile/0/000.p/4", lambda data: data[:-1], "bad-tree"),
        ("tile/entries/000.p/4", lambda data: data.replace(b"0.0.2", b"0.0.3"), "bad-tree"),
        ("tile/entries/000.p/4", lambda data: data[:-1], "missing-entry"),
        ("envelopes/000.p/4", lambda data: b"\n".join(data.splitlines()[:2]), "missing-entry"),
        ("envelopes/000.p/4", lambda data: data.replace(b'"payload":"e', b'"payload":"f', 1), "bad-signature"),
        ("checkpoint", lambda data: data.replace(b"\n4\n", b"\n2\n"), "bad-checkpoint"),
    ],
)
def test_an_altered_copy_fails_its_audit(published, tmp_path, name, change, code):
    path = tmp_path / "public" / name
    path.write_bytes(change(path.read_bytes()))
    assert problems(published, AUDIT)[0][0] == code


def test_an_operator_who_seals_without_a_refutation_has_signed_the_proof(published):
    published.fail_tests()
    failure = published.json("run -- sh tests.sh", 1)["id"]
    ((attempt,),) = published.sql("SELECT id FROM entries WHERE position = 4")
    with sealing_falsely(without=[attempt, failure]):
        published.attest("verify --receipt ../receipt.json")
    published.attest(RECEIVE)
    published.attest(EXPORT)
    seal = published.json("list --kind seal")["entries"][-1]["id"]
    assert problems(published, AUDIT) == [
        ("bad-seal", f"entry 6: seal {seal[:12]} leaves out entry 4 ({attempt[:12]}), entry 5 ({failure[:12]})")
    ]


def test_since_proves_growth_and_finds_a_rewritten_history(published, tmp_path):
    shutil.copytree(published.path / ".attest", tmp_path / "backup")
    grow(published, 2)
    published.write("../seen", published.attest("log checkpoint").out.replace("\n", "\r\n"))
    grow(published, 2)
    published.attest(EXPORT)
    assert [published.json(f"{AUDIT} --since ../{name}")["since"] for name in ("receipt.json", "seen")] == [4, 6]
    shutil.rmtree(published.path / ".attest")
    shutil.copytree(tmp_path / "backup", published.path / ".attest")
    assert "is shorter than" in problems(published, "log audit --since ../seen")[0][1]
    published.attest("log resume")
    grow(published, 9)
    assert "does not extend" in published.refused(EXPORT, "inconsistent", 6)
    published.attest("log export ../forked --envelopes")
    ((code, message),) = problems(published, "log audit ../forked --trust ../trust.yaml --since ../seen")
    assert code == "inconsistent" and "\n6\n" in message and "\n13\n" in message


def test_a_revoked_seal_key_or_an_empty_checkpoint_stops_an_audit(published):
    published.write("../seen", "")
    published.refused(f"{AUDIT} --since ../seen", "bad-usage")
    trust = published.json("trust export")
    published.write("../trust.yaml", json.dumps({**trust, "revoked": [trust["logs"][0]["seal_key"]]}))
    for line in (AUDIT, "log audit --trust ../trust.yaml"):
        assert "revokes the seal key" in published.refused(line, "untrusted-log", 6)


class TestAReceiptWithItsLog:
    def test_other_subjects_are_no_news(self, published, tmp_path, web):
        grow(published, 3)
        published.attest(EXPORT)
        assert published.json(f"{RECEIVE} --log {serve(web, tmp_path / 'public')}")["later"] == []

    def test_a_later_failure_lowers_it(self, published):
        published.fail_tests()
        failure = published.json("run -- sh tests.sh", 1)["id"]
        published.attest(EXPORT)
        published.attest(RECEIVE)
        assert published.json(f"{RECEIVE} --log ../public", 4)["later"][-1]["id"] == failure

    def test_a_later_revocation_of_its_key_lowers_it(self, published):
        published.attest("key revoke harness --as admin --reason leaked")
        published.attest(EXPORT)
        assert published.evidence(f"{RECEIVE} --log ../public")[0]["reason"] == "revoked-key"

    def test_a_later_pass_does_not_raise_it(self, published):
        published.write("app.py", "edited")
        published.attest("verify --receipt ../receipt.json", 3)
        passed = published.json("run -- sh tests.sh")["id"]
        published.attest(EXPORT)
        assert published.json(f"{RECEIVE} --log ../public", 3)["later"][-1]["id"] == passed

    def test_an_older_copy_cannot_answer(self, published):
        published.attest("verify --receipt ../receipt.json")
        assert "older than the receipt" in published.json(f"{RECEIVE} --log ../public", 3)["notes"][0]

    def test_an_envelope_cannot_be_held_back(self, published, tmp_path):
        published.fail_tests()
        published.attest("run -- sh tests.sh", 1)
        published.attest(EXPORT)
        bundle = tmp_path / "public/envelopes/000.p/6"
        lines = bundle.read_text().splitlines()
        bundle.write_text("\n".join([*lines[:5], lines[0]]))
        assert "not-included" in json.dumps(published.json(f"{RECEIVE} --log ../public", 6)["integrity"])
