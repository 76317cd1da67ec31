"""Plays a history against the verifier alone. It logs the entries that a faultless capture would."""

import hashlib
from functools import cache

from msgspec import structs
from sim import Sim, command, contract_of, key

from attest.model.results.verdict import LogPosition
from attest.model.statements.predicates import Attempt, CaptureMethod, Evidence, Origin, Provenance
from attest.model.statements.subject import Subject
from attest.verify.judge import judge
from attest.verify.versions import NEWEST_RULES
from histories.driver import DEAD_END, WRONGLY_RED, Disagreement, Driver
from histories.model import Execution
from histories.steps import CLAIM_OF, INCIDENTS, PROBES, Revoke, Setup, honest_work

URL = "http://127.0.0.1/state"


def simulate(history, rules=NEWEST_RULES, *, only_passes=False):
    """Plays a history, and returns whether it ends verified. With `only_passes`, no red verdict is a fault."""
    return SimulatedDriver(history.setup, rules, minds_red=not only_passes).play(history.steps, recover=not only_passes)


def tree_subject(tree):
    """Returns a subject that is the same exactly for the same files."""
    return Subject("tree", {"gitTree": hashlib.sha1(repr(tree).encode()).hexdigest()})


def artifact_subject(artifact):
    """Returns the subject of a dist/app with that content."""
    return Subject("dist/app", {"sha256": hashlib.sha256(artifact.encode()).hexdigest()})


@cache
def how_captured(name):
    """Returns a command's type, the names that it provides, and its capture method."""
    if name in INCIDENTS:
        return "incident", [], CaptureMethod("record", {})
    if name in PROBES:
        probe = contract_of(Setup(live=True).contract(URL)).plan(None).claim("live").requirements[0].collect
        probe = structs.replace(probe, keep_headers=("date",)) if name == "similar-probe" else probe
        return "http", ["system_state"], probe.captured()
    if name == "build":
        return "command", ["artifact_digest"], command("sh", "work.sh", name, output=("dist/app",))
    return "command", ["test_exit_code"], command("sh", "work.sh", name)


class SimulatedDriver(Driver):
    """Since it knows just what was logged, it also fails on a red verdict that the model finds plainly verified."""

    def __init__(self, setup, rules, *, minds_red):
        super().__init__(setup)
        self.rules, self.minds_red = rules, minds_red
        self.sim = Sim()
        self.contract = setup.contract(URL)
        self.commits = 0

    def edit(self, step):
        """The model's files are the only ones."""

    def commit(self):
        """Gives HEAD a new id."""
        self.commits += 1

    def do(self, step):
        """Works out how a command ends, and logs that."""
        if step.mishap == "no-room":
            return
        execution = self._execute(step)
        self.model.add(execution)
        self._log(execution)

    def revoke(self, entry_id, *, clear):
        """Has an admin revoke an entry."""
        self.sim.withdraw(entry_id, clear=clear)
        self.note_revocation(entry_id, clear=clear)

    def revoke_key(self, name):
        """Has an admin revoke a key."""
        self.sim.revoke_key(name)

    def ask(self, ask):
        """Returns whether the verdict is verified, which must fit the model."""
        verdict = self._judge(ask)
        if verdict:
            self.confirm_pass(ask)
        elif self.minds_red and self.model.is_plainly_verified(ask):
            raise Disagreement(WRONGLY_RED, f"{ask} is {verdict.status.value}: {_reasons(verdict)}")
        return bool(verdict)

    def recover(self, ask):
        """Does the work again. An admin clears other trees' builds and the bad news that the verdict shows."""
        for step in honest_work(self.setup, ask):
            self.take(step)
        if self.ask(ask):
            return
        for back, execution in enumerate(reversed(self.model.executions)):
            if execution.step.command == "build" and execution.result == "passed" and execution.tree != self.model.tree:
                self.take(Revoke(back, clear=True))
        for finding in _findings(self._judge(ask)):
            if finding.refutes or finding.is_open_attempt:
                self.revoke(finding.id, clear=True)
        if not self.ask(ask):
            raise Disagreement(DEAD_END, f"{ask} stays red: {_reasons(self._judge(ask))}")

    def _execute(self, step):
        model = self.model
        execution = Execution(step, model.tree, "passed")
        broken = model.broken_files(step.project)
        if step.mishap in ("edited", "edited-and-undone"):
            broken = [file for file in broken if file != "tests"]
        if step.mishap == "edited":
            model.files[step.project, "tests"] += "+"
        execution.whole = step.mishap not in ("edited", "edited-and-undone", "little-room")

        if step.mishap in ("killed", "cancelled", "disk-fills"):
            execution.result = "lost"
        elif step.mishap in ("refused", "no-program"):
            execution.result = "could-not-look"
        elif step.flaky or (broken and step.command in ("suite", "variant")):
            execution.result = "failed"

        if step.command == "build" and execution.result == "passed":
            execution.artifact = model.artifacts[step.project] = model.files[step.project, "code"]
        elif model.is_about_artifact(step.command):
            execution.artifact = model.artifacts[step.project]
        return execution

    def _log(self, execution):
        step = execution.step
        evidence_type, provides, method = how_captured(step.command)
        subjects = self._subjects(execution)
        place = {"platform": f"{step.platform}/amd64", "project": step.project}
        shared = {
            "type": evidence_type,
            "provides": provides,
            "claims": [CLAIM_OF[step.command]],
            "scope": {"commit_sha": self._head(), **execution.scope},
        }

        def log(kind, about, **fields):
            signer = key(step.by)
            predicate = kind(**signer.stamp(), observed_at=self.sim.now, **shared, **fields)
            execution.entry_ids.append(self.sim.append(signer.sign(about, predicate)))
            return execution.entry_ids[-1]

        begun = {"collected_by": step.by, "capture_method": method, **place}
        attempt = None if step.command in INCIDENTS else log(Attempt, subjects, **begun)
        if execution.result == "could-not-look":
            log(Attempt, subjects, **begun, could_not_look=step.mishap, ends=attempt)
        if execution.result not in ("passed", "failed"):
            return

        has_built = step.command == "build" and execution.result == "passed"
        provenance = Provenance(
            step.by,
            method,
            step.command not in INCIDENTS,
            "1.0",
            built_from=tree_subject(execution.tree).ref if has_built else None,
            attempt=attempt,
            tree_changed=("tests",) if step.mishap in ("edited", "edited-and-undone") else (),
            cut_down=step.mishap == "little-room",
            **place,
        )
        # A probe gets an answer either way. Only the contract's `expect` makes it a failure.
        is_probe, passed = step.command in PROBES, execution.result == "passed"
        log(
            Evidence,
            [*subjects, artifact_subject(execution.artifact)] if has_built else subjects,
            provenance=provenance,
            polarity="supports" if passed or is_probe else "refutes",
            facts={"json": {"healthy": passed}} if is_probe else {},
            snapshots=[],
            source=Origin("test"),
        )

    def _subjects(self, execution):
        step, subjects = execution.step, []
        if self.model.is_about_artifact(step.command):
            subjects.append(artifact_subject(execution.artifact))
        if not subjects or step.command == "smoke":
            subjects.append(tree_subject(execution.tree))
        return subjects + ([Subject.labelled("attestRun", step.run)] if step.run else [])

    def _head(self):
        return f"{self.commits:040x}"

    def _judge(self, ask):
        model, sim = self.model, self.sim
        is_bound = self.setup.bound_to_commit
        question = sim.question(
            self.contract,
            subject=artifact_subject(model.artifacts[ask.project]) if self.setup.release else tree_subject(model.tree),
            scope=dict(ask.scope) | ({"run_id": ask.run} if ask.run else {}),
            binding={"commit_sha": self._head()} if is_bound else {},
            commit_tree=tree_subject(model.committed_tree).ref if is_bound else None,
        )
        question = structs.replace(question, project=ask.project)
        entries, position = sim.closure(question.roots), LogPosition("log", 0)
        contract = contract_of(self.contract)
        return judge(question, contract, entries, sim.trust, at=sim.now, log=position, originals={}, rules=self.rules)


def _findings(verdict):
    return [finding for claim in verdict.claims for finding in claim.evidence] + verdict.unplaced


def _reasons(verdict):
    return [f"{each.summary}: {each.polarity} {each.state} {each.reason or ''}" for each in _findings(verdict)]
