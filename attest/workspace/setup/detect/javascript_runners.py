"""The JavaScript test runners: how each is recognised in a command, and how it is made to report every test."""

import re
from posixpath import basename

from msgspec import Struct

from attest.workspace.setup.detect.scripts import Step, unquoted

# In a runner's arguments, this stands for the path of its report.
REPORT = "{report}"


class Runner(Struct, frozen=True, kw_only=True):
    """A test runner.

    Attributes:
        arguments: What is added to its command.
        report_suffix: The suffix of the file that it then writes, or None if it reports on standard output.
        unwanted: Its flags that stop early, watch, rewrite snapshots or run only some of the tests.
        unwanted_with_value: Those that take a value, such as the ones that would send its report elsewhere.
    """

    name: str
    arguments: tuple[str, ...] = ()
    report_suffix: str | None = None
    env: tuple[str, ...] = ()
    unwanted: tuple[str, ...] = ()
    unwanted_with_value: tuple[str, ...] = ()


JEST = Runner(
    name="jest",
    arguments=("--ci", "--json", f"--outputFile={REPORT}"),
    report_suffix="json",
    env=("CI=true",),
    unwanted=("--watch", "--watchAll", "--bail", "-b", "-u", "--updateSnapshot", "-o", "--onlyChanged", "--ci"),
    unwanted_with_value=("--outputFile",),
)
VITEST = Runner(
    name="vitest",
    arguments=("--reporter=default", "--reporter=junit", f"--outputFile.junit={REPORT}"),
    report_suffix="xml",
    # With this it neither watches nor writes snapshots, and it refuses `.only`.
    env=("CI=true",),
    unwanted=("watch", "dev", "--watch", "-w", "--ui", "-u", "--update", "--changed"),
    unwanted_with_value=("--bail", "--outputFile", "--outputFile.junit"),
)
MOCHA = Runner(
    name="mocha",
    arguments=("--forbid-only", "--reporter", "xunit", "--reporter-options", f"output={REPORT}"),
    report_suffix="xml",
    unwanted=("--watch", "-w", "--bail", "-b"),
    unwanted_with_value=("--reporter", "-R", "--reporter-options", "--reporter-option", "-O"),
)
NODE = Runner(
    name="node:test",
    # Node takes no option after a file's name, so none can be added to the script.
    env=("NODE_OPTIONS=--test-reporter=tap",),
    unwanted=("--watch", "--test-update-snapshots"),
    unwanted_with_value=("--test-reporter", "--test-reporter-destination"),
)
AVA = Runner(name="ava", arguments=("--tap",), env=("CI=true",), unwanted=("--watch", "--fail-fast", "-u", "--verbose"))
TAPE = Runner(name="tape")

_BY_PROGRAM = {"jest": JEST, "vitest": VITEST, "mocha": MOCHA, "_mocha": MOCHA, "ava": AVA, "tape": TAPE}
_BY_PROGRAM |= {"ts-mocha": MOCHA}
_JEST_FRONTS = ("react-scripts", "craco", "react-app-rewired", "tsdx")
# Programs that run the rest of their command line.
_WRAPPERS = re.compile(r"c8|nyc|istanbul|cross-env|env|env-cmd|dotenvx?|npx|pnpm|yarn|npm|node|tsx|[A-Za-z_]\w*=.*")


class RunnerCall(Struct, frozen=True):
    """A step that runs tests. `position` is that of the word which names the runner."""

    step: Step
    runner: Runner
    position: int

    @property
    def wanted_words(self) -> list[str]:
        """The step's words without the runner's unwanted flags."""
        words = list(self.step.words[: self.position + 1])
        rest = list(self.step.words[self.position + 1 :])
        while rest:
            word = rest.pop(0)
            flag, has_value, _ = word.partition("=")
            if flag in self.runner.unwanted_with_value:
                rest = rest if has_value else rest[1:]
            elif flag not in self.runner.unwanted:
                words.append(word)
            elif rest and rest[0].isdigit():
                rest.pop(0)
        return words


def runner_call(step: Step) -> RunnerCall | None:
    """Returns the runner that a step calls, directly or through wrappers, or None."""
    if not step.is_plain:
        return None
    words = [unquoted(word) for word in step.words]
    is_wrapped = _WRAPPERS.fullmatch(_program(words[0])) or _WRAPPERS.fullmatch(words[0])
    for position in range(len(words) if is_wrapped else 1):
        runner = _runner_at(words, position)
        if runner is not None:
            return RunnerCall(step, runner, position)
    return None


def _runner_at(words: list[str], position: int) -> Runner | None:
    word = words[position]
    program = _program(word)
    is_option_value = position > 0 and words[position - 1] in ("--require", "-r", "--include", "--exclude", "-x")
    is_program = position == 0 or "/" not in word or "node_modules" in word
    if program in _BY_PROGRAM and is_program and not is_option_value:
        return _BY_PROGRAM[program]
    if program in _JEST_FRONTS and words[position + 1 : position + 2] == ["test"]:
        return JEST
    if program in ("node", "tsx") and "--test" in words[position:]:
        return NODE
    return None


def _program(word: str) -> str:
    """Returns "jest" for a word such as node_modules/jest/bin/jest.js."""
    return re.sub(r"\.[cm]?js$", "", basename(word))
