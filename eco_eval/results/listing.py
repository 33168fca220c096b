"""One line of figures for each case, for lists that people read and filter."""

from collections.abc import Collection, Iterable, Sequence
from statistics import fmean
from typing import Any

import msgspec

from eco_eval.plan.plan import Plan
from eco_eval.results.results import CaseResult, is_missed, why_missed


class CaseLine(msgspec.Struct):
    """A case, summed up over its replicates."""

    name: str
    miss_rate: float
    scores: dict[str, float | None]
    """Each metric's mean."""
    latency: float
    cost: float | None
    error: str | None
    why: str
    inputs: dict[str, Any]
    expected: dict[str, Any]
    labels: dict[str, Any]
    output: dict[str, Any] | None
    """The output of the first replicate that missed, or else of the first replicate."""


def most_telling_first(plan: Plan, metrics: Iterable[str], blocking: Collection[str]) -> list[str]:
    """A list has room for few metrics: those that block, then those with a threshold, then each scorer's own."""
    own = {scorer.id for scorer in plan.scorers}
    return sorted(
        metrics, key=lambda name: (name not in blocking, name not in plan.settings.thresholds, name not in own)
    )


def line_of(plan: Plan, result: CaseResult, metrics: Sequence[str] = ()) -> CaseLine:
    """`metrics` gives the order of its scores."""
    case, attempts = result.case, result.attempts
    missed = [attempt for attempt in attempts if is_missed(plan, attempt)]
    return CaseLine(
        case.name,
        len(missed) / len(attempts),
        {name: mean_of(attempt.scores[name].value for attempt in attempts) for name in metrics or attempts[0].scores},
        fmean(attempt.latency for attempt in attempts),
        mean_of(attempt.cost for attempt in attempts),
        next((attempt.error for attempt in attempts if attempt.error is not None), None),
        why_missed(plan, result) if missed else "",
        case.inputs,
        case.expected,
        case.labels,
        (missed or attempts)[0].output,
    )


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
