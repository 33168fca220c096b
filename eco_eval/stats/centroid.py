"""Has the centroid of some embeddings moved?"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from eco_eval.stats.days import Days, shift_p_value
from eco_eval.stats.noise import Array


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
    before, after = Days.of(reference, reference_days), Days.of(window, window_days)
    centre = (before.sums.sum(0) + after.sums.sum(0)) / (rows := before.size + after.size)
    centred = np.concatenate([reference, window]) - centre.astype(reference.dtype)
    covariance = (centred.T @ centred).astype(float) / (rows - 1)
    squared, variance = float(((after.mean - before.mean) ** 2).sum()), float(covariance.trace())
    excess = max(squared - variance * (1 / before.size + 1 / after.size), 0)
    cosine = before.mean @ after.mean / max(np.linalg.norm(before.mean) * np.linalg.norm(after.mean), 1e-300)
    effect = sqrt(excess / variance) if variance > 1e-12 else 0.0
    return CentroidShift(max(1 - float(cosine), 0.0), effect, shift_p_value(before, after, covariance))
