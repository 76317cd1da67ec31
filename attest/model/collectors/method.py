"""The base class of every collector, and the `${scope.KEY}` placeholders that parameters may hold."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

import msgspec
from msgspec import NODEFAULT, Struct, structs

from attest.errors import AttestError
from attest.model.collectors.declaration import Declaration
from attest.model.statements.predicates import CaptureMethod, Evidence
from attest.model.vocabulary import Source

PLACEHOLDER = re.compile(r"\$\{scope\.([^}]*)\}")
_SHA256 = re.compile(r"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")
# What `init --template` writes where only the user knows the value.
UNFILLED = "CHANGE-ME"


class Method(Struct, frozen=True):
    """A collector with the values of its parameters. Evidence records them, and a contract compares them exactly.

    A subclass has a field for each parameter, a `kind` and a `declaration`. Its docstring is the help of
    `attest collect KIND`. It overrides a method only where the default does not fit.
    """

    # Its key in a contract, its word after `attest collect`, and the name of the capture method in its evidence.
    kind: ClassVar[str]
    declaration: ClassVar[Declaration]

    @property
    def names(self) -> tuple[str, ...]:
        """Returns every type that its evidence may have or provide, given these parameters."""
        return self.declaration.provides

    @property
    def operands(self) -> list[str]:
        """Returns what it is pointed at, as typed on a command line: a path, a URL, or a command's words."""
        argument = self.declaration.argument
        if argument is None:
            return []
        value = getattr(self, argument.key)
        return list(value) if argument.many else [str(value)]

    @property
    def words(self) -> list[str]:
        """Returns the arguments to `attest` that capture this by hand."""
        return ["collect", self.kind, *self.operands]

    @property
    def target(self) -> object:
        """Returns what identifies it: a typed collector with the target of one in the contract means that one."""
        return self

    def may_give(self, evidence_type: str) -> bool:
        """Returns True if a contract may use it for this built-in type."""
        return evidence_type in self.names

    @property
    def takes_artifact(self) -> bool:
        """True if its evidence is about an artifact by its nature: it builds one, hashes one, or documents one."""
        return "artifact_digest" in self.names or self.declaration.documents_subject

    @property
    def local_paths(self) -> list[str]:
        """Returns the paths that it may read or write, from the project's folder. Each is whole."""
        return []

    @property
    def remote_files(self) -> list[str]:
        """Returns the name of each file that it asks another system about."""
        return []

    @property
    def digests(self) -> list[str]:
        """Returns each SHA-256, in hex, that its parameters pin."""
        found: list[str] = []
        map_strings(self.captured().parameters, lambda text: found.extend(_SHA256.findall(text)))
        return found

    def normalised(self) -> Self:
        """Returns it in the one form that evidence records, so that `./a` and `a` compare equal."""
        return self

    def check(self) -> None:
        """Raises AttestError for parameters that cannot work. It is called once placeholders are filled."""

    def check_unfilled(self) -> None:
        """Raises AttestError for what a contract, which every receipt encloses, must not say."""

    def weaknesses(self, wanted_type: str, expect: str | None, min_source: Source) -> Iterator[str]:
        """Yields a warning for each way in which a requirement with this collector asks for less than it seems to."""
        if not self.declaration.observed and min_source != "self_report":
            yield "a report found on disk drops one level of source; use run with a report"

    @staticmethod
    def summary_of(evidence: Evidence) -> str | None:
        """Returns the whole summary of an item that it captured, or None for the one that is made from the facts.

        Verdicts hold summaries, and old ones must replay, so the text must never change.
        """
        return None

    @staticmethod
    def headline_of(facts: Mapping[str, Any]) -> str | None:
        """Returns a few words to add to the summary that is made from the facts. They too must never change."""
        return None

    @classmethod
    def without_harmless(cls, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Returns those of an item's recorded parameters that say what was tried. They may be of any shape."""
        return {name: value for name, value in parameters.items() if name not in cls.declaration.harmless}

    def stated(self) -> dict[str, Any]:
        """Returns the parameters that differ from their defaults, normalised."""
        # msgspec lists the defaults of the last fields only, so the two are paired from the end.
        defaults = dict(zip(reversed(self.__struct_fields__), reversed(self.__struct_defaults__), strict=False))
        values = structs.asdict(self.normalised())
        return {name: value for name, value in values.items() if value != defaults.get(name, NODEFAULT)}

    def stands_for(self, wanted_type: str) -> bool:
        """Returns True if `wanted_type` is the contract's own name for its evidence, whatever that provides."""
        return wanted_type not in self.names and "://" not in wanted_type

    def captured(self) -> CaptureMethod:
        """Returns it as evidence records it.

        Defaults are left out, so that a parameter added later does not unmatch older evidence.
        """
        as_json = msgspec.json.decode(msgspec.json.encode(self.stated()))
        return CaptureMethod(self.kind, as_json)

    @property
    def scope_keys(self) -> list[str]:
        """Returns the key of each placeholder in its parameters."""
        keys: list[str] = []
        if "${" in repr(self):  # Most have none, and this is quicker than the walk.
            map_strings(msgspec.to_builtins(self), lambda text: keys.extend(PLACEHOLDER.findall(text)))
        return keys

    def filled(self, scope: Mapping[str, str]) -> Self:
        """Returns it with scope values in place of placeholders. Raises KeyError for a missing one.

        A command is already split, so a value cannot add an argument.
        """

        def fill(text: str) -> str:
            return PLACEHOLDER.sub(lambda placeholder: scope[placeholder[1]], text)

        parameters = map_strings(msgspec.to_builtins(self), fill)
        return msgspec.convert(parameters, type(self)).normalised()

    def __str__(self) -> str:
        return shlex.join(self.words)


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    """Returns a copy of JSON-like data with `change` applied to each string. Keys are left as they are."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    return value


def normalised_paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the paths in their shortest form, sorted, and each once."""
    return tuple(sorted({posixpath.normpath(path) for path in paths}))


def bad_parameter(message: str, hint: str) -> AttestError:
    """Returns the error for a parameter that cannot work. A contract's loader adds the line."""
    return AttestError("bad-usage", message, hint)
