"""Filters and pages through a large set of cases."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import ceil
from typing import Generic, Literal, TypeVar

import msgspec

from eco_eval.golden.case import Case, GoldenSet
from eco_eval.reports.case_view import most_telling
from eco_eval.reports.dossier import Dossier

PAGE_SIZE = 50
Show = Literal["all", "failed", "flaky", "broken", "fixed"]
T = TypeVar("T")


@dataclass(frozen=True)
class CaseIndex:
    """Two with the same `key` hold the same cases, in the same order."""

    key: Hashable
    cases: Sequence[Case] = field(compare=False)

    @cached_property
    def labels(self) -> dict[str, dict[str, list[Case]]]:
        """The cases that have each value of each label, the commonest value first."""
        found: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
        for case in self.cases:
            for label in case.labels:
                for value in dict.fromkeys(case.label_values(label)):
                    found[label][value].append(case)
        return {label: dict(sorted(by.items(), key=lambda item: -len(item[1]))) for label, by in found.items()}

    def select(self, label: str | None, words: str | None) -> Sequence[Case]:
        """Those that have `label`, written NAME=VALUE, and hold all the words."""
        cases = self.cases
        if label:
            name = next((name for name in self.labels if label.startswith(f"{name}=")), "")
            cases = self.labels.get(name, {}).get(label[len(name) + 1 :], [])
        for word in dict.fromkeys((words or "").casefold().split()):
            cases = [case for case in cases if word in self._texts[case.name]]
        return cases

    @cached_property
    def _texts(self) -> dict[str, str]:
        encode = msgspec.json.Encoder().encode
        return {case.name: encode([case.name, case.inputs, case.expected]).decode().casefold() for case in self.cases}


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    pages: int
    total: int

    @classmethod
    def of(cls, items: Sequence[T], number: int) -> "Page[T]":
        """Past the end is the last page."""
        pages = ceil(len(items) / PAGE_SIZE) or 1
        number = min(max(number, 1), pages)
        return cls(items[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, pages, len(items))


def golden_index(golden: GoldenSet) -> CaseIndex:
    return _kept(CaseIndex((golden.version, *(case.name for case in golden.cases)), golden.cases))


def evaluated_index(dossier: Dossier) -> CaseIndex:
    if not (results := dossier.results):
        return CaseIndex(None, [])
    return _kept(CaseIndex((results.scorecard.evaluated.golden, results.scorecard.cases), results.cases))


def grouped_cases(dossier: Dossier, label: str | None, words: str | None) -> dict[str, list[Case]]:
    """The evaluated cases that match, under `all` and under each group. The most telling come first."""
    matching = {case.name: case for case in evaluated_index(dossier).select(label, words)}
    ordered = [matching[name] for name in dict.fromkeys([*most_telling(dossier), *matching]) if name in matching]
    groups = {group: set(names) for group, names in dossier.groups.items()}
    return {"all": ordered} | {
        group: [case for case in ordered if case.name in names] for group, names in groups.items()
    }


@lru_cache(maxsize=8)
def _kept(index: CaseIndex) -> CaseIndex:
    """The equal index that was seen first, with all that it has worked out."""
    return index
