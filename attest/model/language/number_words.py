"""The words that quantities are made of, in English and Chinese: units, numerals, scales, months and weekdays."""

# Spaces part the spellings, and an underscore stands for a space inside one.
_SPELLINGS_BY_UNIT = {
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
    **{unit: unit for unit in ("oz", "lb", "lbs", "cm", "mm", "ms", "kb", "mb", "gb", "tb")},
}
UNIT_BY_SPELLING = {
    spelling.replace("_", " "): unit for unit, spellings in _SPELLINGS_BY_UNIT.items() for spelling in spellings.split()
}
CURRENCY_CODES = ("usd", "eur", "gbp", "cny", "jpy", "hkd", "cad", "aud", "chf", "inr")

_BELOW_TEN = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
NUMERALS = {
    **{word: value for value, word in enumerate(_BELOW_TEN + _TEENS)},
    **{word: 10 * tens for tens, word in enumerate(_TENS, start=2)},
    **{character: value for value, character in enumerate("零一二三四五六七八九")},
    "两": 2,
    "\N{IDEOGRAPHIC NUMBER ZERO}": 0,
}
SCALES = {
    "十": 10,
    "百": 100,
    "千": 1000,
    "万": 10**4,
    "亿": 10**8,
    "hundred": 100,
    "thousand": 1000,
    "k": 1000,
    "million": 10**6,
    "billion": 10**9,
    "bn": 10**9,
    "b": 10**9,
    "mn": 10**6,
    "trillion": 10**12,
}

MONTHS = [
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
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
