"""The stop policy of `replicates: auto`: as few calls as the verdict needs."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil, sqrt

import numpy as np

from eco_eval.gate.baseline import with_regressions
from eco_eval.gate.settled import THRESHOLD_ROOM, Rechecks, contested, near_a_threshold, recheck_key, unsettled
from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.results.comparison import Comparison, Contrast, Role
from eco_eval.results.pairing import pair
from eco_eval.results.summary import verdicts_on
from eco_eval.results.table import Calls, Column, Table
from eco_eval.results.thresholds import DUST
from eco_eval.run.engine import Stream
from eco_eval.run.limits import too_many_errors
from eco_eval.run.log import TrialLog
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Score
from eco_eval.spec.config import FULL_REPLICATES
from eco_eval.stats.better import Difference
from eco_eval.stats.noise import Mean, case_means

FIRST_LOOK = 20
CLEAR_LEVEL, CLEAR_PAIRED_LEVEL = 0.001, 0.005
"""How unlikely a result must be by chance to end the run. They are small, since the results are looked at often."""
Shape = tuple[int, int]
"""Cases and replicates."""
NOISE_COVERED, MOST_CASES = 0.99, 0.6
"""The share of the baseline's noise that is repeated, and the largest share of the cases that this is worth."""


class LiveRun:
    """Starts a run's trials by their rows, and keeps their scores as they arrive. `whole` reads a stored table."""

    def __init__(self, stream: Stream, log: TrialLog, metrics: Sequence[str], whole: Callable[[int], Table]) -> None:
        self._stream, self._log, self._whole = stream, log, whole
        self.advance, self.finish, shape = stream.advance, stream.finish, (len(log.cases), log.replicates)
        self.order = [log.rows[case.name] for case in log.shuffled]
        self.known = np.zeros(shape, bool)
        """Which trials have all their scores."""
        self._columns, self._calls = {name: Column.empty(shape) for name in metrics}, Calls.empty(shape)
        stream.watchers.append(self._add)

    @property
    def has_idle_slots(self) -> bool:
        return self._stream.has_idle_slots

    def start(self, rows: Sequence[int], replicates: int) -> None:
        self._stream.start(self._log.batch((self._log.cases[row] for row in rows), replicates))

    def so_far(self, rows: Sequence[int], replicates: int) -> Table:
        """The scores and failed calls of these rows. A trial that is not `known` has no score."""
        place, calls = (rows, slice(replicates)), Calls.empty((len(rows), replicates))
        calls.failed, calls.wrong_builds = self._calls.failed[place], self._calls.wrong_builds
        columns = {
            name: Column(column.values[place], column.errors[place], column.weights[rows])
            for name, column in self._columns.items()
        }
        return Table([self._log.cases[row] for row in rows], columns, [calls])

    def whole(self, replicates: int) -> Table:
        """Every case with this many replicates, beside those of the earlier runs. It waits for them all."""
        self.start(self.order, replicates)
        return self._whole(replicates)

    def _add(self, log: TrialLog, case: Case, trial: Trial, scores: Sequence[Score]) -> None:
        if log is self._log:
            place = (row := log.rows[case.name]), trial.replicate
            self.known[place], self._calls.failed[place] = True, trial.error is not None
            self._calls.wrong_builds += trial.wrong_build
            for column, score in zip(self._columns.values(), scores, strict=True):
                if score.value is not None:
                    column.values[place], column.weights[row] = score.value, score.weight
                elif score.error is not None:
                    column.errors[place] = True


def looks(cases: int) -> Iterator[int]:
    """Sample sizes, growing to all the cases. They are close together at first, where a clear loss shows."""
    size = FIRST_LOOK
    while size < cases / 1.2:
        yield size
        size = ceil(size * (1.5 if size < 150 else 3))
    yield cases


@dataclass
class AutoStop:
    """Measures a run until its verdict is known.

    A clear failure stops the run early. A pass needs every case, and more replicates only while they could change it.
    """

    plan: Plan
    run: LiveRun
    load_baselines: Callable[[], Sequence[tuple[Role, Table]]]
    """Gives what each baseline is, for messages, and its scores."""
    baselines_are_ready: Callable[[], bool] = lambda: True
    """False while one is still being measured. The run then goes on, and its looks are made later."""
    clear_no: str | None = None
    """Why it gave up before the last case, if it did."""
    rechecks: Rechecks = field(default_factory=dict)

    def measure(self) -> Shape:
        """Gives the cases and replicates that the verdict rests on."""
        settings, total = self.plan.settings, len(self.run.order)
        # A gate that does not block is there to show the scores, so it wants all the cases.
        if settings.gate == "block" and (cases := self._look_early([*looks(total)][:-1])):
            return cases, 1
        for replicates in range(1, settings.most_replicates):
            # Whether a case passes k times in a row can be seen only in replicates.
            if not settings.pass_k_thresholds and self._is_settled(self.run.whole(replicates)):
                return total, replicates
        self.run.whole(settings.most_replicates)
        return total, settings.most_replicates

    def _look_early(self, sizes: Sequence[int]) -> int | None:
        """Gives the number of cases that showed a clear no, if any did.

        A look sees all of the first cases of the shuffle, so the order in which they finish cannot sway it. The calls
        go one round of slots beyond it. They go further as soon as it could not be a no, however its slowest cases end.
        """
        run, due, holding = self.run, deque(sizes), deque(sizes)
        self._start_beyond(holding)
        awaited = None
        while due:
            is_ready = self.baselines_are_ready()
            if is_ready and not self._awaited(due[0]):
                if reason := self._clear_no_at(size := due.popleft()):
                    self.clear_no = reason
                    return size
                may_go_on = bool(holding) and holding[0] == size
            elif holding and run.has_idle_slots and awaited != (now := (holding[0], self._awaited(holding[0]))):
                awaited, may_go_on = now, not (is_ready and self._clear_no_at(holding[0]))
            else:
                may_go_on = False
                run.advance()
            if may_go_on:
                holding.popleft()
                self._start_beyond(holding)
        return None

    def _start_beyond(self, sizes: Sequence[int]) -> None:
        for size in (sizes[0], sizes[0] + self.plan.settings.concurrency) if sizes else [len(self.run.order)]:
            self.run.start(self.run.order[:size], 1)

    def _awaited(self, size: int) -> int:
        return size - int(self.run.known[self.run.order[:size], 0].sum())

    def _clear_no_at(self, size: int) -> str | None:
        """A trial that has not ended yet is taken to score the worst."""
        table = self.run.so_far(rows := sorted(self.run.order[:size]), 1)
        for name, column in table.columns.items():
            column.values[~self.run.known[rows, :1]] = self.plan.scorer_of[name].lower_is_better
        return self._clear_no(table)

    def _is_settled(self, table: Table) -> bool:
        """The newest run must pass by itself too, so earlier runs cannot settle it."""
        return all(map(self._settles, [table.newest(), table])) if table.calls[1:] else self._settles(table, True)

    def _settles(self, table: Table, is_only_run: bool = False) -> bool:
        if self._clear_no(table):
            return True
        plan, failed = self.plan, table.calls[-1].failed
        likely_failures = failed.sum() + THRESHOLD_ROOM * sqrt(failed.sum())
        if too_many_errors(likely_failures / failed.size, plan.settings.max_error_rate):
            return False
        metrics, comparisons = verdicts_on(plan, table), self._compare(table)
        if any(near_a_threshold(metrics, comparisons, table.replicates)):
            return False
        if is_only_run and table.replicates == 1 and any(unsettled(plan, {}, comparisons, 1, {})):
            self.rechecks = recheck(plan, self.run, [baseline for _, baseline in self._baselines], self._compare)
        return not any(unsettled(plan, {}, comparisons, table.replicates, self.rechecks))

    @cached_property
    def _baselines(self) -> Sequence[tuple[Role, Table]]:
        return self.load_baselines()

    def _compare(self, table: Table, slices: bool = True) -> list[Comparison]:
        comparisons = [Comparison("", "", "", False, 0, role=role) for role, _ in self._baselines]
        for comparison, (_, baseline) in zip(comparisons, self._baselines, strict=True):
            pair(self.plan, comparison, baseline, table, slices=slices)
        return comparisons

    def _clear_no(self, table: Table) -> str | None:
        """Calls fail in bursts, as at a cold start. They end a run only when the whole of it has no room for them."""
        settings, calls = self.plan.settings, table.calls[-1]
        if calls.wrong_builds:
            return "another build answered"
        failures = int(calls.failed.sum())
        if too_many_errors(failures / len(self.run.order) / settings.most_replicates, settings.max_error_rate):
            return f"{failures} calls had failed, which is more than the whole run may have"
        answered = {
            name: replace(column, values=np.where(table.failed, np.nan, column.values))
            for name, column in table.columns.items()
        }
        return self._clearly_worse(replace(table, columns=answered))

    def _clearly_worse(self, table: Table) -> str | None:
        settings, gated = self.plan.settings, self.plan.gated
        those = "those whose call did not fail" if table.failed.any() else "those cases"
        for comparison in self._compare(table, slices=False):
            for name, found in comparison.metrics.items():
                if name in gated and found.is_loss(CLEAR_LEVEL / len(gated), settings.max_band, CLEAR_PAIRED_LEVEL):
                    return f"{name} regressed against {comparison.role}, by {-found.gain:.3f} on {those}"
        for name, scorer in self.plan.scorer_of.items():
            column, threshold = table.columns[name], settings.thresholds.get(name)
            if threshold is not None and column.is_scored:
                mean = column.mean()
                if _chance_of_so_bad(mean, threshold, scorer.lower_is_better) <= CLEAR_LEVEL:
                    side = "above its ceiling" if scorer.lower_is_better else "below its threshold"
                    return f"{name} is {mean.value:.3f} on {those}, clearly {side} of {threshold:g}"
        return None


def _chance_of_so_bad(mean: Mean, threshold: float, lower_is_better: bool) -> float:
    """The chance of a sample this bad if the whole set were at its threshold.

    It is the binomial tail, which is safe because no scores vary more than 0s and 1s do.
    """
    from scipy.special import betainc

    value, needed = (1 - mean.value, 1 - threshold) if lower_is_better else (mean.value, threshold)
    size = mean.effective_size
    return 1.0 if value >= needed else float(betainc(size * (1 - value), size * value + 1, 1 - needed))


def recheck(
    plan: Plan, run: LiveRun, baselines: Sequence[Table], compare: Callable[[Table], Sequence[Comparison]]
) -> Rechecks:
    """Repeat only the cases that could turn a lean into a regression, and give each contested difference after that.

    Those are the cases on which the baseline's own replicates disagree, since nearly all the noise is in them. The
    candidate's scores have no say in the choice, so each case's mean stays unbiased. The repeats decide only whether
    the run goes on: the scorecard holds whole replicates.
    """
    rechecks: dict[str, Difference] = {}
    comparisons = compare(first := run.so_far(rows := range(len(run.order)), 1))
    if any(with_regressions(each, plan).regressions for each in comparisons):
        return rechecks  # the gate would refuse this replicate by itself
    for replicates in range(2, FULL_REPLICATES + 1):
        doubts = [
            (side, each) for side, found in enumerate(comparisons) for each in contested(plan, found, 1, rechecks)
        ]
        flaky = {row for side, each in doubts for row in _flaky_rows(baselines[side], first, each)}
        if not 0 < len(flaky) <= MOST_CASES * len(rows):
            break
        run.start(sorted(flaky), replicates)
        run.finish()
        again = [{each.name: each.found for each in found.contrasts} for found in compare(run.so_far(rows, replicates))]
        rechecks |= {recheck_key(each): again[side][each.name] for side, each in doubts if each.name in again[side]}
    return rechecks


def _flaky_rows(baseline: Table, table: Table, contrast: Contrast) -> list[int]:
    """The fewest rows of a metric or slice that hold nearly all of the baseline's noise in it."""
    values = baseline.columns[contrast.metric].values
    squares = np.nansum((values - case_means(values)[:, None]) ** 2, axis=1)
    by_name = dict(zip((case.name for case in baseline.cases), squares, strict=True))
    noise = np.array([by_name.get(case.name, 0) for case in table.cases])
    members = table.groups(contrast.label).get(contrast.value or "") if contrast.label else None
    rows = sorted(members or range(len(noise)), key=lambda row: -noise[row])
    held = np.cumsum(noise[rows])
    return rows[: np.searchsorted(held, NOISE_COVERED * held[-1]) + 1] if held[-1] > DUST else []
