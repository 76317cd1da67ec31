"""`attest.yaml` as it is written. These types drive both the loader and the published schema."""

from typing import Any, Literal

from msgspec import Struct

from attest.model.collectors.parameters import FailOn, Isolation
from attest.model.contract.types import OnConflict
from attest.model.vocabulary import ClaimKind, Source

Names = str | list[str]
MissingStatus = Literal["UNVERIFIED", "SUCCESS_UNVERIFIED", "FAILED", "BLOCKED"]
# YAML tools show `tenant: 42` as a number. attest reads the text as it was typed.
Scope = dict[str, str | int | float | bool]


class Written(Struct, forbid_unknown_fields=True):
    pass


class RunSpec(Written):
    command: Names
    dir: str = "."
    env: list[str] | Scope = []
    report: Names = []
    output: Names = []
    expect_exit: int = 0
    timeout: str | float | None = None
    output_digest: Names = []
    json_facts: bool = False
    fail_on: FailOn = "error"
    isolation: Isolation = "none"
    keep: Names = []
    network: bool = True


class ReportSpec(Written):
    path: Names
    fail_on: FailOn = "error"


class DiffSpec(Written):
    base: str = "HEAD"


class FileSpec(Written):
    path: str


class VexSpec(FileSpec):
    product: str | None = None
    fail_on: FailOn = "error"


class TraceSpec(FileSpec):
    index: int | None = None


class SpanSpec(FileSpec):
    quote: str
    locator: str | None = None
    ref: str | None = None
    revision: str | None = None
    valid_at: str | None = None
    expires_at: str | None = None
    refutes: bool = False


class ReadBackSpec(Written, kw_only=True):
    timeout: str | float | None = None
    wait: str | float | None = None


class HttpSpec(ReadBackSpec):
    url: str
    headers: Scope = {}
    header_env: dict[str, str] = {}
    bearer_env: str | None = None
    basic_env: str | None = None
    keep_headers: Names = []
    expect_status: int | None = None
    ca_file: str | None = None
    max_size: str | int | None = None


class SqlSpec(ReadBackSpec):
    query: str
    database: str | None = None
    database_env: str | None = None
    password_env: str | None = None
    params: Scope = {}


class ObjectSpec(ReadBackSpec):
    url: str
    endpoint: str | None = None
    region: str | None = None
    ca_file: str | None = None
    max_size: str | int | None = None


class OciSpec(ReadBackSpec):
    image: str
    basic_env: str | None = None
    bearer_env: str | None = None
    ca_file: str | None = None


class CollectSpec(Written):
    """Exactly one collector."""

    run: RunSpec | Names | None = None
    report: ReportSpec | Names | None = None
    diff: DiffSpec | None = None
    file: FileSpec | str | None = None
    screenshot: FileSpec | str | None = None
    attestation: FileSpec | str | None = None
    sbom: FileSpec | str | None = None
    vex: VexSpec | str | None = None
    trace: TraceSpec | str | None = None
    span: SpanSpec | None = None
    http: HttpSpec | str | None = None
    sql: SqlSpec | None = None
    object: ObjectSpec | str | None = None
    oci: OciSpec | str | None = None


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
    scope: Scope = {}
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
    collect: CollectSpec | Literal["diff"] | None = None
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


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
