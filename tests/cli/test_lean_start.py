"""A frequent command loads no library that it does not use, since each one slows every start."""

import subprocess
import sys

HEAVY = {"attest.verify.judge", "click", "defusedxml", "ssl", "urllib3"}


def test_run_loads_no_heavy_library(project):
    command = [sys.executable, "-X", "importtime", "-m", "attest", "run", "--", "true"]
    printed = subprocess.run(command, cwd=project.path, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in printed.splitlines()}
    assert "msgspec" in loaded
    assert loaded & HEAVY == set()


def test_a_plain_command_is_read_without_the_parser():
    code = "import sys; from attest.collect.traces.shell.launchers import commands_in as read; read('pytest -q tests/')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'tree_sitter' not in sys.modules"], check=True)
