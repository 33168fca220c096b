"""Online evaluation of one day: score a sample, judge it, raise the alarm, and propose the flagged records."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

import msgspec

from eco_eval.errors import BadInput
from eco_eval.monitoring.alerts import alert_on_answers
from eco_eval.monitoring.history import History, online_settings, rules_id
from eco_eval.monitoring.online.journal import ScoreJournal
from eco_eval.monitoring.online.shortfalls import (
    FEWEST_SCORED,
    OnlineMetric,
    needs_a_larger_sample,
    online_metrics,
    shortfalls,
    unscored,
)
from eco_eval.monitoring.proposals import propose
from eco_eval.monitoring.records import OnlineDay
from eco_eval.monitoring.state import DAY, days_from
from eco_eval.monitoring.traffic.catalogue import traffic_of
from eco_eval.monitoring.traffic.record import KEYS
from eco_eval.promotion.ledger import read_ledger
from eco_eval.run.limits import too_many_errors
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Lock

RELEASES_COMPARED_OVER = timedelta(days=14)
EARLY_LOOKS = 50
"""A day that is not over is judged again whenever traffic arrives, so its false-alarm rate is divided by this."""


class Online:
    """An ecosystem's online evaluation. Call `traffic.refresh` first."""

    def __init__(self, ecosystem: Ecosystem, store: Store) -> None:
        if not (evaluation := online_settings(ecosystem)) or not evaluation.online:
            problem = "online evaluation is off. Add `online: {always_eval_when: [thumbs_down]}` under `evaluation`."
            if not ecosystem.config.evaluation:
                problem += " It also needs a `target`, `metrics` and a `golden_set`."
            raise BadInput(ecosystem.source.fault(["evaluation"] if ecosystem.config.evaluation else [], problem))
        self.traffic, self.history = traffic_of(ecosystem, store), History(store, ecosystem.name)
        self._ecosystem, self._store, self._evaluation, self._settings = ecosystem, store, evaluation, evaluation.online

    def fingerprints(self) -> dict[date, str]:
        """For each day, a text that changes with its files, with the rules, and when the day ends."""
        rules, today = rules_id(self._evaluation), self.traffic.settings.today()
        return {day: digest([files, rules, day < today]) for day, files in self.traffic.fingerprints().items()}

    def is_done(self, day: date, fingerprint: str) -> bool:
        last = self.history.online_day(day)
        return bool(
            last and last.fingerprint == fingerprint and last.proposed and not (last.errors or last.alert_failed)
        )

    def evaluate(self, day: date) -> OnlineDay:
        """Score the day, judge it, and call the webhook if this begins an incident."""
        found, metrics, fingerprint = self.traffic.days([day]), self._metrics, self.fingerprints().get(day, "")
        with self._turn(day):
            summary = self._journal.score(day, found, self._settings.baseline_sample_rate * KEYS)
            if needs_a_larger_sample(summary, metrics):
                wanted = FEWEST_SCORED + summary.sampled
                summary = self._journal.score(day, found, int(found.frame["key"].nsmallest(wanted).max()) + 1)
            summary.unreadable, summary.faults = found.span.unreadable, found.span.faults
            summary.checked, summary.rules_id = datetime.now(UTC), rules_id(self._evaluation)
            summary.fingerprint = fingerprint
            summary.thresholds = {each.name: each.threshold for each in metrics if each.threshold is not None}
            summary.unmeasured = list(self._why_unmeasured(summary))
            self._judge(summary)
        if summary.releases:
            self._judge_later_days_again(day)
        return summary

    def propose(self, day: date) -> int:
        """Turn the day's flagged questions into proposed cases, each once, and say how many are new."""
        with self._turn(day):
            added = propose(self._store, self._ecosystem.name, self._journal.proposals(day))
            if summary := self.history.online_day(day):
                self.history.save_online(msgspec.structs.replace(summary, proposed=True))
        return added

    @cached_property
    def _journal(self) -> ScoreJournal:
        """Making it loads the scorers, which a sensor has no need of."""
        return ScoreJournal(self._ecosystem, self._evaluation, self.traffic, self._store)

    @cached_property
    def _metrics(self) -> list[OnlineMetric]:
        return online_metrics(self._ecosystem, self._evaluation, self._journal.scorers)

    def _why_unmeasured(self, summary: OnlineDay) -> Iterator[str]:
        if too_many_errors(summary.errors / (summary.evaluated or 1), self._evaluation.max_error_rate):
            yield f"{summary.errors:,} records of {summary.day} got an error, such as: {summary.first_error}"
        if not summary.records:
            yield f"{summary.day} has no readable traffic."
        yield from unscored(summary, self._metrics)

    def _judge(self, summary: OnlineDay) -> None:
        settings, day = self.traffic.settings, summary.day
        earlier = days_from(day - RELEASES_COMPARED_OVER, day - DAY) if summary.releases else []
        days = [*filter(None, map(self.history.online_day, earlier)), summary]
        is_over = summary.checked is not None and summary.checked.astimezone(settings.zone).date() > day
        rate = settings.false_alarm_rate if is_over else settings.false_alarm_rate / EARLY_LOOKS
        summary.shortfalls = shortfalls(days, self._metrics, read_ledger(self._store, self._ecosystem.name), rate)
        summary.notes, summary.alert_failed = alert_on_answers(self.history, summary, settings.webhook_env, is_over)
        self.history.save_online(summary)

    def _judge_later_days_again(self, day: date) -> None:
        """Days are scored in any order, and the later ones compare their releases with this one's."""
        for later in days_from(day + DAY, day + RELEASES_COMPARED_OVER):
            if self.history.online_day(later):
                with self._turn(later):
                    if (summary := self.history.online_day(later)) and summary.releases:
                        self._judge(summary)

    def _turn(self, day: date) -> AbstractContextManager[object]:
        return self._store.lock(Lock.ONLINE_DAY(self._ecosystem.name, day))
