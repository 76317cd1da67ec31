"""Asks each ecosystem for its suites, and decides which of them belong in the contract."""

from pathlib import Path

from msgspec import Struct

from attest.model.vocabulary import CONTRACT_NAME
from attest.subjects.git import Repository
from attest.workspace.setup.detect import cargo, go, javascript, jvm, layout, others, python
from attest.workspace.setup.detect.files import ProjectFiles, is_inside
from attest.workspace.setup.detect.suite import Gap, Suite

_ECOSYSTEMS = (python, javascript, go, cargo, jvm, others)


class Survey(Struct, frozen=True):
    """A project's suites, and the tests that none of them runs."""

    suites: list[Suite] = []
    gaps: list[Gap] = []

    @property
    def runnable(self) -> list[Suite]:
        """The suites that nothing is known to keep from running here."""
        return [suite for suite in self.suites if suite.obstacle is None]

    @property
    def patterns(self) -> list[str]:
        """The patterns of every suite's test files. The exceptions come last, so that no later pattern undoes one."""
        patterns = dict.fromkeys(pattern for suite in self.suites for pattern in suite.patterns)
        return sorted(patterns, key=lambda pattern: pattern.startswith("!"))


def survey(root: Path, repository: Repository | None, *, may_run: bool = True) -> Survey:
    """Returns the suites of the project at `root`. Without `may_run`, only their patterns can be relied on."""
    files = ProjectFiles(root, repository, may_run=may_run)
    found = [finding for ecosystem in _ECOSYSTEMS for finding in ecosystem.find(files)]
    candidates = [suite for suite in found if isinstance(suite, Suite) and not layout.is_data(suite.folder)]
    findings: list[Suite | Gap] = [gap for gap in found if isinstance(gap, Gap)]
    findings += [_reason_to_leave_out(files, suite) or suite for suite in candidates if suite.has_tests]
    findings += others.make_test(files, has_suites=bool(_survey_of(findings).suites))
    if not findings:
        # A new project gets the command that will run its first test.
        findings += [suite for suite in candidates if suite.folder == "." and suite.obstacle is None][:1]
    return _survey_of(findings)


def _survey_of(findings: list[Suite | Gap]) -> Survey:
    suites = [finding for finding in findings if isinstance(finding, Suite)]
    gaps = [finding for finding in findings if isinstance(finding, Gap)]
    return Survey(suites, list(dict.fromkeys(gaps)))


def _reason_to_leave_out(files: ProjectFiles, suite: Suite) -> Gap | None:
    for project in files.folders_with(CONTRACT_NAME):
        if project != "." and is_inside(suite.folder, project):
            return Gap(f"the tests in {project}/", f"that folder has its own {CONTRACT_NAME}")
    showcase = layout.showcase_of(suite.folder)
    if showcase is not None:
        return Gap(f"the projects in {showcase}/", "by that folder's name they are no part of the product")
    return None
