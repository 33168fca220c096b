"""A monitor trips when its change is both significant and large enough to matter."""

from collections.abc import Sequence

from eco_eval.monitoring.drift.monitors import CENTROID, RATES, SCORES
from eco_eval.monitoring.drift.operations import AMOUNTS, ERRORS, MISSING
from eco_eval.monitoring.drift.volume import VOLUME
from eco_eval.monitoring.records import MonitorResult, Status
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.stats.multiple import holm

MIN_EFFECTS = {
    CENTROID: 0.02,
    **dict.fromkeys([*SCORES, *RATES], 0.1),
    ERRORS: 0.2,
    **dict.fromkeys([*AMOUNTS, VOLUME], 0.5),
    MISSING: 0.05,
}


def decide(results: Sequence[MonitorResult], settings: MonitoringConfig) -> Status:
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
            result.tripped = (result.effect or 0) >= least_effect(result.monitor, settings)
        result.status = "drift" if result.tripped else "ok"
    statuses = {result.status for result in results}
    if "drift" in statuses:
        return "drift"
    return "ok" if tests and "insufficient_data" not in statuses else "insufficient_data"


def least_effect(monitor: str, settings: MonitoringConfig) -> float:
    own: float | None = getattr(settings.monitors, monitor).min_effect
    return MIN_EFFECTS[monitor] if own is None else own
