"""Latency and cost, as metrics that can take a ceiling."""

from collections.abc import Sequence

import numpy as np

from eco_eval.results.metrics import median_and_band
from eco_eval.results.scorecard import Metric
from eco_eval.results.table import Calls, Column
from eco_eval.stats.noise import Replicates, spread_of
from eco_eval.stats.rerun import has_changed


def summarise_resources(runs: Sequence[Calls]) -> dict[str, Metric]:
    latency = _counted([_latency(calls) for calls in runs])
    tails, tail = np.quantile(latency.values, 0.95, axis=0), median_and_band(latency, True)
    replicates = Replicates(tails.tolist(), spread_of(tails))
    tail.median, tail.band, tail.replicates, tail.mean = replicates.median, replicates.band, replicates.scores, None
    cost = _counted([_cost(calls) for calls in runs])
    return {"latency": median_and_band(latency, True), "latency_p95": tail, "cost": median_and_band(cost, True)}


def _latency(calls: Calls) -> Column:
    return Column(calls.latency, np.zeros_like(calls.failed), np.ones(len(calls.failed)))


def _cost(calls: Calls) -> Column:
    # An answer that reports no cost is a gap in the measurement: it must not slip under a ceiling.
    unpriced = np.isnan(calls.cost) & ~calls.failed & (~np.isnan(calls.cost)).any()
    return Column(
        calls.cost, unpriced, np.ones(len(unpriced)), "no usage.cost in the output" if unpriced.any() else None
    )


def _counted(runs: Sequence[Column]) -> Column:
    """The runs since the last change beyond noise. A slow day resets these, and not the scores."""
    pooled = runs[0]
    for run in runs[1:]:
        changed = has_changed(-pooled.values, -run.values, run.weights)
        pooled = run if changed else pooled.beside(run)
    return pooled
