"""Works through a day's records. A journal keeps what is done, so each is scored once and a stopped run resumes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from datetime import date
from itertools import islice
from zlib import crc32

import msgspec
import numpy as np

from eco_eval.errors import CallFailed
from eco_eval.files.values import as_boolean
from eco_eval.monitoring.masking import Masker
from eco_eval.monitoring.online.proposing import CaseProposer
from eco_eval.monitoring.online.scoring import NOT_LOGGED, RecordScorer, online_scorers
from eco_eval.monitoring.records import OnlineDay, Proposal, ReleaseScores, Trend
from eco_eval.monitoring.traffic.catalogue import Days, Traffic
from eco_eval.monitoring.traffic.record import KEYS, Record, RecordReader
from eco_eval.progress import track
from eco_eval.providers.session import Meter, Session
from eco_eval.run.trial import MAX_ERROR_LENGTH
from eco_eval.scorers.base import Score
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import OnlineConfig
from eco_eval.stats.noise import Mean, share_interval
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key

MOST_RELEASES = 10
SAMPLED_IN_A_BATCH, LARGEST_BATCH = 128, 4096
"""A batch holds enough sampled records to keep the judge's slots busy."""
SCREENED = "faithfulness"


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


class ScoreJournal:
    """Scores a day's sampled and flagged records, and stores the results as it goes."""

    def __init__(self, ecosystem: Ecosystem, evaluation: EvaluationConfig, traffic: Traffic, store: Store) -> None:
        assert evaluation.online is not None
        self._ecosystem, self._evaluation, self._traffic, self._store = ecosystem, evaluation, traffic, store
        self.scorers = online_scorers(ecosystem, evaluation)
        self._rules, self._masker = FlagRules(evaluation.online, traffic.reader), Masker(traffic.settings.mask)
        self._proposer = CaseProposer(ecosystem, self._masker)
        self._metrics_checksum = crc32(digest([scorer.metric_ids for scorer in self.scorers]).encode())

    def proposals(self, day: date) -> Iterator[Proposal]:
        return self._proposer.new_among(filter(None, (each.proposal for each in self._known(day).values())))

    def score(self, day: date, found: Days, sampled_below: float) -> OnlineDay:
        """The random sample is the records whose keys are below `sampled_below`."""
        settings, meter = self._evaluation, Meter(self._evaluation.max_cost)
        with (
            self._ecosystem.code,
            # The session gets no store, since a judge's cached replies would quote the records unmasked.
            Session(self._ecosystem.folder, None, settings.concurrency, settings.timeout, meter=meter) as session,
            self._store.journal(self._journal(day)) as append,
            track(f"Scoring {day}", found.span.rows) as task,
        ):
            scorer = RecordScorer(self.scorers, self._ecosystem.judge, self._traffic.reader, session)
            known, records, selected = self._known(day), self._traffic.records(found.frame), []
            size = round(SAMPLED_IN_A_BATCH / max(sampled_below / KEYS, SAMPLED_IN_A_BATCH / LARGEST_BATCH))
            while batch := list(islice(records, size)):
                earlier = [known.pop(record.key, Seen(record.key)) for record in batch]
                updated = list(map(copy, earlier))
                try:
                    self._update(batch, updated, scorer, sampled_below)
                finally:  # what was paid for is kept when the budget or Ctrl-C stops the batch
                    changed = [new for new, old in zip(updated, earlier, strict=True) if new != old]
                    append(msgspec.json.Encoder().encode_lines(changed))
                selected += [each for each in updated if each.chosen or each.screening_error]
                task.advance(len(batch))
        return summarise_day(day, found.span.rows, selected)

    def _update(self, records: list[Record], updated: list[Seen], scorer: RecordScorer, sampled_below: float) -> None:
        """The rules are applied anew, since a record may have come again with a flag."""
        for record, seen in zip(records, updated, strict=True):
            if record.answer and seen.content not in (None, self._content(record)):
                seen.screened = seen.scores = None
            self._screen(record, seen, scorer)
            seen.sampled = record.key < sampled_below
            seen.reasons = self._rules.reasons(record, seen.screened.value if seen.screened else None)
        chosen = [(record, seen) for record, seen in zip(records, updated, strict=True) if seen.chosen]
        due = [(record, seen) for record, seen in chosen if seen.scores is None or seen.error]

        def keep(place: int, scores: dict[str, Score]) -> None:
            record, seen = due[place]
            seen.scores = {name: self._masked(score) for name, score in scores.items()}
            seen.content = self._content(record)

        scorer.score([record for record, _ in due], keep)
        for record, seen in zip(records, updated, strict=True):
            if seen.chosen:
                seen.release, seen.time = record.release, record.time
            seen.proposal = None
            if seen.reasons:
                seen.proposal = self._proposer.proposal(record, scorer.output(record), seen.reasons, seen.scores or {})

    def _screen(self, record: Record, seen: Seen, scorer: RecordScorer) -> None:
        if not self._rules.needs_screening(record):
            seen.screened = None
        elif seen.screened is None or seen.screened.error:
            try:
                seen.screened = Score(scorer.screen(record))
            except CallFailed as error:
                seen.screened = self._masked(Score(error=str(error)))
            seen.content = self._content(record)

    def _content(self, record: Record) -> int:
        """It covers the metrics too, so that one which is added is scored on recorded days as well."""
        return crc32((record.answer or "").encode(), self._metrics_checksum)

    def _masked(self, score: Score) -> Score:
        """A scorer's error may quote the record."""
        if not score.error:
            return score
        was_cut = len(score.error) >= MAX_ERROR_LENGTH
        return Score(error=self._masker.error(f"{score.error}…" if was_cut else score.error))

    def _known(self, day: date) -> dict[int, Seen]:
        return {each.key: each for each in self._store.replay(self._journal(day), Seen)}

    def _journal(self, day: date) -> str:
        return Key.ONLINE_SCORES(self._ecosystem.name, day)


class FlagRules:
    """Applies the `always_eval_when` rules to a record."""

    def __init__(self, settings: OnlineConfig, reader: RecordReader) -> None:
        self._flags, self._limits = settings.flags, settings.limits
        self._screens = any(limit.field == SCREENED for limit in self._limits)
        self._reader = reader

    def needs_screening(self, record: Record) -> bool:
        """Whether a rule asks for a faithfulness that the record does not give."""
        return self._screens and self._number(record, SCREENED) is None

    def reasons(self, record: Record, faithfulness: float | None) -> list[str]:
        """The rules that the record meets. `faithfulness` is the screening's."""
        raised = self._reader.flags(record.row) if self._flags else set()
        met = [flag for flag in self._flags if flag.lower() in raised or self._is_true(record, flag)]
        for limit in self._limits:
            screened = limit.field == SCREENED and faithfulness is not None
            value = faithfulness if screened else self._number(record, limit.field)
            if value is not None and limit.crossed_by(value):
                met.append(str(limit))
        return met

    def _is_true(self, record: Record, flag: str) -> bool:
        built_in = {"thumbs_down": record.thumbs_down, "abstained": record.refused, "error": record.failed}
        if flag in built_in:
            return bool(built_in[flag])
        with suppress(ValueError):
            return (value := self._reader.value(record.row, flag)) is not None and as_boolean(value)
        return False

    def _number(self, record: Record, field: str) -> float | None:
        with suppress(ValueError):
            return record.retrieval_score if field == "retrieval_score" else self._reader.number(record.row, field)
        return None
