"""Tells whether a match is only part of something longer, and so would say what its source does not.

"available" is in "unavailable", "$5" in "$5 million", and "allowed" in "not allowed".
"""

import re

from attest.collect.quotes.document import SUPERSCRIPTS, TextRange
from attest.collect.quotes.folding import LETTER, fold
from attest.model.language import quantities
from attest.model.language.sentences import CJK, NEGATION

# Far more text is read before a match than is used, because a deep indent shrinks to one space.
_READ_BEFORE = 600
_CONTEXT = 40

_BLANK_LINE = r"\n[ \t]*\n"
_WORD_CHARACTER = rf"[^\W_{CJK}]"
_NUMERAL = "[\\d零一二两三四五六七八九十百千万亿]"
_ENDS_IN_A_DENIAL = re.compile(
    rf"(?:(?:{NEGATION})(?:\s+(?:longer|be|an?|any|always))?|[不没未无][可能得会予再是有法以支持提供允许享受]{{1,3}})[\s-]*$"
)
# Each is a pattern for how the text on the left ends, and one for how the text on the right begins.
_JOINS_AT_THE_START = (
    (rf"({_WORD_CHARACTER}|{LETTER}(-\s*|'))$", _WORD_CHARACTER),  # un|available, non-|refundable
    (rf"({_NUMERAL}|\d[.,:/]|-|(?<![\w.])\.)$", _NUMERAL),  # 1|24, 2.|4, -|5, .|5
)
_JOINS_AT_THE_END = (
    (rf"{_WORD_CHARACTER}$", _WORD_CHARACTER),  # care|less
    (rf"{LETTER}$", rf"-\s*{LETTER}|'t\b"),  # smoke|-free, can|'t
    (rf"{_NUMERAL}$", rf"{_NUMERAL}|[-.,:/]\d"),  # 5|0, 5|,000, 3|-5
)


def is_partial(text: str, match: TextRange) -> bool:
    """Tells whether a match cuts a quantity or a word, or leaves out a denial that comes just before it."""
    before = _context_before(text, match.start)
    inside = text[match.start : match.end]
    after = _context_after(text, match.end)
    if quantities.unsupported(_without_superscripts(inside), [_without_superscripts(before + inside + after)]):
        return True
    before = fold(before)
    inside = fold(inside)
    after = fold(after)
    if _ENDS_IN_A_DENIAL.search(before.rstrip("\"'(")):
        return True
    return _are_joined(before, inside, _JOINS_AT_THE_START) or _are_joined(inside, after, _JOINS_AT_THE_END)


def _context_before(text: str, start: int) -> str:
    """Returns the text before an offset within its block, however that is indented or quoted."""
    block = re.split(_BLANK_LINE, text[max(0, start - _READ_BEFORE) : start])[-1]
    return re.sub(r"\s[\s>]*", " ", block)[-_CONTEXT:]


def _context_after(text: str, end: int) -> str:
    return re.split(_BLANK_LINE, text[end : end + _CONTEXT])[0]


def _without_superscripts(text: str) -> str:
    """Replaces footnote marks with a break, so that they are not read as powers."""
    return re.sub(f"[{SUPERSCRIPTS}]+", " ; ", text)


def _are_joined(left: str, right: str, joins: tuple[tuple[str, str], ...]) -> bool:
    return any(re.search(ending, left) and re.match(beginning, right) for ending, beginning in joins)
