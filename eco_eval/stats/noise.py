"""How far a score can be trusted: how much it moves in a rerun, and its interval over a golden set of this size.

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
Z_95 = 1.959963984540054
Clusters = NDArray[np.intp]
LARGEST_K = 100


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


def wilson(share: float, size: float) -> tuple[float, float]:
    """The 95% interval of a share of `size` trials. It has width even at 0 and 1."""
    shrink = Z_95**2 / size
    centre = (share + shrink / 2) / (1 + shrink)
    half = Z_95 * sqrt(max(share * (1 - share), 0) / size + shrink / (4 * size)) / (1 + shrink)
    return max(0.0, round(centre - half, DIGITS)), min(1.0, round(centre + half, DIGITS))


@dataclass(frozen=True)
class Mean:
    """A weighted mean, as the sum of one part for each independent cluster of cases."""

    parts: Array
    shares: Array
    """Each cluster's share of the total weight."""

    @classmethod
    def of(cls, values: Array, weights: Array, clusters: Clusters | None = None) -> "Mean":
        """NaN values are left out; at least one must be a number."""
        known = ~np.isnan(values)
        shares = weights[known] / weights[known].sum()
        if clusters is None:
            return cls(shares * values[known], shares)
        _, members = np.unique(clusters[known], return_inverse=True)
        return cls(
            np.bincount(members, shares * values[known]).astype(float), np.bincount(members, shares).astype(float)
        )

    @property
    def value(self) -> float:
        return round(float(self.parts.sum()), DIGITS)

    @property
    def variance(self) -> float:
        """Of the mean, without the small-sample correction."""
        return float(((self.parts - self.shares * self.parts.sum()) ** 2).sum())

    @property
    def effective_size(self) -> float:
        """How many equally weighted clusters these are worth."""
        return float(1 / (self.shares**2).sum())


def share_interval(mean: Mean) -> tuple[float, float]:
    """Wilson's interval, at the number of pass-or-fail trials that would have this mean's variance."""
    most_variance = mean.value * (1 - mean.value)
    varies = mean.variance > 1e-20 and most_variance > 0
    low, high = wilson(mean.value, most_variance / mean.variance if varies else mean.effective_size)
    # A few scores that barely differ say nothing of a kind of case that was not drawn, which may score 0 or 1.
    _, unseen = wilson(0, mean.effective_size)
    return min(low, mean.value * (1 - unseen)), max(high, mean.value + unseen * (1 - mean.value))


def pass_k(passes: Array, weights: Array) -> dict[str, float]:
    """For each k, the chance that k replicates of a case all pass. `passes` is 1, 0 or NaN, by case and replicate.

    With c passes in n tries that is C(c, k) / C(n, k), which is unbiased, unlike (c / n) ** k.
    """
    tried, passed = (~np.isnan(passes)).sum(axis=1), np.nansum(passes, axis=1)
    chance, found = np.ones(len(passes)), {}
    for k in range(1, min(tried.max(initial=0), LARGEST_K) + 1):
        counted = tried >= k
        chance[counted] *= np.maximum(passed[counted] - k + 1, 0) / (tried[counted] - k + 1)
        if weights[counted].any():
            found[str(k)] = float(np.average(chance[counted], weights=weights[counted]))
    return found
