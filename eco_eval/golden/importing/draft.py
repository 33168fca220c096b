"""A case that is being put together from another tool's row."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from eco_eval.golden.columns import put


@dataclass
class ImportAccount:
    """What became of a whole file's columns."""

    carried: dict[str, list[str]] = field(default_factory=dict)
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)


class Draft:
    """Every value is either carried or left out with a reason, and the ledger hears of both."""

    def __init__(self, ledger: ImportAccount, keeps_output: bool) -> None:
        self.row: dict[str, Any] = {}
        """The case, and beside it the `output` that a system gave."""
        self.keeps_output = keeps_output
        self._ledger = ledger

    def carry(self, source: str, path: str, value: object) -> None:
        put(self.row, path, value)
        if path not in (paths := self._ledger.carried.setdefault(source, [])):
            paths.append(path)

    def leave_out(self, source: str, reason: str) -> None:
        self._ledger.left_out[source, reason] += 1
