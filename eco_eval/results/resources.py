"""Latency, cost and the use of tools, as metrics that can take a ceiling."""

from collections.abc import Sequence

import numpy as np

from eco_eval.plan.plan import Plan
from eco_eval.plan.thresholds import TOOL_METRICS
from eco_eval.results.metrics import median_and_band
from eco_eval.results.scorecard import Metric
from eco_eval.results.table import Calls, Column
from eco_eval.stats.noise import Array, Replicates, spread_of
from eco_eval.stats.rerun import has_changed


def summarise_resources(runs: Sequence[Calls]) -> dict[str, Metric]:
    latency = _counted([_column(calls.latency) for calls in runs])
    tails, tail = np.quantile(latency.values, 0.95, axis=0), median_and_band(latency, True)
    replicates = Replicates(tails.tolist(), spread_of(tails))
    tail.median, tail.band, tail.replicates, tail.mean = replicates.median, replicates.band, replicates.scores, None
    cost = _counted([_cost(calls) for calls in runs])
    found = {"latency": median_and_band(latency, True), "latency_p95": tail, "cost": median_and_band(cost, True)}
    if streamed := [_first_token(calls) for calls in runs if _has_streamed(calls) and _has_streamed(runs[-1])]:
        found["time_to_first_token"] = median_and_band(_counted(streamed), True)
    return found


def summarise_tool_use(runs: Sequence[Calls], plan: Plan) -> dict[str, Metric]:
    """Steps, tool errors and repeated calls for a case, if the system calls tools or a ceiling asks for them."""
    counts = [np.vstack(calls.tool_use).reshape(*calls.failed.shape, -1) for calls in runs]
    calls_tools = any(np.nansum(each) for each in counts)
    return {
        name: median_and_band(_counted([_column(each[..., place]) for each in counts]), True)
        for place, name in enumerate(TOOL_METRICS)
        if (calls_tools or name in plan.settings.thresholds) and name not in plan.scorer_of
    }


def _column(values: Array) -> Column:
    return Column(values, np.zeros(values.shape, bool), np.ones(len(values)))


def _has_streamed(calls: Calls) -> bool:
    return not np.isnan(calls.first_token).all()


def _first_token(calls: Calls) -> Column:
    # Where a reply came whole or not at all, the user saw nothing until the call was over.
    return _column(np.where(np.isnan(calls.first_token), calls.latency, calls.first_token))


def _cost(calls: Calls) -> Column:
    # An answer that reports no cost is a gap in the measurement: it must not slip under a ceiling.
    unpriced = np.isnan(calls.cost) & ~calls.failed & (~np.isnan(calls.cost)).any()
    return Column(
        calls.cost, unpriced, np.ones(len(unpriced)), "the output's cost is unknown" if unpriced.any() else None
    )


def _counted(runs: Sequence[Column]) -> Column:
    """Join the runs since the last real change. A slow day restarts these figures, and does not affect the scores."""
    pooled = runs[0]
    for run in runs[1:]:
        changed = has_changed(-pooled.values, -run.values, run.weights)
        pooled = run if changed else pooled.beside(run)
    return pooled
