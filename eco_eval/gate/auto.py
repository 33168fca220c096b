"""The stop policy of `replicates: auto`: as few calls as the verdict needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil

from eco_eval.gate.settled import unsettled
from eco_eval.plan.plan import Plan
from eco_eval.results.comparison import Comparison
from eco_eval.results.pairing import pair
from eco_eval.results.resources import summarise_resources
from eco_eval.results.summary import metrics_of
from eco_eval.results.table import Table
from eco_eval.results.verdict import judged
from eco_eval.stats.intervals import Mean

FIRST_LOOK = 20
CLEAR_LEVEL, CLEAR_PAIRED_LEVEL = 0.001, 0.005
"""How unlikely a result must be by chance to end the run. They are small, since the results are looked at often."""
Shape = tuple[int, int]
"""Cases and replicates."""


def looks(cases: int) -> Iterator[int]:
    """Sample sizes, growing to all the cases. They are close together at first, where a clear loss shows."""
    size = FIRST_LOOK
    while size < cases / 1.2:
        yield size
        size = ceil(size * (1.5 if size < 150 else 3))
    yield cases


@dataclass
class AutoStop:
    """Says how many cases and replicates to run next.

    A clear failure stops the run early. A pass needs every case, and more replicates only while they could change it.
    """

    plan: Plan
    baselines: Sequence[tuple[str, Table]]
    """What each is, for messages, and its scores."""
    scores_of: Callable[[Shape], Table]
    """The candidate's scores so far, with those of its earlier runs once it has tried every case."""
    reached: Shape = (0, 0)
    clear_no: str | None = None
    """Why it gave up before the last case, if it did."""

    def shapes(self) -> Iterator[Shape]:
        """What to measure next. Each shape holds the one before."""
        total = len(self.plan.golden.cases)
        # A gate that does not block is there to show the scores, so it wants all the cases.
        for cases in looks(total) if self.plan.settings.gate == "block" else [total]:
            self.reached = cases, 1
            yield self.reached
            if cases < total and (reason := self._clear_no(table := self.scores_of((cases, 1)), self._compare(table))):
                self.clear_no = reason
                return
        for replicates in range(1, self.plan.settings.most_replicates):
            table = self.scores_of((total, replicates))
            # The newest run must pass by itself too, so earlier runs cannot settle it.
            is_settled = all(map(self._is_settled, [table.newest(), table] if table.calls[1:] else [table]))
            # Whether a case passes k times in a row can be seen only in replicates.
            if is_settled and not self.plan.settings.pass_k_thresholds:
                return
            self.reached = total, replicates + 1
            yield self.reached

    def _is_settled(self, table: Table) -> bool:
        comparisons = self._compare(table)
        if self._clear_no(table, comparisons):
            return True
        metrics = judged(metrics_of(self.plan, table) | summarise_resources(table.calls), self.plan.settings)
        return not any(unsettled(self.plan, metrics, comparisons, table.replicates))

    def _compare(self, table: Table) -> list[Comparison]:
        comparisons = [Comparison("", "", "", False, 0, role=role) for role, _ in self.baselines]
        for comparison, (_, baseline) in zip(comparisons, self.baselines, strict=True):
            pair(self.plan, comparison, baseline, table)
        return comparisons

    def _clear_no(self, table: Table, comparisons: Sequence[Comparison]) -> str | None:
        settings, gated = self.plan.settings, self.plan.gated
        for comparison in comparisons:
            for name, found in comparison.metrics.items():
                if name in gated and found.is_loss(CLEAR_LEVEL / len(gated), settings.max_band, CLEAR_PAIRED_LEVEL):
                    figures = f"{found.challenger:.3f} against {found.baseline:.3f} on those cases"
                    return f"{name} regressed against {comparison.role}: {figures}"
        for name, scorer in self.plan.scorer_of.items():
            column, threshold = table.columns[name], settings.thresholds.get(name)
            if threshold is not None and column.is_scored:
                mean = column.mean()
                if _chance_of_so_bad(mean, threshold, scorer.lower_is_better) <= CLEAR_LEVEL:
                    side = "above its ceiling" if scorer.lower_is_better else "below its threshold"
                    return f"{name} is {mean.value:.3f} on those cases, clearly {side} of {threshold:g}"
        return None


def _chance_of_so_bad(mean: Mean, threshold: float, lower_is_better: bool) -> float:
    """The chance of a sample this bad if the whole set were at its threshold.

    It is the binomial tail, which is safe because no scores vary more than 0s and 1s do.
    """
    from scipy.special import betainc

    value, needed = (1 - mean.value, 1 - threshold) if lower_is_better else (mean.value, threshold)
    size = mean.effective_size
    return 1.0 if value >= needed else float(betainc(size * (1 - value), size * value + 1, 1 - needed))
