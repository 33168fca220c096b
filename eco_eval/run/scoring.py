"""The engine's second stage, which applies scorers to trials."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from math import isfinite
from typing import Any

import msgspec

from eco_eval.errors import CallFailed, EcoEvalError
from eco_eval.golden.case import Case
from eco_eval.judges.base import Judge
from eco_eval.masking import Mask, without_fragments
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.run.pool import Handler, Pool, Threads
from eco_eval.run.records import StoredScores
from eco_eval.run.trial import Trial, describe
from eco_eval.scorers.base import NOT_APPLICABLE, Sample, Score, Scorer
from eco_eval.scorers.by_turn import conversation_scores, misses, scored_parts
from eco_eval.scorers.json_output import JsonSchema
from eco_eval.scorers.python import PythonScorer
from eco_eval.secrets import redactor
from eco_eval.store.digest import digest

Scores = tuple[Score, ...]
"""One scorer's score on each of its metrics."""


def scores_key(plan: Plan, scorer: Scorer, judge_revision: str | None) -> str:
    """The key that a scorer's scores are stored under. It changes with anything that could change a score."""
    judge = [plan.candidate.parts["judge"], judge_revision] if scorer.judged else None
    # A Python scorer has no judge, and may read anything.
    context = plan.scoring_state if isinstance(scorer, PythonScorer) else judge
    return digest([scorer.identity(plan.ecosystem.folder), context])


def was_edited_since(plan: Plan, scorer: Scorer, scores: Sequence[StoredScores]) -> bool:
    """Whether the user's code or schema differs from what gave these scores, under any revision of our scorer."""
    if not isinstance(scorer, PythonScorer | JsonSchema):
        return False
    (kind, latest, options), content = scorer.identity(plan.ecosystem.folder)
    keys = {digest([[[kind, revision, options], content], None]) for revision in range(1, latest + 1)}
    return keys.isdisjoint(stored.key for stored in scores)


def stored_scores(plan: Plan, judge_revision: str | None) -> list[StoredScores]:
    return [StoredScores(scores_key(plan, scorer, judge_revision), scorer.metric_ids) for scorer in plan.scorers]


@contextmanager
def blamed_on_scoring() -> Iterator[None]:
    try:
        yield
    except EcoEvalError as error:
        error.in_scoring = True
        raise


def waits(scorer: Scorer) -> bool:
    """Whether it waits for a judge or a worker."""
    return scorer.judged or isinstance(scorer, PythonScorer)


class Scoring:
    """Applies scorers to trials. If a scorer fails on an output, that output gets an error in place of a score.

    The judge has slots of its own, and so have the scorers that wait for a worker. The others are done on the spot.
    """

    def __init__(self, pool: Pool, session: Session, judge: Judge | None, judge_is_remote: bool) -> None:
        self._pool, self._session, self._judge, self._judge_is_remote = pool, session, judge, judge_is_remote
        self._strike_out = redactor()
        self._last: dict[int, tuple[Case, msgspec.Raw, Scores]] = {}

    def at_once(self, scorer: Scorer, case: Case, trial: Trial) -> Scores:
        """For a scorer that never `waits`. It is pure, so a replicate that repeats an output has the same scores."""
        is_plain = trial.succeeded and not trial.masks
        if (last := self._last.get(id(scorer))) and last[0] is case and last[1] == trial.output and is_plain:
            return last[2]
        if isinstance(result := self._try(scorer, case, trial), EcoEvalError):
            raise result
        if not is_plain or isinstance(result, Exception):
            return self._read((scorer, trial), result)
        self._last[id(scorer)] = case, trial.output, result
        return result

    def start(self, scorer: Scorer, case: Case, trial: Trial, keep: Callable[[Scores], None]) -> None:
        """`keep` is given the scores in this thread, now or when the pool collects them."""
        if waits(scorer):
            done = self._pool.expect(Handler(self._read, lambda _, scores: keep(scores)), (scorer, trial))
            (self._judged if scorer.judged else self._waiting).submit(partial(self._try, scorer, case, trial), done)
        else:
            keep(self.at_once(scorer, case, trial))

    @cached_property
    def _judged(self) -> Threads:
        assert self._judge is not None
        return self._pool.lane(self._judge.threads)

    @cached_property
    def _waiting(self) -> Threads:
        return self._pool.lane(self._session.concurrency)

    def _try(self, scorer: Scorer, case: Case, trial: Trial) -> Scores | Exception:
        try:
            return self._score(scorer, case, trial)
        except Exception as error:
            if isinstance(error, EcoEvalError):
                error.in_scoring = True
            return error

    def _score(self, scorer: Scorer, case: Case, trial: Trial) -> Scores:
        if not (scored_parts(scorer, case) if case.conversation else scorer.applies(case)):
            return (NOT_APPLICABLE,) * len(scorer.metric_ids)
        if trial.interruption:
            raise CallFailed(trial.interruption)
        if trial.error is not None:
            return misses(scorer, case)
        judge = self._judge if self._judge and scorer.judged else None
        sample = Sample(case, trial.unmasked(keys_too=not (judge and self._judge_is_remote)), judge, trial.replicate)
        results = conversation_scores(scorer, sample) if case.conversation else scorer.scores(sample)
        for result in results:
            if result.value is not None and not (isfinite(result.value) and 0 <= result.value <= 1):
                raise CallFailed(f"{scorer.id} gave {result.value}, which is not a score from 0 to 1")
        return results

    def _read(self, job: tuple[Scorer, Trial], result: Any, _seconds: float = 0) -> Scores:
        scorer, trial = job
        if isinstance(result, BaseException):
            result = (Score(error=describe(result, self._strike_out) or "failed"),) * len(scorer.metric_ids)
        return tuple(_without_secrets(score, trial.masks) for score in result) if trial.masks else result


def _without_secrets(score: Score, masks: Sequence[Mask]) -> Score:
    """The scorer saw the output's secrets, and may quote them."""
    reason, error, details = without_fragments([score.reason, score.error, msgspec.to_builtins(score.details)], masks)
    return msgspec.structs.replace(score, reason=reason, error=error, details=details)
