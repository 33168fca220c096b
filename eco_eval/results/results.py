"""An evaluation's cases with their outputs and scores, for people to read."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.log import Batch, Part
from eco_eval.run.records import StoredScores
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Score


class ScoredTrial(msgspec.Struct):
    """One replicate of one case."""

    output: dict[str, Any] | None
    error: str | None
    latency: float
    cost: float | None
    scores: dict[str, Score]


class CaseResult(msgspec.Struct):
    case: Case
    attempts: list[ScoredTrial]


class Results:
    """Reads an evaluation's cases with their outputs and scores, one file at a time.

    With `newest_runs`, it reads only that many of the evaluation's runs.
    """

    def __init__(self, archive: Archive, scorecard: Scorecard, newest_runs: int | None = None) -> None:
        self.archive, self.scorecard = archive, scorecard
        self._runs = scorecard.runs[-newest_runs:] if newest_runs else scorecard.runs

    @property
    def cases(self) -> Sequence[Case]:
        return self._batches[-1].cases

    @property
    def replicates(self) -> int:
        """How many trials of each case are read."""
        return sum(batch.replicates for batch in self._batches)

    def __iter__(self) -> Iterator[CaseResult]:
        return read_cases(self._batches, self.scorecard.scores)

    def find(self, name: str) -> CaseResult | None:
        return self.of([self._by_name[name]])[0] if name in self._by_name else None

    def of(self, cases: Sequence[Case]) -> list[CaseResult]:
        """The results of these cases, in the order given. Each file is read once."""
        found = read_cases([batch.log.batch(cases, batch.replicates) for batch in self._batches], self.scorecard.scores)
        by_name = {result.case.name: result for result in found}
        return [by_name[case.name] for case in cases]

    def all_scores(self) -> Iterator[tuple[str, dict[str, Score]]]:
        """Each trial's case name and scores, without reading the outputs."""
        for part in (part for batch in self._batches for part in batch.parts()):
            yield from zip((case.name for case, _ in part.slots), _scores(part, self.scorecard.scores), strict=True)

    def all_trials(self) -> Iterator[Trial]:
        return (trial for batch in self._batches for part in batch.parts() for trial in part.trials())

    @cached_property
    def _by_name(self) -> dict[str, Case]:
        return {case.name: case for case in self.cases}

    @cached_property
    def _batches(self) -> list[Batch]:
        return self.archive.batches(self._runs)


def read_cases(batches: Sequence[Batch], stored: Sequence[StoredScores]) -> Iterator[CaseResult]:
    """Each case of the batches, which must share their cases, with its scored trials in all of them."""
    for parts in zip(*(batch.parts() for batch in batches), strict=True):
        results = {case.name: CaseResult(case, []) for case, _ in parts[0].slots}
        for part in parts:
            for trial, scores in zip(part.trials(), _scores(part, stored), strict=True):
                output = msgspec.json.decode(trial.output)
                results[trial.case].attempts.append(ScoredTrial(output, trial.error, trial.latency, trial.cost, scores))
        yield from results.values()


def is_missed(plan: Plan, attempt: ScoredTrial) -> bool:
    return attempt.error is not None or bool(missed_metrics(plan, attempt.scores))


def missed_metrics(plan: Plan, scores: dict[str, Score]) -> list[str]:
    known = plan.scorer_of
    return [
        metric
        for metric, score in scores.items()
        if metric in known and score.value is not None and plan.is_miss(metric, score.value)
    ]


def why_missed(plan: Plan, result: CaseResult) -> str:
    """Each distinct reason, in a line."""
    reasons = []
    for attempt in result.attempts:
        if attempt.error is not None:
            reasons.append(f"the target failed: {attempt.error}")
        else:
            missed = ((metric, attempt.scores[metric]) for metric in missed_metrics(plan, attempt.scores))
            reasons += [f"{metric}: {score.reason or f'scored {score.value:.2f}'}" for metric, score in missed]
    return "; ".join(dict.fromkeys(reasons))


def _scores(part: Part, stored: Sequence[StoredScores]) -> Iterator[dict[str, Score]]:
    names = [name for each in stored for name in each.metrics]
    for of_trial in zip(*(part.scores(each.key) for each in stored), strict=True):
        yield dict(zip(names, chain.from_iterable(of_trial), strict=True))
