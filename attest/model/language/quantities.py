"""The numbers, amounts and dates in a text, in English and Chinese, by value and not by spelling."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal

from msgspec import Struct

from attest.model.language.sentences import without_marks

_UNITS = {
    "%": "% percent 百分之",
    "usd": "$ us$ usd dollar dollars 美元 美金",
    "eur": "€ eur euro euros 欧元",
    "gbp": "£ gbp pound pounds 英镑",
    "cny": "¥ cny rmb yuan 元 人民币",
    "jpy": "jpy yen 日元",
    "hkd": "hk$ hkd 港元 港币",
    "cad": "c$ ca$ cad",
    "aud": "a$ au$ aud",
    "chf": "chf",
    "inr": "₹ inr rupees",
    "cent": "¢ cent cents",
    "second": "second seconds sec secs 秒",
    "minute": "minute minutes min mins 分钟",
    "hour": "hour hours h hr hrs 小时 个小时",
    "business day": "business_day business_days working_day working_days 工作日 个工作日",
    "day": "day days calendar_day calendar_days 天 日",
    "night": "night nights 晚",
    "week": "week weeks 周 星期 个星期",
    "month": "month months 个月",
    "year": "year years 年 岁 周岁",
    "am": "am a.m.",
    "pm": "pm p.m.",
    "kg": "kg kilogram kilograms 公斤 千克",
    "g": "g gram grams 克",
    "km": "km kilometre kilometres kilometer kilometers 公里 千米",
    "m": "m metre metres meter meters 米",
    "mile": "mile miles 英里",
    "litre": "l litre litres liter liters 升",
    "mcg": "mcg \u03bcg ug 微克",
    "mg": "mg 毫克",
    "ml": "ml 毫升",
    "celsius": "°c",
    "fahrenheit": "°f",
    **{each: each for each in ("oz", "lb", "lbs", "cm", "mm", "ms", "kb", "mb", "gb", "tb")},
}
_UNIT_OF = {word.replace("_", " "): unit for unit, words in _UNITS.items() for word in words.split()}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_WORDS = {word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_WORDS |= {
    word: 20 + 10 * n
    for n, word in enumerate(["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"])
}
_WORDS |= {char: n for n, char in enumerate("零一二三四五六七八九")} | {"两": 2, "\u3007": 0}
_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8, "hundred": 100, "thousand": 1000, "k": 1000}
_SCALES |= {"million": 10**6, "billion": 10**9, "bn": 10**9, "b": 10**9, "mn": 10**6, "trillion": 10**12}
_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def _either(words: Iterable[str]) -> str:
    """The longest first. An English word must stand alone."""
    return "|".join(
        "(?<![a-z])" * each[0].isascii()
        + re.escape(each).replace(r"\ ", r"[\s-]+")
        + "(?![a-z])" * (each[-1].isascii() and each[-1].isalpha())
        for each in sorted(words, key=len, reverse=True)
    )


_UNIT = _either(_UNIT_OF)
_SYMBOL = _either(
    each for each, unit in _UNIT_OF.items() if each == unit and len(each) == 3 and each not in ("day", "mcg", "lbs")
)
_SYMBOL += r"|[a-z]{0,2}\$|[€£¥₹]|rmb|人民币|百分之"
_WORD = _either(each for each in _WORDS if each.isascii())
_SCALE = _either(_SCALES)
_HAN = "零\u3007一二两三四五六七八九十"
_NUMBER = re.compile(
    rf"(?P<minus>(?<![\w)%-])-)?(?:(?P<before>{_SYMBOL})\s*)?"
    rf"(?:(?P<digits>(?:\d+(?:[.,:/]\d+)*|(?<![\w.])\.\d+)(?:\^\d+)?)(?P<scales>(?:\s*(?:{_SCALE}))*)"
    rf"|(?P<words>(?:{_WORD}|hundred|thousand|million|billion)(?:(?:[\s-]+|(?<=hundred) and )(?:{_WORD}|{_SCALE}))*)"
    rf"|(?P<han>[{_HAN}][{_HAN}百千万亿]*?(?=[^{_HAN}百千万亿]|千[克米]|$)))"
    rf"(?:[\s-]*(?:(?:full|whole|more|extra|further|additional|consecutive)\s+)?(?P<after>{_UNIT})"
    r"|\s*(?P<counter>[个次人件张名份位项折倍片粒条台辆本间只瓶杯页层]))?"
)
_MONTH = rf"(?<![a-z])(?P<month>{'|'.join(_MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.?)(?![a-z])"
_DAY, _YEAR = r"(?<![\d.,])(?P<day>[0-3]?\d)(?:st|nd|rd|th)?(?![\d:]|[.,]\d)", r"(?P<year>\d{4})(?!\d)"
_DATES = (
    r"(?<!\d)(?P<year>\d{4})[-/.](?P<month>[01]?\d)[-/.](?P<day>[0-3]?\d)(?!\d)",
    rf"(?:(?P<year>\d{{4}})\s*年\s*)?(?P<month>[01]?\d|[{_HAN}]{{1,2}})\s*月(?:\s*(?P<day>[0-3]?\d|[{_HAN}]{{1,3}})\s*[日号])?",
    rf"{_DAY}\s+(?:of\s+)?{_MONTH}(?:,?\s+{_YEAR})?",
    rf"{_MONTH}\s+{_DAY}(?:,?\s+{_YEAR})?",
    rf"{_MONTH},?\s+{_YEAR}",
    rf"\b(?P<month>{'|'.join(each for each in _MONTHS if each != 'may')}"
    r"|(?<=in )may|(?<=of )may|(?<=by )may|(?<=until )may)\b",
)


class Quantity(Struct, frozen=True):
    """A date's `value` is (year, month, day), with None for what it leaves out. What has no one value is text."""

    text: str
    value: Decimal | str | tuple[int | None, ...]
    unit: str | None = None


def unsupported(claim: str, sources: Iterable[str]) -> list[str]:
    """The quantities of `claim` that no source has. A bare number takes a unit that its source names apart from
    any other number, as a table's header does."""
    known = [(list(quantities(text)), _loose_units(text)) for text in sources]
    return list(
        dict.fromkeys(
            wanted.text
            for wanted in quantities(without_marks(re.sub(rf"(?i)\[(\d+)\](?=\s*(?:{_UNIT}))", r"\1", claim)))
            if not any(_gives(each, units, wanted) for found, units in known for each in found)
        )
    )


def quantities(text: str) -> Iterator[Quantity]:
    text = plain(text)
    for pattern in _DATES:
        for found in re.finditer(pattern, text):
            yield Quantity(
                found[0], tuple(_date_part(found.groupdict().get(each)) for each in ("year", "month", "day"))
            )
        text = re.sub(pattern, " ; ", text)
    for found in re.finditer(rf"{'|'.join(_WEEKDAYS)}|(?<![\d{_HAN}每个])(?:星期|周)[一二三四五六日天]", text):
        day = _WEEKDAYS.index(found[0]) if found[0].isascii() else _WORDS.get(found[0][-1], 7) - 1
        yield Quantity(found[0], _WEEKDAYS[day])
        text = text.replace(found[0], " ; ")
    matches = list(_NUMBER.finditer(text))
    for found, following in zip(matches, [*matches[1:], None], strict=False):
        word = found["before"] or found["after"]
        # In "3 to 5 days", both are days.
        if (
            not word
            and following
            and re.fullmatch(r"\s*(-|~|to|and|or|至|到)\s*", text[found.end() : following.start()])
        ):
            word = following["after"]
        # "One" and 一 are mostly no numbers, and nor are numerals inside a Chinese word.
        picked = re.search(
            r"\b(no|the|this|that|any|each|every|which)\s+$", text[max(0, found.start() - 8) : found.start()]
        )
        pronoun = picked or not re.match(
            r"[\s-]+(?!of|or|is|can|may|another)[a-z]", text[found.end() : found.end() + 12]
        )
        inside = found["han"] and not found["counter"] and len(found["han"]) < 2
        vague = (
            (found["words"] == "one" and pronoun)
            or (found["han"] == "一" and found["counter"] in (None, "个"))
            or inside
        )
        if word or not vague:
            yield Quantity(found[0].strip(), _value(found), word and _UNIT_OF.get(re.sub(r"[\s-]+", " ", word), word))


def plain(text: str) -> str:
    # NFKC alone would make 10³ into 103.
    text = re.sub(r"(?<=\d)(?=[⁰¹²³⁴-⁹])", "^", re.sub(r"(?<![\d⁰¹²³⁴-⁹])[⁰¹²³⁴-⁹]+", "", text))
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])|(?<=\d)\uff0c(?=\d)", " ", text)).casefold()
    text = re.sub(r"(?<=[a-z])-\n(?=[a-z])|[*_\u00ad]", "", re.sub("[\u2010-\u2015\u2212]", "-", text))
    text = re.sub(r"(?<=\d):00(?=\s*[ap]\.?m\b)", "", text)
    return text.replace("\u2044", "/").replace("per cent", "percent")


def _loose_units(text: str) -> set[str]:
    rest = _NUMBER.sub(" ", plain(text))
    return {_UNIT_OF[re.sub(r"[\s-]+", " ", each)] for each in re.findall(_UNIT, rest)}


def _gives(found: Quantity, loose_units: set[str], wanted: Quantity) -> bool:
    if isinstance(found.value, tuple):
        if isinstance(wanted.value, tuple):
            return all(part in (None, given) for part, given in zip(wanted.value, found.value, strict=True))
        return wanted.value == found.value[0] and wanted.unit in (None, "year")
    same_unit = wanted.unit in (None, found.unit) or (found.unit is None and wanted.unit in loose_units)
    return found.value == wanted.value and same_unit


def _value(found: re.Match[str]) -> Decimal | str:
    sign, digits = -1 if found["minus"] else 1, found["digits"]
    if digits is None:
        return Decimal(sign * _spelled(found["words"] or found["han"]))
    if not re.fullmatch(r"(\d{1,3}(,\d{3})+|\d{0,25})(\.\d{1,12})?", digits) or len(digits) > 26:
        return f"{found['minus'] or ''}{digits}{found['scales']}"
    # Version 3.10 is not 3.1.
    if re.fullmatch(r"\d+\.\d*[1-9]0+", digits) and not (found["before"] or found["after"] or found["scales"]):
        return digits
    value = sign * Decimal(digits.replace(",", ""))
    for each in re.findall(_SCALE, found["scales"])[:4]:
        value *= _SCALES[each]
    # After a currency, m is a million.
    return value * 10**6 if found["before"] and found["after"] == "m" else value


def _spelled(text: str) -> int:
    parts = [each for each in re.findall(r"[a-z]+|[^\sa-z-]", text) if each != "and"][:40]
    if not text.isascii() and all(each in _WORDS for each in parts):
        return int("".join(str(_WORDS[each]) for each in parts))
    done = group = last = 0
    for each in parts:
        scale = _SCALES.get(each)
        if scale is None:
            last += _WORDS[each]
        elif scale >= (1000 if text.isascii() else 10**4):
            done, group, last = done + ((group + last) or 1) * scale, 0, 0
        else:
            group, last = group + (last or 1) * scale, 0
    return done + group + last


def _date_part(text: str | None) -> int | None:
    if text is None or text.isdigit():
        return None if text is None else int(text)
    return (
        next(n for n, each in enumerate(_MONTHS, 1) if each.startswith(text[:3])) if text.isascii() else _spelled(text)
    )
