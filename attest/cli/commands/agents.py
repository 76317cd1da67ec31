"""start, hook and mcp."""

import shlex
from typing import Any

import click

from attest.cli import options, output
from attest.cli.fast_path import AGENTS, answer_event
from attest.errors import AttestError
from attest.files import shown

_risk = options.single("--risk", metavar="LEVEL", help="The run's risk, which the contract maps to a gate.")
_isolated = click.option("--isolated", is_flag=True, help="Run the checks in a clean copy, under bubblewrap.")
_hook_flags = options.several(options.contract, _risk, _isolated, options.signer("harness"), options.as_json)
_settings = options.single("--settings", metavar="FILE", help="[default: the agent's settings in this project]")


@click.command("start")
@click.option("--task", metavar="TEXT", required=True, help="What is to be done. Trials of one task share its name.")
@click.option("--actor", metavar="NAME", required=True, help="Who does it.")
@click.option("--agent-version", metavar="TEXT", help="The actor's version, for `compare`.")
@click.option("--input", "inputs", metavar="PATH", multiple=True, help="A file or directory to work from. Repeatable.")
@options.single("--began", metavar="TIME", help="For a run that is over, whose trace you will collect.")
@options.single("--run", metavar="ID", help="The run's id. [default: a new one]")
@options.several(_risk, options.scope, options.contract, options.signer("harness"), options.as_json)
def start_command(as_json: bool, **given: Any) -> None:
    """Begin a run, and print its id.

    It logs the task, the tree as it now is, the inputs' digests and the contract. With the id in ATTEST_RUN or
    --run, all that follows is scoped to the run, and judged by that contract.

    \b
    Example:
      attest start --task monthly-report --actor reporter --input data/may.csv --run nightly-7
    """
    from attest.workspace.capture import runs
    from attest.workspace.capture.signer import CaptureOptions

    request = CaptureOptions(**{name: given.pop(name) for name in ("signer", "scope", "run", "contract")})
    started = runs.start(options.open_site(), request, runs.RunOptions(**given))
    if as_json:
        output.say_json(started)
    else:
        output.notice(f"started; scope what follows with --run, or: export ATTEST_RUN={shlex.quote(started.run)}")
        output.say(started.run)


@click.group("hook")
def hook_command() -> None:
    """Sit inside an agent's loop: record its calls, deny forbidden ones, and check when it stops.

    \b
    Example:
      attest hook install claude-code
    """


@hook_command.command("install")
@click.argument("agent", type=click.Choice(AGENTS))
@click.option("--timeout", metavar="DURATION", default="15m", help="The limit for the check at a stop. [default: 15m]")
@options.several(_settings, _hook_flags)
def hook_install_command(agent: str, settings: str | None, timeout: str, as_json: bool, **flags: Any) -> None:
    """Add attest's hooks to an agent's settings.

    Other settings and hooks stay. Running it again changes nothing, but for the flags that you give.

    \b
    Example:
      attest hook install claude-code --contract git:origin/main:attest.yaml
    """
    from attest.agents import install
    from attest.agents.dialects import DIALECTS
    from attest.model.times import parse_duration

    workspace = options.open_site()
    # What would fail at every event is refused now.
    risks = workspace.contracts.load(flags["contract"]).risks
    workspace.signer(flags["signer"], workspace.config.trust())
    if risks and flags["risk"] not in (None, *risks):
        raise click.UsageError(f"The contract's risks are {', '.join(risks)}.")
    contract = flags["contract"]
    if contract is not None and (workspace.cwd / contract).is_file():
        contract = str((workspace.cwd / contract).resolve())
    named = {
        "--contract": contract,
        "--risk": flags["risk"],
        "--as": None if flags["signer"] == "harness" else flags["signer"],
    }
    program = install.own_command()
    command = [*program, "hook", agent, *(word for pair in named.items() if pair[1] for word in pair)]
    command += ["--isolated"] * flags["isolated"]
    path = workspace.cwd / settings if settings else workspace.root / DIALECTS[agent].settings
    changed = install.install(path, agent, command, max(1, round(parse_duration(timeout).total_seconds())))
    if program != ["attest"]:
        output.notice(f"the hooks name {program[0]}, since an agent may not have this environment on its PATH")
    if as_json:
        output.say_json({"settings": shown(path), "changed": changed, "command": command})
    else:
        output.say(f"{'installed in' if changed else 'already in'} {shown(path)}; {DIALECTS[agent].advice}")


@hook_command.command("uninstall")
@click.argument("agent", type=click.Choice(AGENTS))
@options.several(_settings, options.as_json)
def hook_uninstall_command(agent: str, settings: str | None, as_json: bool) -> None:
    """Take attest's hooks out of an agent's settings.

    \b
    Example:
      attest hook uninstall claude-code
    """
    from attest.agents import install
    from attest.agents.dialects import DIALECTS

    workspace = options.open_site(needs_workspace=False)
    path = workspace.cwd / settings if settings else workspace.root / DIALECTS[agent].settings
    changed = install.uninstall(path, agent)
    if as_json:
        output.say_json({"settings": shown(path), "changed": changed})
    else:
        output.say(f"{'removed from' if changed else 'not in'} {shown(path)}")


def _answer_event(**given: Any) -> int:
    return answer_event(click.get_current_context().info_name or "", **given)


for _agent in AGENTS:
    _help = f"Answer an event of {_agent}'s, given on standard input.\n\n\b\nExample:\n  attest hook {_agent}"
    hook_command.command(_agent, help=_help)(_hook_flags(lambda **given: _answer_event(**given)))


@click.command("mcp")
@options.several(options.gate, options.subject, options.run, options.contract, _isolated, options.signer("harness"))
@options.as_json
def mcp_command(isolated: bool, as_json: bool, **asked: Any) -> None:
    """Serve the contract and its checks to an agent, over MCP on standard input and output.

    The agent can see what is missing, run the checks, record a self-report and report a blocker. It cannot
    revoke anything, or choose a key. Needs the extra `mcp`.

    \b
    Example:
      attest mcp --contract git:origin/main:attest.yaml
    """
    from attest.workspace.verdicts.verify import VerifyOptions

    try:
        from attest.agents.mcp import build
    except ImportError:
        raise AttestError("missing-extra", "this needs the MCP SDK", "pip install 'attest-evidence[mcp]'") from None
    build(options.open_site(), VerifyOptions(**asked), isolated).run()
