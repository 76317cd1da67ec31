"""Walks the command line's tree of commands."""

import click

from attest.cli.registry import attest


def commands(group=attest, path=()):
    """Yields the full name and the object of every command and group."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield " ".join((*path, name)), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
