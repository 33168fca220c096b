"""Changes a golden set in the user's own file. Unchanged lines, titles, columns and cells stay as they were typed."""

import codecs
import copy
import csv
import gzip
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice, zip_longest
from typing import Any

import msgspec

from eco_eval.errors import BadInput, Conflict
from eco_eval.files.documents import list_key
from eco_eval.files.json_value import check_value
from eco_eval.files.location import decode, update_location, write_location
from eco_eval.files.rows import MAX_FILE_BYTES, Rows, format_of, parse_rows
from eco_eval.files.yaml_file import YamlFile, with_value
from eco_eval.golden.case import Case, GoldenSet
from eco_eval.golden.columns import Columns, same, write_column
from eco_eval.golden.read import parse_golden_set
from eco_eval.messages import Message, about

_NO_CASES = {"jsonl": b"\n", "json": b"[]", "yaml": b"[]"}

Planned = Sequence[Case | None]
"""What becomes of each old case (None: it is removed), followed by the new cases."""

# openpyxl drops these parts of a workbook when it saves.
_LOST_PARTS = ("xl/media/", "xl/charts/", "xl/drawings/drawing", "xl/threadedComments/", "xl/slicers/")
Table = list[list[str] | None]
"""The header, then the cells of each planned case."""


def not_saved(faults: Iterable[Message]) -> BadInput:
    """The error for an edit. Its cases are in no file yet, so their faults have no place."""
    return BadInput(about("Not saved", msgspec.structs.replace(fault, place="")) for fault in faults)


def edit_golden_set(
    location: str,
    base_version: str | None,
    change: Callable[[list[Case]], Iterable[Case]],
    types: Mapping[str, str] | None = None,
) -> GoldenSet:
    """Replace the cases by `change(cases)`, in the file's own format, and return the new set.

    Cases keep their places, and new ones go last. With no `base_version` the change applies to whatever is there.
    `change` may be called more than once. The file is written only if it reads back as exactly the new cases.
    """
    results = []

    def rewrite(content: bytes) -> bytes:
        old = parse_golden_set(content, location, types)
        if base_version not in (None, old.version):
            raise Conflict(f"Nothing was saved: the golden set changed since you read it, to version {old.version}.")
        new = _checked(change(copy.deepcopy(old.cases)))
        if new.version != old.version:
            content = _render(content, old, new.cases, Columns(types))
        results.append(_read_back(content, location, new, types))
        return content

    update_location(location, MAX_FILE_BYTES, rewrite)
    return results[-1]


def write_afresh(location: str, cases: list[Case], types: Mapping[str, str] | None = None) -> GoldenSet:
    """Write the cases in the file's format, over whatever it holds."""
    content = _NO_CASES.get(format_of(location) or "") or _table_without_cases(location)
    content = gzip.compress(content) if location.lower().endswith(".gz") else content
    content = _render(content, GoldenSet([], location), cases, Columns(types))
    golden = _read_back(content, location, GoldenSet(cases), types)
    write_location(location, content)
    return golden


def _table_without_cases(location: str) -> bytes:
    if format_of(location) != "xlsx":
        return b"name\n"
    from openpyxl import Workbook

    book, content = Workbook(), io.BytesIO()
    book.worksheets[0].append(["name"])
    book.save(content)
    return content.getvalue()


def _checked(changed: Iterable[Case]) -> GoldenSet:
    cases = list(changed)
    for case in cases:
        try:
            check_value(as_row(case))
        except ValueError as error:
            raise BadInput(f"case {case.name!r}: {error}") from error
    try:
        return parse_golden_set(as_json_lines(cases), "cases.jsonl")
    except BadInput as error:
        raise not_saved(error.messages) from None
    except UnicodeEncodeError as error:
        raise BadInput("Not saved: the edit holds text that is not valid Unicode.") from error


def _render(content: bytes, old: GoldenSet, cases: list[Case], columns: Columns) -> bytes:
    if zipped := old.source.lower().endswith(".gz"):
        content = gzip.decompress(content)
    name = old.source[:-3] if zipped else old.source
    planned = _planned(old.cases, cases)
    if edit := {"jsonl": _edit_json_lines, "json": _edit_json, "yaml": _edit_yaml}.get(format_of(name) or ""):
        content = edit(content, old, planned)
    else:
        content = _edit_table(content, name, old, planned, columns)
    return gzip.compress(content, mtime=0) if zipped else content


def _planned(old: list[Case], new: list[Case]) -> list[Case | None]:
    """One entry for each old case (None if it is removed), then the new ones. A renamed case keeps its place."""
    unplaced = {case.name: case for case in new}
    planned = [unplaced.pop(case.name, None) for case in old]
    for index, (before, after) in enumerate(zip(old, new, strict=False)):
        if planned[index] is None and after.name in unplaced and before.asked == after.asked:
            planned[index] = unplaced.pop(after.name)
    return [*planned, *unplaced.values()]


def _read_back(content: bytes, location: str, wanted: GoldenSet, types: Mapping[str, str] | None) -> GoldenSet:
    refusal = f"{location} was left as it is, because it cannot hold this edit exactly. Edit it by hand, or use JSONL."
    try:
        found = parse_golden_set(content, location, types)
    except BadInput as error:
        raise BadInput([refusal, *(f"It would have this fault: {fault}" for fault in error.faults)]) from error
    if found.version != wanted.version:
        raise BadInput(refusal)
    return found


def as_row(case: Case) -> dict[str, Any]:
    """The case without its empty sections."""
    row = msgspec.structs.asdict(case) | {"conversation": msgspec.to_builtins(case.conversation)}
    required = ("name",) if case.conversation else ("name", "inputs")
    return {key: value for key, value in row.items() if value or key in required}


def as_json_lines(cases: Iterable[Case]) -> bytes:
    return "".join(map(_json_line, cases)).encode()


def _edit_json_lines(content: bytes, old: GoldenSet, planned: Planned) -> bytes:
    lines = [line + "\n" for line in decode(content, old.source).removesuffix("\n").split("\n") if old.cases]
    newline = "\r\n" if b"\r\n" in content else "\n"
    for line, before, after in zip(old.lines, old.cases, planned, strict=False):
        if not same(before, after):
            lines[line - 1] = _json_line(after, newline) if after else ""
    return "".join([*lines, *(_json_line(case, newline) for case in planned[len(old.cases) :] if case)]).encode()


def _edit_json(content: bytes, old: GoldenSet, planned: Planned) -> bytes:
    document, rows = json.loads(content), [as_row(case) for case in planned if case]
    document = document | {list_key(document, old.source): rows} if isinstance(document, dict) else rows
    return (json.dumps(document, ensure_ascii=False, indent=2) + "\n").encode()


def _edit_yaml(content: bytes, old: GoldenSet, planned: Planned) -> bytes:
    text = decode(content, old.source)
    document = YamlFile(old.source, text).data
    location = [list_key(document, old.source)] if isinstance(document, dict) else []
    typed = document[location[0]] if location else document
    rows = [
        row if same(before, after) else as_row(after)
        for row, before, after in zip_longest(typed, old.cases, planned)
        if after
    ]
    return with_value(text, location, rows, old.source).encode()


def _json_line(case: Case, newline: str = "\n") -> str:
    return json.dumps(as_row(case), ensure_ascii=False) + newline


def _edit_table(content: bytes, name: str, old: GoldenSet, planned: Planned, columns: Columns) -> bytes:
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
