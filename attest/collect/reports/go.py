"""Reads what `go test -v` and `go test -json` print. Go writes no report, and exits 0 when there are no tests."""

import re
from collections import defaultdict
from collections.abc import Iterable

import msgspec
from msgspec import Struct, structs

from attest.collect.reports.results import MessageStart
from attest.collect.reports.tally import RepeatedTests, ResultTally
from attest.collect.suite_run import FAILING, CaseResult, ReportedTest

GO_MARK = r"(?m)^(?:=== RUN   \S|(?:ok  |\?   |FAIL)\t\S)"
GO_JSON_MARK = r'(?m)^\{"(?:Time|Action|ImportPath)":'

_EVENT_START = re.compile(GO_JSON_MARK)
_CASE = re.compile(r"\s*--- (?P<status>PASS|FAIL|SKIP): (?P<test>\S+)")
_TURN = re.compile(r"=== (?P<verb>RUN|CONT|NAME|PAUSE) +(?P<test>\S*)")
_PACKAGE_END = re.compile(r"(?P<status>ok  |FAIL)\t(?P<package>\S*)")
_RESULTS: dict[str, CaseResult] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_CRASH_MARKS = ("panic: ", "fatal error: ")


class _GoEvent(Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    import_path: str = ""
    failed_build: str = ""


def read_go(lines: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds each test and subtest to the tally, with a fault if a package failed, or if the last did not finish."""
    package = _GoPackage(tally)
    speaker = ""  # The test whose output this is.
    for line in lines:
        if case := _CASE.match(line):
            package.end_test(case["test"], _RESULTS[case["status"].lower()])
            speaker = ""
        elif turn := _TURN.match(line):
            speaker = turn["test"]
            if turn["verb"] == "RUN":
                package.start_test(speaker)
        elif end := _PACKAGE_END.match(line):
            has_failed = end["status"] == "FAIL"
            if has_failed:
                tally.add_fault(f"{name}: {' '.join(line.split())}")
            package.add_output("", line)
            package.end(end["package"], has_failed=has_failed)
            package, speaker = _GoPackage(tally), ""
        else:
            package.add_output(speaker, line + "\n")
    if package.has_begun:
        tally.add_fault(f"{name}: a package's tests did not finish")
        package.end("(a package)", has_failed=True)


def read_go_json(lines: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds each test and subtest to the tally, with a fault for each package that failed or did not finish."""
    stream = _GoEvents(name, tally)
    decoder = msgspec.json.Decoder(_GoEvent)
    for line in lines:
        if _EVENT_START.match(line):
            stream.read_event(decoder.decode(line))
        else:
            stream.read_text(line)
    stream.close()


class _GoEvents:
    """The events of `go test -json`, in which those of several packages are mixed."""

    def __init__(self, name: str, tally: ResultTally) -> None:
        self._name = name
        self._tally = tally
        self._packages: defaultdict[str, _GoPackage] = defaultdict(lambda: _GoPackage(tally))
        self._build_output: defaultdict[str, MessageStart] = defaultdict(MessageStart)
        self._unexplained_builds: set[str] = set()

    def read_event(self, event: _GoEvent) -> None:
        if event.action == "build-output":
            self._build_output[event.import_path].add(event.output)
        elif event.action == "build-fail":
            self._unexplained_builds.add(event.import_path)
        elif event.action in _RESULTS and not event.test:
            self._unexplained_builds.discard(event.failed_build)
            self._packages[event.package].add_output("", self._build_output[event.failed_build].text)
            self._end_package(event.package, "FAIL" if event.action == "fail" else None)
        elif event.action in _RESULTS:
            self._packages[event.package].end_test(event.test, _RESULTS[event.action])
        elif event.action == "run":
            self._packages[event.package].start_test(event.test)
        else:
            self._packages[event.package].add_output(event.test, event.output)

    def read_text(self, line: str) -> None:
        """Takes in a line that is no event. Before version 1.24, Go tells of a failed build only in such a line."""
        end = _PACKAGE_END.match(line)
        if end and end["status"] == "FAIL":
            self._packages[end["package"]].add_output("", line)
            self._end_package(end["package"], "FAIL")

    def close(self) -> None:
        for path in list(self._packages):
            self._end_package(path, "did not finish:")
        for path in sorted(self._unexplained_builds):
            self._packages[path].add_output("", self._build_output[path].text)
            self._end_package(path, "cannot build")

    def _end_package(self, path: str, trouble: str | None) -> None:
        self._packages.pop(path).end(path, has_failed=trouble is not None)
        if trouble:
            self._tally.add_fault(f"{self._name}: {trouble} {path}")


class _GoPackage:
    """The tests of one package. Go keeps their names unique, so one that comes again was run again."""

    def __init__(self, tally: ResultTally) -> None:
        self._tally = tally
        self._tests = RepeatedTests(tally)
        self._parents: set[str] = set()
        # What each running test has printed, and under "" the package itself.
        self._output = {"": MessageStart()}
        self._crash: MessageStart | None = None
        self.has_begun = False

    def start_test(self, test: str) -> None:
        self.has_begun = True
        self._output[test] = MessageStart()

    def add_output(self, test: str, text: str) -> None:
        if self._tally.tests is None or _TURN.match(text) or _CASE.match(text):
            return
        if self._crash is None and text.startswith(_CRASH_MARKS):
            self._crash = MessageStart()
        if self._crash:
            self._crash.add(text)
        self._output.get(test, self._output[""]).add(text)

    def end_test(self, test: str, result: CaseResult) -> None:
        self.has_begun = True
        self._tests.add(ReportedTest(test, result, self._output.pop(test, MessageStart()).text))
        self._parents.update(test[: slash.start()] for slash in re.finditer("/", test))

    def end(self, path: str, *, has_failed: bool) -> None:
        # A test with subtests passes even if they were all skipped, so only they can show a pass.
        self._tally.empty_passes += sum(self._tests.result_of(parent) == "passed" for parent in self._parents)
        tests = self._tests.last_attempts()
        for test in tests:
            self._tally.keep(structs.replace(test, name=f"{path}::{test.name}"))
        is_explained = self._crash is None and any(test.result in FAILING for test in tests)
        if has_failed and not is_explained:
            self._tally.keep(ReportedTest(path, "errored", (self._crash or self._output[""]).text, is_group=True))
