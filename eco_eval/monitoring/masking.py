"""Strikes e-mail addresses, phone and card numbers out of text."""

import re
from typing import Any

_EMAIL = re.compile(r"(?<![\w.+%-])(?<!\w')[\w.+%-]++(?:(?<=\w)'[\w.+%-]++)*+[@＠][\w-]++(?:\.[\w-]++)++")
# Chinese and Japanese put no space around an address, so there only its Latin letters are taken.
_LATIN_EMAIL = re.compile(r"(?<=[\u3040-\u9fff])[\w.+%-]++[@＠][\w-]++(?:\.[\w-]++)++".replace(r"\w", "A-Za-z0-9_"))
_DATE_OR_AMOUNT = (
    r"(?<![\d.+-])(?:(?:19|20)\d\d([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:19|20)\d\d|(?:19|20)\d\d-(?:19|20)\d\d"
    r"|\d{1,3}(?:\.\d{3})*,\d\d|\d+\.\d\d)(?![-./]?\d)|[$€£¥]\s?\d[\d.,]*+"
)
_DIGITS = r"(?P<digits>[+(]{0,2}\d(?:[-\s.‐‑‒–—−－ー·/()（）\u200b]{0,3}+\d)*+)"
_NUMBER = re.compile(f"{_DATE_OR_AMOUNT}|{_DIGITS}")
FEWEST_PHONE_DIGITS = 7
FEWEST_CARD_DIGITS = 13
LARGEST_AMOUNT = 10**9 - 1
"""A whole number above this may be a phone or a card that was logged without quotes."""


def mask(text: str) -> str:
    """Any run of seven digits or more goes, unless it is a date or an amount: an order number may go with it."""
    return _NUMBER.sub(_masked_number, _EMAIL.sub("[email]", _LATIN_EMAIL.sub("[email]", text)))


def mask_within(value: Any) -> Any:
    """Every text and long number inside a JSON value."""
    if isinstance(value, dict):
        return {key: mask_within(item) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_within(item) for item in value]
    may_be_personal = isinstance(value, str) or (isinstance(value, int) and value > LARGEST_AMOUNT)
    return mask(str(value)) if may_be_personal else value


def _masked_number(match: re.Match[str]) -> str:
    run = match["digits"] or ""
    digits = sum(map(str.isdigit, run))
    if digits < FEWEST_PHONE_DIGITS:
        return match[0]
    return "[card]" if digits >= FEWEST_CARD_DIGITS and "+" not in run else "[phone]"
