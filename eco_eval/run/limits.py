"""Decides when so many calls or scores failed that the result cannot be trusted."""

from collections.abc import Sequence

from eco_eval.errors import CannotMeasure
from eco_eval.messages import Message
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Score
from eco_eval.spec.config import MAX_ERROR_RATE


def too_many_errors(rate: float, allowed: float = MAX_ERROR_RATE) -> bool:
    return rate > allowed


def target_fault(rate: float, first_error: str | None, wrong_builds: int, allowed: float) -> str | None:
    """Why these calls do not measure the system, if they do not."""
    if wrong_builds:
        return f"{wrong_builds} outputs did not report the build, so another system may have answered ({first_error})"
    if too_many_errors(rate, allowed):
        return (
            f"the target failed on {rate:.0%} of calls, above the {allowed:.0%} allowed "
            f"(coverage {1 - rate:.0%}; {first_error})"
        )
    return None


def scoring_fault(metric: str, rate: float, first_error: str | None, allowed: float) -> str | None:
    """Why this metric was not measured, if it was not."""
    if too_many_errors(rate, allowed):
        return f"{metric} could not be scored on {rate:.0%} of outputs, above the {allowed:.0%} allowed ({first_error})"
    return None


def require_measured(
    what: str, allowed: float, trials: Sequence[Trial], metric: str = "", scores: Sequence[Score] = ()
) -> None:
    """Raise `CannotMeasure` if too much failed. It is for work without a scorecard, such as an experiment."""
    failed = [f"{trial.case}: {trial.error}" for trial in trials if trial.error is not None]
    unscored, builds = [score.error for score in scores if score.error], sum(trial.wrong_build for trial in trials)
    fault = target_fault(len(failed) / len(trials), next(iter(failed), None), builds, allowed)
    if fault := fault or scoring_fault(metric, len(unscored) / len(trials), next(iter(unscored), None), allowed):
        raise CannotMeasure(Message("unmeasured", f"With {what}, {fault}.", "repeat"))


def require_uninterrupted(interrupted: Sequence[Trial], trials: int, allowed: float) -> None:
    """Stop when the simulated user failed too often. That says nothing about the system, so it is never a miss."""
    if interrupted and too_many_errors(len(interrupted) / trials, allowed):
        problem = (
            f"{len(interrupted)} of {trials} conversations could not be finished ({interrupted[0].case}: "
            f"{interrupted[0].interruption}). Check evaluation.simulator."
        )
        raise CannotMeasure(Message("unmeasured", problem, "repeat"))
