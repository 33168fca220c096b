"""A metric against its threshold."""

from math import ceil

from msgspec.structs import replace

from eco_eval.plan.plan import RESOURCE_METRICS
from eco_eval.results.scorecard import Metric, Scorecard, Verdict
from eco_eval.run.limits import too_many_errors
from eco_eval.spec.config import EvaluationConfig

DUST = 1e-12


def with_verdicts(scorecard: Scorecard, settings: EvaluationConfig) -> Scorecard:
    """The scorecard under these thresholds. Latency and cost join `metrics` when they have a ceiling."""
    measured = {name: metric for name, metric in scorecard.metrics.items() if name not in RESOURCE_METRICS}
    measured |= {name: metric for name, metric in scorecard.resources.items() if name in settings.thresholds}
    metrics = {}
    for name, metric in measured.items():
        threshold = settings.thresholds.get(name)
        unmeasured = too_many_errors(metric.error_rate, settings.max_error_rate)
        verdict = None if threshold is None else verdict_of(metric, threshold, settings.max_band)
        metrics[name] = replace(metric, threshold=threshold, verdict="unmeasured" if unmeasured else verdict)
    return replace(scorecard, metrics=metrics)


def verdict_of(metric: Metric, threshold: float, max_band: float) -> Verdict:
    if metric.median is None:
        return "unmeasured"
    if _means_always(metric, threshold):
        return "fail" if metric.worst != threshold else "inconclusive" if metric.errors else "pass"
    shortfall = _shortfall(metric, threshold)
    if shortfall <= DUST:
        return "pass"
    if shortfall > metric.band + DUST:
        return "fail"
    return (
        "within_noise"
        if shortfall <= max_band * (threshold if metric.lower_is_better else 1) + DUST
        else "inconclusive"
    )


def explain(name: str, metric: Metric) -> str:
    """Why a metric that has a median and a threshold did not simply pass."""
    assert metric.median is not None and metric.threshold is not None
    if _means_always(metric, metric.threshold):
        if metric.verdict == "inconclusive":
            return f"{name} must be {metric.threshold:g} every time, and {metric.errors} outputs could not be scored"
        return f"{name} must be {metric.threshold:g} every time, and was not (mean {metric.mean:.4g})"
    side = "above its ceiling" if metric.lower_is_better else "below its threshold"
    text = f"{name} is {metric.median:.4g} ± {metric.band:.2g}, {side} of {metric.threshold:g}"
    if metric.verdict != "inconclusive":
        return text
    growth = (metric.band / _shortfall(metric, metric.threshold)) ** 2
    replicates, cases = ceil(len(metric.replicates) * growth) + 1, ceil(metric.cases * growth) + 1
    return f"{text}, and too noisy to call: about {replicates} replicates or {cases} cases would settle it"


def _means_always(metric: Metric, threshold: float) -> bool:
    return threshold == (0 if metric.lower_is_better else 1)


def _shortfall(metric: Metric, threshold: float) -> float:
    assert metric.median is not None
    return metric.median - threshold if metric.lower_is_better else threshold - metric.median
