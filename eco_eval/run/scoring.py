"""Applies scorers to outputs. What is already scored is kept; errors are tried again."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.golden.case import Case
from eco_eval.judges import open_judge
from eco_eval.judges.base import Judge
from eco_eval.plan.plan import Plan
from eco_eval.progress import Task, track
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive, PartScores, parts_of
from eco_eval.run.calls import describe
from eco_eval.run.pool import Pool
from eco_eval.run.records import Run, StoredScores
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import NOT_APPLICABLE, Sample, Score, Scorer
from eco_eval.secrets import redactor
from eco_eval.store.digest import digest
from eco_eval.user_code import contained


def stored_scores(plan: Plan, scorer: Scorer, judge_revision: str | None) -> StoredScores:
    """The key changes with anything that changes a score, so two sides under one key were scored alike."""
    judge = [plan.candidate.parts["judge"], judge_revision] if scorer.judged else None
    return StoredScores(digest([scorer.identity(plan.ecosystem.folder), judge]), scorer.metric_ids)


def is_scored(plan: Plan, archive: Archive, run: Run, scorer: Scorer, judge_revision: str | None) -> bool:
    """Whether the run's last part has been scored, and so all of them."""
    key = stored_scores(plan, scorer, judge_revision).key
    return archive.store.exists(archive.scores_key(run.id, key, archive.last_part(run)))


def score_runs(plan: Plan, archive: Archive, runs: Sequence[Run], scorers: Sequence[Scorer], session: Session) -> None:
    """Score the runs' outputs against the cases as each run saw them."""
    if not scorers:
        return
    judged = any(scorer.judged for scorer in scorers)
    judge = open_judge(plan.ecosystem.judge, session) if judged else None
    keys = [stored_scores(plan, scorer, session.judge_revision).key for scorer in scorers]
    total = len(scorers) * sum(run.cases * run.replicates for run in runs)
    with track("Judging" if judged else "Scoring", total) as task:
        for run in runs:
            for part, cases in parts_of(archive.cases(run, plan.golden)):
                pairs = list(
                    zip(
                        (case for case in cases for _ in range(run.replicates)),
                        archive.outputs(run, part, cases),
                        strict=True,
                    )
                )
                for scorer, key in zip(scorers, keys, strict=True):
                    earlier = archive.store.find(place := archive.scores_key(run.id, key, part), PartScores)
                    scores = score_outputs(scorer, pairs, session, judge, task, earlier)
                    if scores != earlier:
                        archive.store.save(place, scores)


def score_outputs(
    scorer: Scorer,
    pairs: Sequence[tuple[Case, Trial]],
    session: Session,
    judge: Judge | None = None,
    task: Task | None = None,
    earlier: PartScores | None = None,
) -> PartScores:
    """The scorer's scores for each case and output, in order. A scorer's failure is that output's error."""
    strike_out, width = redactor(), len(scorer.metric_ids)
    scores: PartScores = list(earlier) if earlier else [()] * len(pairs)
    unscored = [index for index, known in enumerate(scores) if not known or any(score.error for score in known)]
    task = task or Task("", None)
    task.advance(len(pairs) - len(unscored))

    def score(index: int) -> tuple[Score, ...]:
        case, output = pairs[index]
        if not scorer.applies(case):
            return (NOT_APPLICABLE,) * width
        if output.error is not None:
            return scorer.misses(case)
        results = scorer.scores(Sample(case, msgspec.json.decode(output.output), judge))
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
