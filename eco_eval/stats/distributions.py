"""Has the distribution of the queries' embeddings, or of a number, moved?"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from eco_eval.stats.days import DailySums, RateChange, rate_change, shift_p_value
from eco_eval.stats.noise import Array

FEWEST_FOR_CENTROID = 20
LEAST_WANDER = 1 / 400
"""Topics' shares are taken to wander by about two points a day, which the reference's sample is too small to show."""
UNFAMILIAR_SHARE = 0.07
"""A query is unfamiliar when it is further from its nearest neighbour than all but this share of the reference."""
REWORDING = 0.25
"""Nearer than this share of the distance between two random queries, a query only rewords its neighbour."""
MOST_COMPARED = 3000
"""Every query is compared with every other, so larger samples are thinned to this size."""
BLOCK = 500
CENTROID_SHARE = 0.2
"""The centroid's share of the false alarms. The rest go to the test for unfamiliar queries."""
USUAL_BINS = 10
ROWS_A_BIN = 10
SMOOTHING = 0.5
"""Added to every count, so that an empty bin does not make the index infinite."""
CHI_SQUARE_FROM = 20
"""With fewer rows expected in a bin, the tail is simulated."""
PERMUTATIONS = 50_000


@dataclass(frozen=True)
class CentroidShift:
    distance: float
    """One minus the centroids' cosine."""
    effect: float
    """How far the centroid moved, less sampling noise, as a share of a typical query's distance from it.

    Unlike `distance`, it means much the same for every embedding model and window size.
    """
    p_value: float
    """Of both tests together."""
    unfamiliar: RateChange


def centroid_shift(reference: Array, window: Array, reference_days: Array, window_days: Array) -> CentroidShift:
    """Each row is a vector of unit length, with the day that it is from.

    The centroid shows a changed mix of topics. That mix wanders from day to day, which would hide a new topic, so a
    second test counts the queries that are unlike every query of the reference.
    """
    old, new = reference.mean(0, dtype=float), window.mean(0, dtype=float)
    distance = max(1 - float(old @ new / max(np.linalg.norm(old) * np.linalg.norm(new), 1e-300)), 0.0)
    unfamiliar = _unfamiliar(*map(_thinned, (reference, window, reference_days, window_days)))
    rows = np.concatenate([reference, window])
    if np.ptp(rows, axis=0).max() < 1e-5:
        return CentroidShift(distance, 0.0, 1.0, unfamiliar)
    rows -= rows.mean(0, dtype=float).astype(rows.dtype)
    if len(rows) < rows.shape[1]:  # the same rows, in the fewer directions that they span: the test is cubic in those
        rows = np.transpose(np.linalg.qr(rows.T, mode="r"))
    covariance = (rows.T @ rows).astype(float) / (len(rows) - 1)
    before = DailySums.of(rows[: len(reference)], reference_days)
    after = DailySums.of(rows[len(reference) :], window_days)
    excess = ((after.mean - before.mean) ** 2).sum() / covariance.trace() - 1 / before.size - 1 / after.size
    moved = shift_p_value(before, after, covariance, LEAST_WANDER) if len(window) >= FEWEST_FOR_CENTROID else 1.0
    p_value = min(moved / CENTROID_SHARE, unfamiliar.p_value / (1 - CENTROID_SHARE), 1.0)
    return CentroidShift(distance, sqrt(max(excess, 0)), p_value, unfamiliar)


def _unfamiliar(reference: Array, window: Array, reference_days: Array, window_days: Array) -> RateChange:
    """The window is compared with other days than its own, so each day of the reference is too, where it can be."""
    has_other_days = np.unique(reference_days, return_counts=True)[1].max() <= 2 * len(reference) / 3
    groups = reference_days if has_other_days else np.arange(len(reference), dtype=float)
    before, after = _nearest(reference, reference, groups), _nearest(window, reference)
    between_any_two = 1 - float((reference.mean(0, dtype=float) ** 2).sum())
    far = max(float(np.quantile(before, 1 - UNFAMILIAR_SHARE)), REWORDING * between_any_two) + 1e-4
    return rate_change(
        (before > far).astype(float), (after > far).astype(float), reference_days, window_days, rise=True
    )


def _nearest(rows: Array, others: Array, groups: Array | None = None) -> Array:
    """Each row's cosine distance from the nearest of `others`. With `groups`, its own group is left out."""
    distances = []
    for start in range(0, len(rows), BLOCK):
        similarities = rows[start : start + BLOCK] @ others.T
        if groups is not None:
            similarities[groups[start : start + BLOCK, None] == groups] = -1
        distances.append(1 - similarities.max(1))
    return np.concatenate(distances)


def _thinned(rows: Array) -> Array:
    return rows if len(rows) <= MOST_COMPARED else rows[np.arange(MOST_COMPARED) * len(rows) // MOST_COMPARED]


@dataclass(frozen=True)
class Psi:
    """The population stability index, with a test that is also valid for small samples."""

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
