"""Loads `attest.yaml`, refusing whatever could make a contract mean less than it seems to."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec import structs

from attest.errors import AttestError, suggest
from attest.model.collectors.catalog import can_meet
from attest.model.collectors.method import Method
from attest.model.collectors.spellings import listed
from attest.model.contract.cel import VARIABLES, ConditionError, check_condition
from attest.model.contract.load_baselines import with_suites
from attest.model.contract.load_collectors import load_judge, load_method
from attest.model.contract.matrix import Matrix, check_keys_are_free, check_size, check_values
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
from attest.model.contract.types import (
    LAXEST,
    TEMPLATE_CLAIM,
    Claim,
    Contract,
    EvidenceSettings,
    Gate,
    Judge,
    Requirement,
    plan_gate,
)
from attest.model.statements.subject import content_ref
from attest.model.times import parse_duration
from attest.model.vocabulary import ClaimKind, Status, is_name
from attest.model.yaml.typed import Place, YamlDocument

# The keys that list requirements.
_REQUIREMENT_KEYS = ("required", "required_evidence", "optional")
# The keys whose values run from lax to strict, and the field of Settings that each one sets.
_ORDERED_SETTINGS = {
    "min_source": "min_source",
    "freshness": "max_age",
    "on_missing": "on_missing",
    "on_conflict": "on_conflict",
}


def load_contract(text: str, name: str) -> Contract:
    """Returns the contract in `text`. Raises `bad-contract`, with `name` and a line number, for its first fault."""
    return _ContractLoader(YamlDocument(text, name, "bad-contract")).load(text)


def check_pattern(pattern: str) -> None:
    """Raises `bad-pattern` unless this is a regular expression that needs some text to match."""
    try:
        matches_empty = re.compile(pattern).match("") is not None
    except (re.error, OverflowError, RecursionError) as error:
        raise AttestError("bad-pattern", f"bad pattern: {error}", "use Python's re syntax") from None
    if matches_empty:
        raise AttestError("bad-pattern", "the pattern matches empty text", "use + in place of *")


class _ContractLoader:
    """Loads one document. A `place` is the path of keys to a part of it, from which an error gets its line."""

    def __init__(self, document: YamlDocument) -> None:
        self.document = document
        self.error = document.error
        self.warnings: list[str] = []
        # The `matrix` at the top, which every claim inherits.
        self.default_matrix: Matrix = {}

    def load(self, text: str) -> Contract:
        written = self.document.read(ContractFile)
        self.default_matrix = self.load_matrix((), written, {})
        claims = self.load_claims(written)
        requirements = [requirement for claim in claims.values() for requirement in claim.requirements]
        self.check_matrix_is_used((), written, requirements)
        self.check_dependencies_exist(claims)
        claims = self.dependencies_first(claims)
        gates = {name: self.load_gate(name, spec, claims) for name, spec in written.gates.items()}
        redact = listed(written.redact)
        for position, pattern in enumerate(redact):
            with self.errors_at(("redact", position)):
                check_pattern(pattern)
        for risk, gate in written.risk.items():
            if gate not in gates:
                raise self.error(("risk", risk), f"there is no gate '{gate}'", suggest(gate, gates))
        return Contract(
            name=self.document.name,
            text=text,
            digest=content_ref(text.encode()),
            claims=claims,
            gates=gates,
            redact=redact,
            warnings=tuple(self.warnings),
            task_type=written.task_type,
            risks=written.risk,
            project=self.load_project(written.project),
            not_secret=self.load_not_secret(listed(written.not_secret)),
        )

    def load_not_secret(self, names: tuple[str, ...]) -> tuple[str, ...]:
        for position, name in enumerate(names):
            place = ("not_secret", position)
            if not re.fullmatch(r"[\w.-]+", name):
                raise self.error(place, f"'{name}' is not the name of a variable", "write each name out in full")
            if name.upper().startswith("ATTEST_"):
                raise self.error(place, f"{name} is attest's own, and cannot be exempted", "remove it from the list")
        return names

    def load_project(self, written: str | None) -> str | None:
        """Returns the project's folder in its shortest form, which is how evidence records it."""
        if written is None:
            return None
        is_outside = posixpath.isabs(written) or ".." in written.split("/")
        if not written or is_outside or not written.isprintable():
            hint = "give its folder from the repository's top, such as svc/cart, or . for the top"
            raise self.error(("project",), f"{written!r} cannot name a project", hint)
        return posixpath.normpath(written)

    @contextmanager
    def errors_at(self, place: Place) -> Iterator[None]:
        """Gives any AttestError that is raised inside the line of `place`."""
        try:
            yield
        except AttestError as error:
            raise self.error(place, error.message, error.hint) from None

    def warn(self, place: Place, message: str) -> None:
        self.warnings.append(self.error(place, message, None).message)

    def check_name(self, place: Place, name: str, what: str) -> None:
        if not is_name(name):
            raise self.error(place, f"'{name}' cannot name {what}", "use one word, such as tests-pass")

    # Claims

    def load_claims(self, written: ContractFile) -> dict[str, Claim]:
        """Returns the claims of whichever of the three forms the contract has."""
        defaults = self.load_settings((), written, EvidenceSettings())
        short_form_keys = [key for key in _REQUIREMENT_KEYS if getattr(written, key)]
        if written.each is not None:
            if written.claims is not None or short_form_keys:
                raise self.error(("each",), "'each' stands in place of 'claims' and 'required'", "keep one of them")
            return {TEMPLATE_CLAIM: self.load_template(written.each, defaults)}
        if written.claims:
            if short_form_keys:
                key = short_form_keys[0]
                raise self.error((key,), f"'{key}' cannot stand beside 'claims'", "move it into a claim")
            claims = {name: self.load_claim(name, spec, defaults) for name, spec in written.claims.items()}
        else:
            claim = self.load_short_form(written, defaults)
            claims = {claim.id: claim}
        for name, claim in claims.items():
            with self.errors_at(("claims", name) if written.claims else ("required",)):
                claims[name] = with_suites(claim, claims)
        return claims

    def load_short_form(self, written: ContractFile, settings: EvidenceSettings) -> Claim:
        requirements = self.load_requirements((), written, settings)
        if _requires_nothing(requirements):
            place = ("required",) if written.claims is None else ("claims",)
            raise self.error(place, "the contract requires nothing", "list evidence under 'required:'")
        if _compares_words(requirements):
            message = "the short form has no words to compare with its evidence"
            raise self.error(("required",), message, "use 'claims:' with 'says:'")
        if written.task_type is None:
            raise self.error((), "the short form has no 'task_type'", "add one: it names the claim")
        self.check_name(("task_type",), written.task_type, "a claim")
        return Claim(written.task_type, settings, requirements)

    def load_template(self, spec: EachSpec, defaults: EvidenceSettings) -> Claim:
        """Returns `each:` as the claim that every claim of an answer is modelled on."""
        place = ("each",)
        settings = self.load_settings(place, spec, defaults)
        requirements = self.load_requirements(place, spec, settings)
        if _requires_nothing(requirements):
            raise self.error(place, "'each' requires nothing", "list evidence under 'required:'")
        if any(requirement.collect for requirement in requirements):
            raise self.error(place, "one 'collect' cannot serve every claim", "use `attest collect span` for each")
        exempt = listed(spec.exempt)
        for pattern in exempt:
            with self.errors_at((*place, "exempt")):
                check_pattern(pattern)
        return Claim(TEMPLATE_CLAIM, settings, requirements, exempt=exempt)

    def load_claim(self, name: str, spec: ClaimSpec, defaults: EvidenceSettings) -> Claim:
        place = ("claims", name)
        settings = self.load_settings(place, spec, defaults)
        self.check_name(place, name, "a claim")
        requirements = self.load_requirements(place, spec, settings) + self.load_rules(place, spec, settings)
        requires = listed(spec.requires)
        if spec.says is None and _compares_words(requirements):
            raise self.error(place, f"the claim '{name}' has no words to compare with its evidence", "add 'says:'")
        if not requires and _requires_nothing(requirements):
            raise self.error(place, f"the claim '{name}' requires nothing", "list evidence under 'required:'")
        self.check_matrix_is_used(place, spec, requirements)
        default_kind: ClaimKind = "conduct" if spec.rules else "result"
        return Claim(
            id=name,
            settings=settings,
            requirements=requirements,
            kind=spec.kind or default_kind,
            says=spec.says,
            requires=requires,
            about_stated=spec.about is not None,
            about_run=spec.about == "run",
            source_of=spec.about.source_of if isinstance(spec.about, SourceOf) else None,
            latest_build_only=isinstance(spec.about, SourceOf) and spec.about.builds == "latest",
        )

    def load_rules(self, place: Place, spec: ClaimSpec, settings: EvidenceSettings) -> tuple[Requirement, ...]:
        """Returns a requirement for each of a claim's rules of conduct."""
        if spec.rules is None:
            return ()
        from attest.model.contract.load_rules import load_rules

        if any(not effect.read_back for effect in spec.rules.effects or ()):
            self.warn((*place, "rules", "effects"), "an effect has no 'read_back', so nothing shows that it took")
        rules = load_rules(spec.rules, place, self.errors_at)
        return tuple(Requirement(rule.name, settings, rule=rule) for rule in rules)

    # Requirements

    def load_requirements(self, place: Place, spec: Demands, defaults: EvidenceSettings) -> tuple[Requirement, ...]:
        if spec.required is not None and spec.required_evidence is not None:
            message = "'required_evidence' repeats 'required'"
            raise self.error((*place, "required_evidence"), message, "merge the two lists")
        claim_matrix = self.load_matrix(place, spec, self.default_matrix)
        requirements = []
        for key in _REQUIREMENT_KEYS:
            items = getattr(spec, key) or []
            if isinstance(items, str):
                items = [items]
            for position, item in enumerate(items):
                item_spec = RequirementSpec(item) if isinstance(item, str) else item
                item_place = (*place, key, position)
                optional = key == "optional"
                requirements.append(self.load_requirement(item_place, item_spec, defaults, claim_matrix, optional))
        return tuple(requirements)

    def load_requirement(
        self, place: Place, spec: RequirementSpec, defaults: EvidenceSettings, claim_matrix: Matrix, optional: bool
    ) -> Requirement:
        self.check_name(place, spec.type, "a type of evidence")
        requirement = Requirement(
            type=spec.type,
            optional=optional,
            collect=self.load_collector((*place, "collect"), spec),
            expect=self.load_condition((*place, "expect"), spec.expect),
            signers=self.load_signers(place, spec),
            threshold=spec.threshold,
            settings=self.load_settings(place, spec, defaults),
            judge=self.load_judge((*place, "judge"), spec),
            numbers_match=self.load_numbers_match(place, spec),
            schema=self.load_schema((*place, "schema"), spec.schema),
            matrix=self.load_matrix(place, spec, claim_matrix),
        )
        with self.errors_at((*place, "matrix")):
            check_keys_are_free(requirement.matrix, requirement.settings)
        if not optional:
            from attest.model.contract.warnings import weaknesses

            for weakness in weaknesses(requirement):
                self.warn(place, weakness)
        return requirement

    def load_collector(self, place: Place, spec: RequirementSpec) -> Method | None:
        if spec.collect is None:
            return None
        with self.errors_at(place):
            method = load_method(spec.collect)
        if not can_meet(method, spec.type):
            hint = f"it gives {', '.join(method.names)}; a command gives more with report, output or json_facts"
            raise self.error(place, f"this collector never gives '{spec.type}'", hint)
        return method

    def load_condition(self, place: Place, condition: str | None) -> str | None:
        if condition is None:
            return None
        try:
            check_condition(condition)
        except ConditionError as error:
            hint = f"write CEL over {', '.join(VARIABLES)}, such as facts.skipped == 0"
            raise self.error(place, f"bad condition: {error}", hint) from None
        return condition

    def load_signers(self, place: Place, spec: RequirementSpec) -> tuple[str, ...]:
        """Returns the signers, and checks that there are enough of them for the threshold."""
        signers: tuple[str, ...] = ()
        if spec.signers is not None:
            signers = listed(spec.signers)
            if not signers or len(set(signers)) != len(signers):
                raise self.error((*place, "signers"), "'signers' is empty or repeats a name", "list each once")
        if spec.threshold < 1 or (signers and spec.threshold > len(signers)):
            hint = "give a number from 1 to the number of signers"
            raise self.error((*place, "threshold"), f"a threshold of {spec.threshold} makes no sense here", hint)
        return signers

    def load_judge(self, place: Place, spec: RequirementSpec) -> Judge | None:
        if spec.judge is None:
            return None
        with self.errors_at(place):
            return load_judge(spec.judge)

    def load_numbers_match(self, place: Place, spec: RequirementSpec) -> bool:
        """Returns whether a claim's numbers must be in its quote. That is the default under `each:`."""
        is_span = spec.type == "document_span"
        if spec.numbers_match is None:
            return is_span and place[0] == "each"
        if spec.numbers_match and not is_span:
            raise self.error((*place, "numbers_match"), "only a document_span has numbers to match", "remove it")
        return spec.numbers_match

    def load_schema(self, place: Place, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is None:
            return None
        from attest.model.contract.facts_schema import check_schema

        try:
            check_schema(schema)
        except ConditionError as error:
            raise self.error(place, f"bad schema: {error}", "write JSON Schema 2020-12") from None
        return schema

    # Matrices

    def load_matrix(self, place: Place, spec: Defaults, inherited: Matrix) -> Matrix:
        """Returns the inherited matrix, with the keys that `spec` lists added or replaced."""
        if spec.matrix is None:
            return inherited
        place = (*place, "matrix")
        if not spec.matrix:
            raise self.error(place, "the matrix is empty", "write it like {platform: [linux, macos]}")
        matrix = dict(inherited)
        for key, values in spec.matrix.items():
            self.check_name((*place, key), key, "a scope key")
            matrix[key] = tuple(map(str, values))
            with self.errors_at((*place, key)):
                check_values(key, matrix[key])
        with self.errors_at(place):
            check_size(matrix)
        return matrix

    def check_matrix_is_used(self, place: Place, spec: Defaults, requirements: Iterable[Requirement]) -> None:
        """Refuses a matrix that would ask for nothing, since rules and required claims do not inherit it."""
        if spec.matrix and not any(requirement.matrix and not requirement.optional for requirement in requirements):
            hint = "put it on the claim that lists the evidence under 'required:'"
            raise self.error((*place, "matrix"), "no required evidence is under this matrix", hint)

    # Settings and gates

    def load_settings(self, place: Place, spec: Strictness, inherited: EvidenceSettings) -> EvidenceSettings:
        """Returns the inherited settings, with those that `spec` states in their place. Scopes add up."""
        changes: dict[str, object] = {}
        if spec.min_source is not None:
            changes["min_source"] = spec.min_source
        if spec.on_conflict is not None:
            changes["on_conflict"] = spec.on_conflict
        if spec.freshness is not None:
            with self.errors_at((*place, "freshness", "max_age")):
                changes["max_age"] = parse_duration(spec.freshness.max_age)
        if spec.binding is not None:
            binding_keys = listed(spec.binding)
            for key in binding_keys:
                self.check_name((*place, "binding"), key, "a scope key")
            changes["binding"] = binding_keys
        if spec.on_missing is not None:
            status = spec.on_missing.status if isinstance(spec.on_missing, OnMissing) else spec.on_missing
            changes["on_missing"] = Status.SUCCESS_UNVERIFIED if status == "UNVERIFIED" else Status(status)
        if isinstance(spec, Defaults):
            if spec.verification is not None:
                changes["deterministic_first"] = spec.verification.deterministic_first
            changes["scope"] = {**inherited.scope, **self.load_scope((*place, "scope"), spec)}
        return structs.replace(inherited, **changes)

    def load_scope(self, place: Place, spec: Defaults) -> dict[str, str]:
        for key, value in spec.scope.items():
            self.check_name((*place, key), key, "a scope key")
            if not value or "${" in str(value):
                raise self.error((*place, key), f"'{key}' needs a fixed value", "or pass it with --scope")
        return {key: str(value) for key, value in spec.scope.items()}

    def load_gate(self, name: str, spec: GateSpec, claims: Mapping[str, Claim]) -> Gate:
        place = ("gates", name)
        self.check_name(place, name, "a gate")
        if spec == GateSpec() or spec.claims == []:
            raise self.error(place, f"the gate '{name}' requires nothing", "list claims under 'claims:'")
        claim_ids = tuple(claims) if spec.claims is None else listed(spec.claims)
        for claim_id in claim_ids:
            if claim_id not in claims:
                raise self.error((*place, "claims"), f"there is no claim '{claim_id}'", suggest(claim_id, claims))
        gate = Gate(claim_ids, self.load_settings(place, spec, LAXEST))
        requirements = [requirement for _, requirement in plan_gate(claims, gate).requirements()]
        with self.errors_at((*place, "binding")):
            for requirement in requirements:
                check_keys_are_free(requirement.matrix, gate.floor)
        # The stricter setting always wins, but one that is laxer everywhere was meant to loosen.
        in_force = [requirement.settings for requirement in requirements]
        for key, field in _ORDERED_SETTINGS.items():
            takes_effect = any(getattr(settings, field) == getattr(gate.floor, field) for settings in in_force)
            if getattr(spec, key) and not takes_effect:
                hint = "a gate may only tighten; remove it"
                raise self.error((*place, key), f"the gate '{name}' loosens '{key}'", hint)
        return gate

    # Dependencies between claims

    def check_dependencies_exist(self, claims: Mapping[str, Claim]) -> None:
        for claim in claims.values():
            for dependency in claim.depends_on:
                if dependency not in claims:
                    key = "requires" if dependency in claim.requires else "about"
                    message = f"there is no claim '{dependency}'"
                    raise self.error(("claims", claim.id, key), message, suggest(dependency, claims))

    def dependencies_first(self, claims: Mapping[str, Claim]) -> dict[str, Claim]:
        """Returns the claims as written, but with each one's dependencies moved before it. Refuses a cycle.

        Verdicts list claims in this depth-first order, and old ones must replay byte for byte. graphlib cannot give
        it: it puts every claim that has no dependency first.
        """
        ordered: dict[str, Claim] = {}
        for claim_id in claims:
            path = [claim_id]
            while path:
                claim = claims[path[-1]]
                dependency = next((other for other in claim.depends_on if other not in ordered), None)
                if dependency is None:
                    ordered.setdefault(path.pop(), claim)
                elif dependency in path:
                    cycle = [*path[path.index(dependency) :], dependency]
                    message = f"the claims form a cycle: {' -> '.join(cycle)}"
                    raise self.error(("claims", claim.id, "requires"), message, "remove one link")
                else:
                    path.append(dependency)
        return ordered


def _requires_nothing(requirements: Iterable[Requirement]) -> bool:
    return all(requirement.optional for requirement in requirements)


def _compares_words(requirements: Iterable[Requirement]) -> bool:
    """Returns True if a requirement compares its evidence with what the claim says."""
    return any(requirement.numbers_match or requirement.judge for requirement in requirements)
