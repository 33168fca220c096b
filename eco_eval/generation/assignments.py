"""Decides which kinds of question to ask, and about which passages."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Literal

from eco_eval.generation.passages import Corpus, SourcePassage

QuestionKind = Literal["factual", "reworded", "two_passages", "unanswerable"]
MIX: tuple[QuestionKind, ...] = ("factual", "reworded", "two_passages", "unanswerable", "factual")
GOLDEN_RATIO = 0.6180339887498949


@dataclass(frozen=True)
class Assignment:
    """One question that the model is to write."""

    kind: QuestionKind
    passages: tuple[SourcePassage, ...]
    asked: tuple[str, ...] = ()
    """What was written about the first passage before, so that a second visit gives something new."""


def wanted_kinds(cases: int, corpus: Corpus) -> list[QuestionKind]:
    """The kind of each case, in turn. A corpus of one passage has no pair to ask about."""
    return list(islice(cycle(kind for kind in MIX if kind != "two_passages" or len(corpus.passages) > 1), cases))


def still_wanted(wanted: list[QuestionKind], kept: list[QuestionKind]) -> list[QuestionKind]:
    """What is left of `wanted`, still mixed."""
    had, left = Counter(kept), []
    for kind in wanted:
        had[kind] -= 1
        if had[kind] < 0:
            left.append(kind)
    return left


class Assigner:
    """Hands out passages so that any number of questions is spread over the corpus. The order is always the same."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._next = cycle(_spread(corpus.passages))
        self._asked: dict[SourcePassage, list[str]] = {}

    def assign(self, kinds: list[QuestionKind]) -> list[Assignment]:
        """No passage comes twice for one kind, since the model would write the same question twice."""
        return list(dict.fromkeys(self._assign(kind) for kind in kinds))

    def remember(self, assignment: Assignment, question: str) -> None:
        self._asked.setdefault(assignment.passages[0], []).append(question)

    def _assign(self, kind: QuestionKind) -> Assignment:
        passages = [first := next(self._next)]
        if kind == "two_passages":
            passages.append(next(other for other in self._corpus.nearest(first.text, 2) if other != first))
        return Assignment(kind, tuple(passages), tuple(self._asked.get(first, ())))


def _spread(passages: list[SourcePassage]) -> Iterator[SourcePassage]:
    """Every document gets one turn first. After that, long documents get more, from all their parts."""
    # Multiples of the golden ratio fall evenly over the range, however few of them are taken.
    scattered = [passages[row] for row in sorted(range(len(passages)), key=lambda row: row * GOLDEN_RATIO % 1)]
    firsts = {passage.document: passage for passage in reversed(scattered)}
    yield from sorted(scattered, key=lambda passage: firsts[passage.document] is not passage)
