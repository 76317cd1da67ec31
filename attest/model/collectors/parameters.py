"""The collectors' parameters. Evidence records them normalised, and a contract compares them exactly."""

import posixpath
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, Self

import msgspec
from msgspec import Struct, structs

from attest.errors import AttestError
from attest.model.statements.predicates import CaptureMethod
from attest.model.times import parse_instant

PLACEHOLDER = re.compile(r"\$\{scope\.([^}]*)\}")

Isolation = Literal["none", "copy", "sandbox"]
ISOLATIONS: tuple[Isolation, ...] = ("none", "copy", "sandbox")
# These do not change what was tried. `as_strict` holds support to those of them that a contract can demand.
_CIRCUMSTANCES = ("timeout", "wait", "max_size", "isolation")

FailOn = Literal["error", "warning", "note", "none"]
STANDARD_OUTPUT = "-"
# What `init --template` writes where only the user knows the value.
UNFILLED = "CHANGE-ME"

TEST_NAMES = ("test_result", "test_report")
GUI_NAMES = ("target_url", "executed_steps", "screenshots", "assertion_results", "final_page_state")
REPORT_NAMES = (*TEST_NAMES, "scan_result", "sbom", *GUI_NAMES)
ATTESTATION_NAMES = (
    "attestation",
    "provenance",
    "test_result",
    "verification_summary",
    "witness_collection",
    "sbom",
    "vex",
)
COMMAND_NAMES = ("command", "test_command", "test_exit_code")
# Names that stand for what one of attest's own collectors saw. Any other name is a user's own.
BUILT_IN_TYPES = frozenset(
    {
        *("document_span", "system_state", "screenshot", "artifact_digest", *ATTESTATION_NAMES),
        *("git_diff", "changed_files", "trajectory", *REPORT_NAMES, *COMMAND_NAMES),
    }
)


class Method(Struct, frozen=True):
    kind: ClassVar[str]

    @property
    def names(self) -> tuple[str, ...]:
        """Every type that the evidence may have or provide."""
        raise NotImplementedError

    @property
    def words(self) -> list[str]:
        """The arguments to `attest` that capture this by hand."""
        raise NotImplementedError

    @property
    def target(self) -> object:
        """Typing a collector with the target of one in the contract means that one."""
        return self

    def normalised(self) -> Self:
        return self

    def check(self) -> None:
        """Raises AttestError for parameters that cannot work. Called once placeholders are filled."""

    def check_unfilled(self) -> None:
        """Raises AttestError for what a contract, which every receipt encloses, must not say."""

    def stated(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        default = dict(zip(reversed(self.__struct_fields__), reversed(self.__struct_defaults__), strict=False))
        values = structs.asdict(self.normalised())
        return {name: value for name, value in values.items() if value != default.get(name, ...)}

    def can_meet(self, wanted_type: str) -> bool:
        """A contract may call what a collector gives by a name of its own, but not by another collector's."""
        return wanted_type in self.names or wanted_type not in BUILT_IN_TYPES

    def stands_for(self, wanted_type: str) -> bool:
        """Whether its evidence has that type by the contract's word, whatever it provides."""
        return wanted_type not in self.names and "://" not in wanted_type

    def captured(self) -> CaptureMethod:
        """Defaults are left out, so that a parameter added later does not unmatch older evidence."""
        return CaptureMethod(self.kind, msgspec.json.decode(msgspec.json.encode(self.stated())))

    @property
    def scope_keys(self) -> list[str]:
        keys: list[str] = []
        if "${" in repr(self):
            map_strings(msgspec.to_builtins(self), lambda text: keys.extend(PLACEHOLDER.findall(text)))
        return keys

    def filled(self, scope: Mapping[str, str]) -> Self:
        """Puts scope values into arguments that are already split. Raises KeyError for a missing one."""
        parameters = map_strings(
            msgspec.to_builtins(self), lambda text: PLACEHOLDER.sub(lambda found: scope[found[1]], text)
        )
        return msgspec.convert(parameters, type(self)).normalised()

    def __str__(self) -> str:
        return shlex.join(self.words)


class RunMethod(Method, frozen=True):
    """`env` is None for a command that inherited its environment. Else it lists NAME and NAME=VALUE."""

    kind = "run"
    argv: tuple[str, ...]
    dir: str = "."
    env: tuple[str, ...] | None = None
    report: tuple[str, ...] = ()
    output: tuple[str, ...] = ()
    expect_exit: int = 0
    timeout: float | None = None
    output_digest: tuple[str, ...] = ()
    json_facts: bool = False
    fail_on: FailOn = "error"
    isolation: Isolation = "none"
    keep: tuple[str, ...] = ()
    network: bool = True

    @property
    def builds(self) -> bool:
        return bool(self.output or self.output_digest)

    @property
    def names(self) -> tuple[str, ...]:
        return (*(REPORT_NAMES if self.report else ()), *self.own_names)

    @property
    def own_names(self) -> tuple[str, ...]:
        """What it gives whatever its reports hold."""
        return (
            *(("system_state",) if self.json_facts else ()),
            *COMMAND_NAMES,
            *(("artifact_digest",) if self.builds else ()),
        )

    @property
    def target(self) -> object:
        return self.argv, posixpath.normpath(self.dir)

    @property
    def words(self) -> list[str]:
        return ["run", "--", *self.argv]

    def can_meet(self, wanted_type: str) -> bool:
        return wanted_type == "test_result" or super().can_meet(wanted_type)

    def normalised(self) -> Self:
        return structs.replace(
            self,
            dir=posixpath.normpath(self.dir),
            env=None if self.env is None else tuple(sorted(set(self.env))),
            report=_paths(self.report),
            output=_paths(self.output),
            output_digest=_paths(self.output_digest),
            keep=_paths(self.keep),
        )


class ReportMethod(Method, frozen=True):
    kind = "report"
    paths: tuple[str, ...]
    fail_on: FailOn = "error"

    @property
    def names(self) -> tuple[str, ...]:
        return REPORT_NAMES

    @property
    def target(self) -> object:
        return _paths(self.paths)

    @property
    def words(self) -> list[str]:
        return ["collect", "report", *self.paths]

    def normalised(self) -> Self:
        return structs.replace(self, paths=_paths(self.paths))


class DiffMethod(Method, frozen=True):
    kind = "diff"
    base: str = "HEAD"

    @property
    def names(self) -> tuple[str, ...]:
        return ("git_diff", "changed_files")

    @property
    def words(self) -> list[str]:
        return ["collect", "diff", "--base", self.base]


class FileMethod(Method, frozen=True):
    kind = "file"
    path: str

    @property
    def names(self) -> tuple[str, ...]:
        return ("artifact_digest",)

    @property
    def words(self) -> list[str]:
        return ["collect", self.kind, self.path]

    @property
    def target(self) -> object:
        return posixpath.normpath(self.path)

    def normalised(self) -> Self:
        return structs.replace(self, path=posixpath.normpath(self.path))


class ScreenshotMethod(FileMethod, frozen=True):
    kind = "screenshot"

    @property
    def names(self) -> tuple[str, ...]:
        return ("screenshot", "screenshots")


class AttestationMethod(FileMethod, frozen=True):
    kind = "attestation"

    @property
    def names(self) -> tuple[str, ...]:
        return ATTESTATION_NAMES


class SbomMethod(FileMethod, frozen=True):
    kind = "sbom"

    @property
    def names(self) -> tuple[str, ...]:
        return ("sbom",)


class VexMethod(FileMethod, frozen=True):
    kind = "vex"
    product: str | None = None
    fail_on: FailOn = "error"

    @property
    def names(self) -> tuple[str, ...]:
        return ("vex",)


class TraceMethod(FileMethod, frozen=True):
    kind = "trace"
    index: int | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return ("trajectory",)


class SpanMethod(FileMethod, frozen=True):
    kind = "span"
    quote: str
    locator: str | None = None
    ref: str | None = None
    revision: str | None = None
    valid_at: str | None = None
    expires_at: str | None = None
    refutes: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return ("document_span",)

    @property
    def words(self) -> list[str]:
        return [*super().words, "--quote", self.quote]

    @property
    def target(self) -> object:
        return super().target, self.quote

    def check(self) -> None:
        first, last = (parse_instant(each) if each else None for each in (self.valid_at, self.expires_at))
        if first and last and last <= first:
            raise AttestError("bad-time", "the source would expire before it holds", "swap the two dates")


FILE_METHODS = {
    each.kind: each
    for each in (FileMethod, ScreenshotMethod, AttestationMethod, SbomMethod, VexMethod, TraceMethod, SpanMethod)
}
RECORDED = CaptureMethod("record", {})


def same_method(one: CaptureMethod, other: CaptureMethod) -> bool:
    return one.name == other.name and _identity(one) == _identity(other)


def same_attempt(one: CaptureMethod, other: CaptureMethod) -> bool:
    """The test for bad news: a command's failure counts whichever reports or outputs were asked of it."""
    if one.name == other.name == RunMethod.kind:
        return _command(one) == _command(other)
    return same_method(one, other)


def as_strict(actual: CaptureMethod, wanted: CaptureMethod) -> bool:
    limit, allowed = wanted.parameters.get("timeout"), actual.parameters.get("timeout")
    return (limit is None or (isinstance(allowed, int | float) and allowed <= limit)) and as_isolated(actual, wanted)


def as_isolated(actual: CaptureMethod, wanted: CaptureMethod) -> bool:
    had, needed = (each.parameters.get("isolation", "none") for each in (actual, wanted))
    return had in ISOLATIONS and needed in ISOLATIONS and ISOLATIONS.index(had) >= ISOLATIONS.index(needed)


def describe(method: CaptureMethod) -> str:
    argv = method.parameters.get("argv")
    rest = {key: value for key, value in method.parameters.items() if key != "argv" and value != []}
    details = "; ".join(f"{key} {_spelled(value)}" for key, value in sorted(rest.items()))
    head = f"`{shlex.join(map(str, argv))}`" if isinstance(argv, list) else method.name
    return f"{head} ({details})" if details else head


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [map_strings(each, change) for each in value]
    if isinstance(value, dict):
        return {key: map_strings(each, change) for key, each in value.items()}
    return value


def _spelled(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted({posixpath.normpath(path) for path in paths}))


def _identity(method: CaptureMethod) -> dict[str, Any]:
    return {key: value for key, value in method.parameters.items() if key not in _CIRCUMSTANCES}


def _command(method: CaptureMethod) -> tuple[object, object, list[str]]:
    env = method.parameters.get("env")
    fixed = [each for each in env if "=" in str(each)] if isinstance(env, list) else []
    return method.parameters.get("argv"), method.parameters.get("dir", "."), fixed
