"""Filters and pages through a large set of cases."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import ceil
from typing import Generic, TypeVar

import msgspec

from eco_eval.golden.case import EXPECTED, Case, GoldenSet, rows_by_label
from eco_eval.reports.dossier import Dossier

PAGE_SIZE = 50
T = TypeVar("T")


@dataclass(frozen=True)
class CaseIndex:
    """Finds cases by label and by text. Two indexes with the same `key` hold the same cases in the same order."""

    key: Hashable
    cases: Sequence[Case] = field(compare=False)

    @cached_property
    def labels(self) -> dict[str, dict[str, list[Case]]]:
        """The cases that have each value of each label, the commonest value first."""
        names = dict.fromkeys(label for case in self.cases for label in case.labels)
        found = (
            (label, sorted(rows_by_label(self.cases, label).items(), key=lambda item: -len(item[1]))) for label in names
        )
        return {label: {value: [self.cases[row] for row in rows] for value, rows in by} for label, by in found if by}

    def select(self, label: str | None, words: str | None) -> Sequence[Case]:
        """Those that have `label`, written NAME=VALUE, and hold all the words."""
        cases = self.cases
        if label and label.startswith(EXPECTED):
            name, _, value = label.partition("=")
            cases = [cases[row] for row in rows_by_label(cases, name).get(value, [])]
        elif label:
            name = next((name for name in self.labels if label.startswith(f"{name}=")), "")
            cases = self.labels.get(name, {}).get(label[len(name) + 1 :], [])
        for word in dict.fromkeys((words or "").casefold().split()):
            cases = [case for case in cases if word in self.texts[case.name]]
        return cases

    @cached_property
    def texts(self) -> dict[str, str]:
        encode = msgspec.json.Encoder().encode
        return {case.name: encode([case.name, case.test]).decode().casefold() for case in self.cases}


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    pages: int
    total: int

    @classmethod
    def of(cls, items: Sequence[T], number: int, size: int = PAGE_SIZE) -> "Page[T]":
        """The page with this number, or the last page if the number is too high."""
        pages = ceil(len(items) / size) or 1
        number = min(max(number, 1), pages)
        return cls(items[(number - 1) * size : number * size], number, pages, len(items))


def golden_index(golden: GoldenSet) -> CaseIndex:
    return _kept(CaseIndex((golden.version, *(case.name for case in golden.cases)), golden.cases))


def evaluated_index(dossier: Dossier) -> CaseIndex:
    if not (results := dossier.results):
        return CaseIndex(None, [])
    return _kept(CaseIndex((results.scorecard.evaluated.golden, results.scorecard.cases), results.cases))


@lru_cache(maxsize=8)
def _kept(index: CaseIndex) -> CaseIndex:
    """Return the cached index that equals this one, so that its labels and texts are computed only once."""
    return index
