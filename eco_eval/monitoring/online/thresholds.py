"""What each online metric must reach."""

from collections.abc import Sequence
from dataclasses import dataclass

from eco_eval.errors import BadInput
from eco_eval.monitoring.records import Trend
from eco_eval.plan.thresholds import tolerances_of
from eco_eval.scorers.base import Scorer
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import Monitors
from eco_eval.spec.validation import suggest
from eco_eval.stats.scores import ScoreSample

NEED_A_REFERENCE = ("context_recall",)
"""Parts of a scorer that can never be scored online, though its other parts can."""


@dataclass(frozen=True)
class OnlineMetric:
    """A metric that is scored on production's answers, with the threshold that it must reach."""

    name: str
    lower_is_better: bool
    threshold: float | None
    required: bool
    """Whether a day with no score for it is unmeasured. That is so when the user set the threshold."""
    tolerance: float = 0.0

    def sample(self, trend: Trend | None) -> ScoreSample | None:
        """The scores, turned so that higher is better."""
        if trend is None or trend.mean is None:
            return None
        return ScoreSample(trend.scored, self.upright(trend.mean), trend.variance)

    def upright(self, score: float) -> float:
        return 1 - score if self.lower_is_better else score


def online_metrics(ecosystem: Ecosystem, evaluation: EvaluationConfig, scorers: Sequence[Scorer]) -> list[OnlineMetric]:
    """Each metric with its threshold, from `online.thresholds`, else the evaluation, else the scorer's default."""
    assert evaluation.online is not None
    own = evaluation.online.thresholds
    names = [name for scorer in scorers for name in scorer.metric_ids if name not in NEED_A_REFERENCE]
    for name in own or ():
        if name not in names:
            fix = f"Set monitoring.monitors.{name}.cutoff." if name in Monitors.model_fields else suggest(name, names)
            where = ["evaluation", "online", "thresholds", name]
            raise BadInput(ecosystem.source.fault(where, f"this metric is not scored online. {fix}"))
    inherits = own is None and evaluation.online.baseline_sample_rate > 0
    given, metrics = evaluation.thresholds if inherits else own or {}, []
    tolerances = tolerances_of(scorers, evaluation.tolerance, ecosystem.judge.model)
    for scorer in scorers:
        floors = {name: floor.gate or floor.staging for name, floor in scorer.floors(True).items() if inherits}
        for name in filter(names.__contains__, scorer.metric_ids):
            threshold = given.get(name, floors.get(name))
            metrics.append(OnlineMetric(name, scorer.lower_is_better, threshold, name in given, tolerances[name]))
    return metrics
