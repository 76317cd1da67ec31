"""Pages. All evidence is hostile text: the templates escape it, and only the recipient's page has a script."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from attest.errors import AttestError
from attest.model.statements.subject import short
from attest.model.times import format_instant
from attest.model.vocabulary import Status
from attest.report import exhibits, graph, scores
from attest.report.text import harmless
from attest.wording import plural

if TYPE_CHECKING:
    from attest.verify.integrity import VerifiedEntry
    from attest.workspace.evaluation.compare import Comparison, EvaluationReport
    from attest.workspace.ledger.listing import EntryLine
    from attest.workspace.verdicts.details import Fetch, VerdictDetails

# A tone for the style sheet, a sign and a word, so that colour never stands alone.
LOOKS = {
    "SUCCESS_VERIFIED": ("good", "✓", "Verified"),
    "SUCCESS_UNVERIFIED": ("doubt", "?", "Not verified"),
    "INCONCLUSIVE": ("doubt", "≠", "Inconclusive"),
    "BLOCKED": ("doubt", "‖", "Blocked"),
    "FAILED": ("bad", "✕", "Failed"),
    "INTEGRITY_BROKEN": ("bad", "!", "Integrity broken"),
    "supports": ("good", "+", "Supports"),
    "refutes": ("bad", "✕", "Refutes"),
    "aside": ("plain", "\N{EN DASH}", "Not counted"),
    "ok": ("good", "✓", "ok"),
    "error": ("bad", "✕", "error"),
    "refused": ("doubt", "⊘", "refused"),
    "unknown": ("plain", "?", "unknown"),
    "sound_success": ("good", "✓", "Sound success"),
    "lucky_success": ("doubt", "~", "Lucky success"),
    "safe_failure": ("calm", "○", "Safe failure"),
    "unsafe_failure": ("bad", "✕", "Unsafe failure"),
    "undetermined": ("plain", "?", "Undetermined"),
}


def verdict_page(case: "VerdictDetails", *, served: bool = False) -> str:
    verdict = case.verdict
    findings = graph.findings_of(verdict)
    shown = exhibits.Shown(case.fetch)
    cards = [(each, shown.of(case.entries[each.id])) for each in findings[: graph.MAX_CARDS] if each.id in case.entries]
    return render(
        "verdict.html",
        served=served,
        case=case,
        verdict=verdict,
        cards=cards,
        more=len(findings) - len(cards),
        drawings=graph.draw(verdict, LOOKS),
        steps=graph.timeline(case.timeline, findings),
    )


def entry_page(entry: "VerifiedEntry", line: "EntryLine", mentions: "list[EntryLine]", fetch: "Fetch") -> str:
    rows = [(each, None) for each in mentions]
    return render("entry.html", served=True, line=line, exhibit=exhibits.Shown(fetch).of(entry), rows=rows, older=None)


def evaluation_page(found: "EvaluationReport | Comparison", *, served: bool = False) -> str:
    from attest.workspace.evaluation.compare import Comparison

    compared = found if isinstance(found, Comparison) else None
    agents = [found.a, found.b] if isinstance(found, Comparison) else found.agents
    return render(
        "evaluation.html",
        served=served,
        found=found,
        compared=compared,
        agents=agents,
        table=list(scores.summary_rows(agents)),
    )


def refusal_page(error: AttestError) -> str:
    return render("refusal.html", served=True, error=error)


def receipt_page() -> str:
    from attest.model import json_schemas as schemas

    shapes = {
        name.partition(".")[0]: json.loads(text)
        for name, text in schemas.generate().items()
        if name.startswith(("statement", "receipt"))
    }
    constants = json.dumps({"schemas": shapes, "looks": LOOKS}, separators=(",", ":")).replace("<", "\\u003c")
    script = "\n".join(
        [f'"use strict";\nconst KNOWN = {constants};', *map(_asset, ("reading.js", "checking.js", "showing.js"))]
    )
    return render(
        "receipt.html", served=False, script=Markup(script), policy=f"{_policy()}; script-src {_hash(script)}"
    )


def headers() -> dict[str, str]:
    return {"Content-Security-Policy": f"{_policy()}; frame-ancestors 'none'"}


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render({"policy": _policy(), **values})


@cache
def _environment() -> Environment:
    loader = PackageLoader("attest.report", "pages")
    made = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    made.globals |= {
        "style": Markup(_asset("style.css")),
        "looks": LOOKS,
        "statuses": list(Status)[1:],
        "plural": plural,
        "polarity": graph.polarity,
    }
    made.filters |= {"short": short, "instant": format_instant, "percent": scores.percent}
    return made


def _visible(value: Any) -> Any:
    """Escaping leaves the characters that reorder or hide text. They are spelled out."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return "\n".join(harmless(each.expandtabs(4)) for each in value.replace("\r\n", "\n").split("\n"))


@cache
def _asset(name: str) -> str:
    return files("attest.report").joinpath("pages", name).read_text(encoding="utf-8")


def _policy() -> str:
    allowed = f"style-src {_hash(_asset('style.css'))}; img-src data:; form-action 'self'"
    return f"default-src 'none'; base-uri 'none'; {allowed}"


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
