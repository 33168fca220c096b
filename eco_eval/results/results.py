"""An evaluation's cases with their outputs and scores, for people to read."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.results.archive import Archive
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.log import Batch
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
    """Reads one part at a time, so it is as quick for 200,000 cases as for 200. By default it reads every run."""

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
        return self._read(self._batches)

    def find(self, name: str) -> CaseResult | None:
        if (case := self._by_name.get(name)) is None:
            return None
        return next(self._read([batch.log.batch([case], batch.replicates) for batch in self._batches]))

    @cached_property
    def _by_name(self) -> dict[str, Case]:
        return {case.name: case for case in self.cases}

    @cached_property
    def _batches(self) -> list[Batch]:
        return [self.archive.batch(self.archive.run(run_id)) for run_id in self._runs]

    def _read(self, batches: Sequence[Batch]) -> Iterator[CaseResult]:
        for parts in zip(*(batch.parts() for batch in batches), strict=True):
            results = {case.name: CaseResult(case, []) for case, _ in parts[0].slots}
            for part in parts:
                stored = [(each.metrics, part.scores(each.key)) for each in self.scorecard.scores]
                for index, trial in enumerate(part.trials()):
                    scores = {name: score for names, of in stored for name, score in zip(names, of[index], strict=True)}
                    output = msgspec.json.decode(trial.output)
                    results[trial.case].attempts.append(
                        ScoredTrial(output, trial.error, trial.latency, trial.cost, scores)
                    )
            yield from results.values()
