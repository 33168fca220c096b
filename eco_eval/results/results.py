"""An evaluation's cases with their outputs and scores, for people to read."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.results.archive import PART_SIZE, Archive, parts_of
from eco_eval.results.scorecard import Scorecard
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
    """Reads one part at a time, so it is as quick for 200,000 cases as for 200."""

    def __init__(self, archive: Archive, scorecard: Scorecard) -> None:
        self.archive, self.scorecard = archive, scorecard
        self._runs = [archive.run(run_id) for run_id in scorecard.runs]

    @cached_property
    def cases(self) -> list[Case]:
        return self.archive.cases(self._runs[-1])

    def __iter__(self) -> Iterator[CaseResult]:
        for part, cases in parts_of(self.cases):
            yield from self._read(part, cases, range(len(cases)))

    def find(self, name: str) -> CaseResult | None:
        if (row := self._rows.get(name)) is None:
            return None
        part = row // PART_SIZE
        return self._read(part, self.cases[part * PART_SIZE : (part + 1) * PART_SIZE], [row % PART_SIZE])[0]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {case.name: row for row, case in enumerate(self.cases)}

    def _read(self, part: int, cases: Sequence[Case], rows: Sequence[int]) -> list[CaseResult]:
        results = [CaseResult(cases[row], []) for row in rows]
        for run in self._runs:
            outputs = self.archive.outputs(run, part, cases)
            stored = [(each.metrics, self.archive.scores(run.id, each.key, part)) for each in self.scorecard.scores]
            for row, result in zip(rows, results, strict=True):
                for index in range(row * run.replicates, (row + 1) * run.replicates):
                    output = outputs[index]
                    scores = {name: score for names, of in stored for name, score in zip(names, of[index], strict=True)}
                    decoded = msgspec.json.decode(output.output)
                    result.attempts.append(ScoredTrial(decoded, output.error, output.latency, output.cost, scores))
        return results
