"""The recipient's commands, with no workspace, keys or network."""

import json
import shutil

import pytest
from project import CHECKOUT, CONTRACT, Project

import attest

pytestmark = pytest.mark.usefixtures("no_network")
VERIFY = "receipt verify ../receipt.json --trust ../trust.yaml"
OWN = f"{VERIFY} --subject git:HEAD --contract attest.yaml"
EXAMPLE = CHECKOUT / "keys-example"


@pytest.fixture
def stranger(project, tmp_path):
    project.write("tests.sh", "echo printed")
    project.commit()
    project.attest("check --receipt ../receipt.json --snapshots")
    project.write("../trust.yaml", project.attest("trust export").out)
    project.git("clone -q . ../elsewhere")
    shutil.rmtree(tmp_path / "home")
    return Project(tmp_path / "elsewhere")


def test_a_stranger_recomputes_the_verdict(stranger):
    printed = stranger.attest(OWN).out
    assert printed.startswith("SUCCESS_VERIFIED") and "anything logged after the seal" in printed
    assert stranger.git("status --porcelain --ignored") == ""


def test_the_question_is_the_recipients(stranger):
    assert "--as-issued" in stranger.attest(VERIFY, 3).out
    stranger.attest(f"{VERIFY} --subject git:HEAD", 3)
    stranger.attest(f"{VERIFY} --as-issued")
    assert "the receipt covers" in stranger.attest(f"{VERIFY} --subject git:HEAD~ --as-issued", 3).out
    stranger.attest(f"{OWN} --run other", 3)
    stranger.attest(f"{OWN} --scope environment=production", 3)
    stranger.attest(f"{OWN} --max-age 1ms", 3)
    stranger.attest(f"{VERIFY} --subject . --contract {stranger.json('contract check')['digest']} --max-age 1h")
    stranger.attest(f"{VERIFY} --subject . --contract sha256:{'0' * 64}", 3)
    stranger.contract(CONTRACT + "min_source: independent")
    assert stranger.json(f"{VERIFY} --subject git:HEAD~ --contract attest.yaml", 3)["integrity"]["ok"]


def test_another_logs_trust(stranger, tmp_path):
    stranger.write("../trust.yaml", Project.create(tmp_path / "other").set_up().attest("trust export").out)
    assert stranger.json(OWN, 6)["integrity"]["problems"][0]["code"] == "untrusted-log"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_saved_on_windows_read_like_clean_ones(stranger, encoding):
    digest = stranger.json("contract check")["digest"]
    for name in ("../receipt.json", "../trust.yaml", "attest.yaml"):
        stranger.write(name, stranger.read(name).replace("\n", "\r\n").encode(encoding))
    assert stranger.json(OWN)["question"]["contract"] == digest


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda text: "", "bad-receipt"),
        (lambda text: text[:-200], "bad-receipt"),
        (lambda text: "[]", "bad-receipt"),
        (lambda text: "[" * 100_000, "bad-receipt"),
        (lambda text: text.replace('"entries"', '"entries": [], "entries"'), "bad-receipt"),
        (lambda text: text.replace('"seal"', '"zeal"'), "bad-receipt"),
        (lambda text: text.replace("receipt.v1", "receipt.v9"), "newer-format"),
    ],
)
def test_an_unreadable_receipt(stranger, spoil, code):
    stranger.write("../receipt.json", spoil(stranger.read("../receipt.json")))
    assert "receipt.json" in stranger.refused(OWN, code)


def test_snapshots_are_enclosed_on_request(stranger):
    assert list(json.loads(stranger.read("../receipt.json"))["snapshots"].values()) == ["cHJpbnRlZAo="]


def test_a_receipt_neither_changes_the_tree_nor_replaces_a_file(project):
    project.attest("check --receipt receipt.json")
    project.attest("verify --receipt receipt.json")
    assert json.loads(project.read("receipt.json"))["snapshots"] == {}
    for path in ("app.py", "absent/r.json", "."):
        project.refused(f"verify --receipt {path}", "bad-usage")


@pytest.mark.parametrize(("name", "status"), [("passing", "SUCCESS_VERIFIED"), ("failing", "FAILED")])
def test_the_example_receipts_verify_in_every_release(name, status):
    verdict = attest.verify_receipt(
        EXAMPLE / f"{name}.receipt.json",
        EXAMPLE / "trust.yaml",
        subject=EXAMPLE / f"{name}.csv",
        contract=EXAMPLE / "attest.yaml",
    )
    assert verdict.status == verdict.issued.status == status
    assert not any(b"PRIVATE KEY" in path.read_bytes() for path in EXAMPLE.rglob("*") if path.is_file())
