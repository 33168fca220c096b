"""How a prompt did on some cases, and how that compares with another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eco_eval.golden.case import Case
from eco_eval.stats.intervals import Clusters
from eco_eval.stats.paired import Paired, paired_test


@dataclass(frozen=True, slots=True)
class Result:
    """One prompt on one case."""

    case: Case
    value: float | None
    """Higher is better. None when it could not be scored."""
    missed: bool = False
    weight: float = 1.0
    output: str = ""
    reason: str = ""
    call_failed: bool = False


Run = Callable[[str, Sequence[Case]], list[Result]]
"""Scores a prompt on cases. Asking again for the same prompt and case costs nothing."""


def mean_score(results: Sequence[Result]) -> float:
    scored = [(result.value, result.weight) for result in results if result.value is not None]
    return sum(value * weight for value, weight in scored) / (sum(weight for _, weight in scored) or 1)


def pair(before: Sequence[Result], after: Sequence[Result], clusters: Clusters | None = None) -> Paired | None:
    """None when no case is scored on both sides."""
    old, new = (np.array([result.value for result in side], float)[:, None] for side in (before, after))
    return paired_test(old, new, np.array([result.weight for result in before]), clusters)
