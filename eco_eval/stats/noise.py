"""How much a score moves when the same cases are run again.

Scores come as a cases × replicates matrix, with NaN where there is none, and one weight for each case.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from eco_eval.stats import BAND_WIDTH

Array = NDArray[np.float64]
# Results are rounded, because rounding errors in a sum could put 0.9 below a threshold of 0.9.
DIGITS = 12


@dataclass(frozen=True)
class Replicates:
    """One score over all cases for each replicate, and the standard deviation of one such score."""

    scores: list[float]
    spread: float

    @property
    def median(self) -> float:
        return round(float(np.median(self.scores)), DIGITS)

    @property
    def band(self) -> float:
        return round(BAND_WIDTH * self.spread / sqrt(len(self.scores)), DIGITS)


def replicates_of(values: Array, weights: Array) -> Replicates | None:
    """The score of each replicate and their spread, or None when nothing was scored."""
    scored = ~np.isnan(values)
    totals = (scored * weights[:, None]).sum(axis=0)
    if not totals.any():
        return None
    scores = np.nansum(values * weights[:, None], axis=0)[totals > 0] / totals[totals > 0]
    counts = scored.sum(axis=1)
    variances = np.nansum((values - case_means(values)[:, None]) ** 2, axis=1) / np.maximum(counts - 1, 1)
    # A few replicates can agree by luck; the cases' own variances cannot, so the larger estimate is used.
    from_cases = sqrt((weights**2 * variances).sum()) / weights[counts > 0].sum()
    return Replicates(np.round(scores, DIGITS).tolist(), max(spread_of(scores), float(from_cases)))


def spread_of(scores: Array) -> float:
    return float(scores.std(ddof=1)) if len(scores) > 1 else 0.0


def case_means(values: Array) -> Array:
    """Each case's mean over its scored replicates; NaN where it has none."""
    counts = (~np.isnan(values)).sum(axis=1)
    return np.where(counts > 0, np.nansum(values, axis=1) / np.maximum(counts, 1), np.nan)
