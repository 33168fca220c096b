"""How many requests a day should have, going by the days like it in the reference."""

from dataclasses import dataclass
from datetime import date
from statistics import median

from eco_eval.monitoring.drift.sides import Side
from eco_eval.monitoring.records import MonitorResult
from eco_eval.monitoring.state import days_from
from eco_eval.spec.monitoring import ReferenceConfig
from eco_eval.stats.days import volume_fall_p_value, volume_spread

VOLUME = "volume"
SATURDAY = 5
FEWEST_WORKING_DAYS = 4
"""With traffic on fewer days of the week than this, the reference's empty days are gaps and not days off."""
UNSEEN_WEEKEND = 0.2
"""Where the reference has no weekend, one is expected to have this share of a weekday's traffic."""
NEXT_TO_NONE = 3


@dataclass(frozen=True)
class Volume:
    """One day's number of records, beside the usual."""

    day: date
    count: int
    expected: float
    typical: float
    """What the reference's busier kind of day has: its weekdays, or its weekends."""
    p_value: float

    @property
    def fall(self) -> float:
        return max(1 - self.count / self.expected, 0) if self.expected else 0

    @property
    def is_day_off(self) -> bool:
        return self.expected < NEXT_TO_NONE <= self.typical

    def __str__(self) -> str:
        return f"a {self.day:%A} usually has about {self.expected:,.0f} records, and this one has {self.count:,}"

    def as_result(self) -> MonitorResult:
        result = MonitorResult(VOLUME, None, self.count, self.p_value, effect=self.fall, detail=str(self))
        result.reference_value, result.current_value, result.current_rows = self.expected, self.count, self.count
        return result


def volume_of(day: date, count: int, reference: Side, wanted: ReferenceConfig) -> Volume | None:
    """The day's volume beside the usual one, or None if the reference has no other day to go by."""
    counts = _daily_counts(reference, wanted)
    counts.pop(day, None)
    if not any(counts.values()):
        return None
    weekdays = [count for each, count in counts.items() if each.weekday() < SATURDAY]
    weekends = [count for each, count in counts.items() if each.weekday() >= SATURDAY]
    same = [count for each, count in counts.items() if each.weekday() == day.weekday()]
    is_weekend = day.weekday() >= SATURDAY
    like = (weekends if is_weekend else weekdays) or [count * UNSEEN_WEEKEND for count in weekdays] or weekends
    # One quiet Wednesday may have been an outage, so it takes two to lower what is expected of a Wednesday.
    expected = min(median(like), median(same)) if len(same) >= (1 if is_weekend else 2) else median(like)
    typical = max(median(group) for group in (weekdays, weekends) if group)
    p_value = volume_fall_p_value(count, expected, volume_spread([weekdays, weekends]), len(like))
    return Volume(day, count, expected, typical, p_value)


def _daily_counts(reference: Side, wanted: ReferenceConfig) -> dict[date, float]:
    """Only a sample of a large reference is kept, so its counts are scaled back up."""
    scale = reference.span.rows / max(len(reference.frame), 1)
    counts = {date.fromordinal(day): scale * count for day, count in reference.frame["day"].value_counts().items()}
    if len({day.weekday() for day in counts}) < FEWEST_WORKING_DAYS:
        return counts
    first, last = min(counts), max(counts)
    # Up to two empty days at either end may be a quiet weekend. Any beyond those were not logged at all.
    first = max(wanted.first or first, date.fromordinal(first.toordinal() - 2))
    last = min(wanted.last or last, date.fromordinal(last.toordinal() + 2))
    return {day: counts.get(day, 0) for day in days_from(first, last)}
