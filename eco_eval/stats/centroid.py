"""Have the queries moved? Two tests on their embeddings answer that.

The centroid shows a changed mix of topics. That mix wanders from day to day, and the wandering would hide a new topic,
so a second test counts the queries that are unlike every query of the reference.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from eco_eval.stats.days import DailySums, shift_p_value
from eco_eval.stats.noise import Array
from eco_eval.stats.rates import RateChange, rate_change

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
    """Each row is a vector of unit length, with the day that it is from."""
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
