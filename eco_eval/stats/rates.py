"""Tests whether a rate, such as that of thumbs-down, has changed."""

from dataclasses import dataclass
from math import asin, sqrt

import numpy as np

from eco_eval.stats.days import DailySums, shift_p_value
from eco_eval.stats.noise import Array

WORTH_CONFIRMING = 0.1
COMMON_FROM = 1000
"""With this many events expected on each side, the exact test adds nothing."""


@dataclass(frozen=True)
class RateChange:
    reference: float
    window: float
    p_value: float

    @property
    def effect(self) -> float:
        """Cohen's h. It is 0.1 from 1% to 2.2%, from 5% to 7.4%, and from 50% to 55%."""
        return 2 * abs(asin(sqrt(self.window)) - asin(sqrt(self.reference)))


def rate_change(reference: Array, window: Array, reference_days: Array, window_days: Array, rise: bool) -> RateChange:
    """Each row is 0 or 1. With `rise`, a fall is no change."""
    before, after = DailySums.of(reference, reference_days), DailySums.of(window, window_days)
    hits, rows = int(before.sums.sum() + after.sums.sum()), len(reference) + len(window)
    old, new = float(before.mean[0]), float(after.mean[0])
    if old == new:
        return RateChange(old, new, 1.0)
    share = hits / rows
    p_value = shift_p_value(before, after, np.array([[share * (1 - share)]]))
    if rise:
        p_value = p_value / 2 if new > old else 1 - p_value / 2
    # That test allows for days that differ. For rare events the exact test must agree with it.
    if p_value < WORTH_CONFIRMING and min(share, 1 - share) * min(len(reference), len(window)) < COMMON_FROM:
        lower, higher = sorted((before, after), key=lambda side: side.mean[0])
        exact = rise_p_value(int(lower.sums.sum()), int(lower.size), int(higher.sums.sum()), int(higher.size))
        p_value = max(p_value, exact if rise else 2 * exact)
    return RateChange(old, new, min(p_value, 1.0))


def rise_p_value(hits_before: int, rows_before: int, hits_after: int, rows_after: int) -> float:
    """Fisher's exact test of whether the share of hits has risen."""
    from scipy.stats import hypergeom

    return float(hypergeom.sf(hits_after - 1, rows_before + rows_after, hits_before + hits_after, rows_after))
