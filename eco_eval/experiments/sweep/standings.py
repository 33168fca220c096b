"""Keeps each variant's results as the engine makes them, in the form that the race reads."""

from collections.abc import Sequence

import numpy as np

from eco_eval.experiments.sweep.race import Entrant
from eco_eval.plan.plan import Plan
from eco_eval.results.table import Column, load_table
from eco_eval.run.limits import scoring_fault, target_fault
from eco_eval.run.log import Batch, TrialLog
from eco_eval.run.records import StoredScores
from eco_eval.stats.noise import Array

FEWEST_CALLS_TO_FAIL = 5
"""A variant is not given up for one or two failed calls among its first."""


class Standing:
    """One variant's scores and usage. A case or replicate that it was not tried on is NaN."""

    def __init__(self, plan: Plan, log: TrialLog, scores: Sequence[StoredScores], deciding: Sequence[str]) -> None:
        self._plan, self._scores, self._deciding, self.log = plan, scores, deciding, log
        shape = len(log.cases), log.replicates
        self.columns = {name: Column.empty(shape) for stored in scores for name in stored.metrics}
        self.latency, self.cost, self._failed = (np.full(shape, np.nan) for _ in range(3))
        self.fault: str | None = None
        self.entrant = Entrant(Column.empty((shape[0], 1)), None)

    @property
    def calls(self) -> int:
        return int((~np.isnan(self._failed)).sum())

    def add(self, batch: Batch) -> None:
        table, rows = load_table([batch], self._scores), [self.log.rows[case.name] for case in batch.cases]
        place, calls, allowed = (rows, slice(batch.replicates)), table.calls[0], self._plan.settings.max_error_rate
        self.latency[place], self.cost[place], self._failed[place] = calls.latency, calls.cost, calls.failed
        for name, column in table.columns.items():
            self.columns[name].values[place], self.columns[name].weights[rows] = column.values, column.weights
        if np.nansum(self._failed) >= FEWEST_CALLS_TO_FAIL or len(rows) == len(self.log.cases) or calls.wrong_builds:
            self.fault = target_fault(float(np.nanmean(self._failed)), calls.first_error, calls.wrong_builds, allowed)
        for name in self._deciding if len(rows) == len(self.log.cases) else ():
            column = table.columns[name]
            self.fault = self.fault or scoring_fault(name, column.error_rate, column.first_error, allowed)
        cost = None if np.isnan(self.cost).all() else float(np.nanmean(self.cost))
        weights = self.columns[self._deciding[0]].weights
        self.entrant = Entrant.of(self._combined(), ~np.isnan(self._failed), weights, cost, self.fault is not None)

    def _combined(self) -> Array:
        """Each trial's mean over the deciding metrics, with higher as better."""
        scorer_of = self._plan.scorer_of
        each = [abs(scorer_of[name].lower_is_better - self.columns[name].values) for name in self._deciding]
        return np.ma.masked_invalid(each).mean(axis=0).filled(np.nan)
