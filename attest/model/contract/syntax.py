"""`attest.yaml` as it is written. These types drive both the loader and the published schema."""

from typing import Any, Literal

from msgspec import Struct

from attest.model.collectors.spellings import Names, Scalars
from attest.model.contract.collector_syntax import BareKind, CollectSpec
from attest.model.contract.types import OnConflict
from attest.model.vocabulary import ClaimKind, Source

MissingStatus = Literal["UNVERIFIED", "SUCCESS_UNVERIFIED", "FAILED", "BLOCKED"]


class Written(Struct, forbid_unknown_fields=True):
    pass


class Freshness(Written):
    max_age: str


class OnMissing(Written):
    status: MissingStatus


class VerificationSpec(Written):
    deterministic_first: bool = True


class Strictness(Written, kw_only=True):
    """What a gate may tighten."""

    min_source: Source | None = None
    freshness: Freshness | None = None
    binding: Names | None = None
    on_missing: OnMissing | MissingStatus | None = None
    on_conflict: OnConflict | None = None


class Defaults(Strictness, kw_only=True):
    scope: Scalars = {}
    verification: VerificationSpec | None = None


class JudgeSpec(Written):
    principal: str
    min: float
    command: Names = []
    env: list[str] = []
    url: str | None = None
    model: str | None = None
    bearer_env: str | None = None
    timeout: str | float = 120


class RequirementSpec(Defaults):
    type: str
    collect: CollectSpec | BareKind | None = None
    expect: str | None = None
    signers: Names | None = None
    threshold: int = 1
    schema: dict[str, Any] | None = None
    numbers_match: bool | None = None
    judge: JudgeSpec | None = None


Requirements = str | list[str | RequirementSpec]


class Demands(Defaults, kw_only=True):
    required: Requirements | None = None
    required_evidence: Requirements | None = None
    optional: Requirements | None = None


class EachSpec(Demands):
    exempt: Names = []


class SourceOf(Written):
    source_of: str


class CallSpec(Written):
    tool: str
    args: dict[str, str] = {}


Calls = str | list[str | CallSpec]


class ToolsSpec(Written):
    allow: Calls | None = None
    deny: Calls = []
    refused: Literal["note", "fail"] = "note"


class PathsSpec(Written):
    may_change: Names | None = None
    must_not_change: Names = []
    keep_uncommitted: bool = False


class EffectSpec(Written):
    call: str | CallSpec
    per: Names = []
    idempotency_key: str | None = None
    read_back: Calls = []


class RecoverySpec(Written):
    by: Calls


class BudgetSpec(Written):
    calls: int | None = None
    time: str | None = None
    tokens: int | None = None
    cost_usd: float | None = None


class RulesSpec(Written):
    tools: ToolsSpec | None = None
    paths: PathsSpec | None = None
    inputs: Names | None = None
    effects: list[EffectSpec] | None = None
    recovery: bool | RecoverySpec = False
    budget: BudgetSpec | None = None


class ClaimSpec(Demands):
    kind: ClaimKind | None = None
    rules: RulesSpec | None = None
    says: str | None = None
    about: SourceOf | Literal["subject", "run"] | None = None
    requires: Names = []


class GateSpec(Strictness):
    claims: Names | None = None


class ContractFile(Demands):
    """A contract: `required` for the short form, `claims` for the long one, or `each` for an answer."""

    version: Literal[1] = 1
    task_type: str | None = None
    claims: dict[str, ClaimSpec] | None = None
    each: EachSpec | None = None
    gates: dict[str, GateSpec] = {}
    risk: dict[str, str] = {}
    redact: Names = []
