"""From a requirement's `collect:` to the collector's parameters."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import structs

from attest.errors import AttestError, suggest
from attest.model.collectors.parameters import (
    FILE_METHODS,
    PLACEHOLDER,
    DiffMethod,
    Method,
    ReportMethod,
    RunMethod,
    map_strings,
)
from attest.model.contract import syntax as written
from attest.model.contract.syntax import CollectSpec, DiffSpec, RunSpec, listed
from attest.model.contract.types import Judge
from attest.model.times import parse_duration, parse_seconds
from attest.model.vocabulary import VARIABLE, check_variable, is_name

_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")


def load_method(spec: CollectSpec | str) -> Method:
    """A contract's collector. Raises AttestError without a place, which the caller knows."""
    method = _method(CollectSpec(diff=DiffSpec()) if isinstance(spec, str) else spec)
    map_strings(method.captured().parameters, _check_text)
    method.check_unfilled()
    if not method.scope_keys:
        method.check()
    return method


def typed_method(kind: str, parameters: Mapping[str, Any]) -> Method:
    """A collector from a command line or a program, which name its parameters as a contract does."""
    kinds = [each for each in CollectSpec.__struct_fields__ if each != RunMethod.kind]
    if kind not in kinds:
        raise AttestError("bad-usage", f"there is no collector '{kind}'", suggest(kind, kinds))
    try:
        given = {name: value for name, value in parameters.items() if value is not None}
        return _method(msgspec.convert({kind: given}, CollectSpec))
    except msgspec.ValidationError as error:
        hint = "give the keys that a contract gives this collector"
        raise AttestError("bad-usage", f"cannot collect {kind}: {error}", hint) from None


def _method(spec: CollectSpec) -> Method:
    named = {kind: each for kind, each in structs.asdict(spec).items() if each is not None}
    if len(named) != 1:
        kinds = ", ".join(CollectSpec.__struct_fields__)
        raise _refusal("'collect' names exactly one collector", f"choose from: {kinds}")
    kind, given = named.popitem()
    if kind == "run":
        return _run(given if isinstance(given, RunSpec) else RunSpec(given))
    if kind == "report":
        report = given if isinstance(given, written.ReportSpec) else written.ReportSpec(given)
        if not report.path:
            raise _refusal("'report' names no file", "give a path or a glob")
        return ReportMethod(listed(report.path), report.fail_on)
    if kind == "diff":
        return DiffMethod(given.base)
    if kind in FILE_METHODS:
        return FILE_METHODS[kind](**({"path": given} if isinstance(given, str) else structs.asdict(given)))
    from attest.model.contract.load_readbacks import read_back

    return read_back(kind, given)


def _run(spec: RunSpec) -> RunMethod:
    argv = split_command(spec.command) if isinstance(spec.command, str) else spec.command
    if not argv or not argv[0]:
        raise _refusal("the command is empty", "name a program to run")
    if re.match(f"{VARIABLE}=", argv[0]):
        raise _refusal(f"'{argv[0]}' is not a program", f"set variables with `env: [{argv[0]}]`")
    _refuse_scope_in_script(argv)
    env = [f"{name}={value}" for name, value in spec.env.items()] if isinstance(spec.env, dict) else spec.env
    names = [each.partition("=")[0] for each in env]
    for name in names:
        if not re.fullmatch(VARIABLE, name) or names.count(name) > 1:
            raise _refusal(f"'env' cannot list '{name}'", "list each variable once, as NAME or NAME=VALUE")
        check_variable(name)
    if spec.expect_exit > 255:
        raise _refusal("'expect_exit' is above 255", "give the status that the command should exit with")
    for path in map(posixpath.normpath, listed(spec.keep)):
        if path.split("/")[0] in ("", ".", ".."):
            raise _refusal(f"'keep' cannot list '{path}'", "list ignored paths inside the project, such as .venv")
    return RunMethod(
        argv=tuple(argv),
        dir=spec.dir,
        env=tuple(env),
        report=listed(spec.report),
        output=listed(spec.output),
        expect_exit=spec.expect_exit,
        timeout=parse_seconds(spec.timeout),
        output_digest=listed(spec.output_digest),
        json_facts=spec.json_facts,
        fail_on=spec.fail_on,
        isolation=spec.isolation,
        keep=listed(spec.keep),
        network=spec.network,
    )


def load_judge(spec: written.JudgeSpec) -> Judge:
    command = tuple(split_command(spec.command) if isinstance(spec.command, str) else spec.command)
    if not 0 < spec.min <= 1:
        raise _refusal("a judge's 'min' is above 0, and at most 1", "write it like 0.8")
    if spec.url is not None and (command or not spec.model or not re.fullmatch(r"https?://[^\s@?]+", spec.url)):
        raise _refusal("a judge has a 'command', or a plain HTTP 'url' with a 'model'", "put a token in 'bearer_env'")
    for name in (*(each.partition("=")[0] for each in spec.env), *filter(None, [spec.bearer_env])):
        check_variable(name)
    timeout = parse_duration(spec.timeout, bare_seconds=True).total_seconds()
    return Judge(spec.principal, spec.min, command, tuple(spec.env), spec.url, spec.model, spec.bearer_env, timeout)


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
    return AttestError("bad-usage", message, hint)
