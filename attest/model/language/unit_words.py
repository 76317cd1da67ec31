"""The units that attest does not know: the words beside a number that say what it counts or measures.

They are compared as written, but for the plural. The text has been through `quantities.plain`.
"""

import re
import unicodedata

from msgspec import Struct

from attest.model.language.number_words import UNIT_BY_SPELLING

_HAN = "\u4e00-\u9fff"
# A word, one Chinese character, or one sign such as ‰ or a currency's.
_WORD = rf"°?[^\W\d_{_HAN}]+|[{_HAN}]|[°‰\u20a0-\u20bf฿]"
_MAX_WORDS = 4
# These end the phrase after a number, and are no unit.
_FUNCTION_WORDS = re.compile(
    "a|an|the|and|or|but|nor|of|in|on|at|to|for|from|by|with|without|within|into|over|under|about|after|before|between"
    "|during|since|until|through|across|against|among|than|as|if|when|while|where|which|who|whose|that|this|these|those"
    "|is|are|was|were|be|been|being|has|have|had|do|does|did|will|would|can|could|may|might|must|shall|should|not|no"
    "|it|its|he|his|she|her|they|their|we|our|you|your|each|every|per|out|up|off|so|then|also|only|plus|respectively"
    "|because|including|supports|requires|includes|contains|provides|allows|needs|adds|uses"
    "|[的和或至到与及是在为了以而也都]"
)
# The endings of "3rd" and "1980s".
_ENDING = re.compile(r"(st|nd|rd|th|'?s)\b")
# Words that make another unit of the one after them.
_MODIFIERS = ("square", "cubic", "nautical", "metric", "fluid", "light")
# A number after one of these is a name, as in "version 2 runs".
_LABEL = re.compile(
    r"(#|\b(no\.|v|version|release|number|page|line|section|chapter|article|clause|table|figure|step|part|room|gate"
    r"|flight|order|route|season|episode|level|tier|phase|option|port|code|status))\s*$"
)
_BEFORE_A_YEAR = re.compile(r"\b(in|since|from|until|by|the|a|an|its|his|her|their|early|late|mid|during)[\s-]+$")
# Inches and amperes, where nothing follows that would make them ordinary words.
_AMBIGUOUS_SYMBOL = re.compile(r"\s*(in|a)(?:[.,)]|\s*$)")
_SHORT_ADJECTIVES = ("new", "old", "big", "top", "key", "bad", "hot", "low", "raw", "red", "own", "us", "uk", "eu")
_UNCHANGED_PLURALS = ("staff", "personnel", "aircraft", "fish", "sheep", "cattle")
_PERIODS = {
    "hourly": "hour",
    "daily": "day",
    "nightly": "night",
    "weekly": "week",
    "monthly": "month",
    "yearly": "year",
    "annual": "year",
    "annually": "year",
    "annum": "year",
}
_IRREGULAR_PLURALS = {"feet": "foot", "people": "person", "children": "child", "men": "man", "women": "woman"}


class Beside(Struct, frozen=True):
    """The `words` beside a number, those of them that are its `unit`, and the `name` that it may belong to."""

    words: tuple[str, ...] = ()
    unit: tuple[str, ...] = ()
    name: str | None = None


def read_beside(before: str, number: str, after: str, *, has_known_unit: bool) -> Beside:
    """Reads the text on the two sides of a number."""
    words = _words_beside(before, after)
    divisor = _divisor(after)
    unit = () if has_known_unit else _unit_among(words, number, before)
    return Beside((*words, *divisor), (*unit, *divisor), _name_before(before))


def _words_beside(before: str, after: str) -> tuple[str, ...]:
    """Returns the words that may be a number's unit: a currency's sign before it, and the phrase after it."""
    sign = before.rstrip()[-1:]
    if sign and unicodedata.category(sign) == "Sc":
        return (sign,)
    if _ENDING.match(after):
        return ()
    symbol = _AMBIGUOUS_SYMBOL.match(after)
    if symbol:
        return (symbol[1],)
    words: list[str] = []
    while len(words) < _MAX_WORDS:
        match = re.match(rf"\+?[\s-]*({_WORD})", after)
        if match is None or _FUNCTION_WORDS.fullmatch(match[1]):
            break
        words.append(match[1])
        after = after[match.end() :]
    return tuple(words)


def _unit_among(words: tuple[str, ...], number: str, before: str) -> tuple[str, ...]:
    """Returns those of the words after a number that a source must have too: "widgets" in "3 new widgets".

    A year, and a number that names something, count nothing.
    """
    if not words or _LABEL.search(before):
        return ()
    first = words[0]
    plural = next((word for word in words if _singular(word) != word or word in _UNCHANGED_PLURALS), None)
    if _is_year(number, before, first):
        return ()
    if first in _MODIFIERS or first == "个":
        return tuple(word for word in words[:2] if word != "个")
    if is_symbol(first):
        return (first,)
    if plural is not None:
        return (plural,)
    # "12 closed" counts nothing.
    is_verb = re.fullmatch(r"[a-z]{3,}(ed|ly)", first) is not None
    return () if is_verb else (first,)


def _is_year(number: str, before: str, next_word: str) -> bool:
    """True for "the 2019 film" and "in 2019 voters chose", but not for "2000 widgets" or "the 2000 IU dose"."""
    if not re.fullmatch(r"(1[5-9]|20)\d\d", number) or is_symbol(next_word):
        return False
    return _singular(next_word) == next_word or _BEFORE_A_YEAR.search(before) is not None


def _name_before(before: str) -> str | None:
    """Returns the word that a number may be part of a name with, as in "Boeing 747"."""
    match = re.search(r"([a-z]+)[\s-]*$", before)
    return None if match is None or _FUNCTION_WORDS.fullmatch(match[1]) else match[1]


def _divisor(after: str) -> tuple[str, ...]:
    """Returns the "kg" of "5 mg/kg" or "5 mg per kg", if the text after the number has one."""
    match = re.match(rf"(?:\s*(?:{_WORD}))?(?:/|\s+per\s+)({_WORD})", after)
    return (match[1],) if match else ()


def is_symbol(word: str) -> bool:
    """Returns True for what is probably a unit's symbol, such as kWh or psi, in which the case of a letter matters."""
    is_short = len(word) <= 3 and word not in _SHORT_ADJECTIVES
    return is_short or re.search("[aeiouy]", word) is None


def all_words(text: str) -> set[str]:
    """Returns every word of a text, as `canonical` gives it."""
    return {canonical(word) for word in re.findall(_WORD, text)}


def canonical(word: str) -> str:
    """Returns one form for a word's singular and plural, and for every spelling of a unit that attest knows."""
    return UNIT_BY_SPELLING.get(word) or _PERIODS.get(word) or _singular(word).removesuffix("e")


def _singular(word: str) -> str:
    if word in _IRREGULAR_PLURALS:
        return _IRREGULAR_PLURALS[word]
    if is_symbol(word) or word.endswith(("ss", "us", "is")):
        return word
    return re.sub("(?<=..)ies$", "y", word).removesuffix("s")
