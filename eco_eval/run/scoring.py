"""The engine's second stage, which applies one scorer to trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import msgspec

from eco_eval.errors import CallFailed, EcoEvalError
from eco_eval.golden.case import Case
from eco_eval.judges.base import Judge
from eco_eval.masking import Mask, can_unmask, without_fragments
from eco_eval.plan.plan import Plan
from eco_eval.progress import Task
from eco_eval.providers.session import Session
from eco_eval.run.freezes import FreezeGuard
from eco_eval.run.log import PartScores
from eco_eval.run.pool import Pool
from eco_eval.run.records import StoredScores
from eco_eval.run.trial import Trial, describe
from eco_eval.scorers.base import NOT_APPLICABLE, Sample, Score, Scorer
from eco_eval.scorers.by_turn import conversation_scores, misses, scored_parts
from eco_eval.scorers.python import PythonScorer
from eco_eval.secrets import redactor
from eco_eval.store.digest import digest
from eco_eval.user_code import contained


def scores_key(plan: Plan, scorer: Scorer, judge_revision: str | None) -> str:
    """The key that a scorer's scores are stored under. It changes with anything that could change a score."""
    judge = [plan.candidate.parts["judge"], judge_revision] if scorer.judged else None
    # A Python scorer has no judge, and may read anything.
    context = plan.scoring_state if isinstance(scorer, PythonScorer) else judge
    return digest([scorer.identity(plan.ecosystem.folder), context])


def stored_scores(plan: Plan, judge_revision: str | None) -> list[StoredScores]:
    return [StoredScores(scores_key(plan, scorer, judge_revision), scorer.metric_ids) for scorer in plan.scorers]


@dataclass
class Scoring:
    """Applies one scorer to trials. If the scorer fails on an output, that output gets an error in place of a score."""

    scorer: Scorer
    session: Session
    judge: Judge | None
    task: Task
    may_see_keys: bool
    """False when the outputs go to a remote judge."""
    freezes: Path | None

    def of(self, pairs: Sequence[tuple[Case, Trial]], earlier: PartScores | None = None) -> PartScores:
        """The scores for each case and output, in order."""
        scorer, session, strike_out = self.scorer, self.session, redactor()
        scores: PartScores = list(earlier) if earlier else [()] * len(pairs)
        unscored = [index for index, known in enumerate(scores) if self._is_due(*pairs[index], known)]
        self.task.advance(len(pairs) - len(unscored))

        def keep(index: int, result: Any, _seconds: float = 0) -> None:
            if isinstance(result, BaseException):
                result = (Score(error=describe(result, strike_out) or "failed"),) * len(scorer.metric_ids)
            masks = pairs[index][1].masks
            scores[index] = tuple(_without_secrets(score, masks) for score in result) if masks else result
            self.task.advance()

        if not scorer.may_hang:
            for index in unscored:
                try:
                    keep(index, self._score(*pairs[index]))
                except EcoEvalError:
                    raise
                except Exception as error:
                    keep(index, error)
        elif unscored:
            threads = min(self.judge.threads if self.judge else session.concurrency, len(unscored))
            guard = FreezeGuard[int](lambda at: f"the metric {scorer.id} on case {pairs[at][0].name}", self.freezes)
            timeout = None if scorer.judged else session.timeout
            with contained(session.folder):
                Pool(lambda index: self._score(*pairs[index]), keep, threads, timeout, guard=guard).run(unscored)
        return scores

    def _score(self, case: Case, trial: Trial) -> tuple[Score, ...]:
        scorer = self.scorer
        if not (scored_parts(scorer, case) if case.conversation else scorer.applies(case)):
            return (NOT_APPLICABLE,) * len(scorer.metric_ids)
        if trial.interruption:
            raise CallFailed(trial.interruption)
        if trial.error is not None:
            return misses(scorer, case)
        sample = Sample(case, trial.unmasked(keys_too=self.may_see_keys), self.judge)
        results = conversation_scores(scorer, sample) if case.conversation else scorer.scores(sample)
        for result in results:
            if result.value is not None and not (isfinite(result.value) and 0 <= result.value <= 1):
                raise CallFailed(f"{scorer.id} gave {result.value}, which is not a score from 0 to 1")
        return results

    def _is_due(self, case: Case, trial: Trial, known: tuple[Score, ...]) -> bool:
        """Whether a trial needs scoring. A failed call's zero is redone, since the call may have been retried since."""
        if not known or any(score.error for score in known):
            return True
        return known == misses(self.scorer, case) and can_unmask(trial.masks)


def _without_secrets(score: Score, masks: Sequence[Mask]) -> Score:
    """The scorer saw the output's secrets, and may quote them."""
    reason, error, details = without_fragments([score.reason, score.error, msgspec.to_builtins(score.details)], masks)
    return msgspec.structs.replace(score, reason=reason, error=error, details=details)
