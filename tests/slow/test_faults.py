"""Kills, failed writes and a clock that steps back, on real files. `make faults` leaves no step out."""

import json
import os
import subprocess
import sys

import pytest
from project import CHECKOUT, COMMAND, CONTRACT
from services import lacking, program

EVERYTHING = bool(os.environ.get("ALL_FAULTS"))
WORKS = ["append", "batch", "seal", "snapshot"]


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    if sys.platform != "linux":
        lacking("faults are injected only on Linux")
    built = tmp_path_factory.mktemp("shim") / "faults.so"
    subprocess.run(
        [program("cc"), "-shared", "-fPIC", "-o", built, CHECKOUT / "tests/support/programs/faults.c"], check=True
    )
    return built


@pytest.fixture
def spoiled(project, shim):
    def run(*arguments, code=0):
        command = [sys.executable, CHECKOUT / "tests/support/crashes.py", *map(str, arguments)]
        done = subprocess.run(command, cwd=project.path, env=os.environ | {"LD_PRELOAD": shim}, capture_output=True)
        assert done.returncode == code, (done.stdout + done.stderr).decode()
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize("work", WORKS)
@pytest.mark.parametrize("mode", ["kill", "torn"] if EVERYTHING else ["torn"])
def test_a_kill_at_each_step_loses_nothing_acknowledged(spoiled, work, mode):
    counts = spoiled("each_step", work, mode, 1 if EVERYTHING else 9)
    assert counts["killed"] >= counts["steps"] - 2 > 10 and 0 < counts["unacknowledged"] < counts["steps"]


@pytest.mark.parametrize("work", WORKS if EVERYTHING else WORKS[2:])
@pytest.mark.parametrize("mode", ["full", "lost", "saved"])
def test_a_write_that_fails_loses_nothing_acknowledged(spoiled, work, mode):
    counts = spoiled("each_step", work, mode, 1 if EVERYTHING else 30)
    # A capture whose first write fails tries again with less.
    assert counts["killed"] == 0 and counts["unacknowledged"] + counts["cut_down"] > 3


def test_an_init_that_was_killed_can_be_run_again_or_says_how(spoiled):
    hints = spoiled("each_step_of_init", 1 if EVERYTHING else 4)
    assert "" in hints and any(hints) and all("`attest init` was interrupted" in hint for hint in hints if hint)


def test_kills_at_random_moments(spoiled):
    kills = spoiled("random_kills", 1000 if EVERYTHING else 60)

    def distinct(way, field):
        return {kill[field] for kill in kills if kill["way"] == way}

    # The kills were spread: over the code, over the system calls, and over how much had been handed out.
    lines = distinct("kill_between_lines", "place")
    assert len(lines) >= 12 and len({line.partition(":")[0] for line in lines}) >= 5, lines
    assert len(distinct("kill_in_a_system_call", "place")) >= 12
    for way in ("kill_between_lines", "kill_in_a_system_call", "kill_from_outside"):
        assert len(distinct(way, "acknowledged")) >= 3, way


@pytest.mark.parametrize("work", WORKS)
def test_all_is_synced_before_an_id_is_handed_out(spoiled, work):
    """A kill leaves the system's cache as it is. A power cut does not, so the order of the calls is held too."""
    unsynced = set()
    for call, _, path in (line.partition(" ") for line in spoiled("calls_before_the_answer", work)):
        if path == "/log.db-wal" or call == "rename":
            assert not any(".draft" in name for name in unsynced)
        if path == "/log.db-wal":
            assert unsynced <= {path}
        if call == "sync":
            unsynced.discard(path)
        elif call != "unlink" and path != "/log.db-shm":
            unsynced.add(path if call == "write" else path.rpartition("/")[0])
    assert (unsynced, call, path) == (set(), "sync", "/log.db-wal") or (unsynced, path) == (set(), "")


def test_an_audit_never_passes_what_it_could_not_read(spoiled):
    *failing_reads, clean = spoiled("each_read")
    assert clean and len(failing_reads) > 10 and not any(failing_reads)


def test_an_audit_finds_each_page_that_is_wiped(project):
    for number in range(6):
        project.attest(f"check --scope n={number}")
    log = project.path / ".attest/log.db"
    whole, size = log.read_bytes(), project.sql("PRAGMA page_size")[0][0]
    assert project.sql("PRAGMA freelist_count") == [(0,)]
    for start in range(0, len(whole), size):
        for spoilt in (whole[:start] + bytes(size) + whole[start + size :], whole[:start]):
            log.write_bytes(spoilt)
            assert project.attest("log audit", None).code in (2, 6), start


class TestAClockThatStepsBack:
    def test_appends_go_on_and_a_later_failure_is_not_cancelled(self, project, spoiled):
        project.contract(f"on_conflict: latest{CONTRACT}")
        project.attest(f"run -- {COMMAND}")
        project.fail_tests()
        spoiled("with_the_clock_shifted", -3600, "check", "--json", code=1)
        project.attest("verify", 4)
        project.attest("log audit")
        project.attest("replay --all")

    def test_stale_evidence_does_not_become_fresh(self, project, spoiled):
        project.contract(f"freshness: {{max_age: 10m}}{CONTRACT}")
        spoiled("with_the_clock_shifted", -3600, "check", "--json")
        assert project.evidence()[0]["reason"] == "stale"
        for flags in ((), ("--dry-run",)):
            refusal = spoiled("with_the_clock_shifted", -3590, "verify", "--json", *flags, code=2)["error"]
            assert refusal["code"] == "future-time" and "clock" in refusal["hint"]

    def test_nor_where_no_verdict_was_logged_meanwhile(self, project, spoiled):
        project.contract(f"freshness: {{max_age: 10m}}{CONTRACT}")
        spoiled("with_the_clock_shifted", -3600, "run", "--json", "--", *COMMAND.split())
        project.attest("record --type note --candidate")
        assert spoiled("with_the_clock_shifted", -3590, "verify", "--json", code=2)["error"]["code"] == "future-time"
