"""Finds e-mail addresses, birth dates, and phone, card and account numbers."""

import re
from datetime import UTC, datetime
from itertools import pairwise

_AT = r"(?:[@＠]|%40|%2540|&#64;|&#x40;| ?[\[(]at[\])] ?)"
_LOCAL = r"(?:[\w.+-]|%(?!40|2540))"
# The domain may have been cut off, so a dot is not required in it.
_EMAIL = re.compile(
    rf"(?<![\w.+%-])(?<!\w'){_LOCAL}++(?:(?<=\w)'{_LOCAL}++)*+{_AT}(?:[\w-]++(?:\.[\w-]++)++|[^\W\d][\w-]*+|$|(?=…|\.\.\.))"
)
# Chinese and Japanese put no space around an address, so there only its Latin letters are taken.
_LATIN_EMAIL = re.compile(r"(?<=[\u3040-\u9fff])[\w.+%-]++[@＠][\w-]++(?:\.[\w-]++)++".replace(r"\w", "A-Za-z0-9_"))
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4})(?: ?\d{4}){2}(?: ?[A-Z\d]{4}){0,4}(?: ?\d{1,3})?\b")
_DATE_OR_AMOUNT = (
    r"(?<![\d.+-])(?:(?:19|20)\d\d([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:19|20)\d\d|(?:19|20)\d\d-(?:19|20)\d\d"
    r"|\d{1,3}(?:\.\d{3})*,\d\d|\d+\.\d\d)(?![-./]?\d)|[$€£¥]\s?\d[\d.,]*+"
)
_DIGITS = r"(?P<digits>[+(]{0,2}\d(?:[-\s.‐‑‒–—−－ー·/()（）\u200b]{0,3}+\d)*+)"
_NUMBER = re.compile(f"{_DATE_OR_AMOUNT}|{_DIGITS}")
_LISTED = re.compile(r"[1-9]\d{0,3}(\.\d\d?)?")
_MONTH = (
    r"(?:j[aä]n|ene|genn|f[eé][bv]|m[aä]r|maa|a[pbv]r|ma[iyg]|mei|ju[inl]|giu|lug|aug|ago|ao[uû]|se[pt]|o[ckut]t|nov"
    r"|d[eéi][cz])[a-zéûç]{0,7}\.?"
)
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th|er|\.)?", r"(?:,| de| of)?[ -]'?(?:\d\d){1,2}"
_DATE = re.compile(
    rf"(?i)(?<![\w./-])(?:\d{{4}}([-./ ])\d\d?\1\d\d?|\d\d?([-./ ])\d\d?\2(?:\d\d){{1,2}}|\d\d?/\d\d?"
    rf"|{_DAY}(?: of | de |[ -])?{_MONTH}(?:{_YEAR})?|{_MONTH} (?:the )?{_DAY}(?:{_YEAR})?"
    r"|\d{4}年\d\d?月\d\d?日)(?![\w/]|[.-]\d)"
)
_BIRTH = re.compile(
    r"(?i)\b(?:born|birth|b-?day|d\.?o\.?b\b|geb\.|geboren|geb[ou]+rt|nac[ií]|nasc|naiss|anniversaire|cumplea"
    r"|(?:née? le|nat[oa] il)\b)"
)
NEAR = 40
YOUNGEST_USER = 13
FEWEST_PHONE_DIGITS = 7
FEWEST_CARD_DIGITS = 13
LARGEST_STEP = 1.25
"""Sizes and years are listed in order and close together, which the groups of a phone number seldom are."""


def mask_emails(text: str) -> str:
    return _EMAIL.sub("[email]", _LATIN_EMAIL.sub("[email]", text))


def mask_birth_dates(text: str) -> str:
    """Mask a date near a word for birth, and any whole date that could be an adult's or a teenager's birth date."""
    years = range(1900, datetime.now(UTC).year - YOUNGEST_USER + 1)

    def masked(date: re.Match[str]) -> str:
        is_old = any(int(year) in years for year in re.findall(r"\d{4}", date[0]))
        is_named = _BIRTH.search(text, max(date.start() - NEAR, 0), date.end() + NEAR // 2)
        return "[birth date]" if is_old or is_named else date[0]

    return _DATE.sub(masked, text)


def mask_numbers(text: str) -> str:
    """Mask any run of seven digits or more, unless it is a date, an amount or a list.

    This may mask order numbers too.
    """
    return _NUMBER.sub(_masked_number, _IBAN.sub("[account]", text))


def _masked_number(match: re.Match[str]) -> str:
    run = match["digits"] or ""
    digits = sum(map(str.isdigit, run))
    if digits < FEWEST_PHONE_DIGITS or _is_a_list(run):
        return match[0]
    return "[card]" if digits >= FEWEST_CARD_DIGITS and "+" not in run else "[phone]"


def _is_a_list(run: str) -> bool:
    items = re.split(r"[\s/]+", run)
    if len(items) < 2 or not all(map(_LISTED.fullmatch, items)):
        return False
    if any("." in item for item in items) and all(len(item.partition(".")[0]) <= 3 for item in items):
        return True
    steps = [float(later) / float(earlier) for earlier, later in pairwise(items)]
    if all(1900 < float(item) < 2100 for item in items):
        return True
    return len(steps) > 1 and (
        all(1 < step <= LARGEST_STEP for step in steps) or all(1 < 1 / step <= LARGEST_STEP for step in steps)
    )
