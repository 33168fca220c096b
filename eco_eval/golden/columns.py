"""Which field of a case each column of a table fills, and how a value is written in a cell and read back."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.json_value import parse_json
from eco_eval.files.rows import Rows
from eco_eval.files.table import NO_HEADER, fold
from eco_eval.files.values import as_boolean, as_list, as_number, as_object, shown
from eco_eval.files.yaml_file import MAX_DEPTH, TOO_DEEP
from eco_eval.messages import Message, about, fault_at, like, problem_of
from eco_eval.store.digest import digest

SECTIONS = ("inputs", "expected", "labels")
_PARTS = (*SECTIONS, "conversation")
PLAIN_COLUMNS = {
    **dict.fromkeys(["name", "id", "case"], "name"),
    **{field: f"inputs.{field}" for field in ("question", "query", "history", "tool_results")},
    **{field: f"expected.{field}" for field in ("answer", "keyword", "source", "should_abstain", "trajectory", "lane")},
    **{field: f"labels.{field}" for field in ("language", "archetype")},
    **dict.fromkeys(["note", "notes", "comment", "comments", "remarks"], "labels.notes"),
    "expected_answer": "expected.answer",
    **{field: f"conversation.{field}" for field in ("turns", "goal", "persona", "max_turns")},
}
CONVENTIONAL_KINDS = {
    "name": "name",
    **dict.fromkeys(_PARTS, "object"),
    **dict.fromkeys(["conversation.goal", "conversation.persona"], "string"),
    "conversation.turns": "list",
    "conversation.max_turns": "number",
    **dict.fromkeys(["inputs.question", "inputs.query"], "string"),
    "labels.notes": "string",
    "inputs.history": "list",
    # One text, or a list of acceptable ones.
    "expected.answer": "any",
    **dict.fromkeys(["expected.keyword", "expected.lane", "labels.language", "labels.archetype"], "word"),
    "expected.should_abstain": "boolean",
    "expected.trajectory": "names",
}
KnownFields = Mapping[str, str | None]
TableRows = list[tuple[int, dict[str, str]]]

EXACT = "json:"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# Only a number that prints as it was typed: 007, 1.10 and +44 are text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,](0|[0-9]*[1-9]))?|-?[1-9](\.[0-9]*[1-9])?e[-+][0-9]{2}")
_POINT_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_BOOLEAN = re.compile("true|false", re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_x[0-9A-Fa-f]{4}_")


class Columns:
    """The columns that a golden set may have, given its ecosystem's declared `inputs`.

    `fields` maps the dotted path of each known field to its kind, if it has just one. A column may be named by the
    last step of such a path, if no other shares it, and its cells are then read as that kind.
    """

    def __init__(self, types: Mapping[str, str] | None = None, fields: KnownFields | None = None) -> None:
        self.kinds = CONVENTIONAL_KINDS | {f"inputs.{field}": kind for field, kind in (types or {}).items()}
        last_steps = {path: path.rpartition(".")[2] for path in fields or {}}
        uses = Counter(last_steps.values())
        known = {step: path for path, step in last_steps.items() if uses[step] == 1}
        self._known_kinds = {step: (fields or {})[path] for step, path in known.items()}
        declared = {field: f"inputs.{field}" for field in types or {}}
        self._plain = PLAIN_COLUMNS | known | declared | {"name": "name"}
        self.known = [*self._plain, *self.kinds, *(f"{section}.*" for section in SECTIONS)]

    def path(self, column: str) -> str | None:
        """The dotted path that a column fills."""
        section, dot, field = column.partition(".")
        if fold(section) not in _PARTS or (dot and not all(field.split("."))):
            return self._plain.get(column)
        # `inputs.userId` is meant as typed; in `INPUTS.AMOUNT` the whole header has changed its case.
        return fold(section) + dot + (field if section in _PARTS else field.lower())

    def paths(self, rows: Rows) -> dict[str, str]:
        """The path of each column of a table that has been read."""
        header = rows.header
        filled_by: dict[str, str] = {}
        faults: list[str | Message] = []
        for column in filter(None, header.names):
            if (path := self.path(column)) is None:
                fix = f"Name it inputs.{column}, expected.{column} or labels.{column}."
                faults.append(unknown("column", column, self.known, fix))
            elif (rival := filled_by.setdefault(path, column)) != column:
                faults.append(f"the columns {rival} and {column} both fill {path}. Keep one.")
        if faults:
            raise BadInput([*(fault_at(rows.name, header.line, fault) for fault in faults), *rows.faults])
        return {column: path for path, column in filled_by.items()}

    def as_worded(self, rows: Rows, table: TableRows) -> TableRows:
        """A workbook's table with its questions and expected texts as the sheet shows them: 15%, and not 0.15."""
        if rows.format != "xlsx":
            return table
        paths = self.paths(rows)
        worded = {column for column, kind in self._kinds_of(rows, table).items() if is_wording(paths[column], kind)}
        return [
            (line, cells | {column: text for column, text in rows.shown(line).items() if column in worded})
            for line, cells in table
        ]

    def _kinds_of(self, rows: Rows, table: TableRows) -> dict[str, str]:
        return {
            column: self.kinds.get(path)
            or self._known_kinds.get(column)
            or infer_kind(cells_of(table, column), rows.decimal_comma)
            for column, path in self.paths(rows).items()
        }

    def nest(self, rows: Rows, table: TableRows) -> Iterator[tuple[int, dict[str, Any]]]:
        """A table's rows in the shape of cases."""
        paths = self.paths(rows)
        kinds, table = self._kinds_of(rows, table), self.as_worded(rows, table)
        outermost_first = sorted(paths, key=lambda column: paths[column].count("."))
        for line, cells in table:
            row: dict[str, Any] = {}
            faults_before = rows.skipped
            for column in cells.keys() - paths:
                rows.reject(line, f"{column} {NO_HEADER}")
            for column in filter(cells.__contains__, outermost_first):
                try:
                    put(row, paths[column], read_cell(cells[column], kinds[column], rows.decimal_comma))
                except ValueError as error:
                    rows.reject(line, about(column, problem_of(error)))
            if rows.skipped > faults_before:
                continue
            if "inputs" in row or "conversation" in row:
                yield line, row if "name" in row else {"name": name_for(_asked(row)), **row}
            else:
                rows.reject(line, "the row has no inputs. Fill in a column such as inputs.question, or remove the row.")


def is_wording(path: str, kind: str) -> bool:
    """Whether a column holds what a person would say. A program's inputs and numbers keep their exact values."""
    is_said = path.startswith(("expected.", "output.")) or path in ("inputs.question", "inputs.query")
    return is_said and kind in ("any", "word", "string")


def _asked(row: dict[str, Any]) -> object:
    if isinstance(conversation := row.get("conversation"), dict):
        return {"inputs": row.get("inputs"), **conversation}
    return row.get("inputs")


def cells_of(table: TableRows, column: str) -> Iterator[str]:
    return (cells[column] for _, cells in table if column in cells)


def put(row: dict[str, Any], path: str, value: object) -> None:
    """Set the value at a dotted path. It is an error if another value is already there."""
    *parents, last = path.split(".")
    if len(parents) >= MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    for parent in parents:
        row = row.setdefault(parent, {}) if isinstance(row, dict) else row
    if not isinstance(row, dict) or last in row:
        raise ValueError(f"another column fills {path} too. Keep one.")
    row[last] = value


def name_for(inputs: object) -> str:
    """A name for a case that has none. Unlike a row number, it stays the same when rows are sorted or inserted."""
    given = inputs if isinstance(inputs, dict) else {}
    texts = (given.get(key) for key in ("question", "query", *sorted(given)))
    opening = next((text for text in texts if isinstance(text, str)), "")[:200]
    words = "-".join(re.findall(r"\w+", opening.lower())[:6])[:32].rstrip("-")
    return f"{words or 'case'}-{digest(inputs)[:10]}"


def unknown(noun: str, name: str, known: list[str], fix: str) -> Message:
    """The fault of a column or a key that fills no field. It is misspelt, or else may be another tool's."""
    if close := difflib.get_close_matches(name.lower(), [each for each in known if not each.endswith("*")], n=1):
        return Message("fault", f"unknown {noun} {name!r}. Did you mean {close[0]}?")
    return Message("fault", f"unknown {noun} {name!r}. {fix}", "import")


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
