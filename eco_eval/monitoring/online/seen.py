"""What the journal knows of each record, and what that says of the day."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

import msgspec
import numpy as np

from eco_eval.monitoring.records import OnlineDay, Proposal, Trend
from eco_eval.scorers.base import Score
from eco_eval.stats.intervals import Mean, share_interval


class Seen(msgspec.Struct, omit_defaults=True, gc=False):
    """What is known of one record. A later line of the journal replaces an earlier one."""

    key: int
    id: str | None = None
    screened: Score | None = None
    scores: dict[str, Score] | None = None
    sampled: bool = False
    reasons: list[str] = []
    proposal: Proposal | None = None

    @property
    def error(self) -> str | None:
        return next((score.error for score in (self.scores or {}).values() if score.error), None)

    @property
    def screening_error(self) -> str | None:
        return self.screened.error if self.screened else None

    @property
    def chosen(self) -> bool:
        return self.sampled or bool(self.reasons)


def summarise_day(day: date, records: int, selected: list[Seen]) -> OnlineDay:
    sample, errors = (
        [each for each in selected if each.sampled],
        [each.error or each.screening_error for each in selected],
    )
    return OnlineDay(
        day,
        records,
        len(sample),
        sum(bool(each.reasons) for each in selected),
        dict(_trends(sample)),
        dict(Counter(reason for each in selected for reason in each.reasons).most_common()),
        sum(each.chosen for each in selected),
        sum(map(bool, errors)),
        next(filter(None, errors), None),
    )


def _trends(sample: list[Seen]) -> Iterator[tuple[str, Trend]]:
    """Flagged records were chosen for being bad, so only the random sample says how the day went."""
    by_metric: dict[str, list[float | None]] = {}
    for each in sample:
        for name, score in (each.scores or {}).items():
            by_metric.setdefault(name, []).append(score.value)
    for name, found in by_metric.items():
        values = np.array([value for value in found if value is not None])
        mean = Mean.of(values, np.ones(len(values))) if len(values) else None
        yield (
            name,
            Trend(mean.value if mean else None, share_interval(mean) if mean else None, len(values), found.count(None)),
        )
