"""The sheet of an xlsx workbook that holds the rows, as text cells, and as its number formats show them in English."""

import calendar
import io
import re
import warnings
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from eco_eval.errors import BadInput, too_large
from eco_eval.files.documents import Reject
from eco_eval.files.table import Header, find_header

MAX_UNPACKED_BYTES = 256 * 2**20
MAX_CELLS = 10_000_000

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|am/pm|[#0?][#0?,]*(?:\.[#0?]+)?(?:e[-+]0+)?|y+|m+|d+|h+|s+|.', re.IGNORECASE
)
_CURRENCY = re.compile(r"\[\$([^-\]]*)")
_LOCAL_DATES = ("mm-dd-yy", "m/d/yy h:mm")
"""The two built-in formats that each computer shows in its own way."""
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class Sheet:
    """A worksheet's header and rows, with every cell as text."""

    title: str
    header: Header
    grid: list[tuple[int, list[str]]]
    unreadable: dict[int, str]
    """The problem of each row that is left out of the grid."""
    shown: dict[int, dict[int, str]]
    """By line and column, what the sheet shows where a format changes it: 15% for the grid's 0.15."""


def read_sheet(content: bytes, name: str, columns: Collection[str], reject: Reject) -> Sheet:
    """The visible sheet that has the expected columns."""
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_UNPACKED_BYTES:
            raise too_large(f"{name} (unpacked)", MAX_UNPACKED_BYTES)
        with warnings.catch_warnings(action="ignore"):
            sheets = _sheets(content, name, columns)
    except BadInput:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise BadInput(f"{name}: not an xlsx workbook ({error}). Save it as .xlsx, with no password.") from error
    best = max(sheets, key=lambda sheet: (sheet.header.fit[0], bool(sheet.grid)))
    rivals = [sheet.title for sheet in sheets if sheet.header.fit[0] >= max(min(best.header.fit[0], 2), 1)]
    if len(rivals) > 1:
        raise BadInput(f"{name}: the sheets {', '.join(rivals)} all hold rows. Merge them, or hide all but one.")
    for line, problem in best.unreadable.items():
        if line > best.header.line:
            reject(line, problem)
    return best


def _sheets(content: bytes, name: str, columns: Collection[str]) -> list[Sheet]:
    from openpyxl import load_workbook

    # One view has each formula's last result; only the other tells a formula that has none from a blank.
    results, formulas = (load_workbook(io.BytesIO(content), read_only=True, data_only=only) for only in (True, False))
    sheets, cells = [], 0
    for sheet, typed in zip(results.worksheets, formulas.worksheets, strict=True):
        if sheet.sheet_state != "visible":
            continue
        # Some programs record a wrong size, which would cut rows off.
        sheet.reset_dimensions()
        typed.reset_dimensions()
        grid, unreadable, shown = [], {}, {}
        for line, (row, typed_row) in enumerate(zip(sheet.rows, typed.rows, strict=True), 1):
            if (cells := cells + len(row) + 1) > MAX_CELLS:
                raise BadInput(f"{name}: has more than {MAX_CELLS:,} cells. Save it as CSV.")
            try:
                if any(texts := list(map(_text, row, typed_row))):
                    grid.append((line, texts))
                if changed := _shown(row):
                    shown[line] = changed
            except ValueError as error:
                unreadable[line] = str(error)
        sheets.append(Sheet(sheet.title, find_header(grid, columns), grid, unreadable, shown))
    return sheets


def _shown(row: Any) -> dict[int, str]:
    numeric = ((index, cell) for index, cell in enumerate(row) if cell.data_type in "nd" and cell.value is not None)
    return {index: text for index, cell in numeric if (text := formatted(cell.value, cell.number_format))}


def _text(cell: Any, typed: Any) -> str:
    from openpyxl.utils.escape import unescape

    if cell.data_type == "e":
        raise ValueError(f"{cell.coordinate} holds the error {cell.value}. Fix its formula.")
    match cell.value:
        case None if typed.data_type == "f" and cell.data_type == "n":
            raise ValueError(f"{typed.coordinate} is a formula with no result. Open the workbook and save it again.")
        case None:
            return ""
        case bool(value):
            return str(value).lower()
        case int(value) | float(value) if value == int(value) and abs(value) < 1e15:
            # The format 000 shows 7 as 007.
            return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
        case datetime() as value:
            return value.date().isoformat() if value.time() == time() else value.isoformat()
        case value:
            return unescape(str(value)).replace("\r\n", "\n")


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
    if exponent and len(whole) > 1:  # engineering notation
        return None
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
