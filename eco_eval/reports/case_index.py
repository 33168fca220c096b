"""What is needed to filter, search and sort many cases. It is read when it is first needed, and kept in memory."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import fsum
from operator import attrgetter
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.files.plain_text import folded, plain_typography
from eco_eval.golden.case import Case, GoldenSet, rows_by_label
from eco_eval.reports.case_view import unsupported_claims
from eco_eval.results.results import Results
from eco_eval.results.where import Field, Searchable, comparison, parse_where
from eco_eval.scorers.base import cells_of, key_of
from eco_eval.spec.validation import suggest

LABELS_COME_FIRST = ("text", "cause", "broken", "fixed", "unsupported")
"""In a filter, a label with one of these names is meant rather than our own field."""
CASES_SUGGESTED_FROM = 200


@dataclass(frozen=True)
class CaseIndex:
    """Finds cases by what they hold. Two indexes with the same `key` hold the same cases in the same order."""

    key: Hashable
    cases: Sequence[Case] = field(compare=False)

    @cached_property
    def labels(self) -> dict[str, dict[str, list[int]]]:
        """The positions of the cases that have each value of each label, the commonest value first."""
        names = dict.fromkeys(label for case in self.cases for label in case.labels)
        found = {name: rows_by_label(self.cases, name).items() for name in names}
        return {name: dict(sorted(rows, key=lambda item: -len(item[1]))) for name, rows in found.items() if rows}

    @cached_property
    def texts(self) -> dict[str, Searchable]:
        encode = msgspec.json.Encoder().encode
        return {case.name: _searchable(encode([case.name, case.test]).decode()) for case in self.cases}

    def select(
        self, label: str | None, words: str | None, where: str | None = None, measured: Mapping[str, Field] = {}
    ) -> list[Case]:
        """The cases that fit `where`, have the `label` NAME=VALUE and hold all the words. A run adds `measured`."""
        fields: dict[str, Field] = {name: attrgetter(name) for name in ("name", "inputs", "expected", "labels")}
        fields |= {"text": lambda case: self.texts[case.name], **measured}
        tests = [comparison(fields["text"], "~", word) for word in dict.fromkeys((words or "").split())]
        if where and where.strip():
            tests.append(parse_where(where, lambda name: self._field_named(name, fields)))
        cases = self._labelled(label) if label else list(self.cases)
        for test in tests:
            cases = list(filter(test, cases))
        return cases

    def _labelled(self, label: str) -> list[Case]:
        name = next((name for name in self.labels if label.startswith(f"{name}=")), label.partition("=")[0])
        values, wanted = self.labels.get(name) or rows_by_label(self.cases, name), folded(label[len(name) + 1 :])
        return [self.cases[row] for value, rows in values.items() if folded(value) == wanted for row in rows]

    def _field_named(self, name: str, fields: Mapping[str, Field]) -> Field:
        if name in self.labels and (name not in fields or name in LABELS_COME_FIRST):
            return lambda case: case.labels.get(name, MISSING)
        if name in fields:
            return fields[name]
        known = {*fields, *self.labels}
        section, _, path = name.partition(".")
        if whole := fields.get(section):
            if any(lookup(whole(case), path) is not MISSING for case in self.cases):
                return lambda case: lookup(whole(case), path)
            known |= {each for case in self.cases[:CASES_SUGGESTED_FROM] for each in _paths(section, whole(case))}
        raise BadInput(f"In the filter, there is no field {name!r}. {suggest(name, sorted(known))}")


@dataclass
class Scored:
    """What the scorers said of each case, over all its replicates. Cases go by their names."""

    means: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each metric, the mean score of every case that has one."""
    unsupported: set[str] = field(default_factory=set)
    """The cases with a claim that their contexts do not support."""
    reasons: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    cells: dict[tuple[str, str, str], set[str]] = field(default_factory=lambda: defaultdict(set))
    """The cases that count towards each metric, row and column of a table."""


class ResultIndex:
    """The scores and texts of an evaluation's cases. Outputs are read only when a search needs them."""

    def __init__(self, results: Results, claims_metrics: Sequence[str]) -> None:
        self._results, self._claims_metrics = results, claims_metrics

    @cached_property
    def asked(self) -> CaseIndex:
        scorecard = self._results.scorecard
        return _kept(CaseIndex((scorecard.evaluated.golden, scorecard.cases), self._results.cases))

    @cached_property
    def scored(self) -> Scored:
        found, values = Scored(), defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))
        for name, scores in self._results.all_scores():
            for metric, score in scores.items():
                if score.value is not None:
                    values[metric][name].append(score.value)
                for row, column, _ in cells_of(score):
                    found.cells[metric, row, column].add(name)
                if reason := score.error or score.reason:
                    found.reasons[name].add(reason)
            if self._claims_metrics and unsupported_claims(scores, self._claims_metrics):
                found.unsupported.add(name)
        for metric, by_case in values.items():
            found.means[metric] = {name: fsum(own) / len(own) for name, own in by_case.items()}
        return found

    @cached_property
    def texts(self) -> dict[str, Searchable]:
        """Each case with its outputs, errors and reasons."""
        said: dict[str, set[bytes]] = defaultdict(set)
        for trial in self._results.all_trials():
            said[trial.case].add(bytes(trial.output) if trial.error is None else trial.error.encode())
        asked, reasons = self.asked.texts, self.scored.reasons
        return {
            name: _searchable(" ".join([asked[name], b" ".join(own).decode(), *reasons.get(name, ())]))
            for name, own in said.items()
        }

    def cases_in(self, metric: str, row: str, column: str | None) -> set[str]:
        """The cases that count towards one cell of a metric's table, or towards any in a row."""
        cells = self.scored.cells
        # A path is written as it is, and a label in the one spelling that cells use.
        row = row if any(cell[:2] == (metric, row) for cell in cells) else key_of(row)
        return {
            name
            for cell, names in cells.items()
            if cell[:2] == (metric, row) and (column is None or cell[2] in (column, key_of(column)))
            for name in names
        }


def golden_index(golden: GoldenSet) -> CaseIndex:
    return _kept(CaseIndex((golden.version, *(case.name for case in golden.cases)), golden.cases))


@lru_cache(maxsize=8)
def _kept(index: CaseIndex) -> CaseIndex:
    """The cached index that equals this one, so that its labels and texts are computed only once."""
    return index


def _searchable(text: str) -> Searchable:
    return Searchable(plain_typography(text).casefold())


def _paths(path: str, value: Any) -> Iterator[str]:
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{path}.{key}"
        yield from _paths(f"{path}.{key}", item)
