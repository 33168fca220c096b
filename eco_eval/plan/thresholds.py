"""The thresholds that apply where the config sets none, so that a yes always means that something was checked."""

from collections.abc import Mapping, Sequence

from eco_eval.scorers.base import Floors, Scorer
from eco_eval.spec.config import PromotionConfig

TOOL_METRICS = ("steps", "tool_errors", "repeated_calls")
"""These are reported for a system that calls tools. Each may have a ceiling, unless a scorer uses its id."""


def floors_of(scorers: Sequence[Scorer], quality: str) -> dict[str, Floors]:
    """The limits that the scorers bring, by metric."""
    return {name: least for each in scorers for name, least in each.floors(quality in each.metric_ids).items()}


def default_thresholds(
    scorers: Sequence[Scorer], configured: Mapping[str, float], promotion: PromotionConfig
) -> dict[str, float]:
    """The thresholds to add to the configured ones.

    The quality metric must reach `promotion.staging`. If there is no quality metric and no score has a threshold, every
    gated metric must.
    """
    metrics, defaults = {name for scorer in scorers for name in scorer.metric_ids}, {}
    if promotion.quality in metrics:
        defaults[promotion.quality] = promotion.staging
    elif not metrics & configured.keys():
        for scorer in [each for each in scorers if each.gated] or scorers:
            defaults[scorer.id] = round(1 - promotion.staging, 12) if scorer.lower_is_better else promotion.staging
    brought = {name: floors.gate for name, floors in floors_of(scorers, promotion.quality).items() if floors.gate}
    return {name: least for name, least in (defaults | brought).items() if name not in configured}
