"""Estimates the score that people would give all cases, from their labels on a few and a judge's scores on all."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from eco_eval.stats.intervals import wilson
from eco_eval.stats.noise import DIGITS, Array

UNSEEN = 1.0
"""Added to the squared disagreements, since a few labels that all agree with the judge do not show that all would."""
FEW = 10
"""With fewer labels in a stratum, fitting the judge's scores to them would add more noise than it takes away."""


class Stratum(NamedTuple):
    """Outputs that all had the same chance of being labelled."""

    labels: Array
    scores: Array
    """The judge's, for the labelled outputs."""
    others: Array
    """The judge's, for the rest."""
    size: int


def prediction_powered(labels: Array, scores: Array, others: Array) -> tuple[float, float]:
    """The estimate and its variance. `labels` and `scores` are of a random sample; `others` are the rest's scores."""
    n, more = len(labels), len(others)
    spread = np.append(scores, others).var(ddof=1)
    trust = np.cov(labels, scores)[0, 1] / ((1 + n / more) * spread) if more > 1 and spread > 1e-12 else 0.0
    residuals = labels - trust * scores
    estimate, variance = residuals.mean(), (residuals.var() * n + UNSEEN) / (n - 2) / n
    if trust:
        estimate, variance = estimate + trust * others.mean(), variance + trust**2 * others.var(ddof=1) / more
    return float(np.clip(estimate, 0, 1)), float(variance)


def corrected_mean(strata: Sequence[Stratum], zeros: int, cases: int) -> tuple[float, tuple[float, float]]:
    """With its 95% interval. `zeros` further outputs, such as errors, score 0 without being judged."""
    means, variances = np.array([*map(_estimate, strata), (0, 0)]).T
    sizes = np.array([*(stratum.size for stratum in strata), zeros])
    shares = sizes / sizes.sum()
    value = float(shares @ means)
    variance = float(shares**2 @ variances + shares @ (means - value) ** 2 / cases)
    # Near 0 and 1 the error is lopsided, as Wilson's interval is. The floor keeps a size at the very ends.
    trials = max(value * (1 - value), sqrt(variance)) / variance
    return round(value, DIGITS), wilson(value, trials)


def _estimate(stratum: Stratum) -> tuple[float, float]:
    labels, scores, others, _ = stratum
    if len(labels) >= 3:
        return prediction_powered(labels, scores, others if len(labels) >= FEW else others[:0])
    # So few labels say little, and with none the judge's scores are used. The variance is the most that it can be.
    return float(labels.mean() if len(labels) else others.mean()), 0.25 / max(len(labels), 1)
