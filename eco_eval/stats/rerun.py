"""Whether a rerun of the same cases came from the same system."""

from math import sqrt
from statistics import NormalDist, fmean

import numpy as np

from eco_eval.stats.noise import DIGITS, Array, case_means, replicates_of
from eco_eval.stats.paired import sign_flip

# A gain needs far more evidence than a loss. Accepting it drops the earlier replicates, which would reward retrying.
ALPHA_WORSE = 0.005
ALPHA_BETTER = 0.0001
ALPHA_RECOVERED = 0.01


def has_changed(earlier: Array, latest: Array, weights: Array) -> bool:
    """Whether the score moved by more than replicates explain. Higher is better in both matrices."""
    differences = case_means(latest) - case_means(earlier)
    both = ~np.isnan(differences)
    old, new = replicates_of(earlier[both], weights[both]), replicates_of(latest[both], weights[both])
    if not (old and new) or not (shift := round(fmean(new.scores) - fmean(old.scores), DIGITS)):
        return False
    alpha = ALPHA_BETTER if shift > 0 else ALPHA_WORSE
    degrees = [len(side.scores) - 1 for side in (old, new)]
    # One replicate shows no noise of its own, and the earlier ones may agree by luck, so the cases are tested instead.
    if not any(degrees) or (shift > 0 and not degrees[1]):
        return min(sign_flip(differences[both] * weights[both])) <= alpha
    spread = sqrt((degrees[0] * old.spread**2 + degrees[1] * new.spread**2) / sum(degrees))
    return abs(shift) > NormalDist().inv_cdf(1 - alpha) * spread * sqrt(1 / len(old.scores) + 1 / len(new.scores))


def has_recovered(earlier: Array, latest: Array) -> bool:
    """Whether fewer calls fail (a 1 in the matrices) than chance explains.

    It counts calls, since an outage also widens the replicates' spread, and would hide in it.
    """
    from scipy.special import bdtr

    failures, share = int(earlier.sum() + latest.sum()), latest.size / (earlier.size + latest.size)
    return bool(bdtr(int(latest.sum()), failures, share) <= ALPHA_RECOVERED)
