"""Stored scores as cases × replicates matrices, for the statistics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from eco_eval.golden.case import Case, rows_by_label
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Usage
from eco_eval.run.log import Batch
from eco_eval.run.records import StoredScores
from eco_eval.run.trial import Trial, usage_of
from eco_eval.scorers.base import Score, cells_of
from eco_eval.stats.noise import Array, Clusters, Mean, case_means

Mask = NDArray[np.bool_]
CountTools = Callable[[Sequence[Trial]], Array]
"""Gives a row of `TOOL_METRICS` for each trial, with NaN where an output does not report its calls."""


@dataclass
class Column:
    """One metric's scores, by case and replicate. `values` is NaN where there is no score."""

    values: Array
    errors: Mask
    weights: Array
    first_error: str | None = None
    cells: NDArray[np.object_] | None = None
    """What each score adds to the metric's table, if it has one."""

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> "Column":
        return cls(np.full(shape, np.nan), np.zeros(shape, bool), np.ones(shape[0]))

    def fill(self, rows: slice, columns: slice, scores: Sequence[Score]) -> None:
        shape = self.values[rows, columns].shape
        self.values[rows, columns] = values = np.array([score.value for score in scores], float).reshape(shape)
        self.errors[rows, columns] = np.array([score.error is not None for score in scores]).reshape(shape)
        weights = np.where(np.isnan(values), 0, np.array([score.weight for score in scores]).reshape(shape)).max(axis=1)
        self.weights[rows] = np.where(weights > 0, weights, self.weights[rows])
        self.first_error = self.first_error or next((score.error for score in scores if score.error), None)
        if any(cells := [cells_of(score) for score in scores]):
            self.cells = np.empty(self.values.shape, object) if self.cells is None else self.cells
            self.cells[rows, columns] = np.fromiter(cells, object, len(cells)).reshape(shape)

    @property
    def is_scored(self) -> bool:
        return not np.isnan(self.values).all()

    @property
    def error_rate(self) -> float:
        return float(self.errors.sum() / ((self.errors | ~np.isnan(self.values)).sum() or 1))

    def mean(self, clusters: Clusters | None = None) -> Mean:
        """The weighted mean over the cases. At least one must have a score."""
        return Mean.of(case_means(self.values), self.weights, clusters)

    def rows(self, rows: Sequence[int]) -> "Column":
        cells = None if self.cells is None else self.cells[rows]
        return Column(self.values[rows], self.errors[rows], self.weights[rows], self.first_error, cells)

    def beside(self, later: "Column") -> "Column":
        values, errors = np.hstack([self.values, later.values]), np.hstack([self.errors, later.errors])
        return Column(values, errors, self.weights, self.first_error or later.first_error)

    def last(self, replicates: int) -> "Column":
        values, errors = self.values[:, -replicates:], self.errors[:, -replicates:]
        cells = None if self.cells is None else self.cells[:, -replicates:]
        return Column(values, errors, self.weights, self.first_error if errors.any() else None, cells)


@dataclass
class Calls:
    """How the target behaved in one run."""

    failed: Mask
    latency: Array
    cost: Array
    first_token: Array
    """NaN where a reply was not streamed."""
    usage: Usage = field(default_factory=Usage)
    wrong_builds: int = 0
    redacted: int = 0
    first_error: str | None = None
    tool_use: list[Array] = field(default_factory=list)
    """For each part, the counts of its trials."""

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> "Calls":
        return cls(np.zeros(shape, bool), np.zeros(shape), np.zeros(shape), np.full(shape, np.nan))

    def fill(self, rows: slice, trials: Sequence[Trial]) -> None:
        shape = self.failed[rows].shape
        self.failed[rows] = np.array([trial.error is not None for trial in trials]).reshape(shape)
        self.latency[rows] = np.array([trial.latency for trial in trials]).reshape(shape)
        self.cost[rows] = np.array([trial.cost for trial in trials], float).reshape(shape)
        self.first_token[rows] = np.array([trial.first_token for trial in trials], float).reshape(shape)
        self.usage.add(usage_of(trials))
        self.redacted += sum(trial.redacted for trial in trials)
        self.wrong_builds += sum(trial.wrong_build for trial in trials)
        failures = (f"{trial.case}: {trial.error}" for trial in trials if trial.error is not None)
        self.first_error = self.first_error or next(failures, None)


@dataclass
class Table:
    """The scores and calls of one candidate's runs, oldest first."""

    cases: list[Case]
    columns: dict[str, Column]
    calls: list[Calls]

    @property
    def failed(self) -> Mask:
        return np.hstack([calls.failed for calls in self.calls])

    @property
    def replicates(self) -> int:
        return sum(calls.failed.shape[1] for calls in self.calls)

    def newest(self, replicates: int | None = None) -> "Table":
        """The scores of the last replicates, which by default are those of the last run."""
        replicates = replicates or self.calls[-1].failed.shape[1]
        columns = {name: column.last(replicates) for name, column in self.columns.items()}
        return Table(self.cases, columns, self.calls[-1:])

    def groups(self, label: str) -> dict[str, list[int]]:
        """The rows that have each value of a label."""
        return dict(sorted(rows_by_label(self.cases, label).items()))

    def clusters(self, label: str | None) -> Clusters | None:
        """A number for each case, the same for cases that share a value of the label."""
        if label is None:
            return None
        numbers = np.arange(len(self.cases))
        for rows in self.groups(label).values():
            numbers[rows] = rows[0]
        return numbers

    def miss_rates(self, plan: Plan) -> Array:
        """For each case, the share of replicates in which the target failed or a metric missed."""
        missed = self.failed
        for name in self.columns.keys() & plan.scorer_of.keys():
            missed |= plan.is_miss(name, self.columns[name].values)
        return missed.mean(axis=1)


def load_table(
    batches: Sequence[Batch], scores: Sequence[StoredScores], count_tools: CountTools | None = None
) -> Table:
    """Read the batches, oldest first, into one table. They must all have the same cases."""
    cases = list(batches[-1].cases)
    shape = (len(cases), sum(batch.replicates for batch in batches))
    table = Table(cases, {name: Column.empty(shape) for stored in scores for name in stored.metrics}, [])
    first = 0
    for batch in batches:
        size, columns, row = (len(cases), batch.replicates), slice(first, first := first + batch.replicates), 0
        table.calls.append(calls := Calls.empty(size))
        for part in batch.parts():
            rows = slice(row, row := row + len(part.slots) // batch.replicates)
            calls.fill(rows, trials := part.trials())
            if count_tools:
                calls.tool_use.append(count_tools(trials))
            for stored in scores:
                for name, of_metric in zip(stored.metrics, zip(*part.scores(stored.key), strict=True), strict=True):
                    table.columns[name].fill(rows, columns, of_metric)
    return table
