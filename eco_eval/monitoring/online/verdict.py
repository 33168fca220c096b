"""Decides whether a day's answers were really below a threshold, or really worse than the release before."""

from collections.abc import Iterator, Sequence

from eco_eval.monitoring.online.releases import Succession, successions
from eco_eval.monitoring.online.thresholds import OnlineMetric
from eco_eval.monitoring.records import OnlineDay, Shortfall
from eco_eval.promotion.ledger import Ledger
from eco_eval.stats.better import is_really_ahead
from eco_eval.stats.multiple import holm
from eco_eval.stats.scores import ScoreSample, drop_p_value, pooled, shortfall_p_value

LEAST_DROP = 0.02
"""A new release must be worse by more than this and than its tolerance, however large the samples."""
FEWEST_SCORED = 30
"""A smaller sample is topped up to this size when it is empty or leans below a threshold."""


def shortfalls(
    days: Sequence[OnlineDay], metrics: Sequence[OnlineMetric], ledger: Ledger, false_alarm_rate: float
) -> list[Shortfall]:
    """`days` ends with the day to judge. All of its tests together raise a false alarm at most at the given rate."""
    tested = list(_against_thresholds(days[-1], metrics))
    for succession in successions(days, ledger):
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
