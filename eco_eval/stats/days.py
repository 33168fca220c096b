"""Is a window further from the reference than sampling and the reference's own day-to-day spread explain?

A row is a vector: an embedding, the bin that a score falls in, or a single 0 or 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import erfc, log, sqrt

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
