"""Cuts documents into passages, finds quotes and neighbours among them, and hands them out to be asked about."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from typing import Any, Literal

from eco_eval.errors import BadInput
from eco_eval.generation.documents import Document
from eco_eval.judges.sentences import split_sentences

PASSAGE_BYTES = 900
SHORTEST_PASSAGE_BYTES = 60
SHORTEST_QUOTE_BYTES = 12
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")
"""In scripts that have no spaces, each character counts as a word."""
QuestionKind = Literal["factual", "reworded", "two_passages", "unanswerable"]
MIX: tuple[QuestionKind, ...] = ("factual", "reworded", "two_passages", "unanswerable", "factual")
GOLDEN_RATIO = 0.6180339887498949


@dataclass(frozen=True)
class SourcePassage:
    """A few paragraphs of one document, one to a line."""

    document: str
    text: str

    def sentences_holding(self, quote: str) -> str | None:
        """The passage's own sentences around a model's quote, or None if its words are not there in that order.

        Whole sentences are taken because a fragment can leave out a "not" or an "unless".
        """
        wanted, found = [word.casefold() for word in WORD.findall(quote)], list(WORD.finditer(self.text))
        words = [word[0].casefold() for word in found]
        first = next((at for at in range(len(words)) if words[at : at + len(wanted)] == wanted), None)
        if first is None or len("".join(wanted).encode()) < SHORTEST_QUOTE_BYTES:
            return None
        start, end = found[first].start(), found[first + len(wanted) - 1].end()
        touched = [(left, right) for left, right in _sentence_spans(self.text) if left < end and right > start]
        return self.text[min(start, touched[0][0]) : max(end, touched[-1][1])]


class Corpus:
    """The passages of all documents, in order. One that is repeated, such as a footer, counts once."""

    def __init__(self, documents: Sequence[Document]) -> None:
        passages: dict[str, SourcePassage] = {}
        for document in documents:
            for text in _passage_texts(document):
                if len(" ".join(WORD.findall(text)).encode()) >= SHORTEST_PASSAGE_BYTES:
                    passages.setdefault(text, SourcePassage(document.name, text))
        if not passages:
            raise BadInput("The documents are too short to ask about. One of them needs a sentence or two at least.")
        self.passages = list(passages.values())

    def nearest(self, text: str, count: int) -> list[SourcePassage]:
        """The passages that share the most rare words with the text, the closest first."""
        vectorizer, vectors = self._index
        closeness = (vectors @ vectorizer.transform([text]).T).toarray().ravel()
        return [self.passages[row] for row in (-closeness).argsort(kind="stable")[:count]]

    @cached_property
    def _index(self) -> tuple[Any, Any]:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectorizer = TfidfVectorizer(analyzer=stems, sublinear_tf=True)
        return vectorizer, vectorizer.fit_transform(passage.text for passage in self.passages)


def stems(text: str) -> list[str]:
    """The first letters of each word, so that "refunds" meets "refunded" in any language."""
    return [word[:5] for word in WORD.findall(text.casefold())]


def key_stems(text: str) -> set[str]:
    """Without short words, which are mostly grammar that any wording shares."""
    return {stem for stem in stems(text) if len(stem) > 3 or not (stem.isascii() and stem.isalpha())}


def narrowed(quote: str, about: str) -> str:
    """The quote without opening and closing sentences that add nothing to `about`. Models often quote too much."""
    spans, needed = _sentence_spans(quote), key_stems(about) & key_stems(quote)
    start, end = 0, len(quote)
    for _, shorter in reversed(spans[:-1]):
        end = shorter if needed and needed <= key_stems(quote[:shorter]) else end
    for later, _ in spans[1:]:
        start = later if needed and needed <= key_stems(quote[later:end]) else start
    return quote[start:end]


def _passage_texts(document: Document) -> Iterator[str]:
    """Paragraphs stay whole where they fit. A short one, such as a heading, stays with the one that follows."""
    text = ""
    for paragraph in document.paragraphs:
        is_long = len(paragraph.encode()) > PASSAGE_BYTES
        spans = _sentence_spans(paragraph) if is_long else []
        starts = [0, *(start for start, _ in spans[1:])]
        text += "\n"
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            piece = paragraph[start:end]
            if len((text + piece).encode()) > PASSAGE_BYTES and len(text.encode()) > PASSAGE_BYTES / 4:
                body, _, last_line = text.rstrip().rpartition("\n")
                is_heading = start == 0 and body and len(last_line) < 60 and last_line[-1] not in ".!?。|"
                yield (body if is_heading else text).strip()
                text = f"{last_line}\n" if is_heading else ""
            text += piece
    yield text.strip()


def _sentence_spans(text: str) -> list[tuple[int, int]]:
    spans, end = [], 0
    for sentence in split_sentences(text):
        start = text.index(sentence, end)
        spans.append((start, end := start + len(sentence)))
    return spans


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
