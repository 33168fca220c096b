"""Intervals over cases: how far a golden set of this size can be trusted."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from eco_eval.stats.noise import DIGITS, Array

Z_95 = 1.959963984540054
Clusters = NDArray[np.intp]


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
