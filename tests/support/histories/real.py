"""Plays a history with real git, real commands and attest's command line, and follows the advice that it prints.

It uses nothing of attest but the command line, so it can drive an earlier release too.
"""

import contextlib
import os
import pickle
import re
import resource
import shlex
import shutil
import signal
import sys
import urllib.request  # noqa: F401 (imported under a faked macOS, it would need that system's libraries)
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from project import Project, Result

from histories.driver import DEAD_END, Disagreement, Driver
from histories.model import AMBIENT_ENVIRONMENTS, Execution
from histories.steps import CLAIM_OF, INCIDENTS, PROBES, PRODUCTION, Ask, Do

# What `sys.platform` is on each platform.
SYSTEMS = {"linux": "linux", "macos": "darwin", "freebsd": "freebsd"}
# The mishaps that befall attest's own process, and the size to which its files may grow from the start.
FILE_SIZE_LIMITS = {"killed": None, "cancelled": None, "disk-fills": None, "little-room": 600_000, "no-room": 4096}
ADVISED_COMMAND = re.compile(r"attest (?:check|run|collect|revoke) ?[^`#\n]*")
MOST_ADVISED_COMMANDS = 25


class RealDriver(Driver):
    """A repository in `directory`, whose projects share one workspace. `web` serves the state that probes read."""

    def __init__(self, setup, directory, web):
        super().__init__(setup)
        self.outside = Project(directory / "outside")
        self.journal = self.outside.write("journal", "")
        self.only_git = self.outside.path / "git"
        self.only_git.symlink_to(shutil.which("git"))
        self.url = f"{web.url}/state"
        web.pages["/state"] = self._serve_state
        self.conditions = Do("suite")
        self.known_entries = set()
        self.transcript = []

        variables = {"HOME": str(directory / "home"), "ATTEST_DIR": str(directory / "workspace")}
        self.repo = Project(directory / "repo", **variables)
        self.repo.write(".gitignore", "dist/\n")
        for project in setup.projects:
            self.repo.write(f"{project}/attest.yaml", setup.contract(self.url))
            self.repo.write(f"{project}/work.sh", Path(__file__).with_name("work.sh").read_text())
        for (project, file), text in self.model.files.items():
            self.repo.write(f"{project}/{file}", f"{text}\n")
        self.repo.git("init -q -b main")
        self.repo.commit()
        self.repo.attest("init", cwd="api")
        self.repo.attest("key generate ci --role independent", cwd="api")
        self.outside.write("trust.yaml", self.repo.attest("trust export", cwd="api").out)

    def edit(self, step):
        """Writes the file."""
        self.repo.write(f"{step.project}/{step.file}", f"{step.text}\n")

    def commit(self):
        """Commits everything."""
        self.repo.commit()

    def do(self, step):
        """Captures a command as a user would."""
        flags = ["--claim", CLAIM_OF[step.command], "--as", step.by, *_scope_flags(step)]
        if self.model.is_about_artifact(step.command):
            flags += ["--subject", "dist/app"]
        if step.command in INCIDENTS:
            words = ["record", "--type", "incident", "--refutes", *flags]
        elif step.command in PROBES:
            harmless = ["--keep-header", "date"] if step.command == "similar-probe" else []
            words = ["collect", "http", self.url, "--bearer-env", "TOKEN", *harmless, *flags]
        else:
            words = ["run", *flags, "--", "sh", "work.sh", step.command]
        self._attest(words, step)

    def revoke(self, entry_id, *, clear):
        """Has the admin revoke an entry."""
        words = ["revoke", entry_id, "--as", "admin", "--reason", "test"]
        self._attest([*words, "--clear"] if clear else words, Do("suite"))

    def revoke_key(self, name):
        """Has the admin revoke a key."""
        self.repo.attest(f"key revoke {name} --as admin --reason test", cwd="api")

    def ask(self, ask):
        """Returns whether `verify` exits 0. The model must agree with that, and with a recipient's exit 0 too."""
        receipt, trust = self.outside.path / "receipt.json", self.outside.path / "trust.yaml"
        receipt.unlink(missing_ok=True)
        sent = self._attest(["verify", *self._question_flags(ask), "--receipt", receipt], Do("suite", ask.project))
        assert sent.code in (0, 1, 3, 4), sent.out + sent.err
        words = ["receipt", "verify", receipt, "--trust", trust, "--contract", "attest.yaml", "--as-issued"]
        received = self.repo.attest(words, None, cwd=ask.project)
        assert received.code in (0, 1, 3, 4), received.out + received.err
        if 0 in (sent.code, received.code):
            self.confirm_pass(ask)
        return sent.code == 0

    def recover(self, ask):
        """Runs `check`, and then what each red verdict advises. An admin steps in only when nothing else is new."""
        here = Do("suite", ask.project)
        verdict = self._attest(["check", *self._question_flags(ask)], here)
        tried = set()
        for _ in range(MOST_ADVISED_COMMANDS):
            if verdict.code == 0:
                return self.confirm_pass(ask)
            untried = [advice for advice in _advice_in(verdict) if advice not in tried]
            if not untried:
                break
            line, platform = min(untried, key=lambda advice: "--as admin" in advice[0])
            # What did not help before may help once an admin has cleared something.
            tried = set() if "--as admin" in line else tried
            tried.add((line, platform))
            self._attest(shlex.split(line)[1:], replace(here, platform=platform))
            verdict = self._attest(["verify", *self._question_flags(ask)], here)
        raise Disagreement(DEAD_END, "\n".join([f"{ask} stays red after", *self.transcript[-12:], verdict.out]))

    def _question_flags(self, ask):
        return [*(["--subject", "dist/app"] if self.setup.release else []), *_scope_flags(ask)]

    def _serve_state(self, request):
        is_refused = request.headers["Authorization"] != "Bearer good-token"
        result = "could-not-look" if is_refused else "failed" if self.conditions.flaky else "passed"
        with self.journal.open("a") as journal:
            print("probe", result, file=journal)
        return (401, "who are you?", {}) if is_refused else {"healthy": result == "passed"}

    def _attest(self, words, conditions):
        """Runs attest in the project, on the platform and with the luck of `conditions`, and tells the model."""
        words = [str(word) for word in words]
        self.conditions = conditions
        self.journal.write_text("")
        variables = {"TOKEN": "stale-token" if conditions.mishap == "refused" else "good-token"}
        variables |= {"CI": "true"} if conditions.in_ci else {}
        variables |= {"PATH": str(self.only_git.parent)} if conditions.mishap == "no-program" else {}

        def call():
            flaky, mishap = "yes" if conditions.flaky else "", conditions.mishap or ""
            # The script signals this id only in a mishap, and then it is that of a process forked for the purpose.
            pid = os.getpid() if mishap in FILE_SIZE_LIMITS else ""
            self.outside.write("conditions", f"flaky={flaky} mishap={mishap} attest_pid={pid}\n")
            with patch.dict(os.environ, variables), _reported_platform(conditions.platform):
                return self.repo.attest(words, None, cwd=conditions.project)

        is_risky = conditions.mishap in FILE_SIZE_LIMITS
        result = _in_own_process(call, FILE_SIZE_LIMITS[conditions.mishap]) if is_risky else call()
        self.transcript.append(f"[{conditions.platform}] attest {shlex.join(words)}: exit {result.code}")
        if words[0] == "revoke":
            assert result.code == 0, result.err
            self.note_revocation(words[1], clear="--clear" in words)
        elif words[0] != "verify":
            self._learn(words, conditions, result)
        if words[0] == "check" and result.code == 0:
            asked = _as_stated(words, conditions)
            self.confirm_pass(Ask(asked.project, _scope_in(words), asked.run))
        return result

    def _learn(self, words, conditions, result):
        """Tells the model what the journal says has run. attest is asked only for the ids by which to revoke."""
        model = self.model
        lines = ["incident failed"] if words[0] == "record" else self.journal.read_text().splitlines()
        if conditions.mishap == "no-program":
            lines = [f"{conditions.command} could-not-look"]
        entries = self._new_entries()
        for line in lines:
            command, outcome, *files = line.split()
            step = _as_stated(words, conditions)
            if command != "incident" and conditions.command != "similar-probe":
                step = replace(step, command=command)
            if command == "probe" and words[0] == "check":
                step = replace(step, scope=tuple(sorted({*step.scope, *PRODUCTION})))
            execution = Execution(step, _tree_of(files) or model.tree, outcome)
            execution.whole = step.mishap not in ("edited", "edited-and-undone")
            if command == "build" and outcome == "passed":
                execution.artifact = model.artifacts[step.project] = model.files[step.project, "code"]
            elif model.is_about_artifact(step.command):
                execution.artifact = model.artifacts[step.project]
            logged = [entry for entry in entries if CLAIM_OF[step.command] in entry.get("claims", ())]
            execution.entry_ids = [entry["id"] for entry in logged]
            if step.mishap in FILE_SIZE_LIMITS and not any(entry["kind"] == "evidence" for entry in logged):
                # A pass that was never logged does no harm, but a failure must not vanish.
                execution.result = "lost"
                execution.artifact = None if command == "build" else execution.artifact
                if outcome == "passed" and not logged:
                    continue
            model.add(execution)
        if conditions.mishap == "edited" and lines:
            model.files[conditions.project, "tests"] += "+"
        if not (lines or conditions.mishap or words[0] == "check"):
            raise Disagreement(DEAD_END, f"attest {shlex.join(words)} ran nothing: {result.err}")

    def _new_entries(self):
        entries = self.repo.json("list --all", cwd="api")["entries"]
        new = [entry for entry in entries if entry["id"] not in self.known_entries]
        self.known_entries |= {entry["id"] for entry in new}
        return new


def _scope_flags(step):
    flags = [word for key, value in step.scope for word in ("--scope", f"{key}={value}")]
    return [*flags, "--run", step.run] if step.run else flags


def _values_of(flag, words):
    return [words[place + 1] for place, word in enumerate(words) if word == flag]


def _scope_in(words):
    pairs = (tuple(value.split("=", 1)) for value in _values_of("--scope", words))
    return tuple(sorted(pair for pair in pairs if pair[0] not in ("run_id", "commit_sha")))


def _as_stated(words, conditions):
    """Returns `conditions` with the scope, run and signer that a command line states."""
    scope = dict(_scope_in(words))
    in_ci = conditions.in_ci
    if scope.get("environment") in AMBIENT_ENVIRONMENTS:
        in_ci = scope.pop("environment") == "ci"
    runs = _values_of("--run", words)
    runs += [value.removeprefix("run_id=") for value in _values_of("--scope", words) if value.startswith("run_id=")]
    signers = _values_of("--as", words) or ["harness"]
    return replace(conditions, scope=tuple(scope.items()), in_ci=in_ci, run=runs[0] if runs else None, by=signers[0])


def _tree_of(files):
    """Reads words such as `../api/code:1` as the model's tree."""
    found = (re.fullmatch(r"\.\./(\w+)/(\w+):(.*)", word).groups() for word in files)
    return tuple(sorted(((project, file), text) for project, file, text in found))


def _advice_in(verdict):
    """Returns each command that a verdict advises, with the platform that its line names."""
    advice = []
    for line in verdict.out.splitlines():
        command = ADVISED_COMMAND.search(line)
        # A command in backticks only says what the contract expects.
        if command and f"`{command[0]}" not in line:
            platform = re.search("|".join(SYSTEMS), line)
            advice.append((command[0].strip(), platform[0] if platform else "linux"))
    return advice


@contextlib.contextmanager
def _reported_platform(name):
    """Changes what Python says of this machine. attest asks once in each process, so it is made to forget."""

    def forget():
        signer = sys.modules.get("attest.workspace.capture.signer")
        if hasattr(signer, "this_platform"):
            signer.this_platform.cache_clear()

    forget()
    try:
        with patch.object(sys, "platform", SYSTEMS[name]):
            yield
    finally:
        forget()


def _in_own_process(call, file_size_limit):
    """Returns the result of a call in a forked process, or a bare exit status if that process dies."""
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            if file_size_limit:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
            try:
                answer = call()
            except Exception as error:
                answer = AssertionError(f"{type(error).__name__}: {error}")
            with open(writing, "wb") as pipe:
                pickle.dump(answer, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        pickled = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    answer = pickle.loads(pickled) if pickled else Result(status, "", "")
    if isinstance(answer, Exception):
        raise answer
    return answer
