"""Loads `attest.yaml`, refusing whatever could make a contract mean less than it seems to."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from msgspec import structs

from attest.errors import AttestError, suggest
from attest.model.collectors.catalog import can_meet
from attest.model.collectors.spellings import listed
from attest.model.contract.cel import VARIABLES, ConditionError, check_condition
from attest.model.contract.load_collectors import load_judge, load_method
from attest.model.contract.syntax import (
    ClaimSpec,
    ContractFile,
    Defaults,
    Demands,
    EachSpec,
    GateSpec,
    OnMissing,
    RequirementSpec,
    SourceOf,
    Strictness,
)
from attest.model.contract.types import EACH, LAXEST, Claim, Contract, Gate, Requirement, Settings, plan_gate
from attest.model.statements.subject import content_ref
from attest.model.times import parse_duration
from attest.model.vocabulary import Status, is_name
from attest.model.yaml.typed import Place, YamlDocument

_ORDERED_SETTINGS = {
    "min_source": "min_source",
    "freshness": "max_age",
    "on_missing": "on_missing",
    "on_conflict": "on_conflict",
}


def load_contract(text: str, name: str) -> Contract:
    return _Loader(YamlDocument(text, name, "bad-contract")).load(text)


class _Loader:
    def __init__(self, document: YamlDocument) -> None:
        self.document = document
        self.error = document.error
        self.warnings: list[str] = []

    def load(self, text: str) -> Contract:
        written = self.document.read(ContractFile)
        claims = self.ordered(self.claims(written))
        gates = {name: self.gate(name, spec, claims) for name, spec in written.gates.items()}
        patterns = listed(written.redact)
        for n, pattern in enumerate(patterns):
            with self.at(("redact", n)):
                check_pattern(pattern)
        for level, gate in written.risk.items():
            if gate not in gates:
                raise self.error(("risk", level), f"there is no gate '{gate}'", suggest(gate, gates))
        own = self.document.name, text, content_ref(text.encode())
        return Contract(*own, claims, gates, patterns, tuple(self.warnings), written.task_type, written.risk)

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except AttestError as error:
            raise self.error(place, error.message, error.hint) from None

    def warn(self, place: Place, message: str) -> None:
        self.warnings.append(self.error(place, message, None).message)

    def name(self, place: Place, text: str, what: str) -> str:
        if not is_name(text):
            raise self.error(place, f"'{text}' cannot name {what}", "use one word, such as tests-pass")
        return text

    def claims(self, written: ContractFile) -> dict[str, Claim]:
        defaults = self.settings((), written, Settings())
        short = [key for key in ("required", "required_evidence", "optional") if getattr(written, key)]
        if written.each is not None:
            if written.claims is not None or short:
                raise self.error(("each",), "'each' stands in place of 'claims' and 'required'", "keep one of them")
            return {EACH: self.template(written.each, defaults)}
        if written.claims and short:
            raise self.error((short[0],), f"'{short[0]}' cannot stand beside 'claims'", "move it into a claim")
        if written.claims:
            return {name: self.claim(name, spec, defaults) for name, spec in written.claims.items()}
        requirements = self.requirements((), written, defaults)
        if all(each.optional for each in requirements):
            place = ("claims",) if written.claims is not None else ("required",)
            raise self.error(place, "the contract requires nothing", "list evidence under 'required:'")
        if any(each.numbers_match or each.judge for each in requirements):
            raise self.error(
                ("required",), "the short form has no words to compare with its evidence", "use 'claims:' with 'says:'"
            )
        if written.task_type is None:
            raise self.error((), "the short form has no 'task_type'", "add one: it names the claim")
        name = self.name(("task_type",), written.task_type, "a claim")
        return {name: Claim(name, defaults, requirements)}

    def template(self, spec: EachSpec, defaults: Settings) -> Claim:
        settings = self.settings(("each",), spec, defaults)
        requirements = self.requirements(("each",), spec, settings)
        if all(each.optional for each in requirements):
            raise self.error(("each",), "'each' requires nothing", "list evidence under 'required:'")
        if any(each.collect for each in requirements):
            raise self.error(("each",), "one 'collect' cannot serve every claim", "use `attest collect span` for each")
        for pattern in listed(spec.exempt):
            with self.at(("each", "exempt")):
                check_pattern(pattern)
        return Claim(EACH, settings, requirements, exempt=listed(spec.exempt))

    def claim(self, name: str, spec: ClaimSpec, defaults: Settings) -> Claim:
        place = ("claims", name)
        settings = self.settings(place, spec, defaults)
        claim = Claim(
            id=self.name(place, name, "a claim"),
            settings=settings,
            requirements=(*self.requirements(place, spec, settings), *self.rules(place, spec, settings)),
            kind=spec.kind or ("conduct" if spec.rules else "result"),
            says=spec.says,
            requires=listed(spec.requires),
            about_stated=spec.about is not None,
            about_run=spec.about == "run",
            source_of=spec.about.source_of if isinstance(spec.about, SourceOf) else None,
        )
        if spec.says is None and any(each.numbers_match or each.judge for each in claim.requirements):
            raise self.error(place, f"the claim '{name}' has no words to compare with its evidence", "add 'says:'")
        if not claim.requires and all(each.optional for each in claim.requirements):
            raise self.error(place, f"the claim '{name}' requires nothing", "list evidence under 'required:'")
        return claim

    def rules(self, place: Place, spec: ClaimSpec, settings: Settings) -> list[Requirement]:
        if spec.rules is None:
            return []
        from attest.model.contract.load_rules import load_rules

        if any(not each.read_back for each in spec.rules.effects or ()):
            self.warn((*place, "rules", "effects"), "an effect has no 'read_back', so nothing shows that it took")
        return [Requirement(each.name, settings, rule=each) for each in load_rules(spec.rules, place, self.at)]

    def requirements(self, place: Place, spec: Demands, defaults: Settings) -> tuple[Requirement, ...]:
        if spec.required is not None and spec.required_evidence is not None:
            raise self.error(
                (*place, "required_evidence"), "'required_evidence' repeats 'required'", "merge the two lists"
            )
        found = []
        for key in ("required", "required_evidence", "optional"):
            items = getattr(spec, key) or []
            for n, item in enumerate([items] if isinstance(items, str) else items):
                written = RequirementSpec(item) if isinstance(item, str) else item
                found.append(self.requirement((*place, key, n), written, defaults, key == "optional"))
        return tuple(found)

    def requirement(self, place: Place, spec: RequirementSpec, base: Settings, optional: bool) -> Requirement:
        wanted = self.name(place, spec.type, "a type of evidence")
        with self.at((*place, "collect")):
            method = None if spec.collect is None else load_method(spec.collect)
        if method is not None and not can_meet(method, wanted):
            raise self.error(
                (*place, "collect"),
                f"this collector never gives '{wanted}'",
                f"it gives {', '.join(method.names)}; a command gives more with report, output or json_facts",
            )
        if spec.expect is not None:
            try:
                check_condition(spec.expect)
            except ConditionError as error:
                hint = f"write CEL over {', '.join(VARIABLES)}, such as facts.skipped == 0"
                raise self.error((*place, "expect"), f"bad condition: {error}", hint) from None
        signers = () if spec.signers is None else listed(spec.signers)
        if spec.signers is not None and (not signers or len(set(signers)) != len(signers)):
            raise self.error((*place, "signers"), "'signers' is empty or repeats a name", "list each once")
        if spec.threshold < 1 or (signers and spec.threshold > len(signers)):
            raise self.error(
                (*place, "threshold"),
                f"a threshold of {spec.threshold} makes no sense here",
                "give a number from 1 to the number of signers",
            )
        settings = self.settings(place, spec, base)
        requirement = Requirement(wanted, settings, optional, method, spec.expect, signers, spec.threshold, spec.schema)
        with self.at((*place, "judge")):
            judge = None if spec.judge is None else load_judge(spec.judge)
        numbers = place[0] == "each" and wanted == "document_span" if spec.numbers_match is None else spec.numbers_match
        if numbers and wanted != "document_span":
            raise self.error((*place, "numbers_match"), "only a document_span has numbers to match", "remove it")
        requirement = structs.replace(requirement, numbers_match=numbers, judge=judge)
        if spec.schema is not None:
            from attest.model.contract.facts_schema import check_schema

            try:
                check_schema(spec.schema)
            except ConditionError as error:
                raise self.error((*place, "schema"), f"bad schema: {error}", "write JSON Schema 2020-12") from None
        if not optional:
            from attest.model.contract.warnings import weaknesses

            for weakness in weaknesses(requirement):
                self.warn(place, weakness)
        return requirement

    def settings(self, place: Place, spec: Strictness, base: Settings) -> Settings:
        changes: dict[str, object] = {}
        if spec.min_source is not None:
            changes["min_source"] = spec.min_source
        if spec.on_conflict is not None:
            changes["on_conflict"] = spec.on_conflict
        if spec.freshness is not None:
            with self.at((*place, "freshness", "max_age")):
                changes["max_age"] = parse_duration(spec.freshness.max_age)
        if spec.binding is not None:
            keys = listed(spec.binding)
            changes["binding"] = tuple(self.name((*place, "binding"), key, "a scope key") for key in keys)
        if spec.on_missing is not None:
            status = spec.on_missing.status if isinstance(spec.on_missing, OnMissing) else spec.on_missing
            changes["on_missing"] = Status.SUCCESS_UNVERIFIED if status == "UNVERIFIED" else Status(status)
        if isinstance(spec, Defaults):
            if spec.verification is not None:
                changes["deterministic_first"] = spec.verification.deterministic_first
            changes["scope"] = {**base.scope, **self.scope((*place, "scope"), spec)}
        return structs.replace(base, **changes)

    def scope(self, place: Place, spec: Defaults) -> dict[str, str]:
        for key, value in spec.scope.items():
            self.name((*place, key), key, "a scope key")
            if not value or "${" in str(value):
                raise self.error((*place, key), f"'{key}' needs a fixed value", "or pass it with --scope")
        return {key: str(value) for key, value in spec.scope.items()}

    def ordered(self, claims: dict[str, Claim]) -> dict[str, Claim]:
        for claim in claims.values():
            for other in claim.depends_on:
                if other not in claims:
                    place = ("claims", claim.id, "requires" if other in claim.requires else "about")
                    raise self.error(place, f"there is no claim '{other}'", suggest(other, claims))
        done: dict[str, Claim] = {}
        for name in claims:
            path = [name]
            while path:
                claim = claims[path[-1]]
                waiting = next((other for other in claim.depends_on if other not in done), None)
                if waiting is None:
                    done.setdefault(path.pop(), claim)
                elif waiting in path:
                    cycle = " -> ".join([*path[path.index(waiting) :], waiting])
                    raise self.error(
                        ("claims", claim.id, "requires"), f"the claims form a cycle: {cycle}", "remove one link"
                    )
                else:
                    path.append(waiting)
        return done

    def gate(self, name: str, spec: GateSpec, claims: Mapping[str, Claim]) -> Gate:
        place = ("gates", name)
        self.name(place, name, "a gate")
        if spec == GateSpec() or spec.claims == []:
            raise self.error(place, f"the gate '{name}' requires nothing", "list claims under 'claims:'")
        picked = tuple(claims) if spec.claims is None else listed(spec.claims)
        for other in picked:
            if other not in claims:
                raise self.error((*place, "claims"), f"there is no claim '{other}'", suggest(other, claims))
        floor = self.settings(place, spec, LAXEST)
        gate = Gate(picked, floor)
        # The stricter setting always wins, but one that is laxer everywhere was meant to loosen.
        in_force = [each.settings for _, each in plan_gate(claims, gate).requirements()]
        for key, field in _ORDERED_SETTINGS.items():
            if getattr(spec, key) and all(getattr(each, field) != getattr(floor, field) for each in in_force):
                raise self.error(
                    (*place, key), f"the gate '{name}' loosens '{key}'", "a gate may only tighten; remove it"
                )
        return gate


def check_pattern(pattern: str) -> None:
    try:
        empty = re.compile(pattern).match("") is not None
    except (re.error, OverflowError, RecursionError) as error:
        raise AttestError("bad-pattern", f"bad pattern: {error}", "use Python's re syntax") from None
    if empty:
        raise AttestError("bad-pattern", "the pattern matches empty text", "use + in place of *")
