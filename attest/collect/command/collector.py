"""Runs a command and observes how it ended, what it reported and what it built."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Any

from msgspec import structs

from attest.collect.command.process import ChildResult, interruption_message, run_child, signal_name
from attest.collect.command.products import CommandProducts
from attest.collect.command.workdir import WorkDir, prepare_command
from attest.collect.observation import Attachment, CollectorContext, Observation, announce_excluded
from attest.collect.redact import Redactor, secrets_in
from attest.errors import AttestError
from attest.model.collectors.command import STANDARD_OUTPUT, RunMethod
from attest.model.statements.predicates import Origin
from attest.model.times import format_duration
from attest.model.vocabulary import is_private_variable
from attest.subjects.worktree import Watch
from attest.wording import some_of

# What a command that the contract names gets without asking: enough to find programs and speak the locale.
MINIMAL_ENVIRONMENT = ("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TERM", "TZ", "LANG", "LC_ALL", "LC_CTYPE")
# What `timeout` returns, and what a shell adds to the number of a signal that ended a command.
TIMEOUT_STATUS = 124
_SIGNAL_STATUS_BASE = 128


def collect_run(method: RunMethod, context: CollectorContext) -> Observation:
    """Runs the command, and observes it. The evidence is about the tree as it was before the command ran.

    It refutes if the command ended badly, if a report holds a failure, or if a file that it should have written is
    missing or unreadable. Raises CannotStart if the command never ran.
    """
    _refuse_directory_outputs(method, context)
    environment = child_environment(method.env)
    redactor = context.redactor.with_secrets(secrets_in(environment))
    redactor = redactor.with_secrets(redactor.secrets_in_arguments(method.argv))
    named_by_contract = method.env is not None
    # The contract's own words go into every receipt anyway, and hiding part of them would spoil the match.
    recorded = method if named_by_contract else structs.replace(method, argv=tuple(redactor.arguments(method.argv)))
    with (
        context.tree.watch() as watch,
        prepare_command(method, context, watch, environment) as command,
        _stdout_spool(method) as spool,
    ):
        products = CommandProducts(method, context, command.workdir, redactor)
        subjects = [watch.subject] if context.subject is None else [context.subject, watch.subject]
        context.begin(subjects, recorded.captured())
        result = run_child(
            command.argv,
            command.workdir.cwd,
            command.environment,
            timeout=method.timeout,
            keep_stdin=not named_by_contract,
            echo=context.echo,
            spool=spool,
        )
        ended_at = datetime.now(UTC)
        if spool:
            spool.flush()
        products.gather(Path(spool.name) if spool else None)
        tree_changed = _check_tree(watch, command.workdir, products.by_products, context)

    problems = [*products.problems, *_exit_problems(result, method)]
    problems += [redactor.text(error.message) for error in products.errors]
    facts = {**_exit_facts(result, method, tree_changed), **products.facts, "problems": problems}
    printed = _printed_output(result, redactor, stdout_is_in_facts="json" in products.facts)
    return Observation(
        method=recorded.captured(),
        names=(*products.names, *method.own_names),
        subjects=[*subjects, *products.outputs],
        refutes=bool(problems),
        facts=facts,
        source=Origin("command", shlex.join(recorded.argv), locator=method.dir),
        observed_at=ended_at,
        attachments=[*printed, *products.attachments],
        built_from=watch.subject if products.outputs else None,
        read_error=products.errors[0] if products.errors else None,
        interrupted=result.interrupted_by is not None and not result.timed_out,
    )


def child_environment(named: Sequence[str] | None) -> dict[str, str]:
    """Returns the environment for a command. It never inherits attest's own keys and tokens.

    `named` is a contract's `env:` list, of NAME to pass a variable on and NAME=VALUE to set one. The command then gets
    only those and MINIMAL_ENVIRONMENT. With None it inherits everything else.
    """
    inheritable = {name: value for name, value in os.environ.items() if not is_private_variable(name)}
    if named is None:
        return inheritable
    passed_on = {name: inheritable[name] for name in (*MINIMAL_ENVIRONMENT, *named) if name in inheritable}
    assigned = dict(assignment.split("=", 1) for assignment in named if "=" in assignment)
    return passed_on | assigned


def _refuse_directory_outputs(method: RunMethod, context: CollectorContext) -> None:
    for output in method.output:
        if (context.root / method.dir / output).is_dir():
            raise AttestError("bad-usage", f"the output {output} is a directory", f"name its files, as '{output}/*'")


@contextmanager
def _stdout_spool(method: RunMethod) -> Iterator[IO[bytes] | None]:
    """Opens a temporary file for all of the standard output, if that is to be read as a report or as JSON."""
    if method.json_facts or STANDARD_OUTPUT in method.report:
        with tempfile.NamedTemporaryFile(prefix="attest-") as spool:
            yield spool
    else:
        yield None


def _check_tree(watch: Watch, workdir: WorkDir, by_products: list[Path], context: CollectorContext) -> bool:
    """Keeps the by-products out of the tree, and returns whether the command changed anything else, or may have.

    It never raises: whatever state the command left behind, its run must still be logged.
    """
    try:
        announce_excluded(watch.forget(by_products), context.notify)
        changed = sorted({*watch.changed(), *workdir.edited_files()})
    except (AttestError, OSError) as error:
        context.notify(f"cannot tell whether the command changed the tree: {error}")
        return True
    if not changed:
        return False
    remedy = "add them to .gitignore" if context.tree.repository else "write them elsewhere, or use git and ignore them"
    context.notify(
        f"the command changed the tree: {some_of(changed)}. The evidence is about the tree as it was before. "
        f"If these are by-products, {remedy}; then run the command again"
    )
    return True


def _exit_facts(result: ChildResult, method: RunMethod, tree_changed: bool) -> dict[str, Any]:
    return {
        "exit_code": _shell_status(result),
        "timed_out": result.timed_out,
        "signal": result.interrupted_by or result.killed_by,
        "duration_ms": round(result.seconds * 1000),
        "tree_changed": tree_changed,
        "isolation": method.isolation,
    }


def _printed_output(result: ChildResult, redactor: Redactor, *, stdout_is_in_facts: bool) -> list[Attachment]:
    streams = {"stdout": result.stdout, "stderr": result.stderr}
    if stdout_is_in_facts:
        del streams["stdout"]
    return [
        Attachment(name, redactor.text(excerpt.text()).encode(), "text/plain")
        for name, excerpt in streams.items()
        if excerpt.size
    ]


def _shell_status(result: ChildResult) -> int:
    """Returns the status as a shell would give it. An interrupted command never has 0, even if it exits cleanly."""
    if result.timed_out:
        return TIMEOUT_STATUS
    if result.killed_by:
        return _SIGNAL_STATUS_BASE + result.killed_by
    if result.interrupted_by and result.returncode == 0:
        return _SIGNAL_STATUS_BASE + result.interrupted_by
    return result.returncode


def _exit_problems(result: ChildResult, method: RunMethod) -> list[str]:
    """Says what was wrong with how the command ended, in at most one line."""
    if result.timed_out:
        return [f"timed out after {format_duration(timedelta(seconds=method.timeout or 0))}"]
    if result.interrupted_by:
        return [interruption_message(result.interrupted_by)]
    if result.killed_by:
        return [f"killed by {signal_name(result.killed_by)}"]
    if result.returncode == method.expect_exit:
        return []
    if method.expect_exit:
        return [f"exit {result.returncode}, not {method.expect_exit}"]
    return [f"exit {result.returncode}"]
