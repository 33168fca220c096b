"""What is needed to sort, filter and search all the cases of an evaluation, read once and kept in memory."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from eco_eval.results.results import Results
from eco_eval.scorers.base import Score


@dataclass
class Findings:
    """What the scorers said of each case, over all its replicates. Everything is keyed by the case's name."""

    scores: dict[str, dict[str, float]]
    """For each metric, the mean score of every case that has one."""
    causes: dict[str, set[str]]
    """The cases that went wrong for each cause."""
    unsupported: set[str]
    """The cases with a claim that their contexts do not support."""
    reasons: dict[str, set[str]]


class CaseTable:
    """Scores and outputs are read apart, since only a search needs the outputs."""

    def __init__(self, results: Results) -> None:
        self._results = results

    def read_all(self) -> None:
        _ = self.texts

    @cached_property
    def findings(self) -> Findings:
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        found = Findings({}, defaultdict(set), set(), defaultdict(set))
        for name, scores in self._results.all_scores():
            for metric, score in scores.items():
                if score.value is not None:
                    values[metric][name].append(score.value)
                if reason := score.error or score.reason:
                    found.reasons[name].add(reason)
                if score.details and (cause := score.details.get("cause")):
                    found.causes[cause].add(name)
            if unsupported_claims(scores):
                found.unsupported.add(name)
        for metric, by_case in values.items():
            found.scores[metric] = {name: fmean(own) for name, own in by_case.items()}
        return found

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


def unsupported_claims(scores: Mapping[str, Score]) -> list[dict[str, Any]]:
    details = scores["faithfulness"].details if "faithfulness" in scores else None
    return [claim for claim in details.get("claims") or () if claim.get("supported") is False] if details else []
