"""How well a judge's yes or no agrees with people's."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from eco_eval.stats.intervals import Clusters
from eco_eval.stats.noise import DIGITS, Array

Flags = NDArray[np.bool_]
DRAWS = 1000
REACH = 2.05
"""In standard deviations. A bootstrap runs a little narrow: this covers 95% in simulation."""
PRIOR = 0.5
"""Half a row is added to each cell (Jeffreys' prior), since ten agreements in ten do not prove a perfect judge."""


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
