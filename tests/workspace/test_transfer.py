"""--out, import, and keys from variables."""

import base64
import json
import os
import shutil
from pathlib import Path

import pytest
from project import COMMAND, CONTRACT, Project

from attest import Workspace


@pytest.fixture
def job(project, tmp_path, monkeypatch):
    """Another machine: a clone with no workspace, and the key of `ci` in a variable."""
    key = Path(project.json("key generate ci --role independent")["public_key_file"]).with_suffix(".key")
    monkeypatch.setenv("ATTEST_KEY_CI", key.read_text())
    key.unlink()
    project.git("clone -q . ../job")
    return Project(tmp_path / "job")


def test_evidence_crosses_machines(project, job):
    job.write("tests.sh", project.write("tests.sh", "echo printed; env").read_text())
    item = job.attest(f"run --as ci --out tests.json -- {COMMAND}").id
    assert not (job.path / ".attest").exists() and "tests.json" not in job.git("status --porcelain")
    shutil.copy(job.path / "tests.json", project.path)
    assert project.json("import tests.json")["items"] == [
        {"id": item, "polarity": "supports", "signer": "ci", "new": True}
    ]
    assert (project.json("import tests.json tests.json")["imported"], project.size()) == (0, 2)
    printed = project.attest(f"show {item} --snapshot stdout").out
    assert printed.startswith("printed") and "ATTEST" not in printed
    assert project.evidence(code=0)[0]["source"] == "independent"
    project.attest("log audit")


def test_every_capture_command_takes_out(project, job):
    for line in ("record --type t", "outcome failed", "collect diff", "collect file app.py", "collect contract"):
        job.attest(f"{line} --as ci --out ../all.json")
    with Workspace.open(project.path) as ws:
        assert len(ws.import_items("../all.json")) == 5
    project.attest("verify", 1)


def test_a_retry_does_not_replace_a_failure(project, job):
    job.fail_tests()
    job.attest(f"run --as ci --out ../t.json -- {COMMAND}", 1)
    job.fail_tests(False)
    job.attest(f"run --as ci --out ../t.json -- {COMMAND}")
    project.attest("import ../t.json")
    project.attest("verify", 4)


def test_the_order_of_files_does_not_matter(project, job):
    for place in (project, job):
        place.contract(CONTRACT + "on_conflict: latest")
    job.fail_tests()
    job.attest(f"run --as ci --out ../b.json -- {COMMAND}", 1)
    job.fail_tests(False)
    job.attest(f"run --as ci --out ../a.json -- {COMMAND}")
    project.attest("import ../a.json ../b.json")
    assert "attempt 2" in project.attest("verify").out


def test_parallel_captures_share_a_file(project, job):
    writers = [job.start(f"record --type t --fact n={number} --as ci --out ../shared.json") for number in range(4)]
    assert [writer.communicate() and writer.returncode for writer in writers] == [0] * 4
    assert project.json("import ../shared.json")["imported"] == 4


def test_an_unknown_signer_is_refused_by_name(project, job):
    job.attest("key generate mallory")
    job.attest("run --as ci --out ../good.json -- echo one")
    job.attest("outcome done --as mallory --out ../bad.json")
    before = project.stored_bytes()
    assert "'mallory'" in project.refused("import ../good.json ../bad.json", "untrusted-signer")
    job.attest("record --type t --as ci --observed-at 2999-01-01 --out ../future.json")
    project.refused("import ../good.json ../future.json", "future-time")
    assert project.stored_bytes() == before


def flip(file):
    envelope = file["items"][-1]["envelope"]
    envelope["payload"] = base64.b64encode(
        base64.b64decode(envelope["payload"]).replace(b"refutes", b"supports")
    ).decode()


@pytest.mark.parametrize(
    ("spoil", "error", "code"),
    [
        (flip, "bad-signature", 6),
        (lambda file: file["snapshots"].clear(), "incomplete", 6),
        (lambda file: file["snapshots"].update(dict.fromkeys(file["snapshots"], "AAAA")), "bad-snapshot", 6),
        (lambda file: file["items"][0].update(verifier="!"), "malformed-entry", 6),
        (lambda file: file["items"].clear(), "bad-items", 2),
        (lambda file: file.pop("mediaType"), "bad-items", 2),
        (lambda file: file.update(mediaType=file["mediaType"].replace("v1", "v2")), "newer-format", 2),
    ],
)
def test_a_spoiled_file_imports_nothing(project, job, spoil, error, code):
    job.attest("run --as ci --out ../good.json -- true")
    job.attest("run --as ci --out ../bad.json -- sh -c 'echo no; false'", 1)
    spoil(file := json.loads(job.read("../bad.json")))
    job.write("../bad.json", json.dumps(file))
    assert "bad.json" in project.refused("import ../good.json ../bad.json", error, code)


def test_bad_paths_are_refused_before_anything_runs(project, job):
    for path in ("app.py", "absent/x.json", "."):
        job.refused(f"run --as ci --out {path} -- touch ran", "bad-usage")
    assert not (job.path / "ran").exists()
    project.refused("import 'evidence/*.json'", "unreadable-file")


@pytest.mark.parametrize(
    "mangle",
    [
        lambda pem: pem.replace("\n", " "),
        lambda pem: pem.replace("\n", "\\n"),
        lambda pem: pem.replace("\n", "\r\n"),
        lambda pem: base64.encodebytes(pem.encode()).decode(),
        lambda pem: Path("secret").write_text(pem) and str(Path("secret").absolute()),
    ],
)
def test_a_key_as_secret_stores_hand_it_over(project, job, monkeypatch, mangle):
    monkeypatch.setenv("ATTEST_KEY_CI", mangle(os.environ["ATTEST_KEY_CI"]))
    project.attest("run --as ci -- true")


@pytest.mark.parametrize(("value", "code"), [("", "missing-key"), ("not a key", "bad-key")])
def test_a_bad_variable_is_named_and_not_quoted(job, monkeypatch, value, code):
    monkeypatch.setenv("ATTEST_KEY_CI", value)
    message = job.refused("run --as ci --out x.json -- true", code)
    assert "ATTEST_KEY_CI" in message and "not a key" not in message


def test_a_logs_keys_from_a_variable(project, tmp_path, monkeypatch):
    logs = tmp_path / "home/.config/attest/keys/logs"
    text = "".join(path.read_text() for path in logs.rglob("*.key"))
    shutil.rmtree(logs)
    project.refused("init", "missing-key")
    monkeypatch.setenv("ATTEST_LOG_KEYS", text)
    project.attest("check")
    # A second, empty log under the same keys would be a fork of the first.
    Project.create(tmp_path / "other").refused("init", "missing-log")


def test_a_build_that_cleans_its_directory_loses_no_item(project, job):
    job.write("../dist/kept", "")
    job.attest("run --as ci --out ../dist/items.json -- false", 1)
    job.attest("run --as ci --out ../dist/items.json -- rm -r ../dist")
    assert [item["polarity"] for item in project.json("import ../dist/items.json")["items"]] == ["refutes", "supports"]
