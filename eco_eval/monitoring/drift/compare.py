"""Runs every monitor on a reference and a window, and explains what moved."""

from datetime import UTC, datetime

from eco_eval.errors import CallFailed, CannotMeasure, StoreError
from eco_eval.monitoring.drift import monitors
from eco_eval.monitoring.drift.gaps import find_gaps
from eco_eval.monitoring.drift.side import Side
from eco_eval.monitoring.drift.vectors import Embeddings, Vectoriser
from eco_eval.monitoring.drift.verdict import decide
from eco_eval.monitoring.records import DriftReport, MonitorResult, Span
from eco_eval.secrets import redact
from eco_eval.spec.monitoring import MonitoringConfig


def compare(reference: Side, window: Side, settings: MonitoringConfig, vectoriser: Vectoriser) -> DriftReport:
    shortfalls = [
        *reference.shortfalls("reference", settings.min_rows),
        *window.shortfalls("window", settings.min_rows),
    ]
    if shortfalls:
        return unmeasured(shortfalls, settings, reference.span, window.span)
    results, embeddings = [], None
    for name in settings.monitors.enabled:
        if name in monitors.SCORES:
            results += monitors.score_monitor(name, reference.frame, window.frame, settings.bins)
        elif name in monitors.RATES:
            results.append(monitors.rate_monitor(name, reference.frame, window.frame))
    # Last, so that the model and the others' working copies are not in memory together.
    if monitors.CENTROID in settings.monitors.enabled:
        centroid, embeddings = _centroid(reference, window, vectoriser)
        results.insert(0, centroid)
    report = DriftReport(decide(results, settings), results, datetime.now(UTC), reference.span, window.span)
    report.reasons = [str(result) for result in results if result.failed]
    report.notes = [str(result) for result in results if result.status == "not_applicable" and result.current_rows]
    if report.status != "ok" and not report.reasons:
        report.reasons.append("No monitor that is enabled has enough values to measure.")
    if embeddings:
        _explain(report, embeddings, window)
    return report


def unmeasured(reasons: list[str], settings: MonitoringConfig, reference: Span, window: Span) -> DriftReport:
    """The report of a run in which no monitor could measure."""
    results = [MonitorResult(name, status="insufficient_data", detail=reasons[0]) for name in settings.monitors.enabled]
    return DriftReport("insufficient_data", results, datetime.now(UTC), reference, window, reasons)


def _centroid(reference: Side, window: Side, vectoriser: Vectoriser) -> tuple[MonitorResult, Embeddings | None]:
    """An embedder that fails spoils this monitor alone."""
    try:
        embeddings = vectoriser.embed(reference.sample, window.sample)
    except StoreError:
        raise
    except (CallFailed, CannotMeasure) as error:
        return MonitorResult(monitors.CENTROID, status="insufficient_data", detail=redact(str(error))), None
    return monitors.centroid_monitor(embeddings), embeddings


def _explain(report: DriftReport, embeddings: Embeddings, window: Side) -> None:
    report.embedder, embedded = embeddings.model, len(embeddings.window.sample)
    if left_out := len(window.sample) - embedded:
        report.notes.append(
            f"The centroid leaves out {left_out:,} of {len(window.sample):,} sampled queries, "
            "which have no vector or are in a language that the embedder cannot read."
        )
    if report.status == "drift" and report.monitors[0].statistic is not None:
        report.gaps = find_gaps(embeddings.reference, embeddings.window)
        for gap in report.gaps:
            gap.queries = round(gap.queries * window.span.rows / len(window.sample))
