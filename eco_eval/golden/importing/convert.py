"""Turns the rows of another tool's file into cases."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from eco_eval.errors import FAULTS_SHOWN, BadInput
from eco_eval.files.rows import read_rows
from eco_eval.files.table import fold
from eco_eval.files.values import as_list
from eco_eval.golden.case import GoldenSet
from eco_eval.golden.cells import infer_kind, read_cell
from eco_eval.golden.columns import SECTIONS, Columns, cells_of, name_for
from eco_eval.golden.importing import promptfoo
from eco_eval.golden.importing.draft import Draft, ImportAccount
from eco_eval.golden.importing.named_columns import CONTEXTS, OUTPUTS, QUESTIONS, READERS
from eco_eval.golden.read import MAX_NAME_LENGTH, collect_cases
from eco_eval.spec.validation import suggest

DROP = "-"
_OWN = Columns()
_ANSWER_LIKE = re.compile("answer|expect|gold|truth|reference|ideal|label|output|response|reply|correct|^a$")


class Conversion:
    """`mapping` sends a column to a path such as `inputs.text`, or to `-`. `split` gives a list column's separator."""

    def __init__(self, location: str, mapping: Mapping[str, str], split: Mapping[str, str], keep_outputs: bool) -> None:
        self.ledger = ImportAccount()
        self.outputs: list[dict[str, Any]] = []
        """What a system answered, as rows for a `recorded` target."""
        self.assumed: str | None = None
        self._keep_outputs = keep_outputs
        self._rows = read_rows(location, [*_OWN.known, *READERS, *promptfoo.COLUMNS, "text", *mapping])
        self._table = self._rows.readable()
        self._columns = list(dict.fromkeys(column for _, row in self._table for column in row))
        self._mapping = {self._column(column): _checked_path(path) for column, path in mapping.items()}
        self._split = {self._column(column): separator for column, separator in split.items()}
        self._as_promptfoo = any(map(promptfoo.is_promptfoo, self._columns))
        self._kinds: dict[str, str] = {}
        if not self._as_promptfoo:
            self._settle_columns()

    def cases(self) -> GoldenSet:
        for key in self._rows.other_keys:
            self.ledger.left_out[key, "it stands outside the list of tests"] = len(self._table)
        return collect_cases(self._rows, self._shaped())

    def _settle_columns(self) -> None:
        """What some columns mean depends on the others."""
        unmapped = {fold(column): column for column in self._columns if column not in self._mapping}
        answered = any(OUTPUTS.get(name) == "answer" for name in unmapped)
        if "contexts" in unmapped and not answered and unmapped.keys().isdisjoint(CONTEXTS):
            # With no answer beside them, they are the sources from which ragas's old generator wrote the question.
            self._mapping[unmapped["contexts"]] = "expected.contexts"
        paths = [*self._mapping.values(), *(_OWN.path(column) or "" for column in unmapped.values())]
        if unmapped.keys() & QUESTIONS or any(path.startswith("inputs") for path in paths):
            return
        plain = [column for name, column in unmapped.items() if name not in READERS and _OWN.path(column) != "name"]
        if "text" in unmapped:
            self.assumed = "No column is a question, so text is taken as the input, and the others as expected of it."
            fields = {column: f"expected.{column}" for column in plain if _OWN.path(column) in (None, "labels")}
            self._mapping |= fields | {unmapped["text"]: "inputs.text"}
        elif self._rows.is_table and not self._mapping and not any(map(_ANSWER_LIKE.search, unmapped)):
            self.assumed = "No column is a question or an answer, so all are taken as inputs, as promptfoo takes them."
            self._as_promptfoo = True

    def _shaped(self) -> Iterator[tuple[int, dict[str, Any]]]:
        names: Counter[str] = Counter()
        without_inputs = 0
        headed = {*self._rows.header.names, *self._mapping}
        for line, row in self._table:
            if self._rows.is_table and (stray := row.keys() - headed):
                why = f"{min(stray)} has no header, so the row may be damaged; --map '{min(stray)}={DROP}' keeps it"
                self.ledger.left_out[f"the row on line {line}", why] += 1
                continue
            try:
                case = self._draft(row).row
            except ValueError as error:
                self._rows.reject(line, str(error))
                continue
            if "inputs" not in case:
                # Too many faults would end the reading before their likelier cause, below, is said.
                if (without_inputs := without_inputs + 1) <= FAULTS_SHOWN:
                    self._rows.reject(line, "the row has no input. Fill it in, or remove the row.")
                continue
            name = " ".join(str(case.get("name", "")).split())[: MAX_NAME_LENGTH - 10] or name_for(case["inputs"])
            names[name] += 1
            case["name"] = f"{name} ({names[name]})" if names[name] > 1 else name
            if output := case.pop("output", None):
                self.outputs.append({"name": case["name"], **output})
            yield line, case
        if without_inputs and not (names or self._rows.skipped > without_inputs):
            raise BadInput(self._no_inputs())

    def _draft(self, row: dict[str, Any]) -> Draft:
        draft, for_promptfoo = Draft(self.ledger, self._keep_outputs), {}
        for column, value in row.items():
            if value is None or value == "":
                continue
            if self._as_promptfoo and column not in self._mapping:
                for_promptfoo[column] = value
                continue
            try:
                self._read(draft, column, as_list(value, self._split[column]) if column in self._split else value)
            except ValueError as error:
                raise ValueError(f"{column}: {error}") from error
        if for_promptfoo:
            promptfoo.read_test(draft, for_promptfoo, self._rows.is_table)
        return draft

    def _read(self, draft: Draft, column: str, value: Any) -> None:
        if column not in self._mapping and (read := READERS.get(fold(column))):
            read(draft, fold(column), value)
            return
        path = self._mapping.get(column) or _OWN.path(column)
        if path == DROP:
            draft.leave_out(column, "as asked")
        elif path == "expected.contexts":
            draft.carry(column, path, as_list(value))
        elif path in SECTIONS and isinstance(value, dict):
            draft.carry(column, path, draft.row.pop(path, {}) | value)
        elif path is None or path in SECTIONS:
            draft.leave_out(column, f"not a known column; to keep it, add --map '{column}=labels.{fold(column)}'")
        elif self._rows.is_table and isinstance(value, str):
            draft.carry(column, path, read_cell(value, self._kind(column, path), self._rows.decimal_comma))
        else:
            draft.carry(column, path, value)

    def _kind(self, column: str, path: str) -> str:
        if column not in self._kinds:
            cells = cells_of(self._table, column)
            self._kinds[column] = _OWN.kinds.get(path) or infer_kind(cells, self._rows.decimal_comma)
        return self._kinds[column]

    def _column(self, named: str) -> str:
        columns = self._columns + self._rows.header.names
        for column in (named, *columns):
            if column in columns and fold(column) == fold(named):
                return column
        raise BadInput(f"{self._rows.name} has no column {named!r}. {suggest(named, self._columns)}")

    def _no_inputs(self) -> str:
        return (
            f"{self._rows.name}: cannot tell which of its columns ({', '.join(self._columns[:20])}) are inputs. "
            "Say so with --map COLUMN=inputs.question --map COLUMN=expected.answer."
        )


def _checked_path(path: str) -> str:
    if path != DROP and _OWN.path(path) is None:
        raise BadInput(
            f"Cannot map a column to {path!r}. Write COLUMN=name, COLUMN=inputs.FIELD, COLUMN=expected.FIELD, "
            f"COLUMN=labels.FIELD, or COLUMN={DROP} to leave it out."
        )
    return _OWN.path(path) or path
