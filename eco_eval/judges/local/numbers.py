"""Numbers, spelt one way whatever way they were written."""

import re
import unicodedata

from text_to_num import alpha2digit

from eco_eval.judges.local.lexicon import Lexicon

NUMBER = r"(?:(?<![^\s(:])(?<!\d\s)-)?(?:\d{1,3}(?: \d{3})+(?!\d)|\d+)(?:[.,]\d+)*"
_HAN_NUMBER = re.compile("[零一二两三四五六七八九十][零一二两三四五六七八九十百千]*")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([., ])\d{3}(?:\1\d{3})*(?!\d)")


def in_digits(text: str, words: Lexicon) -> str:
    """The text with "twenty-five" as 25."""
    if words.language == "zh":
        return _HAN_NUMBER.sub(lambda number: f" {_han_value(number[0])} ", text)
    return alpha2digit(text, words.language, threshold=0)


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
