"""What has been scored for each record, and the summary of the day that follows from it."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

import msgspec
import numpy as np

from eco_eval.monitoring.records import OnlineDay, Proposal, ReleaseScores, Trend
from eco_eval.scorers.base import Score
from eco_eval.stats.intervals import Mean, share_interval

MOST_RELEASES = 10
NOT_LOGGED = Score(reason="not logged")


class Seen(msgspec.Struct, omit_defaults=True, gc=False):
    """What is known of one record. A later line of the journal replaces an earlier one."""

    key: int
    screened: Score | None = None
    scores: dict[str, Score] | None = None
    sampled: bool = False
    reasons: list[str] = []
    proposal: Proposal | None = None
    release: str | None = None
    time: float = 0
    content: int | None = None
    """A checksum of what was scored. A trace whose last spans arrive late is scored again."""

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
    sample = [each for each in selected if each.sampled]
    errors = [each.error or each.screening_error for each in selected]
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
        releases=dict(_releases(sample)),
    )


def _releases(sample: list[Seen]) -> Iterator[tuple[str, ReleaseScores]]:
    for release, _ in Counter(each.release for each in sample if each.release).most_common(MOST_RELEASES):
        own = [each for each in sample if each.release == release]
        yield release, ReleaseScores(min(each.time for each in own), dict(_trends(own)))


def _trends(sample: list[Seen]) -> Iterator[tuple[str, Trend]]:
    """Flagged records were chosen for being bad, so only the random sample says how the day went."""
    by_metric: dict[str, list[Score]] = {}
    for each in sample:
        for name, score in (each.scores or {}).items():
            by_metric.setdefault(name, []).append(score)
    for name, found in by_metric.items():
        values = np.array([score.value for score in found if score.value is not None])
        errors, missing = sum(bool(score.error) for score in found), found.count(NOT_LOGGED)
        if len(values):
            mean = Mean.of(values, np.ones(len(values)))
            yield name, Trend(mean.value, share_interval(mean), len(values), errors, float(values.var()), missing)
        elif errors:
            yield name, Trend(None, None, 0, errors, missing=missing)
