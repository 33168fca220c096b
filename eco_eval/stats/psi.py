"""The population stability index (PSI), with a test that is also valid for small samples."""

from dataclasses import dataclass

import numpy as np

from eco_eval.stats.days import DailySums, shift_p_value
from eco_eval.stats.noise import Array

USUAL_BINS = 10
ROWS_A_BIN = 10
SMOOTHING = 0.5
"""Added to every count, so that an empty bin does not make the index infinite."""
CHI_SQUARE_FROM = 20
"""With fewer rows expected in a bin, the tail is simulated."""
PERMUTATIONS = 50_000


@dataclass(frozen=True)
class Psi:
    edges: Array
    """Bin i runs from `edges[i]` up to `edges[i + 1]`. The first and the last edge are infinite."""
    reference: Array
    """Counts by bin."""
    window: Array
    p_value: float

    @property
    def parts(self) -> Array:
        return psi_parts(self.reference, self.window)

    @property
    def value(self) -> float:
        return float(self.parts.sum())

    @property
    def effect(self) -> float:
        """The index, less what sampling alone adds to it."""
        noise = (len(self.window) - 1) * (1 / self.reference.sum() + 1 / self.window.sum())
        return max(self.value - float(noise), 0.0)


def psi_parts(reference: Array, window: Array) -> Array:
    """Each bin's part of the index, from counts."""
    before, after = ((side + SMOOTHING) / (side + SMOOTHING).sum() for side in (reference, window))
    return (after - before) * np.log(after / before)


def psi(reference: Array, window: Array, reference_days: Array, window_days: Array, bins: int | None = None) -> Psi:
    """Bins are quantiles of the reference alone. By default there are as many as the thinner side can fill."""
    bins = bins or int(np.clip(min(len(reference), len(window)) // ROWS_A_BIN, 2, USUAL_BINS))
    edges = _edges(np.sort(reference), bins)
    before, after = _count(reference, reference_days, edges), _count(window, window_days, edges)
    used = before.sum(0) + after.sum(0) > 0
    before, after = before[:, used], after[:, used]
    edges = np.concatenate([[-np.inf], edges[:-1][used][1:], [np.inf]])
    return Psi(edges, before.sum(0), after.sum(0), _p_value(before, after))


def _edges(ordered: Array, bins: int) -> Array:
    quantiles = ordered[np.arange(bins + 1) * len(ordered) // bins - (np.arange(bins + 1) == bins)]
    # A value that fills a quantile by itself gets a bin of its own, or a constant could move unseen.
    ties = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    return np.unique(np.concatenate([[-np.inf, np.inf], quantiles[1:-1], ties, np.nextafter(ties, np.inf)]))


def _count(values: Array, days: Array, edges: Array) -> Array:
    """A row of counts for each day."""
    if days.min() == days.max():
        return np.diff(np.searchsorted(np.sort(values), edges))[None]
    return np.concatenate([_count(values[days == day], days[:1], edges) for day in np.unique(days)])


def _p_value(before: Array, after: Array) -> float:
    pooled, size = before.sum(0) + after.sum(0), int(after.sum())
    shares = pooled / pooled.sum()
    # Scaled so, the squared distance between the two sides is Pearson's chi-square.
    reference, window = (DailySums(counts / np.sqrt(shares), counts.sum(1).astype(float)) for counts in (before, after))
    p_value = shift_p_value(reference, window, np.eye(len(shares)) - np.sqrt(np.outer(shares, shares)))
    if p_value > 0.05 or shares.min() * min(size, before.sum()) >= CHI_SQUARE_FROM:
        return p_value
    drawn = np.random.default_rng(0).multivariate_hypergeometric(pooled, size, PERMUTATIONS)
    distances = ((np.vstack([after.sum(0), drawn]) - size * shares) ** 2 / shares).sum(1)
    as_far = (distances >= distances[0] * (1 - 1e-9)).sum()
    return max(p_value, float(as_far / len(distances))) if as_far > 1 else p_value
