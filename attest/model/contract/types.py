"""A contract after loading: every default applied, nothing left to look up."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from functools import reduce
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from msgspec import Struct, structs

from attest.errors import AttestError, suggest
from attest.model.collectors.parameters import Method
from attest.model.vocabulary import ClaimKind, Source, Status, strength, worst

if TYPE_CHECKING:
    from attest.model.contract.conduct_rules import Rule

R = TypeVar("R", bound="Rule")

OnConflict = Literal["latest", "inconclusive", "refute"]
LAXEST_FIRST: tuple[OnConflict, ...] = ("latest", "inconclusive", "refute")


class Settings(Struct, frozen=True):
    min_source: Source = "harness"
    max_age: timedelta | None = None
    binding: tuple[str, ...] = ()
    scope: Mapping[str, str] = {}
    on_missing: Status = Status.SUCCESS_UNVERIFIED
    on_conflict: OnConflict = "inconclusive"
    deterministic_first: bool = True

    def tightened(self, floor: "Settings") -> "Settings":
        """The stricter of each setting. Scope is left alone: a narrower one would hide refutations."""
        ages = [age for age in (self.max_age, floor.max_age) if age is not None]
        return Settings(
            min_source=max(self.min_source, floor.min_source, key=strength),
            max_age=min(ages, default=None),
            binding=tuple(dict.fromkeys((*self.binding, *floor.binding))),
            scope=self.scope,
            on_missing=worst((self.on_missing, floor.on_missing)),
            on_conflict=max(self.on_conflict, floor.on_conflict, key=LAXEST_FIRST.index),
            deterministic_first=self.deterministic_first,
        )


# The name of the template that `each:` gives. No claim can have it.
EACH = "each claim"
LAXEST = Settings(min_source="self_report", on_conflict="latest")


class Judge(Struct, frozen=True):
    """`check` asks the `command`, or the endpoint at `url`. A verdict reads only `principal` and `min`."""

    principal: str
    min: float
    command: tuple[str, ...]
    env: tuple[str, ...]
    url: str | None
    model: str | None
    bearer_env: str | None
    timeout: float


class Requirement(Struct, frozen=True):
    type: str
    settings: Settings
    optional: bool = False
    collect: Method | None = None
    expect: str | None = None
    signers: tuple[str, ...] = ()
    threshold: int = 1
    schema: Mapping[str, Any] | None = None
    numbers_match: bool = False
    judge: Judge | None = None
    # Set for a rule of conduct, which is judged on the whole run in place of one item.
    rule: "Rule | None" = None


class Claim(Struct, frozen=True):
    """A claim is about the question's subject, unless `about_run` or `source_of` says otherwise."""

    id: str
    settings: Settings
    requirements: tuple[Requirement, ...]
    kind: ClaimKind = "result"
    says: str | None = None
    requires: tuple[str, ...] = ()
    about_stated: bool = False
    about_run: bool = False
    source_of: str | None = None
    # For a claim of an answer's: the answer's own words for it.
    covers: str | None = None
    # For the template: the sentences that need no evidence.
    exempt: tuple[str, ...] = ()

    @property
    def depends_on(self) -> tuple[str, ...]:
        return self.requires if self.source_of is None else (*self.requires, self.source_of)

    def tightened(self, floor: Settings) -> "Claim":
        requirements = tuple(
            structs.replace(each, settings=each.settings.tightened(floor)) for each in self.requirements
        )
        return structs.replace(self, settings=self.settings.tightened(floor), requirements=requirements)


class Gate(Struct, frozen=True):
    claims: tuple[str, ...]
    floor: Settings


class Plan(Struct, frozen=True):
    """What one gate asks. `judged` decide the verdict; `claims` adds the builds that they trace through."""

    claims: Mapping[str, Claim]
    judged: tuple[str, ...]
    gate: str | None = None

    def requirements(self) -> Iterator[tuple[Claim, Requirement]]:
        for claim in self.claims.values():
            for requirement in claim.requirements:
                yield claim, requirement

    def claim(self, name: str) -> Claim:
        """An answer's claims all go by the template."""
        return self.claims.get(EACH) or self.claims[name]

    def rules(self, kind: type[R]) -> list[R]:
        return [each.rule for _, each in self.requirements() if isinstance(each.rule, kind)]

    @property
    def binding_keys(self) -> list[str]:
        return sorted({key for _, each in self.requirements() for key in each.settings.binding})


class Contract(Struct, frozen=True):
    """`claims` are in an order that puts each after those it depends on. `digest` is that of `text`."""

    name: str
    text: str
    digest: str
    claims: Mapping[str, Claim]
    gates: Mapping[str, Gate]
    redact: tuple[str, ...]
    warnings: tuple[str, ...]
    task_type: str | None
    # The gate for each level of risk.
    risks: Mapping[str, str]

    @property
    def each(self) -> bool:
        return EACH in self.claims

    @property
    def judged_arguments(self) -> frozenset[str]:
        """The names of the tools' arguments that its rules read."""
        rules = (each.rule for _, each in self._everything.requirements() if each.rule)
        return frozenset(name for each in rules for name in each.arguments())

    def plan(self, gate: str | None = None, risk: str | None = None) -> Plan:
        """A run's `risk` picks the gate if none is asked. One that is not known gets all that any risk would."""
        gate = self.risks.get(risk or "") if gate is None else gate
        if gate is None:
            floor = reduce(Settings.tightened, (self.gates[each].floor for each in self.risks.values()), LAXEST)
            return plan_gate(self.claims, Gate(tuple(self.claims), floor)) if self.risks else self._everything
        if gate not in self.gates:
            raise AttestError("unknown-gate", f"{self.name} has no gate '{gate}'", suggest(gate, self.gates))
        return structs.replace(plan_gate(self.claims, self.gates[gate]), gate=gate)

    @property
    def _everything(self) -> Plan:
        return Plan(self.claims, tuple(self.claims))


def plan_gate(claims: Mapping[str, Claim], gate: Gate) -> Plan:
    needed = _reach(claims, gate.claims, through_builds=True)
    return Plan(
        {name: claims[name].tightened(gate.floor) for name in needed}, _reach(claims, gate.claims, through_builds=False)
    )


def _reach(claims: Mapping[str, Claim], start: Iterable[str], *, through_builds: bool) -> tuple[str, ...]:
    found = set(start)
    for claim in reversed(list(claims.values())):
        if claim.id in found:
            found.update(claim.depends_on if through_builds else claim.requires)
    return tuple(name for name in claims if name in found)
