"""How a command line is given attest's hooks. tests/slow/test_live_agents.py shows that the programs take them."""

import json
import shlex
from pathlib import Path

import pytest

from attest.agents.launch import why_no_hook_fired, with_hooks
from attest.errors import AttestError


@pytest.fixture
def launch(tmp_path):
    """Returns a function that prepares a command line for the project at the test's folder."""
    (tmp_path / "scratch").mkdir()

    def prepare(line, **variables):
        environment = {"HOME": str(Path.home()), "PATH": str(tmp_path), "ATTEST_SUPERVISOR": "/socket", **variables}
        return with_hooks(shlex.split(line), environment, tmp_path, tmp_path / "scratch")

    return prepare


@pytest.mark.parametrize(
    ("command", "agent", "flag"),
    [
        ("claude", "claude-code", "--settings"),
        ("/opt/bin/claude", "claude-code", "--settings"),
        ("npx -y @anthropic-ai/claude-code@2.1.358", "claude-code", "--settings"),
        ("npx -p @openai/codex codex", "codex", "--config"),
        ("npm exec -- codex", "codex", "--config"),
        ("npm exec @openai/codex --", "codex", "--config"),
        ("env A=1 timeout 1h node --no-warnings /x/codex.js", "codex", "--config"),
        ("node /x/node_modules/@github/copilot/npm-loader.js", "copilot", "--plugin-dir"),
        ("pnpm dlx @google/gemini-cli", "gemini", "task"),
        ("bunx opencode-ai@latest", "opencode", "task"),
        ("echo claude", None, "task"),
        ("node build.js claude", None, "task"),
        ("npx @openai/codex-lookalike", None, "task"),
    ],
)
def test_a_program_is_recognised_and_flags_go_right_after_it(launch, command, agent, flag):
    launched = launch(f"{command} task")
    words = shlex.split(command)
    assert launched.agent == agent
    assert launched.argv[: len(words) + 1] == [*words, flag] and launched.argv[-1] == "task"


def test_a_link_of_another_name_is_followed(launch, tmp_path):
    (tmp_path / "claude").touch(0o755)
    (tmp_path / "helper").symlink_to("claude")
    assert launch("helper").agent == "claude-code"


@pytest.mark.parametrize("given", ["--settings mine.json", "--settings=mine.json", """--settings '{"model": "m"}'"""])
def test_the_users_own_settings_flag_is_merged(launch, tmp_path, given):
    (tmp_path / "mine.json").write_bytes(b'\xef\xbb\xbf{"model": "m"}\r\n')
    _, flag, file, *rest = launch(f"claude {given} -p -- --settings").argv
    settings = json.loads(Path(file).read_text())
    assert (flag, rest) == ("--settings", ["-p", "--", "--settings"])
    assert settings["model"] == "m" and settings["env"]["ATTEST_SUPERVISOR"] == "/socket" and settings["hooks"]["Stop"]


def test_the_command_that_claude_code_prints_for_resuming_works(launch):
    first = launch("claude").argv
    Path(first[-1]).unlink()
    assert launch(shlex.join([*first, "--resume", "id"])).argv == [*first, "--resume", "id"]


def test_settings_that_cannot_be_added_to_are_refused(launch):
    with pytest.raises(AttestError, match=r"absent\.json, which does not exist"):
        launch("claude --settings absent.json")
    with pytest.raises(AttestError, match="OPENCODE_CONFIG_CONTENT"):
        launch("opencode", OPENCODE_CONFIG_CONTENT="[")


def test_opencodes_configuration_is_kept(launch):
    launched = launch("opencode", OPENCODE_CONFIG_CONTENT='{"plugin": ["theirs"], "url": "a//b"} // mine')
    config = json.loads(launched.variables["OPENCODE_CONFIG_CONTENT"])
    assert config["url"] == "a//b" and config["plugin"][0] == "theirs" and len(config["plugin"]) == 2


def test_gemini_keeps_its_home_where_the_installed_hooks_will_run(launch, project):
    project.attest("hook install gemini --settings ../.gemini/settings.json")
    assert launch("gemini", GEMINI_CLI_TRUST_WORKSPACE="true").variables == {}
    assert launch("gemini --skip-trust").variables.keys() == {"GEMINI_CLI_HOME"}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("claude --bare", "--bare skips hooks; leave that flag out"),
        ("env CLAUDE_CODE_SAFE_MODE=1 claude", "unset that variable"),
        ("codex --disable hooks", "a flag turns the feature `hooks` off"),
        ("gemini", "set GEMINI_CLI_TRUST_WORKSPACE=true"),
        ("opencode run --pure", "--pure skips plugins"),
        ("cursor-agent", "run `attest hook install cursor`"),
        ("./agent.sh", "does not know ./agent.sh as an agent"),
    ],
)
def test_silence_is_explained(launch, tmp_path, line, reason):
    (explanation,) = why_no_hook_fired(launch(line), tmp_path)
    assert reason in explanation
