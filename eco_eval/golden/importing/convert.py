"""Turns the rows of another tool's file into cases, with the user's `--map` options."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from eco_eval.errors import FAULTS_SHOWN, BadInput, too_large
from eco_eval.files.location import list_location, location_exists, read_location
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.plain_text import folded
from eco_eval.files.rows import MAX_FILE_BYTES, Rows, parse_rows, read_rows
from eco_eval.files.table import fold
from eco_eval.files.values import as_list
from eco_eval.golden.case import GoldenSet
from eco_eval.golden.columns import SECTIONS, Columns, cells_of, infer_kind, is_wording, name_for, read_cell
from eco_eval.golden.importing import promptfoo, tools
from eco_eval.golden.importing.draft import CaseDraft, ImportAccount
from eco_eval.golden.importing.named_columns import (
    EXPECTED_CONTEXTS,
    GIVEN_ANSWERS,
    QUESTIONS,
    READERS,
    object_in,
    snake_case,
    truth_field,
)
from eco_eval.golden.read import MAX_NAME_LENGTH, collect_cases
from eco_eval.spec.validation import suggest

_ANSWER_LIKE = re.compile(
    "answer|expect|gold|truth|reference|ideal|label|output|response|reply|correct|solution|^target$|^a$"
)

DROP = "-"
OWN_COLUMNS = Columns()


class Conversion:
    """Converts the rows of one file.

    `mapping` sends a column to a path such as `inputs.text`, or to `-` to drop it. `split` gives a list column's
    separator.
    """

    def __init__(self, location: str, mapping: Mapping[str, str], split: Mapping[str, str], keep_outputs: bool) -> None:
        self.account = ImportAccount()
        self.outputs: list[dict[str, Any]] = []
        """What a system answered, as rows for a `recorded` target."""
        self.assumed: str | None = None
        self._keep_outputs = keep_outputs
        self._rows = _rows_at(
            location, [*OWN_COLUMNS.known, *READERS, *promptfoo.COLUMNS, *tools.COLUMNS, "text", *mapping]
        )
        self._table = self._rows.readable()
        self._columns = list(dict.fromkeys(column for _, row in self._table for column in row))
        all_columns = list(dict.fromkeys(filter(None, self._columns + self._rows.header.names)))
        self._map = ColumnMap(mapping, all_columns, [row for _, row in self._table], self._rows.name)
        self._split = {self._map.column(column): separator for column, separator in split.items()}
        self._names = {column: snake_case(column) for column in all_columns if column not in self._map.paths}
        self.tool = tools.tool_of(self._names.values())
        self._readers = READERS | self.tool.readers
        self._kinds: dict[str, str] = {}
        self._unknown: set[str] = set()
        self._promptfoo: promptfoo.PromptfooConfig | None = None
        if any(map(promptfoo.is_promptfoo, self._columns)):
            self.tool, self._promptfoo = tools.OtherTool("promptfoo"), promptfoo.PromptfooConfig.around(self._rows)
        elif self.tool is tools.RECORDER:
            self._table = _latest_records(self._table)
        elif not self.tool.name:
            self._settle_columns()

    def cases(self) -> GoldenSet:
        outside = set(self._rows.other_keys) - (
            {"defaultTest"} if self._promptfoo and self._promptfoo.default_test else set()
        )
        if outside:
            self.account.left_out[", ".join(sorted(outside)), "outside the list of tests"] = len(self._table)
        golden = collect_cases(self._rows, self._shaped())
        self._require_understood(golden)
        return golden

    def _settle_columns(self) -> None:
        """What some columns mean depends on the others."""
        unmapped = {name: column for column, name in self._names.items() if column in self._columns}
        if "contexts" in unmapped and unmapped.keys().isdisjoint([*GIVEN_ANSWERS, *EXPECTED_CONTEXTS]):
            # With no answer beside them, they are the sources from which ragas's old generator wrote the question.
            self._map.paths[unmapped["contexts"]] = "expected.contexts"
        paths = [*self._map.paths.values(), *(OWN_COLUMNS.path(column) or "" for column in unmapped.values())]
        if unmapped.keys() & QUESTIONS or any(path.startswith(("inputs", "conversation")) for path in paths):
            return
        plain = [column for name, column in unmapped.items() if name not in READERS]
        if "text" in unmapped:
            self.assumed = "No column is a question, so text is taken as the input, and the others as expected of it."
            fields = {column: f"expected.{column}" for column in plain if OWN_COLUMNS.path(column) in (None, "labels")}
            self._map.paths |= fields | {unmapped["text"]: "inputs.text"}
        elif self._rows.is_table and not self._map.paths and not any(map(_ANSWER_LIKE.search, unmapped)):
            self.assumed = "No column is a question or an answer, so all are taken as inputs, as promptfoo takes them."
            self._promptfoo = promptfoo.PromptfooConfig()

    def _shaped(self) -> Iterator[tuple[int, dict[str, Any]]]:
        names: Counter[str] = Counter()
        without_inputs = 0
        for line, row in self._table:
            if self._is_left_out(line, row):
                continue
            worded = {column: text for column, text in self._rows.shown(line).items() if self._is_wording(column)}
            try:
                case = self._draft(self._map.apply(row | worded)).row
            except ValueError as error:
                self._rows.reject(line, str(error))
                continue
            if not (asked := case.get("conversation") or case.get("inputs")):
                # Too many faults would end the reading before their likelier cause, below, is said.
                if (without_inputs := without_inputs + 1) <= FAULTS_SHOWN:
                    self._rows.reject(line, "the row has no input. Fill it in, or remove the row.")
                continue
            name = " ".join(str(case.get("name", "")).split())[: MAX_NAME_LENGTH - 10] or name_for(asked)
            names[name] += 1
            is_repeat = self.tool.repeats_rows and names[name] > 1
            case["name"] = name if is_repeat or names[name] == 1 else f"{name} ({names[name]})"
            if output := case.pop("output", None):
                self.outputs.append({"name": case["name"], **output})
            if not is_repeat:
                yield line, case
        if without_inputs and not (names or self._rows.skipped > without_inputs):
            raise self._not_understood(
                f"cannot tell which of its columns ({', '.join(self._columns[:20])}) are inputs",
                "--map COLUMN=inputs.question --map COLUMN=expected.answer",
            )

    def _is_left_out(self, line: int, row: dict[str, Any]) -> bool:
        if self._rows.is_table and (stray := row.keys() - {*self._rows.header.names, *self._map.paths}):
            why = f"{min(stray)} has no header, so the row may be damaged; --map '{min(stray)}={DROP}' keeps it"
            self.account.left_out[f"the row on line {line}", why] += 1
            return True
        if self.tool.name == "Langfuse" and any(
            self._names.get(key) == "status" and row[key] == "ARCHIVED" for key in row
        ):
            self.account.left_out["archived items", "Langfuse does not run them either"] += 1
            return True
        return False

    def _draft(self, row: dict[str, Any]) -> CaseDraft:
        draft, for_promptfoo = CaseDraft(self.account, row, self._keep_outputs), {}
        # What was asked is read first, since it decides what some other columns mean.
        for column in sorted(row, key=lambda column: self._names.get(column) not in (*QUESTIONS, "scenario")):
            if (value := row[column]) in (None, "", {}):
                continue
            if self._promptfoo and column not in self._map.paths:
                for_promptfoo[column] = value
                continue
            try:
                self._read(draft, column, as_list(value, self._split[column]) if column in self._split else value)
            except ValueError as error:
                raise ValueError(f"{column}: {error}") from error
        if self._promptfoo:
            self._promptfoo.read_test(draft, for_promptfoo, self._rows.is_table)
        return draft

    def _read(self, draft: CaseDraft, column: str, value: Any) -> None:
        name = self._names.get(column, "")
        if (read := self._readers.get(name)) and column not in self._map.paths:
            return read(draft, name, value)
        if name in self.tool.bookkeeping:
            return None
        path = self._map.paths.get(column) or OWN_COLUMNS.path(column)
        if path in SECTIONS and isinstance(value, dict):
            return draft.carry(column, path, draft.row.pop(path, {}) | value)
        if path in (None, *SECTIONS) and (field := truth_field(column)) and not draft.has(f"expected.{field}"):
            path = f"expected.{field}"
        if path == "name" and draft.has("name"):
            path = f"labels.{name}"
        if path == DROP:
            draft.leave_out(column, "as asked")
        elif path == "expected.contexts":
            draft.carry(column, path, as_list(value))
        elif path is None or path in SECTIONS:
            if value != []:
                self._unknown.add(column)
                draft.leave_out(column, f"not a known column; to keep it, add --map '{column}=labels.{fold(column)}'")
        elif self._rows.is_table and isinstance(value, str) and column in self._columns:
            draft.carry(column, path, read_cell(value, self._kind(column, path), self._rows.decimal_comma))
        else:
            draft.carry(column, path, value)
        return None

    def _is_wording(self, column: str) -> bool:
        if path := self._map.paths.get(column):
            return is_wording(path, self._kind(column, path))
        name = self._names.get(column, "")
        if self._promptfoo or name in self._readers:
            return name not in tools.MEASURES
        path = OWN_COLUMNS.path(column) or f"expected.{truth_field(column)}"
        return column in self._columns and is_wording(path, self._kind(column, path))

    def _kind(self, column: str, path: str) -> str:
        if column not in self._kinds:
            cells = cells_of(self._table, column)
            self._kinds[column] = OWN_COLUMNS.kinds.get(path) or infer_kind(cells, self._rows.decimal_comma)
        return self._kinds[column]

    def _require_understood(self, golden: GoldenSet) -> None:
        """Cases that expect nothing, beside a column that looks like the truth, have most likely lost it."""
        suspects = sorted(column for column in self._unknown if _ANSWER_LIKE.search(snake_case(column)))
        if suspects and not self.account.output_fields and not any(case.expected for case in golden.parts):
            raise self._not_understood(
                f"cannot tell whether {', '.join(suspects)} holds the right answers",
                f"--map '{suspects[0]}=expected.answer', or leave it out with --map '{suspects[0]}={DROP}'",
            )

    def _not_understood(self, problem: str, fix: str) -> BadInput:
        line, row = self._table[0]
        return BadInput([f"{self._rows.name}: {problem}. Say so with {fix}.", f"Line {line} is: {as_text(row)[:500]}"])


def _rows_at(location: str, columns: list[str]) -> Rows:
    """The rows of a file, or of a folder of JSON Lines such as the Recorder writes."""
    if location.lower().endswith(".eval"):
        raise BadInput(f"{location} is a packed Inspect log. Import what `inspect log dump` prints, as a .json file.")
    files = [] if location_exists(location) else [file for file in list_location(location) if file.endswith(".jsonl")]
    if not files:
        return read_rows(location, columns)
    joined = bytearray()
    for file in files:
        joined += read_location(file, MAX_FILE_BYTES).rstrip() + b"\n"
        if len(joined) > MAX_FILE_BYTES:
            raise too_large(location, MAX_FILE_BYTES)
    return parse_rows(bytes(joined), f"{location.rstrip('/')}/*.jsonl")


def _latest_records(table: list[tuple[int, dict[str, Any]]]) -> list[tuple[int, dict[str, Any]]]:
    """An application records a request again under the same id when feedback comes in."""
    merged: dict[object, tuple[int, dict[str, Any]]] = {}
    for line, row in table:
        key = (as_text(row.get("id")) or line, as_text(row.get("query")))
        first_line, earlier = merged.get(key, (line, {}))
        merged[key] = first_line, earlier | row
    return list(merged.values())


class ColumnMap:
    """Sends columns to the fields that the user named.

    Each key of `given` is a column, a dotted path into one, or `COLUMN=VALUE` for whether the column has that value.
    """

    def __init__(self, given: Mapping[str, str], columns: Sequence[str], rows: Sequence[dict[str, Any]], file: str):
        self._columns, self._rows, self._file = columns, rows, file
        self.paths: dict[str, str] = {}
        """The field that each column fills, including the columns that `apply` adds."""
        self._nested: dict[str, tuple[str, str]] = {}
        self._tests: dict[str, Callable[[dict[str, Any]], bool]] = {}
        for source, path in given.items():
            self.paths[self._add(source)] = _checked_path(path)

    def column(self, named: str) -> str:
        """The file's own spelling of a column."""
        if found := self._find(named):
            return found
        raise BadInput(f"{self._file} has no column {named!r}. {suggest(named, self._columns)}")

    def apply(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row with a column for each test, and with each mapped inner field moved to a column of its own."""
        moved = {source: holds(row) for source, holds in self._tests.items()}
        for source, (column, inner) in self._nested.items():
            if (value := _inner_value(row, column, inner)) is not MISSING:
                moved[source] = value
                row = row | {column: _without(object_in(row[column]) or row[column], inner)}
        return row | moved

    def _add(self, source: str) -> str:
        if found := self._find(source):
            return found
        named, is_test, wanted = source.partition("=")
        head, _, inner = named.partition(".")
        column, inner = (found, "") if (found := self._find(named)) else (self.column(head), inner)
        values = [value for row in self._rows if (value := _inner_value(row, column, inner)) is not MISSING]
        if not values:
            example = next((row[column] for row in self._rows if row.get(column)), None)
            raise BadInput(f"{self._file}: no row has {named}. Its {column} looks like {as_text(example)[:300]}")
        if not is_test:
            self._nested[source] = column, inner
            return source
        self._tests[source] = lambda row: folded(as_text(_inner_value(row, column, inner))) == folded(wanted)
        if not any(map(self._tests[source], self._rows)):
            known = list(dict.fromkeys(map(as_text, values)))[:50]
            raise BadInput(f"{self._file}: no row's {named} is {wanted!r}. {suggest(wanted, known)}")
        return source

    def _find(self, named: str) -> str | None:
        return next(
            (each for each in (named, *self._columns) if each in self._columns and fold(each) == fold(named)), None
        )


def _inner_value(row: dict[str, Any], column: str, inner: str) -> Any:
    value = row.get(column, MISSING)
    return lookup(object_in(value) or value, inner) if inner else value


def _without(value: Any, path: str) -> Any:
    """A copy without the field. An item of a list stays, since the others' places depend on it."""
    if not isinstance(value, dict):
        return value
    if path in value:
        return {key: item for key, item in value.items() if key != path}
    key, _, rest = path.partition(".")
    inner = _without(value[key], rest)
    return value | {key: inner} if inner else _without(value, key)


def _checked_path(path: str) -> str:
    if path == DROP or (path.startswith("output.") and all(path.split("."))):
        return path
    if not (known := OWN_COLUMNS.path(path)):
        raise BadInput(
            f"Cannot map a column to {path!r}. Write COLUMN=name, COLUMN=inputs.FIELD, COLUMN=expected.FIELD, "
            f"COLUMN=labels.FIELD, COLUMN=output.FIELD, or COLUMN={DROP} to leave it out."
        )
    return known
