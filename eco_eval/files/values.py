"""Values as people type them. Each reader raises a `ValueError` that names the value and the fix; none guesses."""

import ast
import math
import re
import warnings
from datetime import UTC, datetime, tzinfo
from typing import Any

import msgspec

from eco_eval.files.json_value import check_value, parse_json
from eco_eval.messages import like

_BOOLEANS = {
    **dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], True),
    **dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], False),
}
_SPACES = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3}(?!\d))")
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_NUMPY_STRINGS = re.compile(rf"\[\s*{_STRING}(?:\s+{_STRING})++\s*\]")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
_EPOCH_SECONDS = (1e8, 1e10)


def shown(value: object) -> str:
    """The value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def as_boolean(value: object) -> bool:
    """true/false, yes/no or 1/0, in any case."""
    if (found := _BOOLEANS.get(str(value).strip().lower())) is None:
        raise ValueError(f"{shown(value)} is not true or false. Write true or false.")
    return found


def as_number(value: object, decimal_comma: bool = False) -> int | float:
    """A finite number: also 0,5 and 1,234.5 and 1 234 and 12%.

    1,234 is ambiguous. So is 1.234 in a file that may have `decimal_comma`s (see `Rows.decimal_comma`).
    """
    number = _read_number(value, decimal_comma) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or not abs(number) < 1e308:
        raise ValueError(f"{shown(value)} is not a number. Write one like 1234.5.")
    return number


def as_list(value: object, separator: str | None = None) -> list[Any]:
    """A list in JSON's, Python's or numpy's spelling. Other text is one item, unless a `separator` is given."""
    if isinstance(value, list):
        return value
    if not isinstance(value, str):
        raise ValueError(f'{shown(value)} is not a list. Write one like ["a", "b"].')
    text = value.strip()
    if _NUMPY_STRINGS.fullmatch(text):
        # Python would join these strings into one.
        text = "[" + ",".join(re.findall(_STRING, text)) + "]"
    if re.match(r"""\[\s*["'\[{\]]""", text) or re.fullmatch(r"\[[^\[\]]*\]", text):
        return _literal(text, list, '["a", "b"]')
    if separator:
        return [item.strip() for item in text.split(separator) if item.strip()]
    return [value] if text else []


def as_object(value: object) -> dict[str, Any]:
    """A mapping in JSON's or Python's spelling."""
    return value if isinstance(value, dict) else _literal(str(value).strip(), dict, '{"key": "value"}')


def as_timestamp(value: object, zone: tzinfo = UTC) -> datetime:
    """ISO 8601, epoch seconds to nanoseconds, or a date that reads only one way. With no offset it is in `zone`."""
    text = str(value).strip()
    try:
        moment = _from_epoch(text) or datetime.fromisoformat(text)
    except ValueError:
        moment = _from_words(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _read_number(typed: str, decimal_comma: bool) -> int | float | None:
    text = _SPACES.sub("", typed.strip().replace("\u2212", "-"))
    if percent := text.endswith("%"):
        text = text[:-1].rstrip()
    if (either := _EITHER_WAY.fullmatch(text)) and (either[1] == "," or decimal_comma):
        whole, fraction = text.replace(either[1], ""), text.replace(",", ".")
        raise ValueError(f"{shown(typed)} could be {whole} or {fraction}. Write {whole} or {fraction}0.")
    if not either and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "")
    if len(text) > 400 or not _PLAIN.fullmatch(text := text.replace(",", ".")):
        return None
    if percent:
        return float(f"{float(text) / 100:.15g}")
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _literal(text: str, kind: type, example: str) -> Any:
    try:
        try:
            value = parse_json(text.encode())
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
            check_value(value)
            msgspec.json.encode(value)  # Python can spell half a character, which UTF-8 cannot hold
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        value = None
    if not isinstance(value, kind):
        raise ValueError(like(f"{shown(text)} cannot be read.", example, "write_cell"))
    return value


def _from_epoch(text: str) -> datetime | None:
    if text[4:5] == "-" or not _PLAIN.fullmatch(text[:40]):
        return None
    earliest, latest = _EPOCH_SECONDS
    for per_second in (1, 1e3, 1e6, 1e9):
        if math.isfinite(seconds := float(text) / per_second) and earliest <= seconds < latest:
            return datetime.fromtimestamp(seconds, UTC)
    return None


def _from_words(text: str) -> datetime:
    from dateutil import parser

    fix = "Write it like 2026-11-30T14:05:00Z."
    if numeric := _DAY_AND_MONTH.search(text):
        first, second = int(numeric[1]), int(numeric[3])
        if len(numeric[4]) < 4 or (first != second and max(first, second) <= 12):
            raise ValueError(f"{shown(text)} does not say which number is the day and which the month. {fix}")

    def offset(name: str | None, seconds: int | None) -> int | None:
        if name and seconds is None:
            raise ValueError(f"{name} names several time zones")
        return seconds

    # dateutil reads GMT+2 as POSIX does, two hours behind.
    plain = re.sub(r"(?:GMT|UTC)\s*(?=[-+]\d)", "", text[:100])
    try:
        # Whatever the text leaves out is taken from the default, so two defaults show it.
        one, other = (
            parser.parse(plain, default=datetime(year, month, month), tzinfos=offset)  # noqa: DTZ001
            for year, month in ((2000, 1), (2004, 3))
        )
        if one == other and str(one.year) in text and not re.match(r"\d{4}\D(1[3-9]|[23]\d)\D", text):
            return one
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{shown(text)} is not a full date, or its time zone is not an offset. {fix}")
