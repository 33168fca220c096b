"""Where to cut a judge's confidence so that it agrees best with people, and whether a change really helps."""

import numpy as np

from eco_eval.stats.agreement import Flags
from eco_eval.stats.better import is_really_ahead
from eco_eval.stats.noise import Array

BLUR = 0.04
"""Answers this close to a cut-off count as partly on each side, so that a few of them cannot decide it."""
LEAST_GAIN = 0.02
DRAWS = 4000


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
    by_chance = np.random.default_rng(0).choice([-1, 1], (DRAWS, len(gains))) @ gains
    return is_really_ahead(float(gains.sum()), LEAST_GAIN, float(np.mean(by_chance >= gains.sum() - 1e-12)))
