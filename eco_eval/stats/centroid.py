"""Has the centroid of some embeddings moved?"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from eco_eval.stats.days import DailySums, shift_p_value
from eco_eval.stats.noise import Array

RIDGE = 2
"""In mean variances. Directions with less variance than this are not stretched much further."""


@dataclass(frozen=True)
class CentroidShift:
    distance: float
    """One minus the centroids' cosine."""
    effect: float
    """How far it moved, less sampling noise, as a share of a typical query's distance from the centroid.

    Unlike `distance`, it means much the same for every embedding model and window size.
    """
    p_value: float


def centroid_shift(reference: Array, window: Array, reference_days: Array, window_days: Array) -> CentroidShift:
    """Each row is a vector of unit length, with the day that it is from."""
    old, new = reference.mean(0, dtype=float), window.mean(0, dtype=float)
    distance = max(1 - float(old @ new / max(np.linalg.norm(old) * np.linalg.norm(new), 1e-300)), 0.0)
    rows = np.concatenate([reference, window])
    if np.ptp(rows, axis=0).max() < 1e-5:
        return CentroidShift(distance, 0.0, 1.0)
    rows = _evened(rows)
    covariance = (rows.T @ rows).astype(float) / (len(rows) - 1)
    before, after = (
        DailySums.of(rows[: len(reference)], reference_days),
        DailySums.of(rows[len(reference) :], window_days),
    )
    excess = ((after.mean - before.mean) ** 2).sum() / covariance.trace() - 1 / before.size - 1 / after.size
    return CentroidShift(distance, sqrt(max(excess, 0)), shift_p_value(before, after, covariance))


def _evened(rows: Array) -> Array:
    """Shrink the directions in which queries differ anyway.

    The mix of known topics wobbles along those, and would drown a new topic, which lies along the quiet ones.
    Both sides are treated as one, so this favours neither.
    """
    rows = rows - rows.mean(0, dtype=float).astype(rows.dtype)
    count, width = rows.shape
    if count < width:  # the same rows, in the fewer directions that they span: the work below is cubic in those
        rows = np.transpose(np.linalg.qr(rows.T, mode="r"))
    variances, directions = np.linalg.eigh((rows.T @ rows).astype(float))
    # The fewer the rows, the less is known of the variances.
    ridge = RIDGE * variances.sum() / width * (1 + 4 * width / count)
    rows = rows @ (directions / np.sqrt(variances + ridge)).astype(rows.dtype)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    return rows - rows.mean(0, dtype=float).astype(rows.dtype)
