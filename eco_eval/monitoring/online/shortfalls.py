"""Decides whether a day's answers were really below a threshold, or really worse than the release before."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from eco_eval.errors import BadInput
from eco_eval.monitoring.records import OnlineDay, Shortfall, Trend
from eco_eval.plan.plan import tolerances_of
from eco_eval.promotion.ledger import Ledger
from eco_eval.scorers.base import Scorer
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import Monitors
from eco_eval.spec.validation import suggest
from eco_eval.stats.better import holm, is_really_ahead
from eco_eval.stats.scores import ScoreSample, drop_p_value, pooled, shortfall_p_value

NEED_A_REFERENCE = ("context_recall",)
"""Parts of a scorer that can never be scored online, though its other parts can."""
LEAST_DROP = 0.02
"""A new release must be worse by more than this and than its tolerance, however large the samples."""
FEWEST_SCORED = 30
"""A smaller sample is topped up to this size when it is empty or leans below a threshold."""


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


class Succession(NamedTuple):
    """A release, and the release that it replaced."""

    earlier: str
    later: str
    rollback: str | None
    """The command that puts `earlier` back, unless `later` has left production already."""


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


def shortfalls(
    days: Sequence[OnlineDay], metrics: Sequence[OnlineMetric], ledger: Ledger, false_alarm_rate: float
) -> list[Shortfall]:
    """`days` ends with the day to judge. All of its tests together raise a false alarm at most at the given rate."""
    tested = list(_against_thresholds(days[-1], metrics))
    for succession in _successions(days, ledger):
        tested += _against_the_earlier_release(days, metrics, succession)
    adjusted, found = holm(dict(enumerate(each.p_value for each, _, _ in tested))), []
    for index, (shortfall, gap, allowed) in enumerate(tested):
        if is_really_ahead(gap, allowed, adjusted[index], false_alarm_rate):
            found.append(shortfall)
    return found


def needs_a_larger_sample(day: OnlineDay, metrics: Sequence[OnlineMetric]) -> bool:
    """A tenth of a small day is a handful of answers, which could all be wrong and still prove nothing."""
    missing = _lacking_scores(day, metrics)
    for metric in metrics:
        if metric.threshold is not None and day.sampled < day.records:
            sample = metric.sample(day.metrics.get(metric.name))
            if sample is None and day.sampled < (FEWEST_SCORED if metric in missing else 1):
                return True
            if sample and sample.size < FEWEST_SCORED and sample.mean < metric.upright(metric.threshold):
                return True
    return False


def unscored(day: OnlineDay, metrics: Sequence[OnlineMetric]) -> Iterator[str]:
    for metric in _lacking_scores(day, metrics):
        yield (
            f"{metric.name} has a threshold, but no sampled record of {day.day} could be scored for it. Log the fields "
            "that it reads, such as answer and contexts, or set evaluation.online.thresholds without it."
        )
    for metric in metrics:
        if metric.threshold is not None and (trend := day.metrics.get(metric.name)) and trend.missing > trend.scored:
            yield (
                f"{metric.name} has a threshold, but {trend.missing:,} of the {trend.missing + trend.scored:,} sampled "
                f"answers of {day.day} lack a field that it reads. Log it every time, even when it is an empty list."
            )


def _lacking_scores(day: OnlineDay, metrics: Sequence[OnlineMetric]) -> list[OnlineMetric]:
    """A default threshold may go unchecked, unless the day would then pass with none of its answers checked."""
    checked = [metric for metric in metrics if metric.threshold is not None]
    lacking = [metric for metric in checked if day.records and metric.name not in day.metrics]
    if day.metrics and lacking == checked:
        return lacking
    return [metric for metric in lacking if metric.required]


def _against_thresholds(day: OnlineDay, metrics: Sequence[OnlineMetric]) -> Iterator[tuple[Shortfall, float, float]]:
    """Each comes with how far it falls short, and how far it may."""
    for metric in metrics:
        if metric.threshold is not None and (sample := metric.sample(day.metrics.get(metric.name))):
            least, mean = metric.upright(metric.threshold), metric.upright(sample.mean)
            detail = (
                f"{metric.name} was {mean:.3f} over {sample.size:,} sampled answers on {day.day}, which is "
                f"{'above' if metric.lower_is_better else 'below'} its threshold of {metric.threshold:g}."
            )
            shortfall = Shortfall(metric.name, mean, metric.threshold, shortfall_p_value(sample, least), detail)
            yield shortfall, least - sample.mean, 0


def _against_the_earlier_release(
    days: Sequence[OnlineDay], metrics: Sequence[OnlineMetric], succession: Succession
) -> Iterator[tuple[Shortfall, float, float]]:
    earlier, later, rollback = succession
    for metric in metrics:
        before, after = (_samples(days, release, metric) for release in (earlier, later))
        if before and after:
            old, new = pooled(before), pooled(after)
            was, now = metric.upright(old.mean), metric.upright(new.mean)
            detail = (
                f"Release {later} is worse than release {earlier}: {metric.name} is {now:.3f} over {new.size:,} "
                f"sampled answers, and was {was:.3f} over {old.size:,}."
            )
            shortfall = Shortfall(metric.name, now, was, drop_p_value(before, after), detail, later, earlier, rollback)
            yield shortfall, old.mean - new.mean, max(LEAST_DROP, metric.tolerance)


def _samples(days: Sequence[OnlineDay], release: str, metric: OnlineMetric) -> list[ScoreSample]:
    trends = (day.releases[release].metrics.get(metric.name) for day in days if release in day.releases)
    return [sample for trend in trends if (sample := metric.sample(trend))]


def _successions(days: Sequence[OnlineDay], ledger: Ledger) -> Iterator[Succession]:
    """`days` ends with the day in question. Releases follow each other by version, or else as they first appeared."""
    first_seen: dict[str, float] = {}
    for day in days:
        for release, scores in day.releases.items():
            first_seen.setdefault(release, scores.first_seen)
    versions = {release: version for release in first_seen if (version := _version(release, ledger)) is not None}
    order = sorted(first_seen, key=(versions if len(versions) == len(first_seen) else first_seen).__getitem__)
    withdrawn = ledger.releases.keys() - set(ledger.champions)
    for later in days[-1].releases:
        earlier = [release for release in order[: order.index(later)] if versions.get(release) not in withdrawn]
        if earlier:
            yield Succession(earlier[-1], later, _rollback(ledger, versions.get(earlier[-1]), versions.get(later)))


def _version(release: str, ledger: Ledger) -> int | None:
    """`LiveConfig` gives the model version. An application may also log v3, or the candidate's key."""
    if number := re.fullmatch(r"[vV]?(\d{1,18})", release):
        return int(number[1])
    return next((each.version for each in ledger.releases.values() if release in (each.candidate, each.hash)), None)


def _rollback(ledger: Ledger, earlier: int | None, later: int | None) -> str | None:
    if later in ledger.releases and later != ledger.stages.get("prod"):
        return None
    command = f"eco-eval rollback {ledger.name}"
    return f"{command} --to {earlier}" if earlier in ledger.champions else command
