"""Keeps each variant's results for the race, and says why the gate would refuse a variant."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from eco_eval.experiments.race import Entrant
from eco_eval.files.lookup import as_text
from eco_eval.gate.baseline import with_regressions
from eco_eval.judges.base import TIE
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.promote import champion_of
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.results.classes import macro_f1_by_case
from eco_eval.results.comparison import Comparison
from eco_eval.results.metrics import tool_counter_for_ceilings
from eco_eval.results.pairing import pair, scored_table
from eco_eval.results.summary import verdicts_on
from eco_eval.results.table import Calls, Column, Table, load_table
from eco_eval.results.thresholds import explain, with_their_slices
from eco_eval.run.limits import scoring_fault, target_fault, too_many_errors
from eco_eval.run.log import Batch, TrialLog
from eco_eval.run.records import StoredScores
from eco_eval.stats.noise import Array
from eco_eval.store import Store
from eco_eval.wording import shortened

LONGEST_OUTPUT = 400
FEWEST_CALLS_TO_FAIL = 5
"""A variant is not given up for one or two failed calls among its first."""


class SweepGate:
    """The champion is compared only on the metrics that need no judge, which cost nothing to score again."""

    def __init__(self, plan: Plan, store: Store, session: Session) -> None:
        self._plan, self.count_tools = plan, tool_counter_for_ceilings(plan)
        self._unjudged = replace(plan, scorers=[each for each in plan.scorers if not each.judged])
        archive = Archive(store, plan.name)
        found = champion_of(read_ledger(store, plan.name)).evidence(archive)
        self._champion = scored_table(self._unjudged, archive, found, plan.golden.cases, session) if found else None

    def objections(self, table: Table) -> Iterator[str]:
        """The table holds every case."""
        for name, metric in with_their_slices(verdicts_on(self._plan, table)):
            if metric.verdict in ("fail", "inconclusive"):
                yield explain(name, metric)
            elif metric.verdict == "unmeasured" and (metric.errors or name not in self._plan.implied):
                yield f"{name} has a threshold, and could not be measured"
        if self._champion:
            yield from self._regressions(self._unjudged, self._champion, table, "the champion")
        if preferences := [each for each in self._plan.scorers if each.needs_opponent and each.id in table.columns]:
            ties = {each.id: Column.empty(table.failed.shape) for each in preferences}
            for column in ties.values():
                column.values[:] = TIE
            served = Table(table.cases, ties, [Calls.empty(table.failed.shape)])
            yield from self._regressions(replace(self._plan, scorers=preferences), served, table, "the current serving")

    def _regressions(self, plan: Plan, before: Table, after: Table, whose: str) -> Iterator[str]:
        pair(plan, comparison := Comparison("", "", "", False, 0), before, after)
        for each in with_regressions(comparison, self._plan).regressions_to_tell:
            change = f"from {each.found.baseline:.3f} to {each.found.challenger:.3f}"
            yield f"{each.name} regressed against {whose}, {change}"


class Standing:
    """One variant's scores and usage. A case or replicate that it was not tried on is NaN."""

    def __init__(
        self, plan: Plan, log: TrialLog, scores: Sequence[StoredScores], deciding: Sequence[str], gate: SweepGate
    ) -> None:
        self._plan, self._scores, self._deciding, self._gate, self.log = plan, scores, deciding, gate, log
        shape = len(log.cases), log.replicates
        self.columns = {name: Column.empty(shape) for stored in scores for name in stored.metrics}
        self._cells = {source: np.empty(shape, object) for source in plan.macro_f1s.values()}
        self.columns |= {name: Column.empty(shape) for name in plan.macro_f1s}
        self.latency, self.cost, self._failed = (np.full(shape, np.nan) for _ in range(3))
        self.fault: str | None = None
        self.objection: str | None = None
        """Why the gate would not let it ship."""
        self.entrant = Entrant(Column.empty((shape[0], 1)), None)

    @property
    def calls(self) -> int:
        return int((~np.isnan(self._failed)).sum())

    @property
    def mean_latency(self) -> float:
        """Its first call is left out, since that waited for the system to start."""
        warm = np.delete(self.latency, self.log.rows[self.log.shuffled[0].name] * self.log.replicates)
        warm = warm[~np.isnan(warm)]
        return float(warm.mean() if len(warm) else np.nansum(self.latency))

    def outputs(self, names: Sequence[str]) -> dict[str, str]:
        """What it first answered to each of these cases that it was tried on."""
        rows, fields = (self.log.rows[name] for name in names), conventional_fields(self._plan.scorers)
        tried, found = [self.log.cases[row] for row in rows if not np.isnan(self._failed[row, 0])], {}
        for trial in self.log.batch(tried, 1).trials() if tried else ():
            output = msgspec.json.decode(trial.output) or {}
            said = fields.answer(output) or as_text({key: value for key, value in output.items() if key != "usage"})
            found[trial.case] = shortened(said if trial.error is None else f"Failed: {trial.error}", LONGEST_OUTPUT)
        return found

    def refuse(self, objection: str) -> None:
        self.objection, self.entrant.is_broken = objection, True

    def add(self, batch: Batch) -> None:
        rows, is_whole = [self.log.rows[case.name] for case in batch.cases], len(batch.cases) == len(self.log.cases)
        table = load_table([batch], self._scores, self._gate.count_tools if is_whole else None)
        place, calls, allowed = (rows, slice(batch.replicates)), table.calls[0], self._plan.settings.max_error_rate
        self.latency[place], self.cost[place], self._failed[place] = calls.latency, calls.cost, calls.failed
        for name, column in table.columns.items():
            self.columns[name].values[place], self.columns[name].weights[rows] = column.values, column.weights
        classes = {name: self._classes(source, table, place) for name, source in self._plan.macro_f1s.items()}
        self.columns |= {name: sides[0] for name, each in classes.items() if (sides := macro_f1_by_case(each, each))}
        if np.nansum(self._failed) >= FEWEST_CALLS_TO_FAIL or is_whole or calls.wrong_builds:
            self.fault = target_fault(float(np.nanmean(self._failed)), calls.first_error, calls.wrong_builds, allowed)
        for name in self._deciding if is_whole else ():
            column = table.columns[self._plan.macro_f1s.get(name, name)]
            self.fault = self.fault or scoring_fault(name, column.error_rate, column.first_error, allowed)
        if is_whole and not self.fault:
            self.objection = next(self._gate.objections(table), None)
        unpriced = np.isnan(self.cost) & (self._failed == 0)
        is_known = not (np.isnan(self.cost).all() or too_many_errors(unpriced.sum() / self.calls, allowed))
        cost = float(np.nanmean(self.cost)) if is_known else None
        weights = self.columns[self._deciding[0]].weights
        self.entrant = Entrant.of(
            self._combined(), ~np.isnan(self._failed), weights, cost, bool(self.fault or self.objection)
        )
        self.entrant.classes = classes.get(self._deciding[0])

    def _classes(self, metric: str, table: Table, place: tuple[list[int], slice]) -> Column:
        """A classifier's scores so far. As for an `Entrant`, a case's first replicate stands in for those not run."""
        column, cells, tried = self.columns[metric], self._cells[metric], ~np.isnan(self._failed)
        cells[place] = table.columns[metric].cells
        values, cells = (np.where(tried, each, each[:, :1]) for each in (column.values, cells))
        return Column(values, column.errors, column.weights, cells=cells)

    def _combined(self) -> Array:
        """Each trial's mean over the deciding metrics, with higher as better."""
        turned = {name for name, scorer in self._plan.scorer_of.items() if scorer.lower_is_better}
        each = [
            1 - self.columns[name].values if name in turned else self.columns[name].values for name in self._deciding
        ]
        return np.ma.masked_invalid(each).mean(axis=0).filled(np.nan)
