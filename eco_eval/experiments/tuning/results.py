"""How a prompt did on some cases, and how that compares with another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eco_eval.golden.case import Case
from eco_eval.results.pairing import difference_of
from eco_eval.results.table import Column
from eco_eval.stats.better import Difference
from eco_eval.stats.intervals import Clusters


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


def column_of(results: Sequence[Result]) -> Column:
    values = np.array([result.value for result in results], float)[:, None]
    return Column(values, np.zeros(values.shape, bool), np.array([result.weight for result in results]))


def pair(before: Sequence[Result], after: Sequence[Result], clusters: Clusters | None = None) -> Difference | None:
    """None when no case is scored on both sides."""
    return difference_of(column_of(before), column_of(after), False, clusters)
