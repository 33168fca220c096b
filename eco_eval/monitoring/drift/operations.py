"""The monitors of how the system runs: latency, cost, errors, and fields that go missing from its records."""

from collections.abc import Collection, Iterator

import pandas as pd

from eco_eval.monitoring.drift.presence import FEWEST_VALUES, has_field, why_unmeasured
from eco_eval.monitoring.records import MonitorResult, ReleaseFigures
from eco_eval.stats.amounts import amount_rise
from eco_eval.stats.rates import RateChange, rate_change

AMOUNTS = ("latency", "cost")
ERRORS = "error_rate"
MISSING = "missing_fields"
EXPECTED_FIELDS = (
    *("answer", "contexts", "language", "retrieval_score", "confidence", "abstained"),
    *("release", "latency", "cost"),
)
"""Feedback is not among them, since people are free to give none."""
MOST_RELEASES = 10


def amount_monitor(field: str, reference: pd.DataFrame, window: pd.DataFrame) -> MonitorResult:
    if unmeasured := why_unmeasured(field, field, reference, window):
        return unmeasured
    before, after = (side[["day", field]].dropna() for side in (reference, window))
    result = MonitorResult(field, reference_rows=len(before), current_rows=len(after))
    if after.empty or len(before) < FEWEST_VALUES:
        result.status, result.detail = "too_few", f"{len(after)} values against {len(before)} are too few"
        return result
    old, new = before[field].to_numpy(), after[field].to_numpy()
    rise = amount_rise(old, new, before["day"].to_numpy(), after["day"].to_numpy())
    result.reference_value, result.current_value = (float(side.mean(dtype=float)) for side in (old, new))
    result.statistic, result.p_value, result.effect = result.current_value, rise.p_value, max(rise.factor - 1, 0)
    result.detail = (
        f"mean {result.current_value:.3g}, against {result.reference_value:.3g} in the reference; "
        f"95th percentile {after[field].quantile(0.95):.3g}, against {before[field].quantile(0.95):.3g}"
    )
    return result


def error_monitor(reference: pd.DataFrame, window: pd.DataFrame) -> MonitorResult:
    """Compares error rates.

    A record without `error` counts as a success, so the first errors ever logged can trip it.
    """
    if not (reference["failed"].any() or window["failed"].any()):
        return MonitorResult(ERRORS, status="not_applicable", detail="no record has an error")
    if unmeasured := why_unmeasured(ERRORS, "failed", reference, window):
        return unmeasured
    change = _rise(reference["failed"], window["failed"], reference["day"], window["day"])
    result = _as_result(ERRORS, change, len(reference), len(window))
    result.detail = f"{change.window:.1%} of requests failed, against {change.reference:.1%} in the reference"
    return result


def missing_monitor(reference: pd.DataFrame, window: pd.DataFrame, reported: Collection[str]) -> MonitorResult:
    """One result, for the field whose absence grew most surely. Fields that are `reported` as vanished are left out."""
    changes = dict(_absences(reference, window, reported))
    if not changes:
        return MonitorResult(MISSING, status="not_applicable", detail="the reference has only the required fields")
    ranked = sorted(changes.items(), key=lambda pair: (pair[1].p_value, pair[1].reference - pair[1].window))
    worst, tests = ranked[0][1], sum(change.window > 0 for change in changes.values())
    result = _as_result(MISSING, worst, len(reference), len(window))
    result.p_value, result.effect = min(worst.p_value * max(tests, 1), 1), max(worst.window - worst.reference, 0)
    result.detail = "; ".join(
        f"{field} is missing from {change.window:.1%} of records, against {change.reference:.1%} in the reference"
        for field, change in ranked
        if change.window > change.reference and (change is worst or change.p_value < 0.001)
    )
    return result


def release_figures(window: pd.DataFrame) -> list[ReleaseFigures]:
    """Each release's figures in the window, with the busiest release first."""
    columns, figures = ["failed", "latency", "cost", "feedback", "refused", "retrieval_score"], []
    counts = window["release"].value_counts().drop("", errors="ignore")
    for release, records in counts.head(MOST_RELEASES).items():
        means = window.loc[window["release"] == release, columns].mean()
        figures.append(ReleaseFigures(release, records, *(None if pd.isna(mean) else float(mean) for mean in means)))
    return figures


def _absences(
    reference: pd.DataFrame, window: pd.DataFrame, reported: Collection[str]
) -> Iterator[tuple[str, RateChange]]:
    """A request that failed is expected to lack fields, and counts as an error alone."""
    old, new = reference["failed"] != 1, window["failed"] != 1
    for field in EXPECTED_FIELDS:
        before = has_field(reference, field)[old]
        if field not in reported and before.any() and new.any():
            yield field, _rise(~before, ~has_field(window, field)[new], reference["day"][old], window["day"][new])


def _rise(*columns: pd.Series) -> RateChange:
    before, after, reference_days, window_days = (column.to_numpy() for column in columns)
    return rate_change(before, after, reference_days, window_days, rise=True)


def _as_result(name: str, change: RateChange, reference_rows: int, window_rows: int) -> MonitorResult:
    result = MonitorResult(name, None, change.window, change.p_value, effect=change.effect)
    result.reference_value, result.current_value = change.reference, change.window
    result.reference_rows, result.current_rows = reference_rows, window_rows
    return result
