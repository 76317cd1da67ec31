import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from project import COMMAND

from attest import Workspace
from attest.log.log import Reader

WRITER = """
import attest
with attest.Workspace.open() as ws:
    for n in range(25):
        print(ws.record(type="note", subject="name:shared", facts={"n": n}).id)
        if n % 8 == 0:
            ws.verify(subject="name:shared")
"""


def problems(project):
    return [each["code"] for each in project.json("log audit", 6)["problems"]]


def test_several_processes_write_at_once(project):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER], cwd=project.path, stdout=subprocess.PIPE) for _ in range(5)
    ]
    ids = {line for each in writers for line in each.communicate()[0].decode().split()}
    assert [each.returncode for each in writers] == [0] * 5
    assert {each["id"] for each in project.json("list --all")["entries"]} == ids and len(ids) == 125
    assert project.json("log audit")["seals"] == 20
    assert project.json("replay --all")["replayed"] == 20


def test_threads_share_a_workspace(project):
    with Workspace.open(project.path) as ws, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: ws.record(type="note", subject="name:x", facts={"n": n}), range(40)))
    assert project.json("log audit")["size"] == 40


def test_several_inits_at_once_make_one_log(repo):
    starts = [repo.start("init --json") for _ in range(4)]
    printed = [each.communicate() for each in starts]
    assert [each.returncode for each in starts] == [0] * 4, printed
    assert sum(b'"created": true' in out for out, _ in printed) == 1


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ("UPDATE entries SET payload = replace(payload, 'refutes', 'supports') WHERE position = 0", "bad-signature"),
        ("DELETE FROM entries WHERE position = 0", "missing-entry"),
        ("DELETE FROM entries WHERE position = 3", "missing-entry"),
        ("UPDATE hashes SET hash = zeroblob(32) WHERE slot = 2", "bad-tree"),
        ("UPDATE head SET checkpoint = replace(checkpoint, char(10) || '4', char(10) || '3')", "bad-checkpoint"),
        ("DELETE FROM about WHERE position = 0", "bad-index"),
        ("UPDATE about SET position = 1 WHERE position = 0", "bad-index"),
        ("UPDATE about SET position = 99 WHERE position = 0", "bad-index"),
        ("UPDATE about_counts SET count = 1", "bad-index"),
    ],
)
def test_an_edited_log_never_passes(project, edit, code):
    project.fail_tests()
    project.attest("check", 1)
    project.fail_tests(False)
    project.attest(f"run -- {COMMAND}")
    project.sql(edit)
    assert code in problems(project)
    project.attest("verify", 6)


def test_an_audit_names_the_entry_that_a_seal_left_out(project, monkeypatch):
    project.fail_tests()
    failure = project.attest(f"run -- {COMMAND}", 1).id
    project.fail_tests(False)
    honest = Reader.closure
    with monkeypatch.context() as dishonest:
        dishonest.setattr(Reader, "closure", lambda *given: honest(*given)[1:])
        project.attest("check")
    assert f"leaves out entry 0 ({failure[:12]})" in project.attest("log audit", 6).out
    assert project.json("replay --all", 6)["changed"][0]["problems"][0]["code"] == "incomplete"


def test_snapshots_are_audited(project):
    item = project.attest("run -- echo hello").id
    (stored,) = (each for each in (project.path / ".attest/snapshots").rglob("*") if each.is_file())
    stored.write_text("goodbye\n")
    assert problems(project) == ["bad-snapshot"]
    project.attest("verify", 6)
    project.attest(f"show {item}", 6)
    stored.unlink()
    assert problems(project) == ["missing-snapshot"]


@pytest.mark.parametrize("command", ["init", "check", "run -- true", "list", "log audit"])
@pytest.mark.parametrize(
    ("content", "code"), [(None, "missing-log"), (b"", "damaged-log"), (b"x" * 5000, "damaged-log")]
)
def test_a_missing_or_damaged_log_is_never_recreated(project, command, content, code):
    log = project.path / ".attest/log.db"
    log.unlink() if content is None else log.write_bytes(content)
    assert "backup" in project.refused(command, code)
    assert (log.read_bytes() if log.exists() else None) == content


def test_a_newer_log_is_left_alone(project):
    project.sql("PRAGMA user_version = 99")
    project.refused("check", "newer-format")


def test_a_future_time_is_refused(project):
    project.refused("record --type t --observed-at 2999-01-01", "future-time")


def test_a_dry_run_writes_nothing(project):
    project.attest(f"run -- {COMMAND}")
    assert project.json("verify --dry-run")["id"] is None and project.size() == 1
