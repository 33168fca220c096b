"""People's labels for particular outputs, and the metrics that can be labelled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from eco_eval.files.values import as_boolean, as_number, shown
from eco_eval.plan.labelled_rows import LabelledRow, read_labelled
from eco_eval.scorers.base import Scorer
from eco_eval.scorers.labelling import Label, Labelling
from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock

SavedLabels = dict[str, dict[str, bool | None]]
"""By metric and by the output's key, oldest first. None is an output that was skipped."""


@dataclass
class LabelStore:
    """The labels that were given one at a time, in the dashboard or through the API."""

    store: Store
    ecosystem: str

    def labels(self) -> SavedLabels:
        return self.store.find(Key.LABELS(self.ecosystem), SavedLabels) or {}

    def save(self, metric: str, key: str, passes: bool | None) -> None:
        self._replace(metric, key, {key: passes})

    def withdraw(self, metric: str, key: str) -> None:
        self._replace(metric, key, {})

    def strata(self) -> dict[str, str]:
        """The stratum that each output was in when it could first have been drawn, by its key."""
        return self.store.find(Key.LABEL_STRATA(self.ecosystem), dict[str, str]) or {}

    def keep_strata(self, strata: dict[str, str]) -> None:
        with self.store.lock(Lock.LABELS(self.ecosystem)):
            if not strata.keys() <= (known := self.strata()).keys():
                self.store.save(Key.LABEL_STRATA(self.ecosystem), strata | known)

    def _replace(self, metric: str, key: str, new: dict[str, bool | None]) -> None:
        with self.store.lock(Lock.LABELS(self.ecosystem)):
            labels = self.labels()
            labels[metric] = {own: said for own, said in labels.get(metric, {}).items() if own != key} | new
            self.store.save(Key.LABELS(self.ecosystem), labels)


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
