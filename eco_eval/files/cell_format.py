"""Spells a number or a time as a spreadsheet shows it under a cell's number format, in an English locale."""

import calendar
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|am/pm|[#0?][#0?,]*(?:\.[#0?]+)?(?:e[-+]0+)?|y+|m+|d+|h+|s+|.', re.IGNORECASE
)
_CURRENCY = re.compile(r"\[\$([^-\]]*)")
_LOCAL_DATES = ("mm-dd-yy", "m/d/yy h:mm")
"""The two built-in formats that each computer shows in its own way."""
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def formatted(value: object, number_format: str) -> str | None:
    """The value as the cell shows it. None if the format changes nothing or is not supported, such as a fraction."""
    if "general" in number_format.lower() or number_format in _LOCAL_DATES or re.search(r"\[[<>=]", number_format):
        return None
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    if isinstance(value, date | time | timedelta):
        return _moment(value, sections[0])
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    # The sections are for positive numbers, negative ones and zero.
    if value < 0 and len(sections) > 1:
        return _number(-value, sections[1])
    return _number(value, sections[2] if value == 0 and len(sections) > 2 else sections[0])


def _number(value: float, tokens: list[str]) -> str | None:
    patterns = [token for token in tokens if token[0] in "#0?"]
    if len(patterns) != 1 or "0" not in patterns[0] or patterns[0].endswith(","):
        return None
    digits, _, exponent = patterns[0].lower().partition("e")
    whole, _, fraction = digits.partition(".")
    size = abs(Decimal(f"{value:.15g}")) * 100 ** tokens.count("%")
    if exponent:
        text = f"{float(size):.{len(fraction)}E}"
    else:
        rounded = size.quantize(Decimal(10) ** -len(fraction), context=_ROUNDING)
        before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
        after = after.rstrip("0").ljust(fraction.count("0"), "0")
        text = before.zfill(whole.count("0")) + (f".{after}" if after else "")
    sign = "-" if value < 0 and re.search("[1-9]", text) else ""
    return sign + "".join(text if token in patterns else _literal(token) for token in tokens).strip()


def _moment(value: date | time | timedelta, tokens: list[str]) -> str | None:
    if isinstance(value, timedelta):
        at = datetime.min + abs(value)  # noqa: DTZ901
    else:
        at = value if isinstance(value, datetime) else datetime.combine(*_day_and_time(value))
    codes = [token.lower() for token in tokens]
    hour = (at.hour % 12 or 12) if "am/pm" in codes else at.hour
    numbers = {"y": at.year % 100, "m": at.month, "d": at.day, "h": hour, "s": at.second}
    words = {
        "yyyy": str(at.year),
        "mmm": calendar.month_abbr[at.month],
        "mmmm": calendar.month_name[at.month],
        "ddd": calendar.day_abbr[at.weekday()],
        "dddd": calendar.day_name[at.weekday()],
        "am/pm": "AM" if at.hour < 12 else "PM",
        **{f"[{code}]": str((at.toordinal() - 1) * 24 + at.hour).zfill(len(code)) for code in ("h", "hh")},
    }
    parts = []
    for place, (token, code) in enumerate(zip(tokens, codes, strict=True)):
        if code in words:
            parts.append(words[code])
        elif code[0] in numbers and len(code) <= 2:
            is_minute = code[0] == "m" and _is_among_times(codes[:place], codes[place + 1 :])
            parts.append(str(at.minute if is_minute else numbers[code[0]]).zfill(len(code)))
        elif re.match(r"[ymdhs0]|\[[ms]+\]|\[\$-(?:f[48]00|x-sys)", code):
            return None
        else:
            parts.append(_literal(token))
    return "".join(parts).strip()


def _day_and_time(value: date | time) -> tuple[date, time]:
    return (value, time()) if isinstance(value, date) else (date.min, value)


def _is_among_times(before: list[str], after: list[str]) -> bool:
    """An m means minutes when it follows hours or comes before seconds, and otherwise the month."""
    earlier, later = (
        [code.strip("[")[0] for code in codes if re.match(r"\[?[ymdhs]", code)] for codes in (before, after)
    )
    return earlier[-1:] == ["h"] or later[:1] == ["s"]


def _literal(token: str) -> str:
    if currency := _CURRENCY.match(token):
        return currency[1]
    if len(token) > 1 and token[0] in "[_*":
        return ""  # a colour, or padding
    return token[1:] if token[0] == "\\" else token.strip('"')
