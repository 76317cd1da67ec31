"""What becomes of a command's processes when it is cancelled or ends, and when nobody reads attest's output."""

import os
import pty
import select
import signal
import sys

import pytest
from project import COMMAND
from services import eventually, need_sandbox

# Each step holds the pipe `alive` open. One detaches, one has a session of its own, and one ignores every signal.
STEPS = """
exec 3>../alive
(setsid sh -c 'echo >&3; exec sleep 200' >/dev/null 2>&1 &)
setsid sh -c 'echo >&3; exec sleep 200' &
sh -c 'trap "" TERM INT HUP; echo >&3; exec sleep 200' &
sh -c 'echo >&3; exec sleep 200'
touch ../went-on
"""


def default_signals():
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.skipif(sys.platform != "linux", reason="a detached process is found through /proc")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_cancelled_command_ends_with_all_its_children(project, tmp_path, number):
    os.mkfifo(tmp_path / "alive")
    project.write("tests.sh", STEPS)
    with (
        project.start(f"run -- {COMMAND}", preexec_fn=default_signals) as process,
        open(tmp_path / "alive", "rb") as alive,
    ):
        assert alive.read(4) == b"\n" * 4
        process.send_signal(number)
        process.communicate()
        # It is readable only once no process holds the other end.
        assert select.select([alive], [], [], 0)[0]
    assert process.returncode == 128 + number
    assert not (tmp_path / "went-on").exists()


@pytest.mark.parametrize("flags", [[], ["--timeout", "10m"]])
def test_a_command_keeps_the_terminal(project, flags):
    script = "read answer </dev/tty; test $answer = yes"
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(project.path)
        os.execv(sys.executable, [sys.executable, "-m", "attest", "run", *flags, "--", "sh", "-c", script])
    os.write(terminal, b"yes\n")
    assert os.waitpid(pid, 0)[1] == 0
    os.close(terminal)


def test_a_service_lives_on_and_can_print(real, tmp_path):
    os.mkfifo(tmp_path / "request")
    real.write("tests.sh", "(cat ../request; seq 100000 && seq 100000 >&2 && touch ../served) &")
    assert "left a process running" in real.attest(f"run -- {COMMAND}").err
    (tmp_path / "request").write_text("")
    eventually((tmp_path / "served").stat)


@pytest.mark.parametrize("how", ["reader gone", "closed"])
def test_closed_output_does_not_change_the_result(project, how):
    project.write("tests.sh", "seq 100000; seq 100000 >&2; touch new; exit 7")
    close = (lambda: os.closerange(0, 3)) if how == "closed" else None
    with project.start(f"run -- {COMMAND}", preexec_fn=close) as process:
        process.stdout.close()
        process.stderr.close()
    assert process.returncode == 7
    assert project.json("list")["entries"][0]["summary"] == "exit 7"


@pytest.mark.parametrize(
    ("check", "settings", "seen"),
    [
        ("check", "", "ignored keys"),
        ("check --isolated --no-sandbox", "", "keys"),
        ("check --isolated", "", ""),
        ("check", ", isolation: sandbox", ""),
        ("check", ", isolation: sandbox, keep: [ignored]", "ignored"),
    ],
)
def test_a_judge_is_isolated_like_any_command(project, check, settings, seen):
    need_sandbox()
    project.write(".gitignore", "ignored\n")
    project.write("ignored", "")
    project.write(
        "judge.sh",
        """
        grep -q claim || exit 1
        seen=$(test -e ignored && echo ignored; ls "$1"/*.key >/dev/null 2>&1 && echo keys)
        echo '{"score": 1, "reason": "saw ['$seen']"}'
        """,
    )
    project.attest("key generate judge --role independent")
    keys = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "attest/keys")
    project.contract(f"""
        claims:
          works:
            says: It works
            required:
              - type: command
                collect: {{run: {{command: "true"{settings}}}}}
                judge: {{principal: judge, min: 0.8, command: [sh, judge.sh, {keys}]}}
        """)
    assert f"saw [{seen}]" in project.attest(check).out
