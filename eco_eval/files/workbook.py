"""The sheet of an xlsx workbook that holds the rows, as text cells."""

import io
import warnings
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from eco_eval.errors import BadInput, too_large
from eco_eval.files.cell_format import formatted
from eco_eval.files.documents import Reject
from eco_eval.files.table import Header, find_header

MAX_UNPACKED_BYTES = 256 * 2**20
MAX_CELLS = 10_000_000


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
