"""Numbers, spelt one way whatever way they were written."""

import re
import unicodedata

from text_to_num import alpha2digit

from eco_eval.judges.reading.lexicon import Lexicon

NUMBER = r"(?:(?<![^\s(:])(?<!\d\s)-)?(?:\d{1,3}(?: \d{3})+(?!\d)|\d+)(?:[.,]\d+)*"
CLOCK = r"(?<![\d:.,])(?:[012]?\d(?::[0-5]?\d){0,2} ?(?i:[ap]\.?m)\b(?! \d)|[012]?\d(?::[0-5]?\d){1,2}(?!\d))"
_ISO_DATE = re.compile(r"(?<![\w-])([12]\d{3})-(0[1-9]|1[0-2])-([0-3]\d)(?:T|\b)")
_HAN_NUMBER = re.compile("[零一二两三四五六七八九十][零一二两三四五六七八九十百千]*")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([., ])\d{3}(?:\1\d{3})*(?!\d)")


def in_digits(text: str, words: Lexicon) -> str:
    """The text with "twenty-five" as 25."""
    if words.language == "zh":
        return _HAN_NUMBER.sub(lambda number: f" {_han_value(number[0])} ", text)
    return alpha2digit(text, words.language, threshold=0)


def spell_dates(text: str, words: Lexicon) -> str:
    """The text with 2024-05-20 as "20 May 2024"."""
    months = words.months or range(1, 13)
    return _ISO_DATE.sub(lambda date: f" {int(date[3])} {months[int(date[2]) - 1]} {date[1]}, ", text)


def time_of_day(clock: str) -> str:
    """9 PM and 21:00 are both 21, and 9:30 a.m. is 9:30."""
    hour, minute, *_ = map(int, [*re.findall(r"\d+", clock), "0"])
    if clock[-1] in "mM":
        hour = hour % 12 + (12 if "p" in clock.lower() else 0)
    return f"{hour}:{minute:02}" if minute else str(hour)


def canonical(number: str, words: Lexicon) -> str:
    """1,500.50 and 1.500,5 are both 1500.5. Only 1.500 depends on the language."""
    grouped = _GROUPED.match(number)
    if grouped and not (words.decimal_point and grouped[1] == "." and number.count(".") == 1):
        number = number.replace(grouped[1], "")
    whole, _, fraction = number.replace(",", ".").partition(".")
    if "." in fraction:
        return number
    return f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip(".")


def _han_value(numeral: str) -> int:
    total = digits = 0
    for char in numeral[:12].replace("两", "二"):
        value = int(unicodedata.numeric(char))
        total, digits = (total + (digits or 1) * value, 0) if value >= 10 else (total, digits * 10 + value)
    return total + digits
