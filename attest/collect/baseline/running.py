"""Runs a suite in a clean copy that is put together from two trees."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import structs

from attest.collect.baseline.kept_builds import place_for_copy
from attest.collect.command.collector import child_environment, stdout_spool
from attest.collect.command.process import run_child
from attest.collect.command.products import CommandProducts
from attest.collect.command.suites import suite_run_of
from attest.collect.command.time_limit import OutOfTime
from attest.collect.command.workdir import CleanWorkDir, Surroundings
from attest.collect.observation import CollectorContext
from attest.collect.suite_run import SuiteRun
from attest.errors import AttestError
from attest.model.collectors.command import STANDARD_OUTPUT, RunMethod
from attest.model.contract.conduct_rules import path_matcher
from attest.subjects.touches import Touches

_PROGRESS_SECONDS = 20
# By default one file that cannot be imported stops pytest from running any test, and so hides what the others do.
_RUN_EVERY_TEST = "--continue-on-collection-errors --maxfail=0"

# Writes a tree's files to a folder, and returns their paths.
WriteTree = Callable[[Path], list[str]]


class NotRun(Exception):
    """A suite gave no answer. The message has the cause and the remedy."""

    def __init__(self, message: str, *, interrupted: bool = False) -> None:
        super().__init__(message)
        self.message = message
        self.interrupted = interrupted


def run_in_copy(
    suite: RunMethod, write_tree: WriteTree, context: CollectorContext, label: str, *, shares_builds: bool
) -> SuiteRun:
    """Runs a suite on the files that `write_tree` writes, and shows none of its output. Raises NotRun.

    `label` says what is running, for progress. With `shares_builds`, it uses and leaves what a compiler can reuse.
    """
    top = context.tree.top
    environment = child_environment(suite.env)
    redactor = context.redactor.with_variables(environment)
    environment["PYTEST_ADDOPTS"] = f"{environment.get('PYTEST_ADDOPTS', '')} {_RUN_EVERY_TEST}".strip()
    context.notify(f"running {label}")
    with ExitStack() as stack:
        place = stack.enter_context(place_for_copy(top, context.root / suite.dir, may_reuse=shares_builds))
        copy = place.copy
        files = write_tree(copy)
        workdir = CleanWorkDir(
            suite, Surroundings(context.root, top, context.hidden_paths, context.carried_files), copy
        )
        if not workdir.cwd.is_dir():
            return SuiteRun([], exited_well=False)
        if workdir.cwd / "target" not in workdir.kept:
            stack.enter_context(place.earlier_builds(workdir.cwd, files))
        _make_folders_for_reports(suite, context.root / suite.dir, workdir)
        spool = stack.enter_context(stdout_spool(suite, top))
        quiet = structs.replace(context, notify=lambda notice: None, find_base=None)
        products = CommandProducts(suite, quiet, workdir, redactor)
        products.tests = []
        touches = Touches(copy, files)
        try:
            command = workdir.prepare(suite, environment)
            with _progress(context.notify, label):
                result = run_child(
                    command.argv,
                    workdir.cwd,
                    command.environment,
                    timeout=suite.timeout,
                    stdin=subprocess.DEVNULL,
                    echo=None,
                    spool=spool,
                )
        except OutOfTime:
            raise
        except AttestError as error:
            return SuiteRun([], exited_well=False, trouble=error.message)
        if result.timed_out:
            raise NotRun(f"{label} ran out of time; raise the command's `timeout`")
        if result.interrupted_by:
            raise NotRun(f"{label}: interrupted", interrupted=True)
        products.gather(spool, lambda output: False)
        return suite_run_of(suite, result, products, redactor, (copy, top), _not_allowed(suite, touches.touched()))


def _not_allowed(suite: RunMethod, rewritten: Sequence[str]) -> list[str]:
    may_change = path_matcher(suite.may_change)
    return [path for path in rewritten if not may_change(path)]


def _make_folders_for_reports(suite: RunMethod, real_cwd: Path, workdir: CleanWorkDir) -> None:
    """A runner may count on its report's folder, such as `.attest`, which git ignores."""
    for report in suite.report:
        folder = os.path.dirname(report)
        if report != STANDARD_OUTPUT and (real_cwd / folder).is_dir() and workdir.may_read(workdir.cwd / folder):
            (workdir.cwd / folder).mkdir(parents=True, exist_ok=True)


@contextmanager
def _progress(notify: Callable[[str], None], label: str) -> Iterator[None]:
    """Tells the user from time to time that the run goes on."""
    started = time.monotonic()
    ended = threading.Event()

    def report() -> None:
        while not ended.wait(_PROGRESS_SECONDS):
            notify(f"still running {label} ({time.monotonic() - started:.0f} s)")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
