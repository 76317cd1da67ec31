"""An agent's session, as its hooks report it: one run, until the user edits the tree between two turns."""

import hashlib
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, structs

from attest.collect.traces import tool_call as calls
from attest.collect.traces.tool_call import ToolCall
from attest.errors import AttestError
from attest.files import locked, write_durably
from attest.model.statements import trajectory
from attest.model.statements.predicates import Evidence, Outcome
from attest.model.statements.question import RUN_KEY
from attest.model.statements.subject import content_ref
from attest.verify.integrity import VerifiedEntry
from attest.workspace.agent_runs.recorder import Recorder, Watchlist
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.locations import CONTRACT_NAME

if TYPE_CHECKING:
    from attest.collect.observation import Sink
    from attest.model.results.verdict import Verdict

MAX_RETURNS = 3
_FAULTS = "faults.txt"


class Setup(Struct, frozen=True):
    """The hook's own flags."""

    actor: str
    signer: str = "harness"
    contract: str | None = None
    risk: str | None = None
    isolated: bool = False


class State(Struct):
    """`seen` and `size` are the files and the log as they were when the agent last got to stop. `returns` is how
    often it has been sent back since, and `turn` is when it was last set to work. `busy` says that it left tasks
    running, and `listing` is a baseline of the tree that it left."""

    version: int
    run: str
    began: float
    contract: str
    watched: Watchlist
    contract_file: str | None
    seen: str
    size: int
    turn: float | None = None
    seconds: float = 0
    returns: int = 0
    busy: bool = False
    listing: str | None = None
    status: str | None = None


class Stop(Struct, frozen=True):
    """`verdict` is None if nothing was checked, and `last_status` is then that of the check before."""

    run: str
    verdict: "Verdict | None" = None
    send_back: bool = False
    returns: int = 0
    last_status: str | None = None


class Session:
    def __init__(self, workspace: WorkspaceContext, session_id: str, setup: Setup) -> None:
        self.workspace, self._id, self._setup = workspace, session_id, setup
        self._file = _directory(workspace) / f"{hashlib.sha256(session_id.encode()).hexdigest()[:32]}.json"

    def prompt(self) -> str | None:
        """The user has spoken. Returns the run's id if a new one begins."""
        before = self._load()
        with self._state() as state:
            # The user's own edits are not the agent's to answer for, or to undo.
            if (
                state.turn is None
                and not (state.busy or os.environ.get("ATTEST_RUN"))
                and state.seen != self._files(state.run)
            ):
                edited = state.contract_file != self._contract_file()
                fresh = self._begin(None if edited else state.contract, state.run, self._touched_since(state))
                for name, value in structs.asdict(fresh).items():
                    setattr(state, name, value)
            state.turn = state.turn or time.time()
        return None if before and before.run == state.run else state.run

    def before(self, seen: ToolCall, directory: Path) -> str | None:
        """Why the call must not be made, if it must not."""
        return self._recorder(self._working()).ask(seen, directory)

    def after(self, seen: ToolCall, directory: Path) -> None:
        recorder = self._recorder(self._working())
        recorder.tell(structs.replace(seen, reads=recorder.reads(calls.paths_read(seen), directory)))

    def stop(self, transcript: Path | None, echo: "Sink", *, busy: bool) -> Stop:
        from attest.workspace.verdicts import check as checking
        from attest.workspace.verdicts.verify import VerifyOptions

        with self._state() as state:
            state.turn, state.busy = state.turn or time.time(), busy
        self._close(state, transcript)
        if not state.returns and state.seen == self._files(state.run) and not self._has_acted(state):
            return self._let_go(None)
        inquiry = VerifyOptions(contract=state.contract, run=state.run, signer=self._setup.signer)
        if not (stopped := self._has_given_up(state)):
            from attest.workspace.capture.lifecycle import outcome

            outcome(self.workspace, self._request(state), "done", "the agent ended its turn")
        verdict = checking.check(
            self.workspace, inquiry, checking.CheckOptions(self._setup.isolated, echo=(echo, echo))
        )
        if verdict or stopped or not _can_be_mended(verdict) or not self.may_send_back():
            return self._let_go(verdict)
        return Stop(state.run, verdict, True, state.returns + 1)

    def may_send_back(self) -> bool:
        """Counts it. An agent's own flag for this has been seen to stay false."""
        if self._load() is None:
            return False
        with self._state() as state:
            state.returns += 1
            state.returns %= MAX_RETURNS + 1
            return state.returns > 0

    def _let_go(self, verdict: "Verdict | None") -> Stop:
        from attest.workspace.capture import runs

        with self._state() as state, self.workspace.log.read() as reader:
            state.seconds += time.time() - (state.turn or time.time())
            state.turn, state.returns, state.size = None, 0, reader.head.size
            state.seen, state.contract_file = self._files(state.run), self._contract_file()
            state.listing = self.workspace.snapshots.put(
                msgspec.json.encode(runs.baseline_now(self.workspace, state.run))
            )
            state.status = state.status if verdict is None else verdict.status.value
        return Stop(state.run, verdict, last_status=state.status)

    def _touched_since(self, state: State) -> set[str]:
        from attest.workspace.capture import runs

        now = runs.baseline_now(self.workspace, state.run).files
        left = runs.read_baseline(self.workspace, state.listing).files if state.listing else {}
        return {path for path, _ in left.items() ^ now.items()}

    def _close(self, state: State, transcript: Path | None) -> None:
        from attest.collect.traces.reader import read_trace
        from attest.collect.traces.transcripts import UNFINISHED

        late: list[ToolCall] = []
        used = trajectory.Usage(seconds=round(max(0, state.seconds + time.time() - (state.turn or time.time())), 3))
        # Only a transcript has tokens, the end of a call that the user refused, and calls on which a hook timed out.
        with suppress(AttestError):
            if transcript and (trace := read_trace(transcript)).format in ("claude-code", "codex"):
                if set(trace.gaps) <= {UNFINISHED}:
                    used = structs.replace(used, tokens=trace.tokens, cost_usd=trace.cost_usd)
                late = self._not_on_record(state, trace.calls) if trace.format == "claude-code" else []
        self._recorder(state).close(used, faults_since(self.workspace, self._id, state.began), late)

    def _not_on_record(self, state: State, told: list[ToolCall]) -> list[ToolCall]:
        known = {call.id: call for call in self._calls(state, 0)}
        return [
            each
            for each in told
            if (known[each.id].outcome == "pending" if each.id in known else _is_after(each, state.began))
        ]

    def _has_acted(self, state: State) -> bool:
        """Outside the tree, or against a rule."""
        from attest.model.contract.conduct_rules import Effects, Tools

        plan = self.workspace.contracts.plan(self.workspace.contracts.load(state.contract), None, state.run)
        effects = [each.call for rule in plan.rules(Effects) for each in rule.effects]
        return any(
            any(each.matches(call) is not False for each in effects)
            or any(rule.forbids(call) for rule in plan.rules(Tools))
            for call in self._calls(state, state.size)
            if call.outcome != "refused"
        )

    def _calls(self, state: State, since: int) -> Iterator[trajectory.Call]:
        for entry in self._about(f"run:{state.run}", since):
            if isinstance(said := entry.predicate, Evidence) and said.provenance.capture_method.name == trajectory.HOOK:
                yield from msgspec.convert(said.facts, trajectory.Segment).calls

    def _has_given_up(self, state: State) -> bool:
        """In this turn. An agent whose shell lacks ATTEST_RUN says it of the tree."""
        entries = sorted(
            (*self._about(f"run:{state.run}", state.size), *self._about(None, state.size)), key=lambda e: e.index
        )
        said = [each.predicate for each in entries if isinstance(each.predicate, Outcome)]
        own = [each.state for each in said if each.scope.get(RUN_KEY, state.run) == state.run]
        return own[-1:] in (["blocked"], ["failed"])

    def _about(self, spec: str | None, since: int) -> list[VerifiedEntry]:
        ref = self.workspace.subject(spec).ref
        with self.workspace.log.read() as reader:
            return reader.about(ref, since=since)

    def _working(self) -> State:
        """Without the lock where it can, since parallel calls all come here."""
        if (known := self._load()) is not None and known.turn is not None:
            return known
        with self._state() as state:
            state.turn = state.turn or time.time()
        return state

    @contextmanager
    def _state(self) -> Iterator[State]:
        self.workspace.locations.make_directory()
        self._file.parent.mkdir(exist_ok=True)
        with locked(self._file.parent):
            state = self._load() or self._begin(None)
            yield state
            write_durably(self._file, msgspec.json.encode(state))

    def _load(self) -> State | None:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=State)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:
            raise AttestError("damaged-log", f"{self._file} cannot be read", "delete it to begin a new run") from None

    def _begin(self, pinned: str | None, after: str | None = None, touched: Collection[str] = ()) -> State:
        from attest.workspace.capture import runs

        workspace, setup, began = self.workspace, self._setup, time.time()
        name = os.environ.get("ATTEST_RUN") or f"{setup.actor}-{self._file.stem[:8]}-{os.urandom(3).hex()}"
        contract = workspace.contracts.load(pinned or setup.contract, name)
        if workspace.contracts.start_of(name) is None:
            task = os.environ.get("ATTEST_TASK") or contract.task_type or "session"
            request = CaptureOptions(setup.signer, run=name, contract=pinned or setup.contract)
            runs.start(workspace, request, runs.RunOptions(task, setup.actor, risk=setup.risk), after, touched)
        workspace.snapshots.put(contract.text.encode())
        with workspace.log.read() as reader:
            size = reader.head.size
        watched = Watchlist.of(workspace, contract.digest, name)
        return State(1, name, began, contract.digest, watched, self._contract_file(), self._files(name), size, began)

    def _files(self, run: str) -> str:
        """Changes with the tree, and with any ignored file that the contract guards."""
        from attest.workspace.capture.runs import changes_since

        return content_ref(msgspec.json.encode(changes_since(self.workspace, run).facts))

    def _contract_file(self) -> str | None:
        path = self.workspace.root / CONTRACT_NAME
        return content_ref(path.read_bytes()) if path.is_file() else None

    def _request(self, state: State) -> CaptureOptions:
        return CaptureOptions(self._setup.signer, run=state.run, contract=state.contract)

    def _recorder(self, state: State) -> Recorder:
        return Recorder(self.workspace, self._request(state), state.watched, trajectory.HOOK, self._id)


def note_fault(workspace: WorkspaceContext, session_id: str | None, code: str) -> None:
    """Beside the log, which may be what failed. With no session, it spoils each one that is open."""
    with suppress(OSError):
        _directory(workspace).mkdir(exist_ok=True)
        with (_directory(workspace) / _FAULTS).open("ab") as file:
            file.write(msgspec.json.encode([time.time(), session_id, code]) + b"\n")


def faults_since(workspace: WorkspaceContext, session_id: str, began: float) -> list[str]:
    path = _directory(workspace) / _FAULTS
    try:
        faults = msgspec.json.Decoder(tuple[float, str | None, str]).decode_lines(path.read_bytes())
    except FileNotFoundError:
        return []
    except msgspec.DecodeError:
        return [f"{_FAULTS} cannot be read"]
    return sorted(
        {f"a hook failed ({code})" for at, whose, code in faults if at >= began and whose in (None, session_id)}
    )


def latest_run(workspace: WorkspaceContext) -> str | None:
    """That of the session that was last set to work, if it still is."""
    states = []
    for path in _directory(workspace).glob("*.json"):
        with suppress(OSError, msgspec.DecodeError):
            states.append(msgspec.json.decode(path.read_bytes(), type=State))
    return max(((each.turn, each.run) for each in states if each.turn), default=(0, None))[1]


def _can_be_mended(verdict: "Verdict") -> bool:
    """A forbidden call, a repeat or an overrun cannot be taken back, so it is no reason to go on."""
    from attest.verify.breaches import NO_READ_BACK

    unmet = [e for claim in verdict.claims for e in claim.requirements if e.status != "SUCCESS_VERIFIED"]
    final = [
        each
        for each in unmet
        if each.rule and each.status == "FAILED" and each.type not in ("paths", "recovery")
        if not any(NO_READ_BACK in one.summary for one in each.evidence)
    ]
    return verdict.integrity.ok and (not final or len(final) < len(unmet))


def _directory(workspace: WorkspaceContext) -> Path:
    return workspace.locations.directory / "sessions"


def _is_after(seen: ToolCall, began: float) -> bool:
    return seen.started is not None and seen.started.timestamp() >= began
