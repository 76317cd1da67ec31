"""Drafts the lines that keep the tests of a contract which runs tests and has no baseline of them."""

import re
import textwrap
from collections.abc import Iterator
from typing import TypeGuard

from msgspec import Struct

from attest.model.collectors.baseline import BaselineMethod
from attest.model.collectors.command import RunMethod
from attest.model.collectors.method import Method
from attest.model.collectors.reports import TEST_NAMES
from attest.model.contract.types import Claim, Contract
from attest.wording import some_of
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.setup.detect.survey import survey
from attest.workspace.setup.requirements import KEPT_CLAIM, kept_claim, kept_requirement

_TEST_TYPES = (*TEST_NAMES, "test_command", "test_exit_code")


class ContractAddition(Struct, frozen=True):
    """Lines for a contract.

    Attributes:
        advice: Why they are wanted, and where they go.
        lines: The YAML, indented as the contract is.
        notes: What else they need.
    """

    advice: str
    lines: list[str]
    notes: list[str]


def missing_baselines(workspace: WorkspaceContext, contract: Contract) -> list[ContractAddition]:
    """Returns an addition for each claim whose tests could be deleted unnoticed. Outside git there is no base."""
    claims = _claims_without_baseline(contract)
    if not claims or workspace.tree.repository is None:
        return []
    patterns = survey(workspace.root, workspace.tree.repository, may_run=False).patterns
    is_short_form = re.search(r"(?m)^\W?claims\W?:", contract.text) is None and len(contract.claims) == 1
    names = _free_names(contract)
    additions = []
    for claim in claims:
        if is_short_form:
            place, text = "required", kept_requirement(claim.id, patterns)
        else:
            place, text = "claims", kept_claim(claim.id, patterns, name=next(names))
        advice = f"A deleted or skipped test of '{claim.id}' would go unnoticed. Add this at the end of `{place}:`"
        lines = textwrap.indent(text, _indent_under(place, contract)).splitlines()
        additions.append(ContractAddition(advice, lines, _notes(contract, claim, is_short_form=is_short_form)))
    return additions


def _claims_without_baseline(contract: Contract) -> list[Claim]:
    """Returns the claims that run the subject's own tests, and that no baseline is of."""
    methods = [requirement.collect for claim in contract.claims.values() for requirement in claim.requirements]
    kept = {method.of for method in methods if isinstance(method, BaselineMethod)}
    return [
        claim
        for claim in contract.claims.values()
        if claim.id not in kept and claim.source_of is None and not claim.about_run and _runs_tests(claim)
    ]


def _runs_tests(claim: Claim) -> bool:
    required = [requirement for requirement in claim.requirements if not requirement.optional]
    return any(requirement.type in _TEST_TYPES and _is_suite(requirement.collect) for requirement in required)


def _is_suite(method: Method | None) -> TypeGuard[RunMethod]:
    return isinstance(method, RunMethod) and not method.builds


def _free_names(contract: Contract) -> Iterator[str]:
    numbered = (f"{KEPT_CLAIM}-{number}" for number in range(2, 2 * len(contract.claims) + 2))
    return (name for name in (KEPT_CLAIM, *numbered) if name not in contract.claims)


def _indent_under(key: str, contract: Contract) -> str:
    """Returns the indentation of the first line below a key at the contract's top."""
    first = re.search(rf"(?m)^\W?{key}\w*\W?:\s*(?:#.*\s*)*?^( *)[^\s#]", contract.text)
    return first[1] if first else "  "


def _notes(contract: Contract, claim: Claim, *, is_short_form: bool) -> list[str]:
    notes = []
    gates = [name for name, gate in contract.gates.items() if claim.id in gate.claims]
    if gates and not is_short_form:
        notes.append(f"Where these gates list their claims, add the new one: {some_of(gates, 5)}.")
    methods = [requirement.collect for requirement in claim.requirements if not requirement.optional]
    if any(_is_suite(method) and not method.report for method in methods):
        notes.append(f"Give each command of '{claim.id}' a `report:`, or no change to a test can be verified.")
    return notes
