"""A workspace that is copied, moved, restored or read-only."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from project import Project

from attest import AttestError, Workspace
from attest.log.sqlite import SqliteStore

RECORD = "record --type note"


def last_signed_file():
    (path,) = Path.home().glob(".config/attest/keys/logs/*/last-signed.json")
    return path


def test_the_copy_that_falls_behind_runs_and_signs_nothing(project, tmp_path):
    copy = project.copy_to(tmp_path / "copy")
    project.attest(RECORD)
    for line in ("run -- touch ../ran", "check", "verify", "verify --dry-run", RECORD):
        assert str(project.path) in copy.refused(line, "log-forked")
    assert not (tmp_path / "ran").exists()
    copy.attest("log audit")
    project.attest("check")


def test_a_copy_can_have_a_log_of_its_own(project, tmp_path):
    copy = project.copy_to(tmp_path / "copy")
    project.attest(RECORD)
    assert "attest init" in copy.refused("check", "log-forked")
    shutil.move(copy.path / ".attest", tmp_path / "away")
    copy.attest("init")
    copy.attest("check")


def test_a_moved_workspace_goes_on(project, tmp_path):
    project.attest(RECORD)
    Project(project.path.rename(tmp_path / "moved")).attest("check")


def test_after_resuming_it_is_the_other_copy_that_is_refused(project, tmp_path):
    backup = project.copy_to(tmp_path / "backup")
    project.attest(RECORD)
    assert "attest log resume" in backup.refused(RECORD, "log-forked")
    assert [backup.json("log resume")["abandoned"] for _ in range(2)] == [1, None]
    backup.attest(RECORD)
    project.refused(RECORD, "log-forked")


@pytest.mark.parametrize("left", ["older", "torn", "empty"])
def test_a_crash_before_the_checkpoint_is_recorded_refuses_nothing(project, tmp_path, left):
    project.attest(RECORD)
    copy = project.copy_to(tmp_path / "copy")
    older = last_signed_file().read_bytes()
    project.attest(RECORD)
    last_signed_file().write_bytes({"older": older, "torn": older[:50] + b"\xff", "empty": b""}[left])
    project.attest(RECORD)
    copy.refused(RECORD, "log-forked")


def forbid_writing(monkeypatch, project):
    """Makes the workspace look read-only, even to root."""
    access, directory = os.access, project.path / ".attest"

    def without_writing(path, mode):
        return access(path, mode) and not (mode & os.W_OK and Path(path).is_relative_to(directory))

    monkeypatch.setattr(os, "access", without_writing)


@pytest.mark.parametrize("left_over", [(), ("-wal",), ("-wal", "-shm")])
def test_a_read_only_log_shows_every_commit_and_takes_none(project, tmp_path, monkeypatch, left_over):
    with closing(sqlite3.connect(project.path / ".attest/log.db")) as holder:
        if left_over:
            holder.execute("SELECT * FROM head").fetchall()
        verdict = project.json("check")["id"]
        backup = project.copy_to(tmp_path / "backup")
    for suffix in {"-wal", "-shm"} - set(left_over):
        (backup.path / f".attest/log.db{suffix}").unlink(missing_ok=True)
    files = sorted(backup.path.glob(".attest/*"))
    forbid_writing(monkeypatch, backup)
    assert backup.json("log audit")["size"] == project.size()
    for line in ("list", f"show {verdict}", "replay --all"):
        assert backup.attest(line).out
    assert sorted(backup.path.glob(".attest/*")) == files
    for line in ("run -- touch ../ran", "verify", "start --task t --actor a", RECORD):
        assert "read-only" in backup.refused(line, "log-unavailable")
    assert not (tmp_path / "ran").exists()


def test_a_reader_without_locks_notices_a_writer(project, monkeypatch):
    with monkeypatch.context() as read_only:
        forbid_writing(read_only, project)
        reading = Workspace.open(project.path)
    with reading:
        assert reading.audit().size == 0
        project.attest(RECORD)
        assert reading.audit().size == 1


def test_a_write_during_a_read_without_locks_spoils_that_read(project, monkeypatch):
    with monkeypatch.context() as read_only:
        forbid_writing(read_only, project)
        store = SqliteStore(project.path / ".attest/log.db")
    with closing(store), pytest.raises(AttestError, match="written to while it was being read"), store.transaction():
        project.attest(RECORD)


def test_keys_from_a_variable_are_guarded_too(project, tmp_path):
    (directory,) = Path.home().glob(".config/attest/keys/logs/*")
    keys = "".join((directory / name).read_text() for name in ("checkpoint.key", "seal.key"))
    shutil.rmtree(directory.parent)
    copy = project.copy_to(tmp_path / "copy")
    project.variables["ATTEST_LOG_KEYS"] = copy.variables["ATTEST_LOG_KEYS"] = keys
    project.attest(RECORD)
    copy.refused(RECORD, "log-forked")
