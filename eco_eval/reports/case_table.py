"""What is needed to sort, filter and search all the cases of an evaluation, read once and kept in memory."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from eco_eval.plan.plan import Plan
from eco_eval.results.results import Results
from eco_eval.scorers.base import Score
from eco_eval.scorers.details import cells_of, key_of


@dataclass
class Findings:
    """What the scorers said of each case, over all its replicates. Everything is keyed by the case's name."""

    scores: dict[str, dict[str, float]]
    """For each metric, the mean score of every case that has one."""
    unsupported: set[str]
    """The cases with a claim that their contexts do not support."""
    reasons: dict[str, set[str]]
    cells: dict[str, dict[tuple[str, str], set[str]]]
    """For each metric that has a table, the cases in each of its cells."""


class CaseTable:
    """The scores and texts of every case. Outputs are read only when a search needs them."""

    def __init__(self, results: Results, claims_metrics: Collection[str]) -> None:
        self._results, self._claims_metrics = results, claims_metrics

    def read_all(self) -> None:
        _ = self.texts

    @cached_property
    def findings(self) -> Findings:
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        found = Findings({}, set(), defaultdict(set), defaultdict(lambda: defaultdict(set)))
        for name, scores in self._results.all_scores():
            for metric, score in scores.items():
                if score.value is not None:
                    values[metric][name].append(score.value)
                for row, column, _ in cells_of(score):
                    found.cells[metric][row, column].add(name)
                if reason := score.error or score.reason:
                    found.reasons[name].add(reason)
            if unsupported_claims(scores, self._claims_metrics):
                found.unsupported.add(name)
        for metric, by_case in values.items():
            found.scores[metric] = {name: fmean(own) for name, own in by_case.items()}
        return found

    def cases_in(self, metric: str, row: str, column: str | None) -> set[str]:
        """The cases that count towards one cell of a metric's table, or towards any in a row."""
        cells = self.findings.cells.get(metric, {})
        # A path is written as it is, and a label in the one spelling that cells use.
        row = row if any(each == row for each, _ in cells) else key_of(row)
        columns = None if column is None else (column, key_of(column))
        return {
            name
            for cell, names in cells.items()
            if cell[0] == row and (not columns or cell[1] in columns)
            for name in names
        }

    @cached_property
    def texts(self) -> dict[str, str]:
        """Each case's outputs, errors and reasons, in lower case."""
        said: dict[str, set[bytes]] = defaultdict(set)
        for trial in self._results.all_trials():
            said[trial.case].add(bytes(trial.output) if trial.error is None else trial.error.encode())
        reasons = self.findings.reasons
        return {
            name: " ".join([b" ".join(own).decode(), *reasons.get(name, ())]).casefold() for name, own in said.items()
        }


def claims_metrics(plan: Plan) -> tuple[str, ...]:
    """The metrics whose details hold an answer's own claims."""
    return tuple(scorer.claims_metric for scorer in plan.scorers if scorer.claims_metric)


def unsupported_claims(scores: Mapping[str, Score], metrics: Collection[str]) -> list[dict[str, Any]]:
    details = (scores[metric].details or {} for metric in metrics if metric in scores)
    return [claim for each in details for claim in each.get("claims") or () if claim.get("supported") is False]
