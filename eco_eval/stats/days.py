"""Is a window further from the reference than sampling and the reference's own day-to-day spread explain?

A row is a vector: an embedding, the bin that a score falls in, or a single 0 or 1. The tests of rates, amounts and
volume are here too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import asin, erfc, log, sqrt

import numpy as np

from eco_eval.stats.noise import Array

FEWEST_DAYS = 5
FEWEST_ROWS_A_DAY = 10
DIFFER_ALONG_SHIFT = 0.15
DIFFER_OVERALL = 0.01
LIKE_DIRECTIONS = 3
"""Days that differ along the shift are taken to differ as much along a few other directions."""
WORKING_LEVEL = 0.002
"""About the p-value at which a monitor trips."""
WORTH_CONFIRMING = 0.1
COMMON_FROM = 1000
"""With this many events expected on each side, the exact test adds nothing."""
TAIL = 0.95
LEAST_VOLUME_SPREAD = 0.15
"""Days' counts are taken to differ by this share at least, since a short reference can look steadier than it is."""
LEAST_VOLUME_FREEDOM = 10


@dataclass(frozen=True)
class DailySums:
    """The sum and the number of each day's rows."""

    sums: Array
    sizes: Array

    @classmethod
    def of(cls, rows: Array, days: Array) -> "DailySums":
        if len(days) and days.min() == days.max():
            return cls(np.reshape(rows.sum(0, dtype=float), (1, -1)), np.array([len(rows)], float))
        labels, sizes = np.unique(days, return_counts=True)
        sums = [rows[days == label].sum(0, dtype=float) for label in labels]
        return cls(np.reshape(sums, (len(labels), -1)), sizes.astype(float))

    @property
    def size(self) -> float:
        return float(self.sizes.sum())

    @property
    def mean(self) -> Array:
        return self.sums.sum(0) / self.size

    @property
    def concentration(self) -> float:
        """1 for a single day, 1/7 for seven equal ones."""
        return float(((self.sizes / self.size) ** 2).sum())


def shift_p_value(reference: DailySums, window: DailySums, covariance: Array, wander: float = 0) -> float:
    """The p-value of the squared distance between the two means. `covariance` is that of both sides' single rows.

    Days are taken to differ by at least `wander` times the rows' variance, in the directions where rows vary most.
    """
    spectrum = np.maximum(np.linalg.eigvalsh(covariance)[::-1], 0)
    shift, sampling = window.mean - reference.mean, 1 / reference.size + 1 / window.size
    if (squared := float(shift @ shift)) <= 1e-12:
        return 1.0
    # Shuffling rows between the sides leaves their total variance as it is, so that part is no noise. The rows span
    # `free` directions, and those past the spectrum's end have none of it. This matters for few rows of many numbers.
    free, excess = int(reference.size + window.size) - 1, squared - spectrum.sum() * sampling
    weights = (np.append(spectrum[:free], 0) - spectrum.sum() / free) * sampling
    repeats = np.append(np.ones(len(weights) - 1), free - len(weights) + 1)
    # Part of the shift is noise. Lean towards where rows vary, as days do, and lengthen it for what noise remains.
    along = covariance @ (covariance @ shift)
    along /= max(float(np.linalg.norm(along)), 1e-300) * (sqrt(max(excess / squared, 0.25)) if len(shift) > 1 else 1)
    p_values = []
    widest = spectrum[:LIKE_DIRECTIONS]
    least = wander * float(widest.sum()), len(widest)
    for variance, directions in [least, *_spreads(reference, covariance, spectrum, along)]:
        added = variance / directions * (reference.concentration + window.concentration)
        widened = weights + added * (np.arange(len(weights)) < directions)
        p_values.append(quadratic_tail(excess, widened[repeats > 0], repeats[repeats > 0]))
    return max(p_values)


def quadratic_tail(observed: float, weights: Array, repeats: Array) -> float:
    """The chance that a weighted sum of squared normals reaches `observed`, by the saddlepoint approximation."""
    if not weights.max() > 1e-18:
        return 1.0
    observed, weights = observed / weights.max(), weights / weights.max()
    low, high = 0.5 / min(weights.min(), -1e-9), 0.5
    for _ in range(90):
        point = (low + high) / 2
        low, high = (point, high) if repeats @ (weights / (1 - 2 * point * weights)) < observed else (low, point)
    point = low if low > 0 else high
    root = np.sign(point) * sqrt(max(2 * point * observed + repeats @ np.log1p(-2 * point * weights), 0))
    if abs(root) < 1e-3:  # the formula is 0/0 at the mean
        return 0.5
    slope = point * sqrt(2 * repeats @ (weights / (1 - 2 * point * weights)) ** 2)
    return erfc((root + log(slope / root) / root) / sqrt(2)) / 2


def _spreads(reference: DailySums, covariance: Array, spectrum: Array, shift: Array) -> Iterator[tuple[float, int]]:
    """Estimates of the variance of the days' true means, each with the number of directions that it lies in.

    A spread counts only if the days differ significantly: one that is only noise would hide real drift.
    """
    from scipy.special import chdtrc

    full = reference.sizes >= FEWEST_ROWS_A_DAY
    if (free := int(full.sum()) - 1) < FEWEST_DAYS - 1:
        return
    days = DailySums(reference.sums[full], reference.sizes[full])
    typical_day = days.size * (1 - days.concentration) / free
    deviations = (days.sums / days.sizes[:, None] - days.mean) * np.sqrt(days.sizes)[:, None]

    # Along the shift itself a slight spread shows, such as a weekend's, that the noise of all directions would drown.
    between, within = ((deviations @ shift) ** 2).sum() / free, shift @ covariance @ shift
    if within > 0 and chdtrc(free, free * between / within) < DIFFER_ALONG_SHIFT:
        directions = min(LIKE_DIRECTIONS, len(spectrum))
        yield directions * (between - within) / typical_day * _doubt(1, free), directions

    products = deviations @ deviations.T
    if quadratic_tail(float(products.trace()), spectrum, np.full(len(spectrum), float(free))) < DIFFER_OVERALL:
        excess = max(products.trace() / free - spectrum.sum(), 0)
        # The trace of the excess covariance's square, from products of different days.
        square = (products[~np.eye(free + 1, dtype=bool)] ** 2).mean() + (spectrum**2).sum()
        square -= 2 * ((deviations @ covariance) * deviations).sum() / free
        directions = int(np.clip(excess**2 / max(square, 1e-30), 1, min(free, len(spectrum))))
        yield excess / typical_day * _doubt(directions, free), directions


def _doubt(directions: int, free: int) -> float:
    """A spread is itself estimated, so it is widened as an F test would."""
    from scipy.special import chdtri, fdtri

    return float(
        directions * fdtri(directions, directions * free, 1 - WORKING_LEVEL) / chdtri(directions, WORKING_LEVEL)
    )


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
    from scipy.special import gammaln, softmax  # importing scipy.stats would take a quarter of a day's check

    hits = hits_before + hits_after
    after = np.arange(max(hits - rows_before, 0), min(hits, rows_after) + 1)
    cells = np.array([after, rows_after - after, hits - after, rows_before - hits + after])
    return min(float(softmax(-gammaln(cells + 1).sum(0))[after >= hits_after].sum()), 1.0)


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
