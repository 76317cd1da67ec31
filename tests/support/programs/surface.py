"""Prints, as JSON, what the installed attest offers to programs: commands, flags and signatures.

It runs under each release, so it may use nothing of attest's but `python -m attest` and `attest.__all__`.
"""

import ast
import contextlib
import enum
import functools
import importlib
import inspect
import json
import re
import runpy
import sys
import typing
from unittest.mock import patch

import click

import attest


def root_command():
    """Returns the click group behind `attest`, by catching it as it starts."""
    with (
        patch.object(click.Command, "make_context", autospec=True, side_effect=SystemExit) as make_context,
        patch.object(sys, "argv", ["attest", "--help"]),
        contextlib.suppress(SystemExit),
    ):
        runpy.run_module("attest", run_name="__main__")
    return make_context.call_args.args[0]


def describe_parameter(parameter):
    default = parameter.default if isinstance(parameter.default, str | int | float) else None
    return {
        "required": parameter.required,
        "repeats": parameter.multiple or parameter.nargs == -1,
        "takes_value": not getattr(parameter, "is_flag", False),
        "choices": [str(choice) for choice in getattr(parameter.type, "choices", ())],
        "default": default or None,
    }


def commands(command, name="attest"):
    """Yields each command's whole name, with its parameters by flag or by position."""
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    parameters = {f"argument {position}": describe_parameter(argument) for position, argument in enumerate(arguments)}
    for option in command.params:
        if isinstance(option, click.Option):
            parameters |= {flag: describe_parameter(option) for flag in (*option.opts, *option.secondary_opts)}
    yield name, {"is_group": isinstance(command, click.Group), "parameters": parameters}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), f"{name} {child}")


def describe_default(parameter):
    if parameter.default is parameter.empty:
        return None
    return "a function" if callable(parameter.default) else repr(parameter.default)


def describe_signature(function):
    return [
        {
            "name": parameter.name,
            "kind": parameter.kind.name,
            "default": describe_default(parameter),
        }
        for parameter in inspect.signature(function).parameters.values()
    ]


@functools.cache
def imports_of(module):
    """Returns the module that each name is imported from, also under TYPE_CHECKING or inside a function."""
    statements = [node for node in ast.walk(ast.parse(inspect.getsource(module))) if isinstance(node, ast.ImportFrom)]
    return {alias.name: statement.module for statement in statements for alias in statement.names}


def classes_in(annotation, owner):
    """Yields the attest classes that an annotation in `owner` names."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        module = sys.modules[owner.__module__]
        for name in re.findall(r"\b[A-Z]\w+", annotation):
            home = importlib.import_module(imports_of(module).get(name, module.__name__))
            yield from classes_in(getattr(home, name, None), owner)
    elif inspect.isclass(annotation) and annotation.__module__.startswith("attest."):
        yield annotation
    elif typing.get_origin(annotation) is not typing.Literal:
        for argument in typing.get_args(annotation):
            yield from classes_in(argument, owner)


def members(path, value, parents=()):
    """Yields the path of everything that a program can reach from `value`, with its signature if it is a function.

    What a call returns is named by the way to it, as in `Workspace.cite.citations`, since its class may be renamed.
    """
    if not inspect.isclass(value):
        is_function = inspect.isfunction(value) or inspect.ismethod(value)
        yield path, describe_signature(value) if is_function else None
        function = value.fget if isinstance(value, property) else value
        if inspect.isfunction(function) or inspect.ismethod(function):
            for returned in classes_in(function.__annotations__.get("return"), function):
                yield from attributes(path, returned, parents)
        return
    yield path, None
    yield from attributes(path, value, parents)


def attributes(path, owner, parents):
    if owner in parents:
        return
    parents = (*parents, owner)
    if issubclass(owner, enum.Enum):
        yield from ((f"{path}.{member.name}={member.value}", None) for member in owner)
    for base in owner.__mro__:
        if not base.__module__.startswith("attest."):
            continue
        for name, annotation in inspect.get_annotations(base).items():
            if not name.startswith("_"):
                yield f"{path}.{name}", None
                for field_class in classes_in(annotation, base):
                    yield from attributes(f"{path}.{name}", field_class, parents)
        for name in vars(base):
            if not name.startswith("_") or name in ("__bool__", "__enter__", "__iter__", "__len__"):
                yield from members(f"{path}.{name}", getattr(owner, name), parents)


if __name__ == "__main__":
    python = {}
    for public_name in attest.__all__:
        python |= members(public_name, getattr(attest, public_name))
    print(json.dumps({"commands": dict(commands(root_command())), "python": python}))
