"""Says whether more replicates could still change a verdict. While they could, `replicates: auto` adds more."""

from collections.abc import Iterator, Sequence
from math import hypot, inf, sqrt
from statistics import NormalDist

from eco_eval.gate.baseline import regression_levels
from eco_eval.plan.plan import Plan
from eco_eval.results.comparison import Comparison, Difference
from eco_eval.results.scorecard import Metric
from eco_eval.results.verdict import with_their_slices
from eco_eval.spec.config import FULL_REPLICATES
from eco_eval.stats import BAND_WIDTH
from eco_eval.stats.better import deviations

THRESHOLD_ROOM, REGRESSION_ROOM = 2.0, 1.2
"""How many standard deviations the replicates that are left may be expected to move a figure."""


def unsettled(
    plan: Plan, metrics: dict[str, Metric], comparisons: Sequence[Comparison], replicates: int
) -> Iterator[str]:
    """The names of the figures that are too close to call after this many replicates."""
    if replicates >= FULL_REPLICATES:
        return
    yield from plan.settings.pass_k_thresholds  # pass_k cannot be measured with fewer replicates
    known = {each.name: each.found for comparison in comparisons for each in comparison.contrasts}
    for name, metric in with_their_slices(metrics):
        if metric.interval is None and metric.verdict in ("fail", "inconclusive"):
            yield name  # latency, cost and the like, which no look ends a run for
        elif _may_cross_threshold(metric, known.get(name), replicates):
            yield name
    for comparison in comparisons:
        levels, gated = regression_levels(comparison, plan), set(plan.gated)
        for each in comparison.contrasts:
            is_checked = each.metric in gated and not each.newest_only
            if is_checked and _may_regress(
                each.found, levels[bool(each.label)], replicates, inf if each.label else plan.settings.max_band
            ):
                yield each.name


def _may_cross_threshold(metric: Metric, found: Difference | None, replicates: int) -> bool:
    if (value := metric.cautious) is None or metric.threshold is None:
        return False
    if metric.threshold == (0 if metric.lower_is_better else 1):
        return True  # "always" can be broken by any further call
    if replicates > 1:
        spread = metric.band * sqrt(replicates) / BAND_WIDTH
    else:
        # One replicate shows no noise. It is at most that of coin flips between the extremes, and at most how far
        # the baseline disagrees.
        top = 1 if metric.interval else metric.worst or 0
        disagreement = hypot(found.gains, found.losses) / sqrt(2) if found and found.cases == metric.cases else inf
        spread = min(sqrt(max(value * (top - value), 0) / metric.cases), disagreement)
    room = THRESHOLD_ROOM * spread * sqrt(1 / replicates - 1 / FULL_REPLICATES)
    return room > 0 and (metric.threshold - value if metric.lower_is_better else value - metric.threshold) < room


def _may_regress(found: Difference, level: float, replicates: int, max_band: float) -> bool:
    """Whether the difference leans worse by enough that the full test might find a regression."""
    seen = (2 / FULL_REPLICATES) / (1 / replicates + 1 / FULL_REPLICATES)  # the share of the full test's information
    lean = max(deviations(level), BAND_WIDTH) * sqrt(seen) - REGRESSION_ROOM * sqrt(1 - seen)
    if found.tolerance and -found.gain + THRESHOLD_ROOM * hypot(found.gains, found.losses) / sqrt(2) < found.tolerance:
        return False
    if replicates == 1:
        return found.p_worse < NormalDist().cdf(-lean)
    return bool(found.noise) and -found.gain > lean * min(found.noise or 0, max_band / BAND_WIDTH)
