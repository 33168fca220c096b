"""Is the mean of some scores really below a threshold, or below that of other scores? Scores run from 0 to 1.

A small sample may have missed the rare scores that would lift its mean. So, as in Gaffke's bound, each test adds one
perfect score, and spreads the weights at random. For pass-or-fail scores that is the exact binomial test.
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple


class ScoreSample(NamedTuple):
    size: int
    mean: float
    variance: float


def pooled(samples: Sequence[ScoreSample]) -> ScoreSample:
    size = sum(each.size for each in samples)
    mean = sum(each.size * each.mean for each in samples) / size
    return ScoreSample(
        size, mean, sum(each.size * (each.variance + (each.mean - mean) ** 2) for each in samples) / size
    )


def shortfall_p_value(sample: ScoreSample, threshold: float) -> float:
    from scipy.special import betainc

    mean, variance = _mean_with(sample, 1)
    if sample.mean >= threshold or variance <= 0:
        return 1.0
    weight = mean * (1 - mean) / variance - 1
    return float(betainc((1 - mean) * weight, mean * weight, 1 - threshold))


def drop_p_value(before: Sequence[ScoreSample], after: Sequence[ScoreSample]) -> float:
    """Each side has a sample for each of its days. What `before` varies from day to day counts as noise on both."""
    from scipy.special import stdtr

    (old, old_variance), (new, new_variance) = _mean_with(pooled(before), 0), _mean_with(pooled(after), 1)
    sampling = old_variance + new_variance
    days = _variance_between(before) * (_concentration(before) + _concentration(after))
    # Welch's degrees of freedom, since the days' variance is estimated from only a few.
    unsure = new_variance**2 / pooled(after).size + old_variance**2 / pooled(before).size
    unsure += days**2 / max(len(before) - 1, 1)
    if not unsure:
        return 1.0
    return float(stdtr((sampling + days) ** 2 / unsure, (new - old) / sqrt(sampling + days)))


def _mean_with(sample: ScoreSample, unseen: float) -> tuple[float, float]:
    """The mean with one more score, and that mean's variance."""
    whole = pooled([sample, ScoreSample(1, unseen, 0)])
    return whole.mean, whole.variance / (whole.size + 1)


def _concentration(days: Sequence[ScoreSample]) -> float:
    return sum(day.size**2 for day in days) / sum(day.size for day in days) ** 2


def _variance_between(days: Sequence[ScoreSample]) -> float:
    if len(days) < 2:
        return 0.0
    whole = pooled(days)
    between = sum(day.size * (day.mean - whole.mean) ** 2 for day in days)
    return max(between - (len(days) - 1) * whole.variance, 0) / (whole.size * (1 - _concentration(days)))
