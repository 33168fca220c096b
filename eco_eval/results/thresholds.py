"""Compares each metric with its threshold, and explains the verdict."""

from collections.abc import Iterator
from math import ceil

from msgspec.structs import asdict, replace

from eco_eval.plan.plan import TOOL_METRICS
from eco_eval.results.comparison import slice_name
from eco_eval.results.scorecard import Metric, Scorecard, Slice, Verdict
from eco_eval.run.limits import too_many_errors
from eco_eval.spec.config import EvaluationConfig

DUST = 1e-12
"""Differences this small are rounding errors."""


def with_verdicts(scorecard: Scorecard, settings: EvaluationConfig) -> Scorecard:
    """The scorecard under these thresholds. Latency and cost join `metrics` when they have a ceiling."""
    scored = scorecard.metrics.keys() - scorecard.resources.keys()

    def listed(metrics: dict[str, Metric]) -> dict[str, Metric]:
        return {name: metric for name, metric in metrics.items() if name in scored or name in settings.thresholds}

    # A ceiling on something that this evaluation did not count has not been met.
    measured = scorecard.metrics | scorecard.resources
    unreported = [name for name in (*TOOL_METRICS, "time_to_first_token") if name not in measured]
    measured |= {name: Metric(None, 0.0, lower_is_better=True) for name in unreported}
    metrics = judged(listed(measured), settings)
    if scorecard.stopped_early:
        metrics = {name: _of_a_sample(metric) for name, metric in metrics.items()}
    return replace(scorecard, metrics=metrics, newest=judged(listed(scorecard.newest), settings))


def _of_a_sample(metric: Metric) -> Metric:
    """A sample's score must not read as the whole set's verdict, unless its whole interval is beyond the threshold."""
    best = metric.interval[not metric.lower_is_better] if metric.interval else None
    is_clear = (
        metric.verdict == "fail"
        and best is not None
        and _shortfall(replace(metric, median=best, mean=best), metric.threshold or 0) > 0
    )
    slices = {
        label: {value: replace(each, verdict=None) for value, each in values.items()}
        for label, values in metric.slices.items()
    }
    return replace(metric, verdict="fail" if is_clear else None, slices=slices)


def judged(metrics: dict[str, Metric], settings: EvaluationConfig) -> dict[str, Metric]:
    """Each metric, and each of its slices, with its threshold and verdict."""
    found = {}
    for name, metric in metrics.items():
        threshold, by_label = settings.thresholds.get(name), settings.slice_thresholds.get(name, {})
        verdict = None if threshold is None else verdict_of(metric, threshold, settings.max_band)
        if too_many_errors(metric.error_rate, settings.max_error_rate):
            verdict = "unmeasured"
        slices = {
            label: {value: judged_slice(metric, each, by_label.get(label), settings) for value, each in values.items()}
            for label, values in metric.slices.items()
        }
        found[name] = replace(metric, threshold=threshold, verdict=verdict, slices=slices)
    return found


def with_their_slices(metrics: dict[str, Metric]) -> Iterator[tuple[str, Metric]]:
    """Every metric and slice that has a threshold, with a name for messages."""
    for name, metric in metrics.items():
        if metric.threshold is not None:
            yield name, metric
        for label, values in metric.slices.items():
            for value, each in values.items():
                if each.threshold is not None:
                    yield slice_name(name, label, value), _as_metric(metric, each)


def judged_slice(metric: Metric, found: Slice, threshold: float | None, settings: EvaluationConfig) -> Slice:
    verdict = None if threshold is None else verdict_of(_as_metric(metric, found), threshold, settings.max_band)
    return replace(found, threshold=threshold, verdict=verdict)


def _as_metric(whole: Metric, part: Slice) -> Metric:
    # The mean stands in for the worst score: either is perfect only if every score is.
    return replace(whole, **asdict(part), worst=part.mean, errors=0, slices={})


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
    band = f" ± {metric.band:.2g}" if metric.band else ""  # one replicate measures no noise
    text = f"{name} is {figure_of(metric)}{band}, {side} of {metric.threshold:g}"
    if metric.verdict != "inconclusive":
        return text
    growth = (metric.band / _shortfall(metric, metric.threshold)) ** 2
    replicates, cases = ceil(len(metric.replicates) * growth) + 1, ceil(metric.cases * growth) + 1
    return f"{text}, and too noisy to decide: about {replicates} replicates or {cases} cases would settle it"


def figure_of(metric: Metric) -> str:
    """The figure that the verdict goes by, with more digits if it would otherwise read as its threshold."""
    figure = format(metric.cautious, ".3f" if metric.interval else ".3g")
    return (
        f"{metric.cautious:.6g}"
        if float(figure) == metric.threshold and _shortfall(metric, float(figure)) > DUST
        else figure
    )


def _means_always(metric: Metric, threshold: float) -> bool:
    return threshold == (0 if metric.lower_is_better else 1)


def _shortfall(metric: Metric, threshold: float) -> float:
    assert metric.cautious is not None
    return metric.cautious - threshold if metric.lower_is_better else threshold - metric.cautious
