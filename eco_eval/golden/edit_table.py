"""Edits of CSV, TSV and xlsx files that keep their title, their columns and every cell that did not change."""

import codecs
import csv
import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from itertools import count, islice, zip_longest
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.rows import Rows, parse_rows
from eco_eval.files.text import decode
from eco_eval.golden.case import GoldenSet
from eco_eval.golden.cells import same, write_column
from eco_eval.golden.columns import Columns
from eco_eval.golden.edit_document import Planned, as_row

# openpyxl drops these parts of a workbook when it saves.
_LOST_PARTS = ("xl/media/", "xl/charts/", "xl/drawings/drawing", "xl/threadedComments/", "xl/slicers/")
Table = list[list[str] | None]
"""The header, then the cells of each planned case."""


def edit_table(content: bytes, name: str, old: GoldenSet, planned: Planned, columns: Columns) -> bytes:
    rows = parse_rows(content, name, columns.known)
    typed = [cells for _, cells in columns.as_worded(rows, list(rows))]
    paths = columns.paths(rows)
    before = [dict(_fields(as_row(case), paths)) for case in old.cases]
    after = [dict(_fields(as_row(case), paths)) if case else {} for case in planned]
    # A case that was named after its inputs needs no name column.
    for index, cells in enumerate(typed):
        if same(old.cases[index], planned[index]) and "name" not in map(paths.get, cells):
            del after[index]["name"]
    added = [path for path in dict.fromkeys(path for fields in after for path in fields) if path not in paths.values()]
    grid: list[list[str]] = [[] for _ in planned]
    for column in [*rows.header.names, *added]:
        path = paths.get(column, column)
        filled = [index for index, fields in enumerate(after) if path in fields]
        kept = [
            typed[index].get(column)
            if index < len(typed) and same(before[index].get(path), after[index][path])
            else None
            for index in filled
        ]
        written = write_column(
            [after[index][path] for index in filled], kept, columns.kinds.get(path), rows.decimal_comma
        )
        by_index = dict(zip(filled, written, strict=True))
        for index, row in enumerate(grid):
            row.append(by_index.get(index, ""))
    table = [[*rows.header.typed, *added], *(row if case else None for row, case in zip(grid, planned, strict=True))]
    if rows.format == "xlsx":
        return _edit_workbook(content, rows, table, list(zip(old.lines, typed, strict=True)))
    return _write_delimited(content, rows, table)


def _fields(value: Mapping[str, Any], paths: Mapping[str, str], parent: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under the path of its column. An object is split only as far as the table's columns go."""
    for key, item in value.items():
        path = parent + key
        split = not parent or any(other.startswith(path + ".") for other in paths.values())
        if isinstance(item, dict) and item and split and path not in paths.values() and all(map(_is_step, item)):
            yield from _fields(item, paths, path + ".")
        else:
            yield path, item


def _is_step(key: str) -> bool:
    return bool(re.fullmatch(r"\w[\w -]*(?<! )", key))


def _write_delimited(content: bytes, rows: Rows, table: Table) -> bytes:
    out = io.StringIO(newline="")
    out.writelines(io.StringIO(decode(content, rows.name), newline="").readlines()[: rows.header.line - 1])
    newline = "\r\n" if b"\r\n" in content else "\n"
    for cells in filter(None, table):
        # A spreadsheet may split on another separator than ours, and so find a formula inside a cell.
        hides_formula = any(re.search(r"[,;\t]\s*[=+\-@]", cell) for cell in cells)
        csv.writer(
            out,
            delimiter=rows.separator,
            lineterminator=newline,
            quoting=csv.QUOTE_ALL if hides_formula else csv.QUOTE_MINIMAL,
        ).writerow(cells)
    return out.getvalue().encode("utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8")


def _edit_workbook(content: bytes, rows: Rows, table: Table, old: list[tuple[int, dict[str, str]]]) -> bytes:
    from openpyxl import load_workbook
    from openpyxl.cell import MergedCell

    if any(part.startswith(_LOST_PARTS) for part in zipfile.ZipFile(io.BytesIO(content)).namelist()):
        raise BadInput(f"{rows.name} has charts, pictures or comments that saving would lose. Edit it by hand.")
    book = load_workbook(io.BytesIO(content), rich_text=True)
    sheet, names = book[rows.sheet], rows.header.names
    places = [(rows.header.line, dict(zip(names, rows.header.typed, strict=True))), *old]
    free = (line for line in count(places[-1][0] + 1) if not sheet.row_dimensions[line].hidden)
    places += [(line, {}) for line in islice(free, len(table) - len(places))]
    for (line, typed), cells in zip(places, table, strict=True):
        for column, (text, name) in enumerate(zip_longest(cells, names) if cells else (), 1):
            if text != typed.get(name, ""):
                cell = sheet.cell(line, column)
                cell.value = text or None
                cell.data_type = "s" if text else "n"
    # openpyxl moves only cells when it deletes a row, so whatever points at a row would end up on another case.
    rows_must_stay = _refers_to_rows(book, sheet)
    for (line, _), cells in reversed(list(zip(places, table, strict=True))):
        if cells is None and rows_must_stay:
            for cell in sheet[line]:
                if not isinstance(cell, MergedCell):
                    cell.value = cell.hyperlink = cell.comment = None
        elif cells is None:
            sheet.delete_rows(line)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def _refers_to_rows(book: Any, sheet: Any) -> bool:
    ranges = (sheet.merged_cells.ranges, sheet.tables, sheet.conditional_formatting, sheet.data_validations.count)
    return bool(
        any(ranges)
        or book.defined_names
        or any(row.hidden for row in sheet.row_dimensions.values())
        or any(cell.hyperlink or cell.data_type == "f" for each in book.worksheets for row in each for cell in row)
    )
