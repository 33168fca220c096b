"""Runs every monitor on a reference and a window, and decides which of them trip."""

from collections.abc import Sequence
from datetime import UTC, datetime

from eco_eval.errors import CallFailed, CannotMeasure, StoreError
from eco_eval.monitoring.drift.monitors import (
    AMOUNTS,
    CENTROID,
    ERRORS,
    MISSING,
    RATES,
    SCORES,
    centroid_monitor,
    measure,
    release_figures,
)
from eco_eval.monitoring.drift.sides import Side
from eco_eval.monitoring.drift.topics import Embeddings, Vectoriser, find_gaps
from eco_eval.monitoring.drift.volume import VOLUME, Volume
from eco_eval.monitoring.records import DriftReport, MonitorResult, Span, Status
from eco_eval.secrets import redact
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.stats.better import holm
from eco_eval.wording import counted

CHANCE_FALL = 0.01
FEWEST_REFERENCE_DAYS = 5
"""From this many on, the tests allow for the way in which the reference's own days differ."""
MIN_EFFECTS = {
    CENTROID: 0.02,
    **dict.fromkeys([*SCORES, *RATES], 0.1),
    ERRORS: 0.2,
    **dict.fromkeys([*AMOUNTS, VOLUME], 0.5),
    MISSING: 0.05,
}


def compare(
    reference: Side, window: Side, settings: MonitoringConfig, vectoriser: Vectoriser, volume: Volume | None = None
) -> DriftReport:
    """Run the enabled monitors. Pass `volume` for a day that is over. `window` is emptied, to save memory."""
    shortfalls = [
        *reference.shortfalls("reference", settings.min_rows),
        *window.shortfalls("window", 1 if _is_quiet_as_usual(volume, settings) else settings.min_rows),
    ]
    if shortfalls:
        shortfalls += [f"Traffic has fallen: {volume}."] if volume and has_fallen(volume, settings) else []
        return unmeasured(shortfalls, settings, reference.span, window.span)
    results = measure(settings.monitors.enabled, reference.frame, window.frame, volume, settings.bins)
    releases, embeddings = release_figures(window.frame), None
    # The centroid comes last, so that the model and a million records are not in memory together.
    window.forget_frame()
    if CENTROID in settings.monitors.enabled:
        centroid, embeddings = _centroid(reference, window, vectoriser)
        results.insert(0, centroid)
    report = DriftReport(_decide(results, settings), results, datetime.now(UTC), reference.span, window.span)
    report.reasons = [str(result) for result in results if result.failed]
    report.notes = [str(result) for result in results if result.status == "not_applicable" and result.current_rows]
    if report.status != "ok" and not report.reasons:
        report.reasons.append("No monitor that is enabled has enough values to measure.")
    if report.status == "drift" and (days := reference.frame["day"].nunique()) < FEWEST_REFERENCE_DAYS:
        report.notes.append(
            f"The reference has only {counted(days, 'day')}. It takes {FEWEST_REFERENCE_DAYS} to show how ordinary "
            "days differ, so a small change may be no more than that."
        )
    report.releases = releases
    if embeddings:
        _explain(report, embeddings, window)
    return report


def unmeasured(reasons: list[str], settings: MonitoringConfig, reference: Span, window: Span) -> DriftReport:
    """The report of a run in which no monitor could measure."""
    results = [MonitorResult(name, status="insufficient_data", detail=reasons[0]) for name in settings.monitors.enabled]
    return DriftReport("insufficient_data", results, datetime.now(UTC), reference, window, reasons)


def has_fallen(volume: Volume, settings: MonitoringConfig) -> bool:
    return volume.fall >= _least_effect(VOLUME, settings) and volume.p_value < CHANCE_FALL


def _is_quiet_as_usual(volume: Volume | None, settings: MonitoringConfig) -> bool:
    """Whether a busy system's day, however quiet, has no less traffic than is usual for that day of the week."""
    return volume is not None and volume.typical >= settings.min_rows and not has_fallen(volume, settings)


def _centroid(reference: Side, window: Side, vectoriser: Vectoriser) -> tuple[MonitorResult, Embeddings | None]:
    """An embedder that fails spoils this monitor alone."""
    try:
        embeddings = vectoriser.embed(reference.sample, window.sample)
    except StoreError:
        raise
    except (CallFailed, CannotMeasure) as error:
        return MonitorResult(CENTROID, status="insufficient_data", detail=redact(str(error))), None
    return centroid_monitor(embeddings, len(window.sample)), embeddings


def _explain(report: DriftReport, embeddings: Embeddings, window: Side) -> None:
    report.embedder, embedded = embeddings.model, len(embeddings.window.sample)
    if left_out := len(window.sample) - embedded:
        report.notes.append(
            f"The centroid leaves out {left_out:,} of {len(window.sample):,} sampled queries, "
            "which have no vector or are in a language that the embedder cannot read."
        )
    if report.monitors[0].statistic is not None and any(
        result.tripped and result.monitor in {CENTROID, *SCORES, *RATES} - {ERRORS} for result in report.monitors
    ):
        report.gaps = find_gaps(embeddings.reference, embeddings.window)
        for gap in report.gaps:
            gap.queries = round(gap.queries * window.span.rows / len(window.sample))


def _decide(results: Sequence[MonitorResult], settings: MonitoringConfig) -> Status:
    """Mark the results that trip, and give the run's status.

    The centroid has half of the false alarms to itself, so that more languages do not blind it to a new topic.
    """
    tests = {index: result.p_value for index, result in enumerate(results) if result.p_value is not None}
    centroid = {index: p_value for index, p_value in tests.items() if results[index].monitor == CENTROID}
    families = [family for family in (centroid, {i: p for i, p in tests.items() if i not in centroid}) if family]
    for index, adjusted in (pair for family in families for pair in holm(family).items()):
        result, own = results[index], settings.monitors.enabled[results[index].monitor]
        result.adjusted_p_value = min(adjusted * len(families), 1.0)
        if own.cutoff is not None:
            result.tripped = (result.statistic or 0) > own.cutoff
        elif result.adjusted_p_value <= settings.false_alarm_rate:
            result.tripped = (result.effect or 0) >= _least_effect(result.monitor, settings)
        result.status = "drift" if result.tripped else "ok"
    statuses = {result.status for result in results}
    if "drift" in statuses:
        return "drift"
    return "ok" if tests and "insufficient_data" not in statuses else "insufficient_data"


def _least_effect(monitor: str, settings: MonitoringConfig) -> float:
    own: float | None = getattr(settings.monitors, monitor).min_effect
    return MIN_EFFECTS[monitor] if own is None else own
