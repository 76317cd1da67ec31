"""init and demo."""

import click

from attest.cli import options, output


@click.command("init")
@click.option(
    "--template",
    metavar="NAME",
    help="code_change (the default), deployment, ui_validation, supply_chain, agent_task or cited_answer.",
)
@click.option("--origin", metavar="HOST", help="The log's name, as a host name. [default: a random one]")
@options.as_json
def init_command(template: str | None, origin: str | None, as_json: bool) -> None:
    """Set up a contract, keys and a log in this directory.

    Writes attest.yaml around the test command that it finds, unless there is one. Keys go to your
    configuration directory, or to ATTEST_KEYS. Running it again changes nothing.

    \b
    Example:
      attest init
    """
    from attest.workspace.setup.init import init

    workspace, made = init(origin=origin, template=template, notify=output.notice)
    workspace.close()
    if as_json:
        output.say_json(made)
        return
    written = f"runs {made.command}" if made.command else "written"
    about = written if made.contract_written else "kept as it was"
    output.say(f"contract   {made.contract}: {about}")
    output.say(f"log        {made.origin} in {made.workspace}" + ("" if made.created else ", already there"))
    output.say(f"keys       {made.keys}")
    for number, step in enumerate(made.next):
        output.say(f"{'then' if number else 'next':10} {step}")


@click.command("demo")
@click.option("--agents", is_flag=True, help="Play three agents that get the right result by luck.")
@options.as_json
def demo_command(agents: bool, as_json: bool) -> int:
    """Play a short story with the real commands, in a temporary folder.

    It needs git and no network, and touches nothing of yours.

    \b
    Example:
      attest demo
    """
    from attest.cli.demo.story import play

    steps = play(quiet=as_json, agents=agents)
    ok = all(step.exit_code == step.expected for step in steps)
    if as_json:
        output.say_json({"ok": ok, "steps": steps})
    return 0 if ok else 1
