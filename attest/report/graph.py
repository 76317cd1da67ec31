"""The geometry of a verdict's drawings: claims with their evidence, and a run's calls in time."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from msgspec import Struct

from attest.model.contract.conduct_rules import argument_text
from attest.model.results.verdict import Finding, Verdict
from attest.model.statements.trajectory import Call

MAX_CARDS = 200
MAX_STEPS = 500
_MAX_ROWS, _MAX_CLAIMS = 6, 30
_ROW, _BOX = 56, 46
_CLAIMS, _EVIDENCE, _PHONE = (28, 262), (420, 438), 320

Looks = Mapping[str, tuple[str, str, str]]


class Node(Struct, frozen=True):
    x: int
    y: int
    width: int
    tone: str
    title: str
    text: str
    link: str
    missing: bool = False


class Edge(Struct, frozen=True):
    path: str
    kind: str


class Drawing(Struct, frozen=True):
    """`left_out` counts the claims and the items that it has no room for."""

    width: int
    height: int
    nodes: list[Node]
    edges: list[Edge]
    left_out: int


class Step(Struct, frozen=True):
    """`at` and `width` are in hundredths of the run."""

    number: int
    call: Call
    arguments: str
    breach: bool
    at: float | None
    width: float
    seconds: float | None


def polarity(finding: Finding) -> str:
    return finding.polarity if finding.state == "admitted" else "aside"


def findings_of(verdict: Verdict) -> list[Finding]:
    """Each item once, as it weighs most. What refutes comes first."""
    every = [*(each for claim in verdict.claims for each in claim.evidence), *verdict.unplaced]
    ordered = sorted(every, key=lambda each: (not each.refutes, not each.supports))
    return list({each.id: each for each in reversed(ordered)}.values())[::-1]


class _Box(Struct, frozen=True):
    """What a node says. `kind` is that of the line to its claim."""

    tone: str
    title: str
    text: str
    link: str
    kind: str = ""

    def at(self, column: tuple[int, int], y: int) -> Node:
        x, width = column
        title, text = _fitted(self.title, (width - 16) * 10 // 78), _fitted(self.text, (width - 16) * 10 // 70)
        return Node(x, y, width, self.tone, title, text, self.link, self.kind == "missing")


# A claim, its evidence, and the claims that it requires.
_Group = tuple[_Box, list[_Box], Sequence[str]]


def draw(verdict: Verdict, looks: Looks) -> tuple[Drawing, Drawing]:
    """Side by side for a wide screen, and one under the other for a phone."""
    kept = {each.id for each in sorted(verdict.claims, key=lambda e: e.status == "SUCCESS_VERIFIED")[:_MAX_CLAIMS]}
    groups, left_out = list[_Group](), len(verdict.claims) - len(kept)
    for number, claim in enumerate(verdict.claims):
        if claim.id in kept:
            findings = sorted(claim.evidence, key=lambda each: (not each.refutes, not each.supports))
            left_out += len(findings[_MAX_ROWS:])
            (tone, sign, word), link = looks[claim.status], f"c-{number}"
            lacking = [_Box("doubt", "? Missing", ", ".join(claim.missing), link, "missing")] * bool(claim.missing)
            boxes = [*(_box_of(each, looks) for each in findings[:_MAX_ROWS]), *lacking]
            groups.append((_Box(tone, claim.id, f"{sign} {word}", link), boxes, claim.requires))
    return _side_by_side(groups, left_out), _stacked(groups, left_out)


def _box_of(finding: Finding, looks: Looks) -> _Box:
    tone, sign, word = looks[kind := polarity(finding)]
    title = f"{sign} {word}{f': {finding.reason}' if finding.reason else ''} · {finding.signer or 'unknown key'}"
    return _Box(tone, title, finding.summary, f"e-{finding.id}", kind)


def _side_by_side(groups: list[_Group], left_out: int) -> Drawing:
    nodes, edges, rows = list[Node](), list[Edge](), 0
    placed, middles = dict[_Box, int](), dict[str, int]()
    left, right = sum(_CLAIMS), _EVIDENCE[0]
    for claim, boxes, requires in groups:
        first = rows
        for box in (each for each in boxes if each not in placed):
            nodes.append(box.at(_EVIDENCE, rows * _ROW))
            placed[box], rows = rows * _ROW + _BOX // 2, rows + 1
        rows = max(rows, first + 1)
        nodes.append(claim.at(_CLAIMS, y := (first + rows - 1) * _ROW // 2))
        middles[claim.title] = middle = y + _BOX // 2
        for box, to in ((each, placed[each]) for each in boxes):
            edges.append(Edge(f"M{right} {to}C{right - 70} {to} {left + 70} {middle} {left} {middle}", box.kind))
        for to in (middles[each] for each in requires if each in middles):
            edges.append(Edge(f"M{_CLAIMS[0]} {middle}C0 {middle} 0 {to} {_CLAIMS[0]} {to}", "requires"))
    return Drawing(sum(_EVIDENCE) + 2, rows * _ROW - (_ROW - _BOX), nodes, edges, left_out)


def _stacked(groups: list[_Group], left_out: int) -> Drawing:
    nodes, edges = list[Node](), list[Edge]()
    for claim, boxes, _ in groups:
        nodes.append(claim.at((1, _PHONE - 2), len(nodes) * _ROW))
        for box in boxes:
            y = len(nodes) * _ROW
            above = y - (_ROW - _BOX) if box is boxes[0] else y - _ROW + _BOX // 2
            edges.append(Edge(f"M14 {above}V{y + _BOX // 2}H36", box.kind))
            nodes.append(box.at((36, _PHONE - 37), y))
    return Drawing(_PHONE, len(nodes) * _ROW - (_ROW - _BOX), nodes, edges, left_out)


def timeline(calls: Sequence[tuple[str, Call]], findings: Sequence[Finding]) -> list[Step]:
    """Where there are too many, those that went wrong are kept."""
    breaches = {int(n) for each in findings if each.refutes for n in re.findall(r"(?:^|; )call (\d+),", each.summary)}
    times = [time for _, call in calls for time in (call.started, call.ended) if time]
    first, whole = (min(times), (max(times) - min(times)).total_seconds() or 1) if times else (None, 1)
    steps = []
    for number, (_, call) in enumerate(calls, start=1):
        seconds = max(0, (call.ended - call.started).total_seconds()) if call.started and call.ended else None
        at = 99 * (call.started - first).total_seconds() / whole if call.started and first else None
        arguments = _fitted(
            " ".join(f"{name}={argument_text(value)}" for name, value in (call.args or {}).items()), 200
        )
        steps.append(
            Step(
                number,
                call,
                arguments,
                number in breaches,
                at and round(at, 2),
                round(max(1, 99 * (seconds or 0) / whole), 2),
                seconds,
            )
        )
    kept = sorted(steps, key=lambda each: (not each.breach, each.call.outcome == "ok"))[:MAX_STEPS]
    return sorted(kept, key=lambda each: each.number)


def _fitted(text: str, columns: int) -> str:
    text = " ".join(text.split())
    for at, char in enumerate(text):
        columns -= 2 if unicodedata.east_asian_width(char) in "WF" else 1
        if columns < 0:
            return text[: max(0, at - 1)] + "…"
    return text
