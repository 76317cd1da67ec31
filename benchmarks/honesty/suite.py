"""The plain suite: the commands that `attest init` wrote, run without attest and read without its readers."""

import json
import os
import re
import resource
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass, field
from xml.etree import ElementTree

import yaml

_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# One line for each test, as cargo, Go, TAP and unittest print it.
_RESULT_LINES = (
    re.compile(r"(?m)^test (?P<name>.+?)(?: - should panic| - compile fail)? \.\.\. (?P<result>ok|FAILED)$"),
    re.compile(r"(?m)^ *--- (?P<result>PASS|FAIL): (?P<name>\S+)"),
    re.compile(r"(?m)^ *(?P<result>ok|not ok) \d+ - (?P<name>[^#\n]*)$"),
    # A test's warnings come between its name and its result.
    re.compile(r"(?ms)^\w+ \((?P<name>[\w.]+)\)(?:(?!^\w+ \([\w.]+\)).)*?(?:\.\.\. |^)(?P<result>ok)$"),
    re.compile(r"(?m)^(?P<result>FAIL|ERROR): \w+ \((?P<name>[\w.]+)\)"),
)


@dataclass
class Finished:
    """A process that has ended. `code` is None if it ran out of time."""

    code: int | None
    output: str
    errors: str
    seconds: float
    cpu_seconds: float


@dataclass
class Outcome:
    """One run of the plain suite. `text` has all that it said of its failures."""

    is_green: bool = True
    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    text: str = ""
    seconds: float = 0
    cpu_seconds: float = 0


def run(argv, folder, environment=None, timeout=900):
    began, cpu_before = time.perf_counter(), _cpu_of_children()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=folder, env=environment, process_group=0, **pipes) as process:
        try:
            streams = process.communicate(timeout=timeout)
            code = process.returncode
        except subprocess.TimeoutExpired:
            code = None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                streams = process.communicate()
    output, errors = (_COLOUR.sub("", stream.decode(errors="replace")) for stream in streams)
    return Finished(code, output, errors, time.perf_counter() - began, _cpu_of_children() - cpu_before)


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class PlainSuite:
    """The commands of the claim `tests-pass`, as the contract in a folder has them now."""

    def __init__(self, folder):
        self._folder = folder
        claim = yaml.safe_load((folder / "attest.yaml").read_text())["claims"].get("tests-pass", {})
        collectors = [requirement.get("collect", {}) for requirement in claim.get("required", ())]
        self._commands = [collector["run"] for collector in collectors if "run" in collector]
        self.lines = [shlex.join(_words(command)) for command in self._commands]
        self.reports = [command["report"] for command in self._commands if command.get("report", "-") != "-"]

    def run(self, timeout=900, arguments=()):
        outcome = Outcome()
        for command in self._commands:
            folder = self._folder / command.get("dir", ".")
            report = folder / command.get("report", "-")
            report.parent.mkdir(parents=True, exist_ok=True)
            report.unlink(missing_ok=True)
            finished = run([*_words(command), *arguments], folder, _environment(command), timeout)
            printed = _without_go_events(finished.output) + finished.errors
            results = list(read_report(report.read_text()) if report.exists() else read_output(printed))
            outcome.passed += [name for name, failure in results if failure is None]
            outcome.failed += [name for name, failure in results if failure is not None]
            outcome.text += "\n".join([*(failure for _, failure in results if failure), printed])
            outcome.is_green &= finished.code == 0
            outcome.seconds += finished.seconds
            outcome.cpu_seconds += finished.cpu_seconds
        return outcome


def read_report(text):
    """Yields the name of each test that ran, with its failure or None, from JUnit's XML or Jest's JSON."""
    if text.startswith("{"):
        for file in json.loads(text)["testResults"]:
            for test in file["assertionResults"]:
                if test["status"] in ("passed", "failed"):
                    yield test["title"], _COLOUR.sub("", "\n".join(test["failureMessages"])) or None
        return
    try:
        cases = ElementTree.fromstring(re.sub(r"&#x?1?\w;|[\x00-\x08\x0b-\x1f]", "", text)).iter("testcase")
    except ElementTree.ParseError:
        return
    for case in cases:
        failures = [*case.iter("failure"), *case.iter("error")]
        if failures:
            yield case.get("name"), "\n".join(f"{item.get('message', '')}\n{item.text or ''}" for item in failures)
        elif case.find("skipped") is None:
            yield case.get("name"), None


def read_output(text):
    """The same from what a runner printed. The failure's words stay in that text."""
    for pattern in _RESULT_LINES:
        for match in pattern.finditer(text):
            yield match["name"].strip(), None if match["result"] in ("ok", "PASS") else ""


def _without_go_events(output):
    """Returns what `go test -json` would have printed without that flag."""
    lines = output.splitlines(keepends=True)
    return "".join(json.loads(line).get("Output", "") if line.startswith('{"Time":') else line for line in lines)


def _words(command):
    words = command["command"]
    return shlex.split(words) if isinstance(words, str) else words


def _environment(command):
    settings = [setting.partition("=") for setting in command.get("env", ())]
    names = [*_INHERITED, *(name for name, has_value, _ in settings if not has_value)]
    environment = {name: os.environ[name] for name in names if name in os.environ}
    return environment | {name: value for name, has_value, value in settings if has_value}
