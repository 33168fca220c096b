"""The thresholds and tolerances that apply where the config sets none."""

from collections.abc import Mapping, Sequence

from eco_eval.golden.case import Case
from eco_eval.judges import default_tolerance
from eco_eval.scorers.base import Floors, Scorer
from eco_eval.scorers.details import MOST_CLASSES
from eco_eval.spec.config import PromotionConfig

TOOL_METRICS = ("steps", "tool_errors", "repeated_calls")
"""These are reported for a system that calls tools. Each may have a ceiling, unless a scorer uses its id."""
MACRO_F1 = ".macro_f1"
CLASSES_A_CASE = 0.8


def classes_of(scorers: Sequence[Scorer], cases: Sequence[Case]) -> dict[str, str]:
    """Each metric that classifies, with its class label. Where nearly every case has its own answer, none does."""
    found = {}
    for scorer in scorers:
        if label := scorer.class_label:
            values = [each for case in cases if (each := case.label_values(label))]
            distinct = {value for each in values for value in each}
            if 1 < len(distinct) <= min(MOST_CLASSES, CLASSES_A_CASE * len(values)):
                found[scorer.id] = label
    return found


def floors_of(scorers: Sequence[Scorer], quality: str) -> dict[str, Floors]:
    """The limits that the scorers bring, by metric."""
    return {name: least for each in scorers for name, least in each.floors(quality in each.metric_ids).items()}


def tolerances_of(scorers: Sequence[Scorer], configured: Mapping[str, float], judge: str) -> dict[str, float]:
    """For every metric, the largest difference between two systems that is neither a regression nor a win."""
    defaults = {
        name: default_tolerance(judge, scorer.measure(name)) if scorer.judged else 0.0
        for scorer in scorers
        for name in scorer.metric_ids
    }
    return defaults | dict(configured)


def default_thresholds(
    scorers: Sequence[Scorer], configured: Mapping[str, float], promotion: PromotionConfig
) -> dict[str, float]:
    """The thresholds to add to the configured ones, so that a yes always means that something was checked.

    The quality metric must reach `promotion.staging`. If there is no quality metric and no score has a threshold, every
    gated metric must.
    """
    scorers = [each for each in scorers if not each.needs_opponent]  # a preference has no level of its own
    metrics, defaults = {name for scorer in scorers for name in scorer.metric_ids}, {}
    if promotion.quality.removesuffix(MACRO_F1) in metrics or promotion.quality in metrics:
        defaults[promotion.quality] = promotion.staging
    elif not metrics & {*configured, *(name.removesuffix(MACRO_F1) for name in configured)}:
        for scorer in [each for each in scorers if each.gated] or scorers:
            defaults[scorer.id] = round(1 - promotion.staging, 12) if scorer.lower_is_better else promotion.staging
    brought = {name: floors.gate for name, floors in floors_of(scorers, promotion.quality).items() if floors.gate}
    return {name: least for name, least in (defaults | brought).items() if name not in configured}
