"""Ways in which a requirement asks for less than its author probably thinks."""

import re
from collections.abc import Iterator

from attest.model.collectors.parameters import BUILT_IN_TYPES, UNFILLED, DiffMethod, RunMethod
from attest.model.contract.types import Requirement


def weaknesses(requirement: Requirement) -> Iterator[str]:
    wanted, method, expect = requirement.type, requirement.collect, requirement.expect
    floor = requirement.settings.min_source
    if wanted == "document_span" and method is None:
        if not (requirement.judge or requirement.signers):
            yield "with no judge, only whoever logs a span says that it supports its claim"
    elif method is None and not requirement.signers:
        meant = misspelt_type(wanted)
        yield f"'{wanted}' has neither collect nor signers, so any item of that type will do" + (
            f"; did you mean '{meant}'?" if meant else ""
        )
    if floor == "self_report":
        yield f"'{wanted}' accepts a self-report, so an actor can vouch for its own work"
    if wanted in ("attestation", "provenance") and not requirement.signers:
        yield f"'{wanted}' has no signers, so any principal's signature will do"
    if re.search(r"facts\.(purls|packages|licenses)\.(all|exists|filter|map)", expect or ""):
        yield 'a loop stops at 9,999 steps; "name" in facts.packages and facts.license_text.matches(…) have no limit'
    if UNFILLED in (expect or ""):
        yield f"the condition still says {UNFILLED}"
    if method is None:
        return
    parameters = method.captured().parameters
    if UNFILLED in str(parameters):
        yield f"the collector still says {UNFILLED}"
    if isinstance(method, RunMethod) and wanted in ("test_result", "test_exit_code") and not method.report:
        yield "the command has no report, so a run of zero tests that exits 0 will pass"
    if method.kind in ("report", "sbom", "vex", "trace") and floor != "self_report":
        yield "a report found on disk drops one level of source; use run with a report"
    if isinstance(method, DiffMethod) and method.base == "HEAD" and expect:
        yield "a diff against HEAD is empty once the work is committed; name another base"
    if "system_state" in method.names and expect is None:
        yield "without 'expect' any answer supports, even one that shows the old state"
    if re.match(r"(?i)\s*select\s+count\s*\(", parameters.get("query", "")) and "facts.count" in (expect or ""):
        yield "facts.count is the number of rows, and SELECT count(…) always gives one; read facts.rows[0]"


def misspelt_type(name: str) -> str | None:
    import difflib

    close = [] if name in BUILT_IN_TYPES else difflib.get_close_matches(name, BUILT_IN_TYPES, n=1, cutoff=0.85)
    return close[0] if close else None
