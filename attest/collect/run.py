"""Runs a command and observes how it ended, what it reported and what it built."""

import os
import shlex
import signal
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from attest.collect import paths
from attest.collect.observation import Attachment, Context, Observation
from attest.collect.process import Ending, Sink, run_child
from attest.collect.redact import Redactor, secrets_in
from attest.errors import AttestError
from attest.model.methods import RunMethod
from attest.model.predicates import Origin
from attest.model.subject import Subject
from attest.model.terms import is_private_variable, some_of
from attest.model.times import format_duration
from attest.subjects.resolve import file_subject
from attest.subjects.worktree import Watch
from attest.wire.text import valid_unicode

if TYPE_CHECKING:
    from attest.collect.report import Reports

# What a command that the contract names gets without asking: enough to find programs and speak the locale.
MINIMAL_ENVIRONMENT = (*("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TERM", "TZ"), *("LANG", "LC_ALL", "LC_CTYPE"))
TIMEOUT_STATUS = 124


def collect_run(method: RunMethod, context: Context, echo: tuple[Sink, Sink] | None = None) -> Observation:
    cwd = Path(os.path.normpath(context.root / method.dir))
    for output in method.output:
        if (cwd / output).is_dir():
            raise AttestError("bad-usage", f"the output {output} is a directory", f"name its files, as '{output}/*'")
    environment = child_environment(method.env)
    redactor = context.redactor.knowing(secrets_in(environment))
    redactor = redactor.knowing(redactor.secrets_in_arguments(method.argv))
    named = method.env is not None
    with context.tree.watch() as watch:
        before = paths.Before((*method.report, *method.output), cwd)
        ending = run_child(method.argv, cwd, environment, timeout=method.timeout, keep_stdin=not named, echo=echo)
        ended_at = datetime.now(UTC)
        report_files, troubles = _written(before, method.report, "report", context)
        output_files, unbuilt = _written(before, method.output, "output", context)
        reports = _read_reports(report_files, redactor, cwd, troubles) if method.report else None
        outputs = _hash_outputs(output_files, cwd, unbuilt)
        tree_changed = _look_at_tree(watch, report_files, context)
    troubles += unbuilt
    problems = [*_ending_problems(ending, method), *(redactor.text(each.message) for each in troubles)]
    facts: dict[str, Any] = {
        "exit_code": _shell_status(ending),
        "timed_out": ending.timed_out,
        "signal": ending.interrupted or (-ending.returncode if ending.returncode < 0 else None),
        "duration_ms": round(ending.seconds * 1000),
        "tree_changed": tree_changed,
    }
    attachments = [
        Attachment(name, redactor.text(stream.text()).encode(), "text/plain")
        for name, stream in (("stdout", ending.stdout), ("stderr", ending.stderr))
        if stream.size
    ]
    if reports is not None:
        facts |= reports.facts()
        attachments += reports.attachments
        problems = [*reports.problems(), *problems] if reports.attachments else problems
    if method.output:
        facts["outputs"] = {each.name: each.hex for each in outputs}
    # The contract's own words go into every receipt anyway, and hiding part of them would spoil the match.
    recorded = method if named else structs.replace(method, argv=tuple(redactor.arguments(method.argv)))
    return Observation(
        method=recorded.captured(),
        names=method.names,
        subjects=[context.subject or watch.subject, *outputs],
        refutes=bool(problems),
        facts={**facts, "problems": problems},
        source=Origin("command", shlex.join(recorded.argv), locator=method.dir),
        observed_at=ended_at,
        attachments=attachments,
        built_from=watch.subject if outputs else None,
        trouble=troubles[0] if troubles else None,
    )


def child_environment(named: Sequence[str] | None) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not is_private_variable(name)}
    if named is None:
        return environment
    allowed = {name: environment[name] for name in (*MINIMAL_ENVIRONMENT, *named) if name in environment}
    return allowed | dict(each.split("=", 1) for each in named if "=" in each)


def _written(
    before: paths.Before, patterns: Sequence[str], what: str, context: Context
) -> tuple[list[Path], list[AttestError]]:
    files: list[Path] = []
    troubles = []
    for pattern in patterns:
        written, old = before.split(pattern)
        files += written
        if not written:
            cause = "is left over from before; this run did not write it" if old else "was not written"
            hint = f"have the command write it anew on every run, or correct the {what}'s path"
            troubles.append(AttestError(f"missing-{what}", f"the {what} {pattern} {cause}", hint))
        elif old:
            context.notify(f"not counted, since this run did not write them: {some_of([p.name for p in old])}")
    return paths.distinct(files), troubles


def _read_reports(files: list[Path], redactor: Redactor, cwd: Path, troubles: list[AttestError]) -> "Reports":
    from attest.collect.report import Reports

    reports = Reports(redactor, cwd)
    for path in files:
        try:
            reports.read(path)
        except AttestError as error:
            troubles.append(error)
    return reports


def _hash_outputs(files: list[Path], cwd: Path, troubles: list[AttestError]) -> list[Subject]:
    outputs = []
    for path in files:
        try:
            outputs.append(file_subject(path, os.path.relpath(path, cwd)))
        except AttestError as error:
            troubles.append(error)
    return outputs


def _look_at_tree(watch: Watch, reports: list[Path], context: Context) -> bool:
    """Never raises: whatever state the command left behind, its run must still be logged."""
    try:
        for path in watch.forget(reports):
            context.notify(f"added {valid_unicode(path)} to .git/info/exclude, so that it does not change the tree")
        changed = watch.changed()
    except (AttestError, OSError) as error:
        context.notify(f"cannot tell whether the command changed the tree: {error}")
        return True
    if changed:
        ignore = (
            "add them to .gitignore" if context.tree.repository else "write them elsewhere, or use git and ignore them"
        )
        context.notify(
            f"the command changed the tree: {some_of(changed)}. The evidence is about the tree as it was before. "
            f"If these are by-products, {ignore}; then run the command again"
        )
    return bool(changed)


def _shell_status(ending: Ending) -> int:
    if ending.timed_out:
        return TIMEOUT_STATUS
    if ending.returncode < 0:
        return 128 - ending.returncode
    return 128 + ending.interrupted if ending.interrupted and not ending.returncode else ending.returncode


def _ending_problems(ending: Ending, method: RunMethod) -> list[str]:
    if ending.timed_out:
        return [f"timed out after {format_duration(timedelta(seconds=method.timeout or 0))}"]
    if ending.interrupted:
        return [f"interrupted by {_signal_name(ending.interrupted)}"]
    if ending.returncode < 0:
        return [f"killed by {_signal_name(-ending.returncode)}"]
    if ending.returncode != method.expect_exit:
        return [f"exit {ending.returncode}" + (f", not {method.expect_exit}" if method.expect_exit else "")]
    return []


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
