"""Train, validation and test splits: stratified, repeatable, and with near-duplicates on one side."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eco_eval.errors import BadInput
from eco_eval.files.lookup import as_text
from eco_eval.files.plain_text import folded
from eco_eval.golden.case import Case
from eco_eval.stats.noise import Clusters
from eco_eval.store.digest import digest

SHARES = (0.4, 0.1, 0.5)
"""Half goes to the test: a smaller one would miss most real gains, however good the search."""
FEWEST_GROUPS = 12
NEAR_DUPLICATE = 0.75
GOLDEN_RATIO = 0.6180339887


@dataclass(frozen=True)
class Splits:
    train: list[Case]
    """Ordered so that any first few are a fair sample."""
    validation: list[Case]
    test: list[Case]
    test_groups: Clusters
    """Near-duplicates share a number, and count as one piece of evidence."""


def split_cases(cases: Sequence[Case], stratum: Callable[[Case], Any], cluster_by: str | None = None) -> Splits:
    """Goes through the groups stratum by stratum, dealing each to the split that is furthest behind its share."""
    cases = sorted(cases, key=lambda case: (stratum(case), digest(case.name)))
    groups: dict[int, list[Case]] = {}
    for case, number in zip(cases, _group_numbers(cases, cluster_by), strict=True):
        groups.setdefault(number, []).append(case)
    dealt: list[list[list[Case]]] = [[], [], []]
    behind = np.zeros(len(SHARES))
    for group in groups.values():
        behind += np.multiply(SHARES, len(group))
        dealt[chosen := int(behind.argmax())].append(group)
        behind[chosen] -= len(group)
    if len(groups) < FEWEST_GROUPS or not all(dealt):
        raise BadInput(
            f"The metric applies to {len(cases)} cases, which are {len(groups)} once near-duplicates count as one: "
            "too few or too alike to split in three. Add different cases; finding a modest gain takes hundreds."
        )
    train, validation, test = ([case for group in split for case in group] for split in dealt)
    evenly = np.argsort(np.arange(len(train)) * GOLDEN_RATIO % 1)
    test_groups = np.repeat(np.arange(len(dealt[2])), [len(group) for group in dealt[2]])
    return Splits([train[row] for row in evenly], validation, test, test_groups)


def texts_in(value: Any) -> Iterator[str]:
    """Every value inside a case's inputs, as text."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)
    else:
        yield as_text(value)


def _group_numbers(cases: Sequence[Case], cluster_by: str | None) -> list[int]:
    from scipy.sparse.csgraph import connected_components

    if not cases:
        return []
    linked = _similarities(cases) >= NEAR_DUPLICATE
    first_with: dict[str, int] = {}
    for row, case in enumerate(cases):
        for value in case.label_values(cluster_by) if cluster_by else ():
            linked[row, first_with.setdefault(value, row)] = True
    return connected_components(linked, directed=False)[1].tolist()


def _similarities(cases: Sequence[Case]) -> Any:
    """Cosines of letter triples, weighted by rarity, so that a template that all cases share counts for nothing."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.metrics.pairwise import cosine_similarity

    texts = [re.sub(r"\W+", " ", folded(" ".join(texts_in(case.asked)))).strip() or "-" for case in cases]
    triples = CountVectorizer(analyzer="char_wb", ngram_range=(3, 3), binary=True).fit_transform(texts)
    return cosine_similarity(triples.multiply(np.log((len(cases) + 1) / triples.sum(axis=0))))
