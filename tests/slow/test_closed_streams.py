"""A standard stream that cannot be written gives no traceback, and no status that stands for another verdict."""

import os
import subprocess
import sys

import pytest
from project import COMMAND

WAYS = ["closed", "full", "unread"]


def run_without(project, stream, way, line):
    """Runs attest with one of its streams broken, and returns its status and what it wrote to the other."""
    reader, writer = os.pipe()
    os.close(reader)
    redirection = {"closed": f"{stream}>&-", "full": f"{stream}>/dev/full", "unread": f"{stream}>&{writer}"}[way]
    command = ["bash", "-c", f"PYTHONUNBUFFERED= {sys.executable} -m attest {line} {redirection}"]
    with project.environment():
        done = subprocess.run(command, cwd=project.path, input=b"{}", capture_output=True, pass_fds=[writer])
    os.close(writer)
    printed = (done.stdout + done.stderr).decode()
    assert "Traceback" not in printed and "Exception ignored" not in printed and "internal-error" not in printed
    return done.returncode


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("line", ["--help", "check", "verify --json", "nonsense --json", "hook claude-code"])
def test_a_result_that_cannot_be_written_is_exit_2(project, way, line):
    assert run_without(project, 1, way, line) == 2


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("line", "status"), [("", 2), ("nonsense", 2), ("verify", 3), ("check", 0)])
def test_a_broken_standard_error_changes_no_status(project, way, line, status):
    assert run_without(project, 2, way, line) == status


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("stream", [1, 2])
def test_a_failure_is_logged_although_nobody_reads_its_output(project, stream, way):
    project.fail_tests()
    assert run_without(project, stream, way, f"run -- {COMMAND}") == 1
    project.attest("verify", 1)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("flags", "code", "status"), [("", 0, 0), ("", 7, 7), ("--json", 0, 2), ("--json", 7, 7)])
def test_run_keeps_its_commands_status(project, way, flags, code, status):
    assert run_without(project, 1, way, f"run --candidate {flags} -- sh -c 'echo output; exit {code}'") == status
