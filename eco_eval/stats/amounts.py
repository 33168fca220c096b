"""Has an amount such as latency or cost risen, and has the number of requests fallen?"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from eco_eval.stats.days import DailySums, shift_p_value
from eco_eval.stats.noise import Array
from eco_eval.stats.rates import rate_change

TAIL = 0.95
LEAST_VOLUME_SPREAD = 0.15
"""Days' counts are taken to differ by this share at least, since a short reference can look steadier than it is."""
LEAST_VOLUME_FREEDOM = 10


@dataclass(frozen=True)
class Rise:
    factor: float
    """The largest of the ratios of the two sides' means, medians and 95th percentiles."""
    p_value: float


def amount_rise(reference: Array, window: Array, reference_days: Array, window_days: Array) -> Rise:
    """One test looks at the typical request, and one at the tail, where a few requests can cost as much as the rest."""
    old, new = (np.array([side.mean(dtype=float), *np.quantile(side, [0.5, TAIL])]) for side in (reference, window))
    near_zero = max(old[0] or new[0], 1e-30) / 100
    before, after = np.log(reference + near_zero), np.log(window + near_zero)
    sums = DailySums.of(before[:, None], reference_days), DailySums.of(after[:, None], window_days)
    variance = (before.var(dtype=float) * len(before) + after.var(dtype=float) * len(after)) / (
        len(before) + len(after)
    )
    typical = shift_p_value(*sums, np.array([[max(variance, 1e-9)]])) / 2 if sums[1].mean > sums[0].mean else 1
    tail = rate_change(reference > old[2], window > old[2], reference_days, window_days, rise=True).p_value
    return Rise(float(((new + near_zero) / (old + near_zero)).max()), min(2 * typical, 2 * tail, 1.0))


def volume_spread(groups: list[list[float]]) -> float:
    """How far the logarithm of a day's count strays from that of days like it. Holidays and outages barely move it."""
    logs = [np.log(np.array(group) + 0.5) for group in groups if len(group) > 1]
    strays = [abs(each - np.median(group)) for group in logs for each in group]
    return max(1.4826 * float(np.median(strays or [0])), LEAST_VOLUME_SPREAD)


def volume_fall_p_value(count: int, expected: float, spread: float, days: int) -> float:
    """The chance of so few requests, where `expected` comes from `days` days. Small counts also vary by chance."""
    from scipy.special import pdtr, stdtr

    fall = log((count + 0.5) / (expected + 0.5)) / (spread * sqrt(1 + 1 / days))
    return float(max(stdtr(max(days, LEAST_VOLUME_FREEDOM), fall), pdtr(count, expected)))
