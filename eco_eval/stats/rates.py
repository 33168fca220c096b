"""Has a rate changed?"""

from dataclasses import dataclass
from math import asin, sqrt

import numpy as np

from eco_eval.stats.days import DailySums, shift_p_value
from eco_eval.stats.noise import Array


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
    counts = (int(before.sums.sum()), len(reference)), (int(after.sums.sum()), len(window))
    above, below = rise_p_value(*counts[0], *counts[1]), rise_p_value(*counts[1], *counts[0])
    # The exact test holds for rare events, and the other for days that differ: both must agree.
    over_days = shift_p_value(before, after, np.array([[hits / rows * (1 - hits / rows)]]))
    p_value = max(above, over_days / 2) if rise else max(2 * min(below, above), over_days)
    return RateChange(old, new, min(p_value, 1.0))


def rise_p_value(hits_before: int, rows_before: int, hits_after: int, rows_after: int) -> float:
    """Fisher's exact test of whether the share of hits has risen."""
    from scipy.stats import hypergeom

    return float(hypergeom.sf(hits_after - 1, rows_before + rows_after, hits_before + hits_after, rows_after))
