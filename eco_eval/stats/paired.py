"""Tests the difference between two systems, or two runs of one, on the same cases."""

from math import ceil, erfc, hypot, log2, sqrt
from statistics import NormalDist, fmean

import numpy as np

from eco_eval.stats import ALPHA, RULE_OF_THREE
from eco_eval.stats.better import Difference, is_really_ahead
from eco_eval.stats.noise import DIGITS, Array, Clusters, Mean, Replicates, case_means, replicates_of

Z_ALPHA, Z_POWER = 1.645, 0.842
# Divisible by the usual replicate counts, so that pass-or-fail differences land on the grid exactly.
GRID = 360
MOST_EXACT_STEPS = 2e7
# A gain needs far more evidence than a loss. Accepting it drops the earlier replicates, which would reward retrying.
ALPHA_WORSE = 0.005
ALPHA_BETTER = 0.0001
ALPHA_RECOVERED = 0.01


def paired_test(
    before: Array,
    after: Array,
    weights: Array | None = None,
    clusters: Clusters | None = None,
    *,
    lower_is_better: bool = False,
    tolerance: float = 0.0,
    sides: int = 1,
) -> Difference | None:
    """Compare two cases × replicates matrices row by row. None when no case is scored on both sides.

    With two `sides`, a false gain and a false loss share the level that each is tested at.
    """
    from scipy.special import stdtrit

    weights = np.ones(len(before)) if weights is None else weights
    differences = np.round(case_means(after) - case_means(before), DIGITS)
    both = ~np.isnan(differences)
    old, new = replicates_of(before[both], weights[both]), replicates_of(after[both], weights[both])
    if not (old and new):
        return None
    mean = Mean.of(differences, weights, clusters)
    size = len(mean.parts)
    error = sqrt(mean.variance * size / max(size - 1, 1))
    half = float(stdtrit(max(size - 1, 1), 0.975)) * error
    band = hypot(old.band, new.band)
    gains = -mean.parts if lower_is_better else mean.parts
    gain, (p_better, p_worse) = -mean.value if lower_is_better else mean.value, sign_flip(gains)
    # It allows for a rare kind of case that these happen to lack.
    margin = hypot(float(stdtrit(max(size - 1, 1), 1 - ALPHA)) * error, RULE_OF_THREE / mean.effective_size)
    return Difference(
        cases=int(both.sum()),
        baseline=Mean.of(case_means(before[both]), weights[both]).value,
        challenger=Mean.of(case_means(after[both]), weights[both]).value,
        difference=mean.value,
        band=band,
        interval=(mean.value - half, mean.value + half) if size > 1 else None,
        p_value=min(2 * p_better, 2 * p_worse, 1.0),
        p_better=min(sides * p_better, 1.0),
        p_worse=min(sides * p_worse, 1.0),
        worst_case=margin - gain,
        detectable=min(1.0, _detectable(error, max(band, tolerance), mean.effective_size)),
        improved=is_really_ahead(gain, max(band, tolerance), sides * p_better),
        lower_is_better=lower_is_better,
        noise=_noise(old, new),
        gains=sqrt(2 * (gains[gains > 0] ** 2).sum()),
        losses=sqrt(2 * (gains[gains < 0] ** 2).sum()),
        tolerance=tolerance,
    )


def sign_flip(differences: Array) -> tuple[float, float]:
    """The chances of a sum this high, and this low, if each difference were as likely to have the other sign.

    It assumes no distribution, so it holds for few cases. On pass-or-fail scores it is McNemar's exact test.
    """
    largest = np.abs(differences).max(initial=0)
    if largest < 1e-15:
        return 1.0, 1.0
    steps = np.rint(differences / largest * GRID).astype(np.int64)
    steps = steps[steps != 0]
    steps //= np.gcd.reduce(steps)
    total = int(np.abs(steps).sum())
    if len(steps) * total > MOST_EXACT_STEPS:
        # Sums lie two steps apart: one step is the continuity correction.
        scale = sqrt(2 * (steps**2).sum())
        return erfc((steps.sum() - 1) / scale) / 2, erfc((-steps.sum() - 1) / scale) / 2
    chances = np.zeros(total + 1)
    chances[0], reach = 1.0, 1
    for step in np.sort(np.abs(steps)):
        chances[:reach] /= 2
        chances[step : step + reach] += chances[:reach].copy()
        reach += step
    gained = steps[steps > 0].sum()
    return min(1.0, float(chances[gained:].sum())), min(1.0, float(chances[: gained + 1].sum()))


def _noise(old: Replicates, new: Replicates) -> float | None:
    """A side with one replicate shows no noise of its own, and is taken to have the other's."""
    if max(len(old.scores), len(new.scores)) == 1:
        return None
    largest = max(old.spread, new.spread)
    return hypot(*(side.spread / sqrt(len(side.scores)) if len(side.scores) > 1 else largest for side in (old, new)))


def _detectable(error: float, band: float, size: float) -> float:
    """A drop δ that breaks whole cases brings a variance of its own, about δ/n, so δ is a fixed point."""
    drop = ceil(log2(1 / ALPHA)) / size  # fewer broken cases can never be significant
    for _ in range(20):
        spread = sqrt(error**2 + drop * max(1 - drop, 0) / size)
        drop = max(drop, max(Z_ALPHA * spread, band) + Z_POWER * error)
    return drop


def has_changed(earlier: Array, latest: Array, weights: Array) -> bool:
    """Whether the score moved by more than replicates explain. Higher is better in both matrices."""
    differences = case_means(latest) - case_means(earlier)
    both = ~np.isnan(differences)
    old, new = replicates_of(earlier[both], weights[both]), replicates_of(latest[both], weights[both])
    if not (old and new) or not (shift := round(fmean(new.scores) - fmean(old.scores), DIGITS)):
        return False
    alpha = ALPHA_BETTER if shift > 0 else ALPHA_WORSE
    degrees = [len(side.scores) - 1 for side in (old, new)]
    # One replicate shows no noise of its own, and the earlier ones may agree by luck, so the cases are tested instead.
    if not any(degrees) or (shift > 0 and not degrees[1]):
        return min(sign_flip(differences[both] * weights[both])) <= alpha
    spread = sqrt((degrees[0] * old.spread**2 + degrees[1] * new.spread**2) / sum(degrees))
    return abs(shift) > NormalDist().inv_cdf(1 - alpha) * spread * sqrt(1 / len(old.scores) + 1 / len(new.scores))


def has_recovered(earlier: Array, latest: Array) -> bool:
    """Whether fewer calls fail (a 1 in the matrices) than chance explains.

    It counts calls, since an outage also widens the replicates' spread, and would hide in it.
    """
    from scipy.special import bdtr

    failures, share = int(earlier.sum() + latest.sum()), latest.size / (earlier.size + latest.size)
    return bool(bdtr(int(latest.sum()), failures, share) <= ALPHA_RECOVERED)
