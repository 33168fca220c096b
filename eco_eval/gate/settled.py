"""Says whether more replicates could still change a verdict. While they could, `replicates: auto` adds more."""

from collections.abc import Iterator, Mapping, Sequence
from math import hypot, inf, sqrt
from statistics import NormalDist

from eco_eval.gate.baseline import USUAL_SLICE_LEVEL, regression_levels
from eco_eval.plan.plan import Plan
from eco_eval.results.comparison import Comparison, Contrast
from eco_eval.results.scorecard import Metric
from eco_eval.results.thresholds import with_their_slices
from eco_eval.spec.config import FULL_REPLICATES
from eco_eval.stats import ALPHA, BAND_WIDTH
from eco_eval.stats.better import Difference, deviations
from eco_eval.store.digest import digest

THRESHOLD_ROOM, REGRESSION_ROOM = 2.0, 1.2
"""How many standard deviations the replicates that are left may be expected to move a figure."""
MOST_SEEN_BY_RECHECKING = 0.8
"""It is what a second replicate of every case would give."""
Rechecks = Mapping[str, Difference]
"""By `recheck_key`, a difference as it was after the cases on which the baseline is flaky had been repeated."""


def unsettled(
    plan: Plan, metrics: dict[str, Metric], comparisons: Sequence[Comparison], replicates: int, rechecks: Rechecks
) -> Iterator[str]:
    """The names of the figures that are too close to call after this many replicates."""
    if replicates >= FULL_REPLICATES:
        return
    yield from plan.settings.pass_k_thresholds  # pass_k cannot be measured with fewer replicates
    yield from near_a_threshold(metrics, comparisons, replicates)
    for comparison in comparisons:
        yield from (each.name for each in contested(plan, comparison, replicates, rechecks))


def near_a_threshold(metrics: dict[str, Metric], comparisons: Sequence[Comparison], replicates: int) -> Iterator[str]:
    known = {each.name: each.found for comparison in comparisons for each in comparison.contrasts}
    for name, metric in with_their_slices(metrics) if replicates < FULL_REPLICATES else ():
        if metric.interval is None and metric.verdict in ("fail", "inconclusive"):
            yield name  # latency, cost and the like, which no look ends a run for
        elif _may_cross_threshold(metric, known.get(name), replicates):
            yield name


def contested(plan: Plan, comparison: Comparison, replicates: int, rechecks: Rechecks) -> Iterator[Contrast]:
    """The metrics and slices that lean worse by enough that the full test might find a regression."""
    levels, gated = regression_levels(comparison, plan), set(plan.gated)
    for each in comparison.contrasts:
        found = each.found
        # The share of the full test's information that is in hand.
        seen = (2 / FULL_REPLICATES) / (1 / replicates + 1 / FULL_REPLICATES)
        if replicates == 1 and rechecks and (again := rechecks.get(recheck_key(each))):
            # A true difference stays as it was, so the share rises only by as much as the repeats took out as noise.
            found, seen = again, min(seen * (_error(found) / (_error(again) or 1)) ** 2, MOST_SEEN_BY_RECHECKING)
        if each.metric not in gated or each.newest_only or _stays_within_tolerance(found):
            continue
        level, usual_level = (levels[1], USUAL_SLICE_LEVEL) if each.label else (levels[0], ALPHA)
        lean = _lean(max(deviations(level), BAND_WIDTH), seen)
        # One replicate shows no noise, so the paired test stands in for it. With more, a regression needs both.
        paired_lean = lean if replicates == 1 else _lean(deviations(usual_level), seen)
        noise = min(found.noise or 0, inf if each.label else plan.settings.max_band / BAND_WIDTH)
        if found.p_worse < NormalDist().cdf(-paired_lean) and (replicates == 1 or 0 < lean * noise < -found.gain):
            yield each


def recheck_key(contrast: Contrast) -> str:
    """It holds the first figures, so that a recheck says nothing about another baseline."""
    found = contrast.found
    return digest([contrast.name, found.baseline, found.gains, found.losses, found.tolerance])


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
        disagreement = _error(found) if found and found.cases == metric.cases else inf
        spread = min(sqrt(max(value * (top - value), 0) / metric.cases), disagreement)
    room = THRESHOLD_ROOM * spread * sqrt(1 / replicates - 1 / FULL_REPLICATES)
    return room > 0 and (metric.threshold - value if metric.lower_is_better else value - metric.threshold) < room


def _lean(needed: float, seen: float) -> float:
    """From how many standard deviations the replicates that are left might take a difference to the `needed` ones."""
    return needed * sqrt(seen) - REGRESSION_ROOM * sqrt(1 - seen)


def _stays_within_tolerance(found: Difference) -> bool:
    return bool(found.tolerance) and THRESHOLD_ROOM * _error(found) - found.gain < found.tolerance


def _error(found: Difference) -> float:
    """The standard deviation that the difference would have if all the cases that moved had moved by chance."""
    return hypot(found.gains, found.losses) / sqrt(2)
