"""Tests the winning prompt on the test split, once, and says whether its gain is real."""

from collections.abc import Sequence
from dataclasses import replace

from eco_eval.errors import CannotMeasure
from eco_eval.experiments.tuning.records import Attempt, Lift
from eco_eval.experiments.tuning.results import Run, pair
from eco_eval.experiments.tuning.splits import Splits
from eco_eval.stats.better import is_really_ahead

FIRST_ALPHA, SHRINK = 0.04, 0.2
"""4%, 0.8%, 0.16% and so on add up to 5%: searching again until lucky does not work."""


def measure_lift(served: str, winner: str, splits: Splits, run: Run, earlier_readings: int = 0) -> Lift:
    """Scores are as the search has them: higher is better."""
    # An outage while the served prompt ran must not pass for a gain. The winner's failed calls stay misses.
    before = [replace(result, value=None) if result.call_failed else result for result in run(served, splits.test)]
    after = run(winner, splits.test)
    if not (paired := pair(before, after, splits.test_groups)):
        raise CannotMeasure("No test case was scored with both the served prompt and the winner.")
    both = [(old, new) for old, new in zip(before, after, strict=True) if None not in (old.value, new.value)]
    return Lift(
        cases=paired.cases,
        served=paired.baseline,
        proposed=paired.challenger,
        gain=paired.difference,
        interval=paired.interval,
        p_value=paired.p_better,
        p_needed=FIRST_ALPHA * SHRINK**earlier_readings,
        detectable=paired.detectable,
        fixed=sorted(old.case.name for old, new in both if old.missed and not new.missed),
        broken=sorted(old.case.name for old, new in both if new.missed and not old.missed),
    )


def is_real(lift: Lift | None, tolerance: float = 0.0) -> bool:
    return lift is not None and is_really_ahead(lift.gain, tolerance, lift.p_value, lift.p_needed)


def headline(metric: str, lift: Lift | None, attempts: Sequence[Attempt], tolerance: float) -> str:
    """The verdict and its reason, in one sentence."""
    if lift is None:
        if not attempts:
            return "No real lift: the served prompt already has a full score on every training case."
        if all(attempt.why for attempt in attempts):
            return f"No real lift: every proposal was rejected unscored, the first because {attempts[0].why}."
        return f"No real lift: none of {len(attempts)} proposals stayed ahead of the served prompt."
    change = f"takes {metric} from {lift.served:.3f} to {lift.proposed:.3f} on {lift.cases:,} unseen cases"
    if is_real(lift, tolerance):
        return f"Recommended: the new prompt {change} (p = {lift.p_value:.2g})."
    if is_real(lift):
        return f"No real lift: the best proposal {change}, which is within the tolerance of {tolerance:g}."
    return f"No real lift: the best proposal {change}, which shows no gain beyond noise (p = {lift.p_value:.2g})."
