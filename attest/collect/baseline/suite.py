"""The runs that a baseline needs of one suite. Each is made at most once, and only when it is asked for."""

import os
import re
import shlex
from functools import cached_property

import msgspec
from msgspec import Struct, structs

from attest.collect.baseline.held_out import HeldOutTests
from attest.collect.baseline.ignored import IgnoredFiles, is_code_or_settings
from attest.collect.baseline.running import NotRun, WriteTree, run_in_copy
from attest.collect.baseline.trees import TreePair
from attest.collect.observation import CollectorContext
from attest.collect.suite_run import ReportedTest, SuiteRun
from attest.model.collectors.baseline import BaselineMethod
from attest.model.collectors.command import RunMethod
from attest.model.statements.predicates import CaptureMethod
from attest.model.statements.subject import Subject
from attest.wording import plural, some_of

KEEP_HINT = "if it needs files that git ignores, or .git, list them under the command's `keep:`"
_WORDS_FOR_SKIP = re.compile(rb"skip|xfail|expectedFailure|ignore|todo|disabled|assume|\bx(?:it|describe|test)\b", re.I)


class _KeptRun(Struct, frozen=True):
    """A base's own run, as it is stored."""

    version: int
    run: SuiteRun


class Setting(Struct, frozen=True):
    """What all the suites of one baseline share."""

    context: CollectorContext
    base: Subject
    subject: Subject
    trees: TreePair
    ignored: IgnoredFiles


class SuiteBaseline:
    """One command of the claim that a baseline is of. Its properties run it, and raise NotRun."""

    def __init__(self, suite: RunMethod, setting: Setting) -> None:
        self.suite = suite
        self.name = f"`{shlex.join(suite.argv)}`"
        self._setting = setting
        self._context = setting.context
        self._trees = setting.trees
        self._folder = self._from_top(suite.dir)
        self._earlier_run = (self._context.suite_runs or {}).get((suite, setting.subject.ref))

    @cached_property
    def on_base(self) -> SuiteRun:
        """The base's own run. One that ran whole is kept for the next time."""
        memory = self._context.memory
        base = self._setting.base
        parameters = self.suite.captured().parameters
        method = CaptureMethod(BaselineMethod.kind, parameters)
        stored = memory.recall(base, method) if memory else None
        kept = None if stored is None else msgspec.json.decode(stored, type=_KeptRun)
        if kept is not None:
            return kept.run
        run = self._run(self._trees.as_base(), "the base's tests on the base", has_old_tests=True)
        if memory and run.is_whole and any(test.result == "passed" for test in run.tests):
            summary = f"the results of {plural(len(run.single_tests), 'test')}, kept for baselines"
            memory.keep(base, method, msgspec.json.encode(_KeptRun(1, run)), summary)
        return run

    @cached_property
    def old_tests(self) -> SuiteRun:
        """The baseline run: the base's tests on the subject's source."""
        if self._trees.parts:
            return self._run(
                self._trees.old_tests_on_new_source(), "the base's tests on this source", has_old_tests=True
            )
        if self._earlier_run and self._is_as_good_as_clean():
            return self._earlier_run
        return self.on_base if self._setting.base.ref == self._setting.subject.ref else self.own_tests_in_copy

    @cached_property
    def old_tests_with_stand_ins(self) -> SuiteRun:
        """The baseline run with the new files that hide old source, since they are what the product now loads."""
        tree = self._trees.old_tests_on_new_source(with_stand_ins=True)
        return self._run(tree, f"the base's tests with {some_of(self._trees.stand_ins, 3)}")

    @property
    def own_tests_if_run(self) -> SuiteRun | None:
        """The subject's own tests, if the contract's command has just run them."""
        return self._earlier_run

    @cached_property
    def own_tests_in_copy(self) -> SuiteRun:
        """The subject's own tests, in a clean copy."""
        if self._earlier_run and self.suite.isolation != "none":
            return self._earlier_run
        return self._run(self._trees.as_subject(), "the tests in a clean copy")

    @cached_property
    def new_tests_on_base(self) -> SuiteRun:
        """The subject's tests on the base's source."""
        if not self._trees.parts:
            return self.on_base
        return self._run(self._trees.new_tests_on_old_source(), "the new tests on the base's source")

    def with_held_out(self, held_out: HeldOutTests) -> SuiteRun:
        """Runs the base's tests and the held-out ones on the subject's source."""
        tree = self._trees.old_tests_on_new_source(with_stand_ins=True)
        return self._run(held_out.added_to(tree), "the held-out tests")

    def check_needs_no_results(self) -> None:
        """Raises NotRun if tests changed, for a command that gives no result for each of them."""
        changed = [part.path for part in self._trees.parts if self._holds(part.path)]
        if changed:
            raise NotRun(
                f"{self.name} gives no result for each test, and the tests changed ({some_of(changed, 3)}); "
                "give the command a `report:`, as `attest init` writes it"
            )

    def had_no_tests(self) -> bool:
        """True if the base has no file here that could hold a test."""
        paths = [path for path in self._trees.base.paths if self._holds(path)]
        return not self._trees.files_of_tests(paths) and not any(path.endswith(".rs") for path in paths)

    def may_skip(self, test: ReportedTest) -> bool:
        """True if the base's file that holds this test speaks of skipping."""
        dotted_name = test.name.replace("::", ".").replace("/", ".")
        for path in self._trees.files_of_tests(self._trees.base.paths):
            module = os.path.splitext(os.path.relpath(path, self._folder))[0].replace("/", ".")
            is_its_file = (test.file and path.endswith(test.file)) or f"{module}." in f"{dotted_name}."
            if is_its_file and _WORDS_FOR_SKIP.search(self._trees.base.read(path) or b""):
                return True
        return False

    @cached_property
    def swaying_files(self) -> list[str]:
        """The ignored files, such as a conftest.py, that could have swayed a run in the working tree."""
        if self.suite.isolation != "none":
            return []
        ignored = self._setting.ignored
        files = list(ignored.files([self._from_top(path) for path in self.suite.keep]))
        of_tests = self._trees.files_of_tests(files)
        code = [path for path in files if is_code_or_settings(path) and self._holds(path)]
        source = [path for path in code if ignored.is_among_tracked(path) or self._trees.is_newly_imported(path)]
        # A base that cannot run without its ignored source, such as a generated _version.py, says nothing against it.
        return sorted({*of_tests, *source}) if source and self.on_base.is_whole else of_tests

    def _is_as_good_as_clean(self) -> bool:
        swaying = self.swaying_files
        if swaying:
            self._context.notify(f"git ignores {some_of(swaying, 3)}, so the tests are run again without that")
        return not swaying

    def _run(self, write_tree: WriteTree, what: str, *, has_old_tests: bool = False) -> SuiteRun:
        """Only runs with the base's tests alone share builds.

        A new configuration could have the compiler leave anything there, and a build of held-out tests holds their
        text. An isolated command is promised that nothing of an earlier run reaches it.
        """
        suite = self.suite
        if suite.isolation == "none":
            # In the working tree the command had all the installed dependencies without asking.
            top = self._context.tree.top
            installed = [os.path.relpath(top / path, self._context.root) for path in self._setting.ignored.dependencies]
            suite = structs.replace(suite, keep=tuple(dict.fromkeys((*suite.keep, *installed))))
        return run_in_copy(
            suite, write_tree, self._context, what, shares_builds=has_old_tests and suite.isolation == "none"
        )

    def _holds(self, path: str) -> bool:
        return self._folder == "." or path.startswith(f"{self._folder}/")

    def _from_top(self, path: str) -> str:
        return os.path.relpath(self._context.root / path, self._context.tree.top)
