"""How often a case passes every time that it is tried."""

import numpy as np

from eco_eval.stats.noise import Array

LARGEST_K = 100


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
