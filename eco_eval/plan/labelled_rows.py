"""Reads files of answers that people have labelled."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from eco_eval.errors import BadInput
from eco_eval.files.lookup import as_text
from eco_eval.files.rows import Rows, read_rows
from eco_eval.files.values import as_list
from eco_eval.golden.cells import read_cell
from eco_eval.scorers.fields import passages

T = TypeVar("T")
OTHER_NAMES = {
    "question": ("user_input", "input", "query"),
    "answer": ("response", "actual_output"),
    "contexts": ("retrieved_contexts", "retrieval_context", "context"),
    "reference": ("references", "ground_truth", "expected_output"),
    "language": ("lang",),
    "case": ("name",),
}
"""As ragas, DeepEval and public data sets name them."""


class LabelledRow:
    """One row of a file of labels. A value that cannot be read raises a `ValueError` that names its column."""

    def __init__(self, line: int, cells: dict[str, Any], rows: Rows) -> None:
        self.line, self._cells, self._rows = line, cells, rows

    def has(self, column: str) -> bool:
        return self._cell(column) is not None

    def text(self, column: str) -> str:
        """The column's text, or an empty text if it is blank."""
        cell = self._cell(column)
        return as_text(read_cell(cell, "string") if cell and self._rows.is_table else cell).strip()

    def value(self, column: str, read: Callable[[Any], T]) -> T:
        if not self.has(column):
            raise ValueError(f"{column} is missing. Add it.")
        try:
            return read(self._cell(column))
        except ValueError as error:
            raise ValueError(f"{column}: {error}") from None

    def contexts(self) -> list[str]:
        """The row's contexts, which may be written as a list or as one text."""
        items = self.value("contexts", lambda cell: as_list(cell) if isinstance(cell, str) else cell)
        return [passage.text for passage in passages(items)]

    def references(self) -> list[str]:
        """A list of acceptable answers, or one. Only a table has to spell a list as text."""
        cell = self.value("reference", lambda cell: cell)
        spells_a_list = self._rows.is_table and isinstance(cell, str) and cell.lstrip().startswith(('["', "['"))
        items = (
            self.value("reference", as_list) if spells_a_list or isinstance(cell, list) else [self.text("reference")]
        )
        if not (texts := [text for item in items if (text := as_text(item).strip())]):
            raise ValueError("reference is blank. Add the right answer.")
        return texts

    def _cell(self, column: str) -> Any:
        cells = (self._cells.get(name) for name in (column, *OTHER_NAMES.get(column, ())))
        return next((cell for cell in cells if cell is not None and cell != ""), None)


def read_labelled(
    location: str, required: Collection[str], optional: Collection[str], read: Callable[[LabelledRow], T]
) -> Iterator[T]:
    """Every row, through `read`. All the file's faults are raised together at the end."""
    rows = read_rows(location, [name for own in (*required, *optional) for name in (own, *OTHER_NAMES.get(own, ()))])
    for line, cells in rows:
        if rows.is_table:
            _require_columns(rows, required)
        try:
            yield read(LabelledRow(line, cells, rows))
        except ValueError as error:
            rows.reject(line, str(error))


def _require_columns(rows: Rows, required: Collection[str]) -> None:
    names = rows.header.names
    if absent := [own for own in required if not any(name in names for name in (own, *OTHER_NAMES.get(own, ())))]:
        raise BadInput(
            f"{rows.name}:{rows.header.line}: there is no column {' or '.join(absent)}. "
            f"It has: {', '.join(filter(None, names))}. Rename or add one."
        )
