"""Is a window further from the reference than sampling and the reference's own day-to-day spread explain?

A row is a vector: an embedding, the bin that a score falls in, or a single 0 or 1.
"""

from dataclasses import dataclass
from math import erfc, log, sqrt

import numpy as np

from eco_eval.stats.noise import Array

FEWEST_DAYS = 5
FEWEST_ROWS_A_DAY = 10
SPREAD_IS_REAL = 0.05
"""Days count as different below this p-value. A spread that is only noise would hide real drift."""
WORKING_LEVEL = 0.002
"""About the p-value at which a monitor trips."""


@dataclass(frozen=True)
class Days:
    """The sum and the number of each day's rows."""

    sums: Array
    sizes: Array

    @classmethod
    def of(cls, rows: Array, days: Array) -> "Days":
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


def shift_p_value(reference: Days, window: Days, covariance: Array) -> float:
    """Of the squared distance between the two means. `covariance` is that of single rows."""
    spectrum = np.maximum(np.linalg.eigvalsh(covariance)[::-1], 0)
    weights = spectrum * (1 / reference.size + 1 / window.size)
    variance, directions = _spread(reference, covariance, spectrum)
    weights[:directions] += variance / directions * (reference.concentration + window.concentration)
    return quadratic_tail(float(((window.mean - reference.mean) ** 2).sum()), weights)


def quadratic_tail(observed: float, weights: Array) -> float:
    """The chance that a weighted sum of squared normals reaches `observed`, by the saddlepoint approximation."""
    if observed <= 1e-12 or not weights.max() > 0:
        return float(observed <= 1e-12)
    observed, weights = observed / weights.max(), weights / weights.max()
    low, high = -len(weights) / observed, 0.5
    for _ in range(100):
        point = (low + high) / 2
        low, high = (point, high) if (weights / (1 - 2 * point * weights)).sum() < observed else (low, point)
    root = np.sign(low) * sqrt(max(2 * low * observed + np.log1p(-2 * low * weights).sum(), 0))
    if abs(root) < 1e-3:  # the formula is 0/0 at the mean
        return 0.5
    slope = low * sqrt(2 * ((weights / (1 - 2 * low * weights)) ** 2).sum())
    return erfc((root + log(slope / root) / root) / sqrt(2)) / 2


def _spread(reference: Days, covariance: Array, spectrum: Array) -> tuple[float, int]:
    """The variance of the days' true means, and the number of directions that it lies in."""
    from scipy.special import chdtri, fdtri

    full = reference.sizes >= FEWEST_ROWS_A_DAY
    if (count := int(full.sum())) < FEWEST_DAYS:
        return 0, 1
    days = Days(reference.sums[full], reference.sizes[full])
    deviations = (days.sums / days.sizes[:, None] - days.mean) * np.sqrt(days.sizes)[:, None]
    products = deviations @ deviations.T
    if quadratic_tail(float(products.trace()), np.tile(spectrum, count - 1)) > SPREAD_IS_REAL:
        return 0, 1
    excess = max(products.trace() / (count - 1) - spectrum.sum(), 0)
    # The trace of the excess covariance's square, from products of different days.
    square = (
        (products[~np.eye(count, dtype=bool)] ** 2).mean()
        - 2 * ((deviations @ covariance) * deviations).sum() / (count - 1)
        + (spectrum**2).sum()
    )
    directions = int(np.clip(excess**2 / max(square, 1e-300), 1, min(count - 1, len(spectrum))))
    # The spread is itself estimated: widen it as an F test would.
    doubt = fdtri(directions, directions * (count - 1), 1 - WORKING_LEVEL) * directions
    doubt /= chdtri(directions, WORKING_LEVEL)
    typical_day = days.size * (1 - days.concentration) / (count - 1)
    return float(doubt * excess / typical_day), directions
