"""Counts an agent's steps, tool errors and repeated calls in each trial."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.plan.thresholds import TOOL_METRICS
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Sample
from eco_eval.scorers.trajectory import Trajectory
from eco_eval.stats.noise import Array
from eco_eval.transcript import UnreadableMessages

CountTools = Callable[[Sequence[Trial]], Array]
"""Gives a row of `TOOL_METRICS` for each trial, with NaN where an output does not report its calls."""
_UNREPORTED = (np.nan,) * len(TOOL_METRICS)
_encode = msgspec.json.Encoder(order="sorted").encode
_ANY_CASE = Case("", {})


def tool_counter_for_ceilings(plan: Plan) -> CountTools | None:
    """Counting reads every output, so work that only needs verdicts does it only where a ceiling asks for it."""
    return tool_counter(plan) if plan.settings.thresholds.keys() & TOOL_METRICS else None


def tool_counter(plan: Plan) -> CountTools:
    """The `trajectory` metric, if there is one, says where the calls are and which of them failed."""
    scorers = [scorer for scorer in plan.scorers if isinstance(scorer, Trajectory)]
    reader = max(scorers, key=lambda scorer: bool(scorer.failed_when), default=None) or Trajectory(id="trajectory")
    key = msgspec.json.encode(reader.output_path.partition(".")[0])

    def count(trial: Trial) -> tuple[float, ...]:
        if key not in bytes(trial.output) or not trial.succeeded:
            return _UNREPORTED
        try:
            calls = reader.calls_in(Sample(_ANY_CASE, trial.unmasked()))
        except UnreadableMessages:
            calls = None
        if calls is None:
            return _UNREPORTED
        known = [_encode([call.name, call.arguments]) for call in calls if call.arguments is not None]
        errors = sum(bool(call.fault) or reader.has_failed(call) for call in calls)
        return len(calls), errors, len(known) - len(set(known))

    return lambda trials: np.array([count(trial) for trial in trials], float)
