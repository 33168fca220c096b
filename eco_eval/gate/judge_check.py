"""Checks a run's judge once, on the run's first outputs, and finds out which model answers under its name."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from eco_eval.errors import CallFailed, JudgeChanged
from eco_eval.golden.case import Case
from eco_eval.judges import LOCAL_MODELS, open_judge
from eco_eval.judges.base import Judge
from eco_eval.judges.check import CRITERIA, INVENTED, Specimen, check_judge
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.run.engine import Stream
from eco_eval.run.log import TrialLog
from eco_eval.run.records import JudgeStanding, Run
from eco_eval.run.scoring import blamed_on_scoring
from eco_eval.run.trial import Trial

SPECIMENS = 20


@dataclass
class JudgeChecker:
    plan: Plan
    archive: Archive
    run: Run

    def standing(self) -> JudgeStanding | None:
        """The result of the check, unless it is still to be made, or to be made again."""
        found = self.archive.note(self.run.id, "judge", JudgeStanding)
        return found if found and (found.measured or self.archive.is_finished(self.run.id)) else None

    def revision(self, session: Session) -> str | None:
        """The model that answers today. Scores are stored under it, so one call asks ahead of the check."""
        if standing := self.standing():
            return standing.revision
        if self.plan.candidate.judge not in (None, *LOCAL_MODELS):
            with blamed_on_scoring(), suppress(CallFailed):
                self._uncached_judge(session).grade(CRITERIA, "What does the record say?", INVENTED[0], INVENTED[0])
        return _sole_model(session)

    def is_router(self, session: Session) -> bool:
        """Whether several models answer under the judge's name at one time, and not one after another."""
        replied = session.meter.usage["judge"].models
        replied.clear()
        with blamed_on_scoring():
            check_judge(self._uncached_judge(session), [], ["support", "grade"])
        return len(replied) > 1

    def check_meanwhile(self, session: Session, stream: Stream, log: TrialLog) -> None:
        """Start the first cases, and make the check beside the other work once they are through."""
        if self.plan.candidate.judge is None or self.standing():
            return
        stream.start(first := log.sample(SPECIMENS, 1))
        names, arrived = {case.name for case in first.cases}, []

        def watch(of: TrialLog, case: Case, trial: Trial, _: object) -> None:
            if of is log and trial.replicate == 0 and case.name in names:
                arrived.append((case, trial))
                if len(arrived) == len(names):
                    stream.also(partial(self._check, session, arrived))

        stream.watchers.append(watch)

    def check_on_stored(self, session: Session) -> JudgeStanding:
        first = self.archive.batch(self.run, self.plan.golden).log.sample(SPECIMENS, 1)
        return self._check(session, zip(first.cases, first.trials(), strict=True))

    @contextmanager
    def forgotten_on_change(self) -> Iterator[None]:
        """The check says nothing of another model that begins to answer."""
        try:
            yield
        except JudgeChanged:
            self.archive.store.delete(self.archive.key(self.run.id, "judge.json"))
            raise

    def _check(self, session: Session, outputs: Iterable[tuple[Case, Trial]]) -> JudgeStanding:
        fields, specimens = conventional_fields(self.plan.scorers), []
        for case, trial in sorted(outputs, key=lambda pair: pair[0].name):
            contexts = [passage.text for passage in fields.contexts(msgspec.json.decode(trial.output) or {})]
            specimens.append(Specimen(fields.question(case), fields.reference(case), contexts))
        tasks = {task for scorer in self.plan.scorers for task in scorer.judge_tasks}
        with blamed_on_scoring():
            check = check_judge(self._uncached_judge(session), specimens, tasks)
        model = self.plan.ecosystem.judge.model
        standing = JudgeStanding(model, _sole_model(session), check.passed, check.measured, check.reason)
        self.archive.save_note(self.run.id, "judge", standing)
        return standing

    def _uncached_judge(self, session: Session) -> Judge:
        """It shares the session's slots and bill, and takes a reply from any model."""
        return open_judge(self.plan.ecosystem.judge, replace(session, cache=None, judge_revision=None))


def _sole_model(session: Session) -> str | None:
    """A router that spreads one name over several models has no single revision that could be checked."""
    replied = list(session.meter.usage["judge"].models)
    return replied[0] if len(replied) == 1 else None
