"""A case that is being put together from another tool's row."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.columns import put

AN_OUTPUT = "a system's output; --outputs FILE keeps it for scoring, and --map makes it expected"


@dataclass
class ImportAccount:
    """Records which of a file's columns were imported, and why the others were left out."""

    carried: dict[str, list[str]] = field(default_factory=dict)
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)
    output_fields: set[str] = field(default_factory=set)
    """What the system's outputs hold, whether or not they were kept."""
    habits: set[str] = field(default_factory=set)
    """How the other tool compared outputs, such as `equals`. The suggested metrics follow it."""


class CaseDraft:
    """Collects the fields of one case, and notes in the `ImportAccount` what became of each value."""

    def __init__(self, account: ImportAccount, source: dict[str, Any], keeps_output: bool) -> None:
        self.account = account
        self.source = source
        """The other tool's row."""
        self.row: dict[str, Any] = {}
        """The case, and beside it the `output` that a system gave."""
        self.keeps_output = keeps_output

    def has(self, path: str) -> bool:
        return lookup(self.row, path) is not MISSING

    def carry(self, source: str, path: str, value: object) -> None:
        if path.startswith("output."):
            self.account.output_fields.add(path.split(".")[1])
            if not self.keeps_output:
                self.leave_out(source, AN_OUTPUT)
                return
        if lookup(self.row, path) != value:
            put(self.row, path, value)
        if path not in (paths := self.account.carried.setdefault(source, [])):
            paths.append(path)

    def leave_out(self, source: str, reason: str) -> None:
        self.account.left_out[source, reason] += 1


ColumnReader = Callable[[CaseDraft, str, Any], None]
"""Takes a column's name and one row's value, and carries the value to its fields."""


def into(path: str, convert: Callable[[Any], object] = lambda value: value) -> ColumnReader:
    """The reader of a column that fills one field."""
    return lambda draft, column, value: draft.carry(column, path, convert(value))
