"""From one metric's scores to its median, band, interval and slices."""

import numpy as np

from eco_eval.results.scorecard import Metric, Slice
from eco_eval.results.table import Column
from eco_eval.stats.intervals import Clusters, share_interval
from eco_eval.stats.noise import replicates_of
from eco_eval.stats.pass_k import pass_k

Groups = dict[str, dict[str, list[int]]]
"""For each label, the rows that have each of its values."""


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
