"""People's labels for particular outputs: those saved one at a time, and those in files."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.lookup import as_text
from eco_eval.files.rows import Rows, read_rows
from eco_eval.files.values import as_boolean, as_list, as_number, shown
from eco_eval.golden.columns import read_cell
from eco_eval.scorers.base import Scorer
from eco_eval.scorers.fields import passages
from eco_eval.scorers.labelling import Label, Labelling
from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock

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
HELD_FOR = timedelta(minutes=15)
"""How long an output that one person is reading is kept from the others."""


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


class SavedLabel(msgspec.Struct):
    """What one person said of one output, or of one pair."""

    metric: str
    key: str
    said: bool | str | None
    """None skips it."""
    by: str = ""


@dataclass
class LabelStore:
    """The labels that were given one at a time, in the dashboard or through the API."""

    store: Store
    ecosystem: str
    kept_under: Key = Key.LABELS

    def labels(self) -> list[SavedLabel]:
        """Oldest first."""
        return self.store.find(self.kept_under(self.ecosystem), list[SavedLabel]) or []

    def save(self, label: SavedLabel) -> None:
        """It replaces the same person's earlier label, and nobody else's."""
        self._replace(label.metric, label.key, label.by, [label])

    def withdraw(self, metric: str, key: str, by: str) -> None:
        self._replace(metric, key, by, [])

    def take(self, metric: str, waiting: Sequence[str], by: str) -> str | None:
        """The first waiting key that nobody else is reading, if there is one. It is then held for this person."""
        key, now = Key.LABELS_BEING_READ(self.ecosystem), datetime.now(UTC)
        with self.store.lock(Lock.LABELS(self.ecosystem)):
            holds = self.store.find(key, dict[str, dict[str, tuple[str, datetime]]]) or {}
            others = {who: hold for who, hold in holds.get(metric, {}).items() if who != by and hold[1] > now}
            taken = min(waiting, key={held for held, _ in others.values()}.__contains__, default=None)
            if taken and by:
                self.store.save(key, holds | {metric: others | {by: (taken, now + HELD_FOR)}})
        return taken

    def strata(self) -> dict[str, str]:
        """The stratum that each output was in when it could first have been drawn, by its key."""
        return self.store.find(Key.LABEL_STRATA(self.ecosystem), dict[str, str]) or {}

    def keep_strata(self, strata: dict[str, str]) -> None:
        with self.store.lock(Lock.LABELS(self.ecosystem)):
            if not strata.keys() <= (known := self.strata()).keys():
                self.store.save(Key.LABEL_STRATA(self.ecosystem), strata | known)

    def _replace(self, metric: str, key: str, by: str, new: list[SavedLabel]) -> None:
        with self.store.lock(Lock.LABELS(self.ecosystem)):
            others = [each for each in self.labels() if (each.metric, each.key, each.by) != (metric, key, by)]
            self.store.save(self.kept_under(self.ecosystem), others + new)


def labellings(scorers: Sequence[Scorer]) -> Iterator[Labelling]:
    """Every metric that people can label."""
    return (labelling for scorer in scorers for labelling in scorer.labellings())


def read_labels(location: str, scorers: Sequence[Scorer]) -> list[Label]:
    """Rows whose labels are all blank have not been labelled yet, and are left out."""
    columns = {name: each.metric for each in labellings(scorers) for name in (each.metric, each.column)}

    def read(row: LabelledRow) -> Label:
        values = {metric: row.value(name, _share) for name, metric in columns.items() if row.has(name)}
        if values and not (row.text("answer") and (row.has("case") or row.has("question"))):
            raise ValueError("a label needs the answer that it is for, and its case or question. Add them.")
        contexts = row.contexts() if row.has("contexts") else None
        return Label(row.line, row.text("case") or None, row.text("question"), row.text("answer"), contexts, values)

    labels = read_labelled(location, ["answer"], ["case", "question", "contexts", *columns], read)
    return [label for label in labels if label.values]


def _share(cell: object) -> float:
    try:
        return float(as_boolean(cell))
    except ValueError:
        if not any(map(str.isdigit, str(cell))) or not 0 <= (number := as_number(cell)) <= 1:
            raise ValueError(f"{shown(cell)} is not yes, no or a number from 0 to 1.") from None
        return number
