"""A judge against people's labels: how well they agree, where to cut its confidence, and its bias."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eco_eval.stats.better import is_really_ahead
from eco_eval.stats.noise import DIGITS, Array, Clusters, wilson

Flags = NDArray[np.bool_]
DRAWS = 1000
REACH = 2.05
"""In standard deviations. A bootstrap runs a little narrow: this covers 95% in simulation."""
PRIOR = 0.5
"""Half a row is added to each cell (Jeffreys' prior), since ten agreements in ten do not prove a perfect judge."""
BLUR = 0.04
"""Answers this close to a cut-off count as partly on each side, so that a few of them cannot decide it."""
LEAST_GAIN = 0.02
SIGN_FLIPS = 4000
UNSEEN = 1.0
"""Added to the squared disagreements, since a few labels that all agree with the judge do not show that all would."""
FEW = 10
"""With fewer labels in a stratum, fitting the judge's scores to them would add more noise than it takes away."""


@dataclass(frozen=True)
class PairedVerdicts:
    """The judge's verdict beside people's, for each labelled row. People must have said both yes and no."""

    people: Flags
    judge: Flags
    confidence: Array
    """Higher where the judge leans to yes."""
    weights: Array | None = None
    """How many outputs each row stands for, where some kinds were drawn more often than others."""

    def statistics(self) -> dict[str, float]:
        """`f1` is for finding the rows that people reject, and `f1_faithful` for finding the others."""
        return {name: round(value, DIGITS) for name, value in _Tally(self)(np.ones(len(self.people))).items()}

    def intervals(self, clusters: Clusters, draws: int = DRAWS) -> dict[str, tuple[float, float]]:
        """95%, by a seeded Bayesian bootstrap over clusters. It is never narrower than one over rows."""
        tally, random = _Tally(self._with_each_kind()), np.random.default_rng(0)
        rows, count = np.arange(len(clusters)), int(clusters.max()) + 1
        bounds = {name: [value] for name, value in self.statistics().items()}
        for members in [rows] if count == len(rows) else [rows, clusters]:
            weights = (random.exponential(size=members.max() + 1)[members] for _ in range(draws))
            drawn = [tally(np.append(each, random.gamma(PRIOR, size=4))) for each in weights]
            # As with Student's t, few clusters need a longer reach.
            tail = NormalDist().cdf(-REACH * (1 + 2 / (members.max() + 1)))
            for name, found in bounds.items():
                found += np.quantile([draw[name] for draw in drawn], [tail, 1 - tail]).round(DIGITS).tolist()
        return {name: (min(found), max(found)) for name, found in bounds.items()}

    def _with_each_kind(self) -> "PairedVerdicts":
        people, judge = np.array([[False, False, True, True], [False, True, False, True]])
        confidence = np.append(self.confidence, np.where(judge, np.inf, -np.inf))
        weights = None
        if self.weights is not None:
            # A row that might have been drawn weighs as much as the others with its verdict.
            unseen = [self.weights[self.judge == verdict].max(initial=self.weights.min()) for verdict in judge]
            weights = np.append(self.weights, unseen)
        return PairedVerdicts(np.append(self.people, people), np.append(self.judge, judge), confidence, weights)


class _Tally:
    """The statistics of the same rows under any weights."""

    def __init__(self, verdicts: PairedVerdicts) -> None:
        levels, ranks = np.unique(verdicts.confidence, return_inverse=True)
        self._weights = 1.0 if verdicts.weights is None else verdicts.weights
        self._cells = 2 * verdicts.people + verdicts.judge
        self._ranks, self._size = 2 * ranks + verdicts.people, 2 * len(levels)

    def __call__(self, weights: Array) -> dict[str, float]:
        weights = weights * self._weights
        caught, missed, false_alarms, passed = np.bincount(self._cells, weights, 4).tolist()
        bad, good = caught + missed, false_alarms + passed
        chance = (bad * (caught + false_alarms) + good * (missed + passed)) / (bad + good) ** 2
        bad_at, good_at = np.bincount(self._ranks, weights, self._size).reshape(-1, 2).T
        return {
            "balanced_accuracy": (caught / bad + passed / good) / 2,
            "f1": 2 * caught / (2 * caught + missed + false_alarms),
            "f1_faithful": 2 * passed / (2 * passed + missed + false_alarms),
            "kappa": ((caught + passed) / (bad + good) - chance) / (1 - chance),
            "auc": float(good_at @ (bad_at.cumsum() - bad_at / 2)) / (bad * good),
        }


def balanced(people: Flags, weights: Array) -> Array:
    """Each row's share of the balanced accuracy."""
    return weights / np.where(people, weights[people].sum(), weights[~people].sum()) / 2


def best_cut_off(confidence: Array, people: Flags, weights: Array, highest: float = 0.95) -> float:
    """The one with the best balanced accuracy. Among equals, the nearest to one half."""
    cut_offs = np.arange(5, round(100 * highest) + 1) / 100
    passes = np.tanh((confidence - cut_offs[:, None]) / BLUR)
    agreement = passes @ (balanced(people, weights) * np.where(people, 1, -1))
    return float(cut_offs[np.argmax(agreement - 0.01 * abs(cut_offs - 0.5))])


def is_real_gain(before: Flags, after: Flags, people: Flags, weights: Array) -> bool:
    """Whether the second verdicts have a better balanced accuracy, by a paired test that flips signs at random."""
    gains = (balanced(people, weights) * ((after == people).astype(float) - (before == people)))[before != after]
    by_chance = np.random.default_rng(0).choice([-1, 1], (SIGN_FLIPS, len(gains))) @ gains
    return is_really_ahead(float(gains.sum()), LEAST_GAIN, float(np.mean(by_chance >= gains.sum() - 1e-12)))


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
    """The score that people would give, with its 95% interval.

    It rests on their labels for a few outputs and the judge's scores for all. `zeros` further outputs, such as errors,
    score 0 without being judged.
    """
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
