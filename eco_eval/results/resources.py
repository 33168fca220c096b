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
    latency = _counted([_reported(_latency(calls), calls, "latency") for calls in runs])
    tail = median_and_band(latency, True)
    if tail.median is not None:
        tails = np.nanquantile(latency.values[:, ~np.isnan(latency.values).all(axis=0)], 0.95, axis=0)
        each = Replicates(tails.tolist(), spread_of(tails))
        tail.median, tail.band, tail.replicates, tail.mean = each.median, each.band, each.scores, None
    cost = _counted([_reported(calls.cost, calls, "cost") for calls in runs])
    found = {"latency": median_and_band(latency, True), "latency_p95": tail, "cost": median_and_band(cost, True)}
    if streamed := [_first_token(calls) for calls in runs if _has_streamed(calls) and _has_streamed(runs[-1])]:
        found["time_to_first_token"] = median_and_band(_counted(streamed), True)
    return found


def summarise_tool_use(runs: Sequence[Calls], plan: Plan) -> dict[str, Metric]:
    """Steps, tool errors and repeated calls for a case, if the system calls tools or a ceiling asks for them."""
    counts = [np.vstack(calls.tool_use).reshape(*calls.failed.shape, -1) for calls in runs]
    calls_tools = any(np.nansum(each) for each in counts)
    return {
        name: median_and_band(
            _counted(
                [_reported(each[..., place], calls, "use of tools") for each, calls in zip(counts, runs, strict=True)]
            ),
            True,
        )
        for place, name in enumerate(TOOL_METRICS)
        if (calls_tools or name in plan.settings.thresholds) and name not in plan.scorer_of
    }


def _reported(values: Array, calls: Calls, what: str) -> Column:
    """An answer that lacks a figure which others have is a gap in the measurement: it must not slip under a ceiling."""
    gaps = np.isnan(values) & ~calls.failed & (~np.isnan(values)).any()
    return Column(values, gaps, np.ones(len(values)), f"the output's {what} is unknown" if gaps.any() else None)


def _latency(calls: Calls) -> Array:
    """No call takes no time. A recorded output that gives no latency is stored with 0."""
    return np.where(calls.latency > 0, calls.latency, np.nan)


def _has_streamed(calls: Calls) -> bool:
    return not np.isnan(calls.first_token).all()


def _first_token(calls: Calls) -> Column:
    # Where a reply came whole or not at all, the user saw nothing until the call was over.
    return _reported(np.where(np.isnan(calls.first_token), _latency(calls), calls.first_token), calls, "latency")


def _counted(runs: Sequence[Column]) -> Column:
    """Join the runs since the last real change. A slow day restarts these figures, and does not affect the scores."""
    pooled = runs[0]
    for run in runs[1:]:
        changed = has_changed(-pooled.values, -run.values, run.weights)
        pooled = run if changed else pooled.beside(run)
    return pooled
