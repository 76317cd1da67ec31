"""From a requirement's `collect:` to the collector's parameters."""

import posixpath
import re
import shlex
from itertools import pairwise

from attest.errors import AttestError
from attest.model.contract_file import CollectSpec, DiffSpec, FileSpec, ReportSpec, RunSpec, listed
from attest.model.methods import PLACEHOLDER, DiffMethod, FileMethod, Method, ReportMethod, RunMethod, map_strings
from attest.model.terms import is_name, is_private_variable
from attest.model.times import parse_duration

_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")


def load_method(spec: CollectSpec | str) -> Method:
    """Raises AttestError without a place, which the caller knows."""
    if isinstance(spec, str):
        spec = CollectSpec(diff=DiffSpec())
    methods: list[Method] = []
    if spec.run is not None:
        methods.append(_run(spec.run if isinstance(spec.run, RunSpec) else RunSpec(spec.run)))
    if spec.report is not None:
        paths = listed(spec.report.path if isinstance(spec.report, ReportSpec) else spec.report)
        if not paths:
            raise _refusal("'report' names no file", "give a path or a glob")
        methods.append(ReportMethod(paths))
    if spec.diff is not None:
        methods.append(DiffMethod(spec.diff.base))
    if spec.file is not None:
        methods.append(FileMethod(spec.file.path if isinstance(spec.file, FileSpec) else spec.file))
    if len(methods) != 1:
        kinds = ", ".join(CollectSpec.__struct_fields__)
        raise _refusal("'collect' names exactly one collector", f"choose from: {kinds}")
    map_strings(methods[0].captured().parameters, _check_text)
    return methods[0]


def _run(spec: RunSpec) -> RunMethod:
    argv = split_command(spec.command) if isinstance(spec.command, str) else spec.command
    if not argv or not argv[0]:
        raise _refusal("the command is empty", "name a program to run")
    if re.match(f"{_VARIABLE}=", argv[0]):
        raise _refusal(f"'{argv[0]}' is not a program", f"set variables with `env: [{argv[0]}]`")
    _refuse_scope_in_script(argv)
    env = [f"{name}={value}" for name, value in spec.env.items()] if isinstance(spec.env, dict) else spec.env
    names = [each.partition("=")[0] for each in env]
    for name in names:
        if not re.fullmatch(_VARIABLE, name) or names.count(name) > 1:
            raise _refusal(f"'env' cannot list '{name}'", "list each variable once, as NAME or NAME=VALUE")
        if is_private_variable(name):
            raise _refusal(f"{name} is never passed to a command", "remove it from 'env'")
    if spec.expect_exit > 255:
        raise _refusal("'expect_exit' is above 255", "give the status that the command should exit with")
    limit = None if spec.timeout is None else parse_duration(spec.timeout, bare_seconds=True).total_seconds()
    return RunMethod(
        tuple(argv), spec.dir, tuple(env), listed(spec.report), listed(spec.output), spec.expect_exit, limit
    )


def split_command(command: str) -> list[str]:
    # With no shell, `true && false` would run `true` with two arguments, and pass.
    unquoted = PLACEHOLDER.sub("", re.sub(_QUOTED, "", command.strip(), flags=re.DOTALL))
    if found := re.search(r"[|&;<>`\n]+|\$[({\w]\w*", unquoted):
        raise _refusal(
            f"the command holds {found[0]!r}, but runs without a shell",
            'use one requirement per command, or a shell: command: [sh, -ec, "…"]',
        )
    try:
        return shlex.split(command.replace("\\\n", ""))
    except ValueError as error:
        raise _refusal(f"cannot split the command: {str(error).lower()}", "write it as a list") from None


def _refuse_scope_in_script(argv: list[str]) -> None:
    shell = next((n for n, word in enumerate(argv) if posixpath.basename(word) in _SHELLS), len(argv))
    flag = next((n for n in range(shell, len(argv)) if re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", argv[n])), len(argv))
    # The script is the first word that is neither an option nor the name that follows `-o`.
    script = next(
        (
            word
            for before, word in pairwise(argv[flag:])
            if not (re.fullmatch(r"[-+][-a-zA-Z]*", word) or re.fullmatch(r"[-+][a-zA-Z]*[oO][a-zA-Z]*", before))
        ),
        "",
    )
    if found := PLACEHOLDER.search(script):
        raise _refusal(
            f"{found[0]} would become shell text here",
            f'pass it as a variable, `env: ["VALUE={found[0]}"]`, and use "$VALUE" in the script',
        )


def _check_text(text: str) -> None:
    if "\0" in text:
        raise _refusal("a parameter holds a NUL character", "remove it")
    if not all(map(is_name, PLACEHOLDER.findall(text))) or "${scope" in PLACEHOLDER.sub("", text):
        raise _refusal(f"'{text}' holds a malformed placeholder", "write it as ${scope.KEY}")


def _refusal(message: str, hint: str) -> AttestError:
    return AttestError("bad-contract", message, hint)
