"""Runs a command and observes how it ended, what it reported and what it built."""

import os
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec import structs

from attest.collect import globs as paths
from attest.collect.command.process import Ending, interruption, run_child, signal_name
from attest.collect.command.workdir import WorkDir, room_for
from attest.collect.observation import Attachment, CollectorContext, Observation
from attest.collect.redact import Redactor, secrets_in
from attest.errors import AttestError
from attest.model.collectors.parameters import STANDARD_OUTPUT, RunMethod
from attest.model.statements.predicates import Origin
from attest.model.statements.subject import Subject
from attest.model.times import format_duration
from attest.model.vocabulary import is_private_variable
from attest.subjects.resolve import file_subject, subject_named_in
from attest.subjects.worktree import Watch
from attest.wire.text import valid_unicode
from attest.wording import some_of

# What a command that the contract names gets without asking: enough to find programs and speak the locale.
MINIMAL_ENVIRONMENT = (*("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TERM", "TZ"), *("LANG", "LC_ALL", "LC_CTYPE"))
TIMEOUT_STATUS = 124
# File times come from a coarser clock than ours.
_CLOCK_TICK_SECONDS = 0.02


def collect_run(method: RunMethod, context: CollectorContext) -> Observation:
    for output in method.output:
        if (context.root / method.dir / output).is_dir():
            raise AttestError("bad-usage", f"the output {output} is a directory", f"name its files, as '{output}/*'")
    environment = child_environment(method.env)
    redactor = context.redactor.knowing(secrets_in(environment))
    redactor = redactor.knowing(redactor.secrets_in_arguments(method.argv))
    named = method.env is not None
    spools = method.json_facts or STANDARD_OUTPUT in method.report
    with (
        context.tree.watch() as watch,
        room_for(method, context, watch, environment) as room,
        tempfile.NamedTemporaryFile(prefix="attest-") if spools else nullcontext() as spool,
    ):
        left = _Traces(method, context, room, redactor)
        ending = run_child(
            room.argv,
            room.cwd,
            room.environment,
            timeout=method.timeout,
            keep_stdin=not named,
            echo=context.echo,
            spool=spool and spool.file,
        )
        ended_at = datetime.now(UTC)
        if spool:
            spool.flush()
        left.gather(Path(spool.name) if spool else None)
        tree_changed = _look_at_tree(watch, room, left.by_products, context)
    problems = [*left.problems, *_ending_problems(ending, method), *(redactor.text(e.message) for e in left.troubles)]
    facts: dict[str, Any] = {
        "exit_code": _shell_status(ending),
        "timed_out": ending.timed_out,
        "signal": ending.interrupted or (-ending.returncode if ending.returncode < 0 else None),
        "duration_ms": round(ending.seconds * 1000),
        "tree_changed": tree_changed,
        "isolation": method.isolation,
    }
    printed = [
        Attachment(name, redactor.text(stream.text()).encode(), "text/plain")
        for name, stream in (("stdout", ending.stdout), ("stderr", ending.stderr))
        if stream.size and not (name == "stdout" and "json" in left.facts)
    ]
    # The contract's own words go into every receipt anyway, and hiding part of them would spoil the match.
    recorded = method if named else structs.replace(method, argv=tuple(redactor.arguments(method.argv)))
    return Observation(
        method=recorded.captured(),
        names=(*left.names, *method.own_names),
        subjects=[*filter(None, [context.subject]), watch.subject, *left.outputs],
        refutes=bool(problems),
        facts={**facts, **left.facts, "problems": problems},
        source=Origin("command", shlex.join(recorded.argv), locator=method.dir),
        observed_at=ended_at,
        attachments=[*printed, *left.attachments],
        built_from=watch.subject if left.outputs else None,
        trouble=left.troubles[0] if left.troubles else None,
    )


def child_environment(named: Sequence[str] | None) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not is_private_variable(name)}
    if named is None:
        return environment
    allowed = {name: environment[name] for name in (*MINIMAL_ENVIRONMENT, *named) if name in environment}
    return allowed | dict(each.split("=", 1) for each in named if "=" in each)


class _Traces:
    """What a command leaves behind. Made before it starts; whatever cannot be read afterwards is a trouble."""

    def __init__(self, method: RunMethod, context: CollectorContext, room: WorkDir, redactor: Redactor) -> None:
        self._method = method
        self._notify = context.notify
        self._room = room
        self._redactor = redactor
        self._before = paths.Before((*method.report, *method.output, *method.output_digest), room.cwd)
        self._started = time.time() - _CLOCK_TICK_SECONDS
        self.names: tuple[str, ...] = ()
        self.facts: dict[str, Any] = {}
        self.problems: list[str] = []
        self.troubles: list[AttestError] = []
        self.attachments: list[Attachment] = []
        self.outputs: list[Subject] = []
        # Files that are there only for attest to read, and are to stay out of the tree.
        self.by_products: list[Path] = []

    def gather(self, stdout: Path | None) -> None:
        if self._method.report:
            self._read_reports(stdout)
        if self._method.json_facts and stdout:
            self._read_json(stdout)
        if self._method.builds:
            self._read_outputs()

    def _read_reports(self, stdout: Path | None) -> None:
        from attest.collect.reports.collector import screenshot_loader
        from attest.collect.reports.reader import Reports

        def is_new(path: Path) -> bool:
            return self._room.holds(path) and path.stat().st_mtime >= self._started

        reports = Reports(self._redactor, self._method.fail_on, screenshot_loader(self._room.cwd, is_new))
        patterns = [each for each in self._method.report if each != STANDARD_OUTPUT]
        if stdout and STANDARD_OUTPUT in self._method.report:
            with self._noting():
                reports.read(stdout, "stdout")
        for path in self._written(patterns, "report"):
            with self._noting():
                # A file that was there before and is no report may be source, which must stay in the tree.
                self.by_products += [] if self._before.had(path) else [path]
                reports.read(path, self._name(path))
                self.by_products.append(path)
        self.names, self.problems = reports.names, reports.problems()
        self.facts |= reports.facts()
        self.attachments += reports.attachments

    def _read_json(self, stdout: Path) -> None:
        from attest.collect import json_facts as jsonfacts

        try:
            with stdout.open("rb") as file:
                self.facts["json"] = self._redactor.value(jsonfacts.json_facts(file.read(jsonfacts.MAX_BYTES + 1)))
        except ValueError as error:
            hint = "have it print one small JSON value, and nothing else, on standard output"
            self.troubles.append(AttestError("bad-facts", f"cannot read the command's output as JSON: {error}", hint))

    def _read_outputs(self) -> None:
        for path in self._written(self._method.output, "output"):
            with self._noting():
                self.outputs.append(file_subject(self._room.hand_back(path), self._name(path)))
        for path in self._written(self._method.output_digest, "output"):
            with self._noting():
                image = subject_named_in(path)
                self.outputs.append(Subject(self._redactor.text(image.name), image.digest))
                self.by_products.append(self._room.hand_back(path))
        self.facts["outputs"] = {each.name: each.hex for each in self.outputs}

    def _written(self, patterns: Sequence[str], what: str) -> list[Path]:
        files: list[Path] = []
        for pattern in patterns:
            written, old = self._before.split(pattern, dated=what == "report")
            files += filter(self._room.holds, written)
            cause = None
            if not written:
                cause = "is left over from before; this run did not write it" if old else "was not written"
            elif not all(map(self._room.holds, written)):
                cause = "lies outside the clean copy"
            elif old:
                self._notify(f"not counted, since this run did not write them: {some_of([p.name for p in old])}")
            if cause:
                hint = f"have the command write it anew on every run, or correct the {what}'s path"
                self.troubles.append(AttestError(f"missing-{what}", f"the {what} {pattern} {cause}", hint))
        return paths.distinct(files)

    def _name(self, path: Path) -> str:
        return valid_unicode(os.path.relpath(path, self._room.cwd))

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except AttestError as error:
            self.troubles.append(error)
        except MemoryError:
            self.troubles.append(AttestError("too-large", "there is not enough memory for a report", "split it"))
        except OSError as error:
            self.troubles.append(AttestError("io-error", str(error), "check free space and permissions"))


def _look_at_tree(watch: Watch, room: WorkDir, by_products: list[Path], context: CollectorContext) -> bool:
    """Never raises: whatever state the command left behind, its run must still be logged."""
    try:
        context.announce_excluded(watch.forget(by_products))
        changed = sorted({*watch.changed(), *room.edited()})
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
        return [interruption(ending.interrupted)]
    if ending.returncode < 0:
        return [f"killed by {signal_name(-ending.returncode)}"]
    if ending.returncode != method.expect_exit:
        return [f"exit {ending.returncode}" + (f", not {method.expect_exit}" if method.expect_exit else "")]
    return []
