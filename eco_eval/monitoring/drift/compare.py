"""Runs every monitor on a reference and a window, and explains what moved."""

from collections.abc import Collection
from datetime import UTC, datetime

import pandas as pd

from eco_eval.errors import CallFailed, CannotMeasure, StoreError
from eco_eval.monitoring.drift import monitors, operations
from eco_eval.monitoring.drift.gaps import find_gaps
from eco_eval.monitoring.drift.side import Side
from eco_eval.monitoring.drift.vectors import Embeddings, Vectoriser
from eco_eval.monitoring.drift.verdict import decide, least_effect
from eco_eval.monitoring.drift.volume import VOLUME, Volume
from eco_eval.monitoring.records import DriftReport, MonitorResult, Span
from eco_eval.secrets import redact
from eco_eval.spec.monitoring import MonitoringConfig

CHANCE_FALL = 0.01


def compare(
    reference: Side, window: Side, settings: MonitoringConfig, vectoriser: Vectoriser, volume: Volume | None = None
) -> DriftReport:
    """Run the enabled monitors. Pass `volume` for a day that is over. `window` is emptied, to save memory."""
    shortfalls = [
        *reference.shortfalls("reference", settings.min_rows),
        *window.shortfalls("window", 1 if is_quiet_as_usual(volume, settings) else settings.min_rows),
    ]
    if shortfalls:
        shortfalls += [f"Traffic has fallen: {volume}."] if volume and has_fallen(volume, settings) else []
        return unmeasured(shortfalls, settings, reference.span, window.span)
    results, embeddings = (
        _measure(settings.monitors.enabled, reference.frame, window.frame, volume, settings.bins),
        None,
    )
    releases = operations.release_figures(window.frame)
    # The centroid comes last, so that the model and a million records are not in memory together.
    window.forget_frame()
    if monitors.CENTROID in settings.monitors.enabled:
        centroid, embeddings = _centroid(reference, window, vectoriser)
        results.insert(0, centroid)
    report = DriftReport(decide(results, settings), results, datetime.now(UTC), reference.span, window.span)
    report.reasons = [str(result) for result in results if result.failed]
    report.notes = [str(result) for result in results if result.status == "not_applicable" and result.current_rows]
    if report.status != "ok" and not report.reasons:
        report.reasons.append("No monitor that is enabled has enough values to measure.")
    report.releases = releases
    if embeddings:
        _explain(report, embeddings, window)
    return report


def unmeasured(reasons: list[str], settings: MonitoringConfig, reference: Span, window: Span) -> DriftReport:
    """The report of a run in which no monitor could measure."""
    results = [MonitorResult(name, status="insufficient_data", detail=reasons[0]) for name in settings.monitors.enabled]
    return DriftReport("insufficient_data", results, datetime.now(UTC), reference, window, reasons)


def has_fallen(volume: Volume, settings: MonitoringConfig) -> bool:
    return volume.fall >= least_effect(VOLUME, settings) and volume.p_value < CHANCE_FALL


def is_quiet_as_usual(volume: Volume | None, settings: MonitoringConfig) -> bool:
    """Whether a busy system's day, however quiet, has no less traffic than is usual for that day of the week."""
    return volume is not None and volume.typical >= settings.min_rows and not has_fallen(volume, settings)


def _measure(
    names: Collection[str], reference: pd.DataFrame, window: pd.DataFrame, volume: Volume | None, bins: int | None
) -> list[MonitorResult]:
    results = []
    for name in names:
        if name in monitors.SCORES:
            results += monitors.score_monitor(name, reference, window, bins)
        elif name in monitors.RATES:
            results.append(monitors.rate_monitor(name, reference, window))
        elif name in operations.AMOUNTS:
            results.append(operations.amount_monitor(name, reference, window))
        elif name == operations.ERRORS:
            results.append(operations.error_monitor(reference, window))
        elif name == VOLUME:
            no_day = MonitorResult(VOLUME, status="not_applicable", detail="only a whole day has a usual volume")
            results.append(volume.as_result() if volume else no_day)
        elif name == operations.MISSING:
            vanished = [result.vanished for result in results if result.vanished]
            results.append(operations.missing_monitor(reference, window, vanished))
    return results


def _centroid(reference: Side, window: Side, vectoriser: Vectoriser) -> tuple[MonitorResult, Embeddings | None]:
    """An embedder that fails spoils this monitor alone."""
    try:
        embeddings = vectoriser.embed(reference.sample, window.sample)
    except StoreError:
        raise
    except (CallFailed, CannotMeasure) as error:
        return MonitorResult(monitors.CENTROID, status="insufficient_data", detail=redact(str(error))), None
    return monitors.centroid_monitor(embeddings, len(window.sample)), embeddings


def _explain(report: DriftReport, embeddings: Embeddings, window: Side) -> None:
    report.embedder, embedded = embeddings.model, len(embeddings.window.sample)
    if left_out := len(window.sample) - embedded:
        report.notes.append(
            f"The centroid leaves out {left_out:,} of {len(window.sample):,} sampled queries, "
            "which have no vector or are in a language that the embedder cannot read."
        )
    if report.monitors[0].statistic is not None and any(
        result.tripped and result.monitor in (monitors.CENTROID, *monitors.SCORES, *monitors.RATES)
        for result in report.monitors
    ):
        report.gaps = find_gaps(embeddings.reference, embeddings.window)
        for gap in report.gaps:
            gap.queries = round(gap.queries * window.span.rows / len(window.sample))
