"""Works through a day's records. A journal keeps what is done, so each is scored once and a stopped run resumes."""

from contextlib import AbstractContextManager
from datetime import date
from itertools import islice

import msgspec

from eco_eval.errors import BadInput, CallFailed
from eco_eval.monitoring.history import History
from eco_eval.monitoring.masking import mask, mask_within
from eco_eval.monitoring.online.rules import FlagRules
from eco_eval.monitoring.online.scoring import RecordScorer, online_scorers
from eco_eval.monitoring.online.seen import Seen, summarise_day
from eco_eval.monitoring.proposals import golden_question_ids, propose, question_id
from eco_eval.monitoring.records import OnlineDay, Proposal
from eco_eval.monitoring.traffic.catalogue import traffic_of
from eco_eval.monitoring.traffic.record import Record
from eco_eval.plan.compile import conventional_fields
from eco_eval.progress import track
from eco_eval.providers.session import Meter, Session
from eco_eval.run.limits import too_many_errors
from eco_eval.scorers.base import Score
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store
from eco_eval.store.digest import digest

BATCH = 128


class Online:
    """An ecosystem's online evaluation. Call `traffic.refresh` first."""

    def __init__(self, ecosystem: Ecosystem, store: Store) -> None:
        evaluation = ecosystem.config.evaluation
        if not (evaluation and evaluation.online and evaluation.online.enabled):
            problem = "online evaluation is off. Add `online: {always_eval_when: [thumbs_down]}` under `evaluation`."
            raise BadInput(ecosystem.source.fault(["evaluation"] if evaluation else [], problem))
        self.traffic, self.history = traffic_of(ecosystem, store), History(store, ecosystem.name)
        self._ecosystem, self._store, self._evaluation, self._settings = ecosystem, store, evaluation, evaluation.online
        self._rules = FlagRules(self._settings, self.traffic.reader)

    def fingerprints(self) -> dict[date, str]:
        """For each day, a text that changes with its files and with the rules."""
        rules = self._settings.model_dump(mode="json")
        return {day: digest([files, rules]) for day, files in self.traffic.fingerprints().items()}

    def is_done(self, day: date, fingerprint: str) -> bool:
        last = self.history.online_day(day)
        return bool(last and last.fingerprint == fingerprint and last.proposed and not last.errors)

    def has_too_many_errors(self, day: OnlineDay) -> bool:
        return too_many_errors(day.errors / (day.evaluated or 1), self._evaluation.max_error_rate)

    def evaluate(self, day: date) -> OnlineDay:
        settings, found = self._evaluation, self.traffic.days([day])
        meter, scorers = Meter(settings.max_cost), online_scorers(self._ecosystem, settings)
        with (
            self._turn(day),
            Session(
                self._ecosystem.folder, self._store, settings.concurrency, settings.timeout, meter=meter
            ) as session,
            self._store.journal(self._journal(day)) as append,
            track(f"Scoring {day}", found.span.rows) as task,
        ):
            scorer = RecordScorer(scorers, self._ecosystem.judge, self.traffic.reader, session)
            known, records, selected = self._known(day), self.traffic.records(found.frame), []
            while batch := list(islice(records, BATCH)):
                earlier = [known.pop(record.key, Seen(record.key)) for record in batch]
                updated = self._update(batch, earlier, scorer)
                changed = [new for new, old in zip(updated, earlier, strict=True) if new != old]
                append(msgspec.json.Encoder().encode_lines(changed))
                selected += [each for each in updated if each.chosen or each.screening_error]
                task.advance(len(batch))
            summary = summarise_day(day, found.span.rows, selected)
            summary.unreadable, summary.faults = found.span.unreadable, found.span.faults
            summary.fingerprint = self.fingerprints().get(day, "")
            self.history.save_online(summary)
        return summary

    def propose(self, day: date) -> int:
        """Turn the day's flagged questions into proposed cases, each once, and say how many are new."""
        found: dict[str, Proposal] = {}
        with self._turn(day):
            for proposal in filter(None, (each.proposal for each in self._known(day).values())):
                if (first := found.setdefault(proposal.id, proposal)) is not proposal:
                    first.seen[day] += 1
                    first.reasons = sorted({*first.reasons, *proposal.reasons})
            fields = conventional_fields(online_scorers(self._ecosystem, self._evaluation))
            golden = golden_question_ids(self._ecosystem, fields) if found else set()
            added = propose(self._store, self._ecosystem.name, (found[each] for each in found if each not in golden))
            if summary := self.history.online_day(day):
                self.history.save_online(msgspec.structs.replace(summary, proposed=True))
        return added

    def _update(self, records: list[Record], earlier: list[Seen], scorer: RecordScorer) -> list[Seen]:
        """The rules are applied anew, since a record may have come again with a flag. Only errors are scored again."""
        updated = [msgspec.structs.replace(each, proposal=None) for each in earlier]
        for record, seen in zip(records, updated, strict=True):
            if not self._rules.needs_screening(record):
                seen.screened = None
            elif seen.screened is None or seen.screened.error:
                try:
                    seen.screened = Score(scorer.screen(record))
                except CallFailed as error:
                    seen.screened = Score(error=str(error))
            seen.sampled = self._rules.samples(record)
            seen.reasons = self._rules.reasons(record, seen.screened.value if seen.screened else None)
        chosen = [(record, seen) for record, seen in zip(records, updated, strict=True) if seen.chosen]
        due = [(record, seen) for record, seen in chosen if seen.scores is None or seen.error]
        for (record, seen), scores in zip(due, scorer.score([record for record, _ in due]), strict=True):
            seen.id, seen.scores = record.id, self._masked_errors(scores)
        for record, seen in chosen:
            seen.proposal = self._proposal(record, seen) if seen.reasons else None
        return updated

    def _proposal(self, record: Record, seen: Seen) -> Proposal:
        texts = msgspec.json.decode(msgspec.json.encode([record.query, record.answer, record.inputs], enc_hook=str))
        question, answer, inputs = mask_within(texts) if self.traffic.settings.mask else texts
        scores = {name: score.value for name, score in (seen.scores or {}).items() if score.value is not None}
        known = question, answer, record.language, seen.reasons, {record.day: 1}, scores, record.retrieval_score
        return Proposal(question_id(question), *known, bool(record.refused), inputs)

    def _masked_errors(self, scores: dict[str, Score]) -> dict[str, Score]:
        """A scorer's error may quote the record."""
        return {name: Score(error=mask(score.error)) if score.error else score for name, score in scores.items()}

    def _known(self, day: date) -> dict[int, Seen]:
        return {each.key: each for each in self._store.replay(self._journal(day), Seen)}

    def _turn(self, day: date) -> AbstractContextManager[object]:
        return self._store.lock(f"{self._ecosystem.name}-online-{day}")

    def _journal(self, day: date) -> str:
        return f"{self._ecosystem.name}/monitoring/scores/{day}"
