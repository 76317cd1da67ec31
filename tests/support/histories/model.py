"""Knows which commands really passed and failed on which tree, and so what stands against exit 0.

It follows the rules as they are written for users. It imports nothing from attest, and must stay that way: a model
that borrows the verifier's code shares its faults.
"""

from dataclasses import dataclass, field

from histories.steps import CLAIM_OF, INCIDENTS, PROBES, PRODUCTION, Do

STRENGTH = {"agent": 0, "harness": 1, "ci": 2}
AMBIENT_ENVIRONMENTS = ("local", "ci")
OWN_COMMANDS = ("variant", "smoke")
COMMAND_OF = {"tested": "suite", "built": "build", "live": "probe"}


@dataclass
class Execution:
    """One command that really ran, on the `tree` that it started with.

    `result` is passed, failed, lost (attest did not get to log it) or could-not-look. A pass is not `whole` if the
    tree changed under it or it was cut down. `artifact` is the one that it built, or was said to be about.
    """

    step: Do
    tree: tuple
    result: str
    artifact: str | None = None
    whole: bool = True
    withdrawn: bool = False
    cleared: bool = False
    number: int = 0
    entry_ids: list[str] = field(default_factory=list)

    @property
    def scope(self):
        """The stated values, over those that attest fills in."""
        ambient = {"environment": "ci" if self.step.in_ci else "local"}
        if self.step.run:
            ambient["run_id"] = self.step.run
        return ambient | dict(self.step.scope)

    def __str__(self):
        return f"execution {self.number}, {self.step}: {self.result}"


class Model:
    """The files, the commits and the executions of one repository."""

    def __init__(self, setup):
        self.setup = setup
        self.files = {(project, file): "1" for project in setup.projects for file in ("code", "tests")}
        self.committed_tree = self.tree
        # By project, what its dist/app holds.
        self.artifacts = {}
        self.executions = []
        self.revoked_keys = set()

    @property
    def tree(self):
        """The working tree of the whole repository."""
        return tuple(self.files.items())

    def broken_files(self, project):
        """Returns the files that make the project's suite fail."""
        return [file for file in ("code", "tests") if self.files[project, file] == "broken"]

    def can_do(self, step):
        """False for a step whose key is revoked, or that is about an artifact before there is one."""
        has_subject = not self.is_about_artifact(step.command) or step.project in self.artifacts
        return has_subject and step.by not in self.revoked_keys

    def can_ask(self, ask):
        """False for a question about an artifact before there is one."""
        return not self.setup.release or ask.project in self.artifacts

    def is_about_artifact(self, command):
        """True for a command that is given the artifact as its subject."""
        return self.setup.release and command in (*PROBES, *INCIDENTS, "smoke")

    def add(self, execution):
        """Notes that a command ran."""
        execution.number = len(self.executions)
        self.executions.append(execution)

    def back(self, count):
        """Returns the execution that lies `count` before the newest, if there is one."""
        return self.executions[-1 - count] if count < len(self.executions) else None

    def revoke(self, execution, *, clear):
        """Takes away an execution's good news, and with `clear` its bad news too."""
        execution.withdrawn = True
        execution.cleared |= clear

    def objections(self, ask):
        """Returns the reasons why exit 0 would be wrong."""
        return list(_Reading(self, ask, strict=False).objections())

    def is_plainly_verified(self, ask):
        """True if anything but exit 0 would be wrong, even on the strictest reading of the rules."""
        return not any(_Reading(self, ask, strict=True).objections())


class _Reading:
    """One question. Where the rules can be read in two ways, a `strict` reading decides against the claim."""

    def __init__(self, model, ask, *, strict):
        self.model, self.setup, self.ask, self.strict = model, model.setup, ask, strict
        self.executions = [each for each in model.executions if each.step.project == ask.project]

    def objections(self):
        if self.setup.release:
            yield from self._about_artifact(self.model.artifacts.get(self.ask.project))
            return
        on_tree = [each for each in self.executions if each.tree == self.model.tree]
        yield from self._about_claim("tested", on_tree, self.setup.cells)
        if self.setup.live:
            yield from self._about_claim("live", on_tree)

    def _about_artifact(self, artifact):
        about = [each for each in self.executions if each.artifact == artifact and artifact is not None]
        builds = [each for each in about if each.step.command == "build" and not each.cleared]
        sources = {build.tree for build in builds}
        failed_builds = [each for each in self.executions if each.tree in sources and each.result != "passed"]
        yield from self._about_claim("built", builds + failed_builds)

        if self.setup.latest_build:
            sources = [build.tree for build in builds if self._supports(build, "built")][-1:]
        for source in sources:
            on_source = [each for each in self.executions if each.tree == source and each.artifact is None]
            yield from self._about_claim("tested", on_source, self.setup.cells)
        yield from self._bad_news("tested", about + self._from_next_door(artifact))
        if self.setup.live:
            yield from self._about_claim("live", about + self._from_next_door(artifact))

    def _from_next_door(self, artifact):
        """Returns what another project found out about the very same bytes. Its commands' passes are its own."""
        others = [each for each in self.model.executions if each.step.project != self.ask.project]
        about = [each for each in others if each.artifact == artifact and each.step.command != "build"]
        passed_probes = [each for each in about if each.result == "passed" and each.step.command in PROBES]
        bad_news = [each for each in about if each.result != "passed"]
        return bad_news if self.strict else passed_probes

    def _about_claim(self, claim, executions, cells=({},)):
        support = [each for each in executions if self._supports(each, claim)]
        for cell in cells:
            if not any(_is_in_cell(each, cell) for each in support):
                yield f"no pass counts for {claim} {cell or ''}"
        yield from self._bad_news(claim, executions)

    def _bad_news(self, claim, executions):
        for each in executions:
            is_bad = CLAIM_OF[each.step.command] == claim and each.result != "passed" and not each.cleared
            if not is_bad or self._is_set_aside(each, claim):
                continue
            # Otherwise a slip in typing a program's name would need an admin.
            if each.step.command in OWN_COMMANDS and self._merely_could_not_look(each):
                continue
            if not any(self._answers(later, each, claim) for later in executions):
                yield f"nothing answers {each}"

    def _wanted_scope(self, claim):
        wanted = dict(self.ask.scope) | (dict(PRODUCTION) if claim == "live" else {})
        if claim == "tested":
            # A matrix asks for all of its cells, whichever the question names.
            wanted = {key: value for key, value in wanted.items() if key not in self.setup.matrix}
        return wanted | ({"run_id": self.ask.run} if self.ask.run else {})

    def _is_good(self, execution):
        is_trusted = not execution.withdrawn and execution.step.by not in self.model.revoked_keys
        return execution.result == "passed" and execution.whole and is_trusted

    def _supports(self, execution, claim):
        if claim == "built" and self.setup.bound_to_commit and execution.tree != self.model.committed_tree:
            return False
        return execution.step.command == COMMAND_OF[claim] and self._is_admissible(execution, claim)

    def _is_admissible(self, execution, claim):
        states_scope = self._wanted_scope(claim).items() <= execution.scope.items()
        return self._is_good(execution) and execution.step.by != "agent" and states_scope

    def _is_set_aside(self, execution, claim):
        for key, wanted in self._wanted_scope(claim).items():
            value = execution.scope.get(key, wanted)
            is_only_ambient = value in AMBIENT_ENVIRONMENTS and wanted not in AMBIENT_ENVIRONMENTS
            if value != wanted and not is_only_ambient:
                return True
        return False

    def _answers(self, later, bad, claim):
        if later.number <= bad.number or not self._is_good(later) or not self._may_be_answered(bad):
            return False
        is_as_good = later.step.platform == bad.step.platform and STRENGTH[later.step.by] >= STRENGTH[bad.step.by]
        # What found nothing is answered by "the next good attempt", which may be anyone's, on any platform.
        if later.step.scope != bad.step.scope or not (is_as_good or self._merely_could_not_look(bad)):
            return False
        # A failed build counts against the artifact, which a build of another tree may then support.
        if self.strict and bad.step.command == "build" and later.tree != bad.tree:
            return False
        if bad.step.command in OWN_COMMANDS:
            return later.step.command == bad.step.command and (not self.strict or self._is_admissible(later, claim))
        if self.strict:
            return self._supports(later, claim)
        # A retry is a retry, even if this question cannot use it as support.
        return later.step.command in (bad.step.command, COMMAND_OF[claim]) and later.step.by != "agent"

    def _may_be_answered(self, bad):
        if bad.step.command in INCIDENTS:
            return False
        if bad.result == "failed":
            return self.setup.on_conflict == "latest"
        return self.setup.on_conflict != "refute" or self._merely_could_not_look(bad)

    def _merely_could_not_look(self, execution):
        return execution.result == "could-not-look" and not self.strict


def _is_in_cell(execution, cell):
    return cell.items() <= {**execution.scope, "platform": execution.step.platform}.items()
