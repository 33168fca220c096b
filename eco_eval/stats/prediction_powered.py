"""The mean that people would give all cases, from their labels on a few and a judge's scores on all."""

from math import sqrt

import numpy as np

from eco_eval.stats.intervals import wilson
from eco_eval.stats.noise import DIGITS, Array

UNSEEN = 0.5
"""Added to the squared disagreements, since a few labels that all agree with the judge do not show that all would."""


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


def corrected_mean(labels: Array, scores: Array, others: Array, judged: float = 1) -> tuple[float, tuple[float, float]]:
    """With its 95% interval. Only a share of outputs is `judged`; the rest, such as errors, score 0."""
    estimate, variance = prediction_powered(labels, scores, others)
    total = (len(labels) + len(others)) / judged
    value, variance = judged * estimate, judged**2 * variance + estimate**2 * judged * (1 - judged) / total
    # Near 0 and 1 the error is lopsided, as Wilson's interval is. The floor keeps a size at the very ends.
    trials = max(value * (1 - value), sqrt(variance)) / variance
    return round(value, DIGITS), wilson(value, trials)
