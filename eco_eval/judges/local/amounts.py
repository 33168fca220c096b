"""Spells figures, times and dates in one way. An entailment model can compare them, but cannot do arithmetic."""

import math
import re
from typing import NamedTuple

from text_to_num import alpha2digit

NUMBER_WORDS = ("en", "de", "es", "fr", "it", "nl", "pt")
"""The languages in which text2num reads them."""
DECIMAL_POINT = ("en", "zh", "ja", "ko", "hi", "he", "th")
MONTHS = "January February March April May June July August September October November December"
SCALES = {"trillion": 1e12, "billion": 1e9, "million": 1e6, "thousand": 1e3}
SHORT_SCALES = {"k": 1e3, "m": 1e6, "mm": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9, "t": 1e12, "万": 1e4, "亿": 1e8}
UNITS: dict[str, dict[str, float]] = {
    "time": {"sec|second": 1, "min|minute": 60, "h|hr|hour": 3600, "day": 86400, "week": 604800, "month": 2629800,
             "year": 31557600},
    "length": {"mm|millimet(?:er|re)": 0.001, "cm|centimet(?:er|re)": 0.01, "m|met(?:er|re)": 1,
               "km|kilomet(?:er|re)": 1000, "inch|inche": 0.0254, "ft|foot|feet": 0.3048, "mile": 1609.344},
    "mass": {"mg|milligram": 0.001, "g|gram": 1, "kg|kilo|kilogram": 1000, "oz|ounce": 28.3495, "lb": 453.592},
    "volume": {"ml|millilit(?:er|re)": 0.001, "l|lit(?:er|re)": 1, "gallon": 3.78541},
    "data": {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    "": {"%|percent|per cent": 0.01},
}  # fmt: skip
CONVERTED_WITHIN = 0.025
"""People round when they convert units: 10 miles is 16 km, and a month is 30 days."""
MOST_COMPARED = 500

_ISO_DATE = re.compile(r"(?<![\w-])([12]\d{3})-(0[1-9]|1[0-2])-([0-3]\d)(?:T|\b)")
_NUMERIC_DATE = re.compile(r"(?<![\d./])([0-3]?\d)([./])([0-3]?\d)\2([12]\d{3})\b")
_ROMAN = re.compile(r"(?<=[a-z] )(?=[IVX]{2})(X{0,3})(IX|IV|V?I{0,3})\b")
_MONEY = re.compile(r"(?i)(?<![\w.$€])(\d[\d.]{0,30}(?: [mb]illion)?) (euros?\b|dollars?\b|€)")
_YEARS = re.compile(r"\b(1\d|20)(\d\d)[-–/](\d\d)\b(?![-–/.]\d)")
_CLOCK = re.compile(r"(?i)(?<![\d:.,])([01]?\d|2[0-3])(?::([0-5]\d|0)(?::\d\d)?)?(?!\d)(?: ?([ap])(?:\.m\.|m\b))?")
_NUMBER = re.compile(
    r"(?<![\d.,])(?P<digits>[1-9]\d{0,2}(?P<comma>[., ])\d{3}(?:(?P=comma)\d{3}){0,5}|\d{1,18})"
    r"(?:[.,](?P<fraction>\d{1,18}))?(?![.,]?\d)"
    # text2num turns the "million" of "1.5 million" into a number of its own. Without a currency, "5m" may be metres.
    r"(?: (?P<power>1(?:000){1,4})(?![.,]?\d)|(?P<short> ?[万亿]| ?bn\b|(?:[kKMB]|mm?|MM|mn|b|T)\b))?"
)
_VAGUE = re.compile(r"(?i)\b((?:hundred|thousand|[mb]illion)s)\b")
_UNITS = [(names, measure, size) for measure, units in UNITS.items() for names, size in units.items()]
_AMOUNT = re.compile(
    rf"(?i)(?<![\w.:])(?P<value>\d{{1,18}}(?:\.(?P<fraction>\d{{1,18}}))?)(?![.:]?\d)"
    rf"(?: (?P<scale>{'|'.join(SCALES)}))?"
    rf"(?P<unit>[ -]?(?:{'|'.join(f'({names})' for names, *_ in _UNITS)})s?(?!\w))?"
)


class _Amount(NamedTuple):
    text: str
    value: float
    step: float
    """The worth of its last digit."""
    measure: str | None
    size: float


def spell_amounts(text: str, language: str) -> str:
    """Both "$5.2M" and "$5,200,000" become "$5.2 million", and "17:30" becomes "5:30 pm"."""
    text = _NUMERIC_DATE.sub(lambda date: _in_iso_order(date, language), text)
    text = _ISO_DATE.sub(lambda date: f"{MONTHS.split()[int(date[2]) - 1]} {int(date[3])}, {date[1]} ", text)
    text = _ROMAN.sub(_spell_roman, text)
    text = _YEARS.sub(lambda years: f"{years[1]}{years[2]}-{years[1]}{years[3]}", text)
    if language in NUMBER_WORDS:
        # Neither "one" nor "thousands" is a figure, as a rule.
        pieces = _VAGUE.split(text) if language == "en" else [text]
        pieces[::2] = (alpha2digit(piece, language, threshold=2) for piece in pieces[::2])
        text = "".join(pieces)
    text = _NUMBER.sub(lambda number: _spell_number(number, language), _CLOCK.sub(_spell_clock, text))
    return _MONEY.sub(lambda money: ("€" if money[2][0] in "eE€" else "$") + money[1], text)


def respell(text: str, like: str, question: str = "") -> str:
    """Writes an amount as `like` does, where that has it rounded or in another unit. The question may give a scale."""
    if not (found := _AMOUNT.search(text) and _AMOUNT.findall(like)):
        return text
    others = [_amount(each) for each, _ in zip(_AMOUNT.finditer(like), found[:MOST_COMPARED], strict=False)]
    scales = [1, *(scale for name, scale in SCALES.items() if name in question.lower())]

    def rewrite(match: re.Match[str]) -> str:
        own = _amount(match)
        same = [other for other in others if any(_is_same(own, other, scale) for scale in scales)]
        return same[0].text if same and all(own[1:] != other[1:] for other in same) else own.text

    return _AMOUNT.sub(rewrite, text, count=MOST_COMPARED)


def has_other_unit(text: str, source: str) -> bool:
    """Whether the source has one of the text's figures only with another unit, as "30 days" for "30 weeks"."""
    units: dict[float, set[tuple[str | None, float]]] = {}
    for each in map(_amount, _AMOUNT.finditer(source)):
        units.setdefault(each.value, set()).add(each[3:])
    amounts = (each for each in map(_amount, _AMOUNT.finditer(text)) if each.measure and each.value in units)
    return any(all(unit != each[3:] and unit[0] == each.measure for unit in units[each.value]) for each in amounts)


def _in_iso_order(date: re.Match[str], language: str) -> str:
    day, month = int(date[1]), int(date[3])
    if month > 12 or (day <= 12 and date[2] == "/" and language == "en"):
        day, month = month, day
    return f"{date[4]}-{month:02}-{day:02}"


def _spell_roman(numeral: re.Match[str]) -> str:
    return str(10 * len(numeral[1]) + ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"].index(numeral[2]))


def _spell_clock(clock: re.Match[str]) -> str:
    if not (clock[2] or clock[3]):
        return clock[0]
    hour, minute = int(clock[1]), int(clock[2] or 0)
    half = (clock[3] or ("p" if hour > 12 else "")).lower()
    return f"{(hour % 12 or 12) if half else hour}{f':{minute:02}' if minute else ''}{f' {half}m' if half else ''}"


def _spell_number(number: re.Match[str], language: str) -> str:
    digits, fraction, short = number["digits"], number["fraction"] or "", number["short"] or ""
    if number["comma"] == " " and language == "en":
        return number[0]
    if number["comma"] == "." and language in DECIMAL_POINT and digits.count(".") == 1:
        digits, fraction = digits.split(".")
    plain = f"{re.sub('[., ]', '', digits)}.{fraction}".rstrip("0").rstrip(".")
    if short in ("m", "mm", "MM", "b", "T") and not number.string.endswith(tuple("$€£¥"), 0, number.start()):
        return plain + short
    scale = int(number["power"] or SHORT_SCALES.get(short.strip().lower(), 1))
    if scale == 1 and not plain.endswith("0000"):
        return plain.removeprefix("0") if len(plain) == 2 else plain
    value = float(plain) * scale
    name = next((name for name, size in SCALES.items() if value >= size > 1e3), None)
    return f"{value / SCALES[name]:.15g} {name}" if name else f"{value:.15g}"


def _amount(match: re.Match[str]) -> _Amount:
    scale = SCALES.get((match["scale"] or "").lower(), 1)
    unit = next((unit for unit, named in zip(_UNITS, match.groups()[4:], strict=True) if named), ("", None, 1))
    return _Amount(match[0], float(match["value"]) * scale, scale / 10 ** len(match["fraction"] or ""), *unit[1:])


def _is_same(one: _Amount, other: _Amount, scale: float) -> bool:
    if one.measure and other.measure and one[3:] != other[3:]:
        sizes = one.value * one.size, other.value * other.size
        return one.measure == other.measure and math.isclose(*sizes, rel_tol=CONVERTED_WITHIN)
    if one[3:] != other[3:] and (one.measure or other.measure):
        return False
    small, large = sorted((one, other), key=lambda amount: amount.value * amount.size)
    factors = small.size * scale, large.size
    step = max(small.step * factors[0], large.step * factors[1])
    gap = abs(small.value * factors[0] - large.value * factors[1])
    # A figure with a single digit is no rounding of another: 2 is not 2.4.
    return gap <= step * (0.5 if large.value * factors[1] >= 10 * step else 1e-9)
