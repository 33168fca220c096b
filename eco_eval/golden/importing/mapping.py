"""Applies the user's `--map` options, which say which field of a case each column fills."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.as_read import folded
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.table import fold
from eco_eval.golden.columns import Columns
from eco_eval.golden.importing.named_columns import object_in
from eco_eval.spec.validation import suggest

DROP = "-"
OWN_COLUMNS = Columns()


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
