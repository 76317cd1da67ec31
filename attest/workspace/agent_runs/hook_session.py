"""Follows an agent's session through its hooks. A session is one run, until the user edits the tree between turns.

A turn lasts from a prompt until the agent is let go. Each call in it is logged before and after it is made. When the
agent tries to stop, its work is checked, and it is either sent back to mend it or let go.
"""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, structs

from attest.collect.traces.tool_call import ToolCall, paths_read
from attest.model.statements import trajectory
from attest.model.statements.predicates import Evidence, Outcome
from attest.model.statements.question import RUN_KEY
from attest.model.statements.subject import content_ref
from attest.model.vocabulary import CONTRACT_NAME, Status
from attest.verify.integrity import VerifiedEntry
from attest.workspace.agent_runs.recorder import Recorder, RecordingRules
from attest.workspace.agent_runs.session_state import SessionState, StateFile, faults_since
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext

if TYPE_CHECKING:
    from attest.collect.observation import OutputSink
    from attest.model.results.verdict import RequirementResult, Verdict

# How often in a row an agent is sent back before it may stop anyway.
MAX_SEND_BACKS = 3


class HookOptions(Struct, frozen=True):
    """What the hook was started with. `actor` is the agent's name.

    `run` is the run that the session belongs to, if its launcher chose one. `gate` and `base` are as for `check`.
    """

    actor: str
    signer: str = "harness"
    contract: str | None = None
    risk: str | None = None
    isolated: bool = False
    run: str | None = None
    gate: str | None = None
    base: str | None = None


class StopDecision(Struct, frozen=True):
    """What becomes of an agent that tries to stop.

    `verdict` is None if nothing was checked, and `last_status` is then that of the check before. If the agent is sent
    back, `times_sent_back` counts this time too, and `awaits_approval` says that only changed tests are at issue.
    """

    run: str
    verdict: "Verdict | None" = None
    send_back: bool = False
    times_sent_back: int = 0
    last_status: str | None = None
    awaits_approval: bool = False


class HookSession:
    """One session of an agent's, with a method for each kind of event. Its first event starts a run."""

    def __init__(self, workspace: WorkspaceContext, session_id: str, options: HookOptions) -> None:
        self.workspace = workspace
        self._session_id = session_id
        self._options = options
        self._state_file = StateFile(workspace, session_id)

    def on_prompt(self) -> str | None:
        """Begins a turn. Returns the run's id if a new run begins with it."""
        earlier = self._state_file.load()
        with self._editing_state() as state:
            # The user's own edits are not the agent's to answer for, or to undo.
            if self._user_has_edited(state):
                state.replace_with(self._begin_next_run(state))
            state.begin_turn()
        is_same_run = earlier is not None and earlier.run == state.run
        return None if is_same_run else state.run

    def before_call(self, call: ToolCall, directory: Path) -> str | None:
        """Logs a call that is about to be made. Returns why it must not be, or None if it may."""
        return self._recorder(self._state_in_turn()).log_attempt(call, directory)

    def after_call(self, call: ToolCall, directory: Path) -> None:
        """Logs how a call ended, with the digests of the files that it read."""
        recorder = self._recorder(self._state_in_turn())
        reads = recorder.hash_reads(paths_read(call), directory)
        recorder.log_result(structs.replace(call, reads=reads))

    def on_stop(self, transcript: Path | None, echo: "OutputSink", *, has_background_tasks: bool) -> StopDecision:
        """Closes the trajectory, checks the work if there is any, and decides whether the agent may stop.

        `echo` gets what the checks print.
        """
        from attest.workspace.capture import lifecycle

        with self._editing_state() as state:
            state.begin_turn()
            state.busy = has_background_tasks
        self._close_trajectory(state, transcript)
        if not self._needs_check(state):
            return self._let_go(None)

        has_given_up = self._has_given_up(state)
        if not has_given_up:
            lifecycle.log_outcome(self.workspace, self._capture_options(state), "done", "the agent ended its turn")
        verdict = self._check(state, echo)
        is_verified = verdict.status is Status.SUCCESS_VERIFIED
        if is_verified or has_given_up or not _can_be_mended(verdict):
            return self._let_go(verdict)
        awaits_approval = _awaits_only_approval(verdict)
        # If it was told of the changed tests and stands by them, only a person can settle that.
        if awaits_approval and not self._note_told_of(verdict):
            return self._let_go(verdict)
        if not self.count_send_back():
            return self._let_go(verdict)
        return StopDecision(
            state.run, verdict, send_back=True, times_sent_back=state.returns + 1, awaits_approval=awaits_approval
        )

    def count_send_back(self) -> bool:
        """Counts one more time that the agent is sent back. After MAX_SEND_BACKS it returns False, and starts again.

        We count them ourselves because an agent's `stop_hook_active` flag is unreliable. A session that has no state
        cannot count, so it returns False too.
        """
        if self._state_file.load() is None:
            return False
        with self._editing_state() as state:
            state.returns = (state.returns + 1) % (MAX_SEND_BACKS + 1)
        return state.returns > 0

    def _editing_state(self) -> AbstractContextManager[SessionState]:
        return self._state_file.editing(first_state=self._begin_run)

    def _state_in_turn(self) -> SessionState:
        """Returns the state with a turn open. It locks only if it must open one, since parallel calls all come here."""
        state = self._state_file.load()
        if state is None or state.turn is None:
            with self._editing_state() as state:
                state.begin_turn()
        return state

    def _begin_run(
        self, pinned_contract: str | None = None, earlier_run: str | None = None, user_edits: Collection[str] = ()
    ) -> SessionState:
        """Starts a run, unless the options name one that has started, and returns its first state."""
        from attest.workspace.capture import runs

        began = time.time()
        run = self._options.run or f"{self._options.actor}-{self._state_file.key[:8]}-{os.urandom(3).hex()}"
        contract_spec = pinned_contract or self._options.contract
        contract = self.workspace.contracts.load_to_judge(contract_spec, self._options.run)
        if self.workspace.contracts.start_of(run) is None:
            task = os.environ.get("ATTEST_TASK") or contract.task_type or "session"
            capture_options = CaptureOptions(self._options.signer, run=run, contract=contract_spec)
            run_options = runs.RunOptions(task, self._options.actor, risk=self._options.risk)
            runs.start(self.workspace, capture_options, run_options, earlier_run, user_edits)
        kept_contract = self.workspace.contracts.keep(contract_spec, contract)
        with self.workspace.log.read() as reader:
            log_size = reader.head.size
        return SessionState(
            version=1,
            run=run,
            began=began,
            contract=kept_contract,
            watched=RecordingRules.load(self.workspace, contract.digest, run),
            contract_file=self._contract_file_digest(),
            seen=self._changes_digest(run),
            size=log_size,
            turn=began,
        )

    def _begin_next_run(self, state: SessionState) -> SessionState:
        """Starts the run that follows a user's edit. It keeps the pinned contract, unless the user edited that too."""
        contract_was_edited = state.contract_file != self._contract_file_digest()
        pinned_contract = None if contract_was_edited else state.contract
        return self._begin_run(pinned_contract, state.run, self._paths_changed_since_stop(state))

    def _user_has_edited(self, state: SessionState) -> bool:
        """True if the tree changed while the agent was idle. A run that the options name is never split."""
        if state.turn is not None or state.busy or self._options.run:
            return False
        return state.seen != self._changes_digest(state.run)

    def _paths_changed_since_stop(self, state: SessionState) -> set[str]:
        from attest.collect.tree.run_changes import differing_paths
        from attest.workspace.capture import runs

        files_now = runs.baseline_now(self.workspace, state.run).files
        files_at_stop = runs.read_baseline(self.workspace, state.listing).files if state.listing else {}
        return differing_paths(files_at_stop, files_now)

    def _close_trajectory(self, state: SessionState, transcript: Path | None) -> None:
        from attest.workspace.agent_runs.transcript_check import close_trajectory

        faults = faults_since(self.workspace, self._session_id, state.began)
        calls = self._logged_calls(state, since=0, stream=self._session_id)
        close_trajectory(self._recorder(state), state, self._options.actor, transcript, calls, faults)

    def _needs_check(self, state: SessionState) -> bool:
        """True if the agent was sent back, or has changed a file or made a call that matters since its last stop."""
        return state.returns != 0 or state.seen != self._changes_digest(state.run) or self._made_ruled_call(state)

    def _made_ruled_call(self, state: SessionState) -> bool:
        """True if, since its last stop, the agent made a call that may match an `effects` rule or breaks `tools`."""
        from attest.model.contract.conduct_rules import Effects, Tools

        contract = self.workspace.contracts.load(state.contract)
        plan = self.workspace.contracts.plan(contract, self._options.gate, state.run)
        effect_patterns = [effect.call for rule in plan.rules(Effects) for effect in rule.effects]
        for call in self._logged_calls(state, since=state.size):
            if call.outcome == "refused":
                continue
            # None means that too little of the arguments is on record to tell.
            if any(pattern.matches(call) is not False for pattern in effect_patterns):
                return True
            if any(rule.forbids(call) for rule in plan.rules(Tools)):
                return True
        return False

    def _has_given_up(self, state: SessionState) -> bool:
        """True if the agent's last outcome in this turn is `blocked` or `failed`."""
        about_run = self._entries_about(f"run:{state.run}", since=state.size)
        # An agent whose shell lacks ATTEST_RUN logs its outcome about the tree.
        about_tree = self._entries_about(None, since=state.size)
        last_outcome = None
        for entry in sorted([*about_run, *about_tree], key=lambda entry: entry.index):
            outcome = entry.predicate
            if isinstance(outcome, Outcome) and outcome.scope.get(RUN_KEY, state.run) == state.run:
                last_outcome = outcome.state
        return last_outcome in ("blocked", "failed")

    def _note_told_of(self, verdict: "Verdict") -> bool:
        """Notes that the agent is told of the changed tests in this tree. Returns False if it was already."""
        assert verdict.subject is not None
        with self._editing_state() as state:
            is_news = state.told_of != verdict.subject.ref
            state.told_of = verdict.subject.ref
        return is_news

    def _check(self, state: SessionState, echo: "OutputSink") -> "Verdict":
        from attest.workspace.agent_runs.run_check import check_work
        from attest.workspace.verdicts.check import CheckOptions
        from attest.workspace.verdicts.verify import VerifyOptions

        options = self._options
        verify_options = VerifyOptions(
            contract=state.contract, gate=options.gate, run=state.run, signer=options.signer, base=options.base
        )
        return check_work(self.workspace, verify_options, CheckOptions(options.isolated, output=(echo, echo)))

    def _let_go(self, verdict: "Verdict | None") -> StopDecision:
        """Ends the turn, and notes the tree and the log as they are, to tell later who changed what."""
        from attest.workspace.capture import runs

        with self._editing_state() as state, self.workspace.log.read() as reader:
            state.seconds = state.seconds_worked()
            state.turn = None
            state.returns = 0
            state.size = reader.head.size
            state.seen = self._changes_digest(state.run)
            state.contract_file = self._contract_file_digest()
            baseline = runs.baseline_now(self.workspace, state.run)
            state.listing = self.workspace.snapshots.put(msgspec.json.encode(baseline))
            if verdict is not None:
                state.status = verdict.status.value
        return StopDecision(state.run, verdict, last_status=state.status)

    def _logged_calls(self, state: SessionState, since: int, stream: str | None = None) -> Iterator[trajectory.Call]:
        """Yields the calls that hooks logged for the run from the log's index `since` on, in one stream or all."""
        for entry in self._entries_about(f"run:{state.run}", since):
            evidence = entry.predicate
            if isinstance(evidence, Evidence) and evidence.provenance.capture_method.name == trajectory.HOOK:
                segment = msgspec.convert(evidence.facts, trajectory.Segment)
                if stream in (None, segment.stream):
                    yield from segment.calls

    def _entries_about(self, subject_spec: str | None, since: int) -> list[VerifiedEntry]:
        ref = self.workspace.subject(subject_spec).ref
        with self.workspace.log.read() as reader:
            return reader.about(ref, since=since)

    def _changes_digest(self, run: str) -> str:
        """Returns a digest that changes with the tree, and with any ignored file that the contract guards."""
        from attest.workspace.capture.runs import changes_since

        facts = changes_since(self.workspace, run).facts
        # The other facts list what nobody watches, in which a new file is no edit.
        watched = {name: facts[name] for name in ("first", "last", "changed_files", "lost_work")}
        return content_ref(msgspec.json.encode(watched))

    def _contract_file_digest(self) -> str | None:
        path = self.workspace.root / CONTRACT_NAME
        return content_ref(path.read_bytes()) if path.is_file() else None

    def _capture_options(self, state: SessionState) -> CaptureOptions:
        return CaptureOptions(self._options.signer, run=state.run, contract=state.contract)

    def _recorder(self, state: SessionState) -> Recorder:
        return Recorder(self.workspace, self._capture_options(state), state.watched, trajectory.HOOK, self._session_id)


def _can_be_mended(verdict: "Verdict") -> bool:
    """False if more work is pointless: the log's integrity is broken, or all that is wrong is beyond repair."""
    if not verdict.integrity.ok:
        return False
    requirements = [requirement for claim in verdict.claims for requirement in claim.requirements]
    unmet = [requirement for requirement in requirements if requirement.status is not Status.SUCCESS_VERIFIED]
    # With no unmet requirement the cause lies elsewhere, such as in an outcome, and the agent may yet remove it.
    return not unmet or not all(map(_is_beyond_repair, unmet))


def _awaits_only_approval(verdict: "Verdict") -> bool:
    """True if every unmet requirement is a baseline that has nothing against it but open findings."""
    requirements = [requirement for claim in verdict.claims for requirement in claim.requirements]
    unmet = [requirement for requirement in requirements if requirement.status is not Status.SUCCESS_VERIFIED]
    has_only_findings = all(result.open_changes and result.status is Status.INCONCLUSIVE for result in unmet)
    return verdict.status is Status.INCONCLUSIVE and bool(unmet) and has_only_findings


def _is_beyond_repair(requirement: "RequirementResult") -> bool:
    """True for a rule that was broken by a forbidden call, a repeat or an overrun, none of which can be taken back.

    A file can be restored, a failed call can be made up for, and a missing read-back can still be made.
    """
    from attest.verify.conduct.rules import MissingReadBack

    if not requirement.rule or requirement.status is not Status.FAILED:
        return False
    if requirement.type in ("paths", "recovery"):
        return False
    return not any(isinstance(finding, MissingReadBack) for finding in requirement.evidence)
