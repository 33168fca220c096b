"""Converts between values and table cells, which hold only text, so that a written value reads back the same."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from eco_eval.files.json_value import parse_json
from eco_eval.files.values import as_boolean, as_list, as_number, as_object, shown
from eco_eval.messages import like

EXACT = "json:"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# Only a number that prints as it was typed: 007, 1.10 and +44 are text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,](0|[0-9]*[1-9]))?|-?[1-9](\.[0-9]*[1-9])?e[-+][0-9]{2}")
_POINT_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_BOOLEAN = re.compile("true|false", re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_x[0-9A-Fa-f]{4}_")


def infer_kind(cells: Iterable[str], decimal_comma: bool) -> str:
    """The kind of an undeclared column: `number` or `boolean` only if every plain cell is one, else `any`."""
    plain = [cell.strip() for cell in cells if not _escaped(cell) and _structure(cell) is None]
    if all(_is_number(cell, decimal_comma) for cell in plain):
        return "number"
    return "boolean" if all(map(_BOOLEAN.fullmatch, plain)) else "any"


def read_cell(cell: str, kind: str, decimal_comma: bool = False) -> Any:
    """The value of a cell in a column of this kind, or a `ValueError`."""
    if escaped := _escaped(cell):
        return escaped[0]
    if kind in ("any", "word", "number", "boolean") and (structure := _structure(cell)) is not None:
        return structure
    match kind:
        case "number":
            return as_number(cell, decimal_comma)
        case "boolean":
            return as_boolean(cell)
        case "object":
            return as_object(cell)
        case "names":
            return as_list(cell if cell.lstrip().startswith("[") else re.sub(r"[;|\n]|-?>", ",", cell), ",")
        case "list":
            if (items := as_list(cell)) == [cell] and re.search("[,;|\n]", cell):
                raise ValueError(like(f"{shown(cell)} could be one item or several.", '["a", "b"]', "write_cell"))
            return items
        case "name" | "word":
            return cell.strip()
    return cell


def write_column(values: list[Any], typed: list[str | None], kind: str | None, decimal_comma: bool) -> list[str]:
    """Cells that read back as exactly `values`, and are no formulas. A cell that was `typed` stays if it can."""
    cells = [_plain(value) if cell is None else cell for value, cell in zip(values, typed, strict=True)]
    while True:
        # Escaping some cells can change how the others are read.
        read_as = kind or infer_kind(cells, decimal_comma)
        exact = [
            cell if _reads_as(cell, read_as, decimal_comma, value) else _escape(value)
            for cell, value in zip(cells, values, strict=True)
        ]
        if exact == cells:
            return cells
        cells = exact


def same(one: object, other: object) -> bool:
    """Whether two values are equal as JSON, where 1, 1.0 and true all differ."""
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


def _is_number(cell: str, decimal_comma: bool) -> bool:
    # Left as text, 12.000 would later be read as twelve. As a number, it is refused as ambiguous.
    if decimal_comma:
        return bool(_NUMBER.fullmatch(cell) or _POINT_THOUSANDS.fullmatch(cell))
    return "," not in cell and bool(_NUMBER.fullmatch(cell))


def _plain(value: object) -> str:
    if not isinstance(value, str):
        text = msgspec.json.encode(value).decode()
        return _escape(value) if _UNPRINTABLE.search(text) else text
    return _escape(value) if _FORMULA.match(value) or _UNPRINTABLE.search(value) or value[:1] == " " else value


def _escape(value: object) -> str:
    if isinstance(value, str) and not _UNPRINTABLE.search(value) and _escaped("'" + value):
        return "'" + value
    text = msgspec.json.encode(value).decode()
    return EXACT + _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0][0]):04x}{found[0][1:]}", text)


def _escaped(cell: str) -> tuple[Any] | None:
    """As in a spreadsheet, a leading ' marks text. It is dropped only where it was needed, so 'Tis stays."""
    if cell.startswith("'"):
        text = cell.lstrip("'")
        if _FORMULA.match(text) or _is_number(text, True) or _BOOLEAN.fullmatch(text) or _structure(text) is not None:
            return (cell[1:],)
    elif cell.startswith(EXACT):
        with suppress(ValueError):
            return (parse_json(cell.removeprefix(EXACT).encode()),)
    return None


def _structure(cell: str) -> Any:
    """The list or object that the cell spells, if it does."""
    with suppress(ValueError):
        if (text := cell.strip()).startswith("{"):
            return as_object(text)
        if text.startswith("[") and (items := as_list(text)) != [text]:
            return items
    return None


def _reads_as(cell: str, kind: str, decimal_comma: bool, value: object) -> bool:
    try:
        return bool(cell.strip()) and same(read_cell(cell, kind, decimal_comma), value)
    except ValueError:
        return False
