"""A verdict for a job summary or a pull request."""

import re

from attest.model.results.verdict import Verdict
from attest.model.vocabulary import Status
from attest.report import outline
from attest.report.text import harmless

_MARKS = {Status.SUCCESS_VERIFIED: "✅", Status.FAILED: "❌", Status.INTEGRITY_BROKEN: "❌"}


def render(verdict: Verdict) -> str:
    blocks = [f"## {_status(verdict.status)}", _list(outline.of_verdict(verdict))]
    for claim in verdict.claims:
        blocks += [f"### {_status(claim.status)}: {_code(harmless(claim.id))}", _list(outline.of_claim(claim))]
    return "\n\n".join(blocks) + "\n"


def _status(status: Status) -> str:
    return f"{_MARKS.get(status, '⚠️')} {status}"


def _list(parts: outline.Outline) -> str:
    return "\n".join(
        f"- **{label}:** {_code(first)}" + "".join(f"\n  - {_code(each)}" for each in rest)
        for label, (first, *rest) in parts
    )


def _code(text: str) -> str:
    """Only a code span keeps every renderer from finding links, mentions or markup. In a table it would not."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"{fence}{text}{fence}"
