"""Sentences, in English and Chinese, and the marks in an answer that say nothing."""

import re

# Citation marks, a link's target, and the number of a list's item.
_CITATION = r"\[\^?(?:doc|source|ref)? ?\d{1,2}(?:[,-] ?\d{1,2})*\]|【\d{1,2}(?::\d+†\w+)?】"
MARKS = rf"{_CITATION}|(?<=\])\([^\s()]*[/#][^\s()]*\)|(?m:^[ \t>]*\d{{1,2}}(?:[.)](?=\s)|、))"
NEGATION = r"\b(?:no|not|never|cannot|without|neither|nor)\b|n't\b|\bnon(?=-)|[不没未无非勿]|禁止|严禁"
CJK = "\u3400-\u9fff\uf900-\ufaff"

_CLOSERS = "\"'\u201d\u2019)\\]\uff09\u300d\u300f*_"
_END = re.compile(
    rf"(?:[。\uff01\uff1f]+[{_CLOSERS}]*|[.!?]+[{_CLOSERS}]*(?=\s|\[\^?\d|$)|[!?]+(?=[{CJK}]))"
    rf"(?: ?(?:{_CITATION}))*"
    r"|\n\s*\n|\n(?=[ \t>]*(?:[-*+•#|]|\d{1,2}(?:[.)]\s|、)))|(?<=\|)\n"
)
_ABBREVIATED = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|vs|cf|approx|Fig|Art|Sec|e\.g|i\.e|[A-Z])|(?:^|\n)[ \t>]*\d{1,2})\.$"
)
_BEFORE_A_NUMBER = re.compile(r"\b(?:No|pp?|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\.$")
_LEAD = re.compile(r"(?:\s+|[>|•]|[-*+#]+(?=\s)|\d{1,2}(?:[.)](?=\s)|、))*")


def split(text: str) -> list[tuple[int, int]]:
    """Each sentence's offsets. A heading, a list's item and a table's row are sentences too."""
    headings = {found.end() for found in re.finditer(r"(?m)^#{1,6} .*$", text)}
    ends = {found.end() for found in _END.finditer(text) if not _goes_on(text, found)}
    spans, start = [], 0
    for end in sorted({*ends, *headings, len(text)}):
        lead = _LEAD.match(text, start, end)
        first, last = lead.end() if lead else start, start + len(text[start:end].rstrip())
        if says_something(text[first:last]):
            spans.append((first, last))
        start = end
    return spans


def says_something(text: str) -> bool:
    return any(char.isalnum() for char in without_marks(text))


def without_marks(text: str) -> str:
    """Of the same length, so that offsets hold."""
    return re.sub(MARKS, lambda found: " " * len(found[0]), text)


def _goes_on(text: str, found: re.Match[str]) -> bool:
    if found[0] != ".":
        return False
    before, after = text[max(0, found.end() - 12) : found.end()], text[found.end() : found.end() + 4].lstrip()[:1]
    return after.islower() or bool(_ABBREVIATED.search(before) or (after.isdigit() and _BEFORE_A_NUMBER.search(before)))
