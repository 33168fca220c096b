"""Sums up a metric's scores as a median, band, interval and slices. Latency, cost and the use of tools count too."""

from collections.abc import Sequence

import msgspec
import numpy as np

from eco_eval.golden.case import Case
from eco_eval.plan.plan import TOOL_METRICS, Plan
from eco_eval.results.scorecard import Metric, Slice
from eco_eval.results.table import Calls, Column, CountTools
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Sample
from eco_eval.scorers.trajectory import Trajectory
from eco_eval.stats.noise import Array, Clusters, Replicates, pass_k, replicates_of, share_interval, spread_of
from eco_eval.stats.paired import has_changed
from eco_eval.transcript import UnreadableMessages

Groups = dict[str, dict[str, list[int]]]
"""For each label, the rows that have each of its values."""
_UNREPORTED = (np.nan,) * len(TOOL_METRICS)
_encode = msgspec.json.Encoder(order="sorted").encode
_ANY_CASE = Case("", {})


def summarise(
    column: Column, lower_is_better: bool = False, groups: Groups | None = None, clusters: Clusters | None = None
) -> Metric:
    """A metric's median, band, interval and slices."""
    metric = median_and_band(column, lower_is_better)
    if metric.median is not None:
        metric.interval = share_interval(column.mean(clusters))
        if np.isin(column.values[~np.isnan(column.values)], (0, 1)).all():
            metric.pass_k = pass_k(1 - column.values if lower_is_better else column.values, column.weights)
        slices = {label: _slices(column, rows) for label, rows in (groups or {}).items()}
        metric.slices = {label: by_value for label, by_value in slices.items() if by_value}
    return metric


def median_and_band(column: Column, lower_is_better: bool) -> Metric:
    scored, errors = ~np.isnan(column.values), int(column.errors.sum())
    metric = Metric(
        median=None,
        band=0.0,
        scored=int(scored.sum()),
        errors=errors,
        not_applicable=int((~scored).sum()) - errors,
        cases=int(scored.any(axis=1).sum()),
        lower_is_better=lower_is_better,
        first_error=column.first_error,
    )
    if replicates := replicates_of(column.values, column.weights):
        metric.median, metric.band, metric.replicates = replicates.median, replicates.band, replicates.scores
        metric.mean = column.mean().value
        metric.worst = float(np.nanmax(column.values) if lower_is_better else np.nanmin(column.values))
    return metric


def _slices(column: Column, groups: dict[str, list[int]]) -> dict[str, Slice]:
    return {
        value: Slice(metric.median, metric.band, metric.cases, metric.mean)
        for value, rows in groups.items()
        if (metric := median_and_band(column.rows(rows), False)).median is not None
    }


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
