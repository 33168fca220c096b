"""The engine's second stage, which applies one scorer to trials."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.golden.case import Case
from eco_eval.judges.base import Judge
from eco_eval.plan.plan import Plan
from eco_eval.progress import Task
from eco_eval.providers.session import Session
from eco_eval.run.log import PartScores
from eco_eval.run.pool import Pool
from eco_eval.run.records import StoredScores
from eco_eval.run.trial import Trial, describe
from eco_eval.scorers.base import NOT_APPLICABLE, Sample, Score, Scorer
from eco_eval.scorers.by_turn import conversation_scores, misses, scored_parts
from eco_eval.secrets import redactor
from eco_eval.store.digest import digest
from eco_eval.user_code import contained


def scores_key(plan: Plan, scorer: Scorer, judge_revision: str | None) -> str:
    """It changes with anything that changes a score, so two sides under one key were scored alike."""
    judge = [plan.candidate.parts["judge"], judge_revision] if scorer.judged else None
    return digest([scorer.identity(plan.ecosystem.folder), judge])


def stored_scores(plan: Plan, judge_revision: str | None) -> list[StoredScores]:
    return [StoredScores(scores_key(plan, scorer, judge_revision), scorer.metric_ids) for scorer in plan.scorers]


def score_trials(
    scorer: Scorer,
    pairs: Sequence[tuple[Case, Trial]],
    session: Session,
    judge: Judge | None,
    task: Task,
    earlier: PartScores | None = None,
) -> PartScores:
    """The scorer's scores for each case and output, in order. A scorer's failure is that output's error."""
    strike_out, width = redactor(), len(scorer.metric_ids)
    scores: PartScores = list(earlier) if earlier else [()] * len(pairs)
    unscored = [index for index, known in enumerate(scores) if _is_due(scorer, pairs[index][0], known)]
    task.advance(len(pairs) - len(unscored))

    def score(index: int) -> tuple[Score, ...]:
        case, output = pairs[index]
        if not (scored_parts(scorer, case) if case.conversation else scorer.applies(case)):
            return (NOT_APPLICABLE,) * width
        if output.interruption:
            raise CallFailed(output.interruption)
        if output.error is not None:
            return misses(scorer, case)
        sample = Sample(case, msgspec.json.decode(output.output), judge)
        results = conversation_scores(scorer, sample) if case.conversation else scorer.scores(sample)
        for result in results:
            if result.value is not None and not (isfinite(result.value) and 0 <= result.value <= 1):
                raise CallFailed(f"{scorer.id} gave {result.value}, which is not a score from 0 to 1")
        return results

    def keep(index: int, result: Any, _seconds: float) -> None:
        failed = isinstance(result, BaseException)
        scores[index] = (Score(error=describe(result, strike_out) or "failed"),) * width if failed else result
        task.advance()

    if unscored:
        threads = judge.threads if judge and scorer.judged else session.concurrency
        with contained(session.folder):
            Pool(score, keep, min(threads, len(unscored)), None if scorer.judged else session.timeout).run(unscored)
    return scores


def _is_due(scorer: Scorer, case: Case, known: tuple[Score, ...]) -> bool:
    """The zero of a failed call is not final, since a resumed run may have made that call again."""
    return not known or any(score.error for score in known) or known == misses(scorer, case)
