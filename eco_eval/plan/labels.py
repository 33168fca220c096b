"""People's labels for particular outputs, and the metrics that can be labelled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec

from eco_eval.files.values import as_boolean, as_number, shown
from eco_eval.plan.labelled_rows import LabelledRow, read_labelled
from eco_eval.scorers.base import Scorer
from eco_eval.scorers.labelling import Label, Labelling
from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock

HELD_FOR = timedelta(minutes=15)
"""How long an output that one person is reading is kept from the others."""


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
