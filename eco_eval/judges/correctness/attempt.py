"""Reads an answer and a reference answer into the words that the correctness check compares."""

from functools import cached_property

from eco_eval.judges.correctness.likeness import Spellings
from eco_eval.judges.correctness.vocabulary import Vocabulary
from eco_eval.judges.correctness.wording import Word, Wording, joined, read_sentences, read_whole

BRIEF = 6
"""A reference with no more new words than this is the answer itself, and not a sentence about it."""


class AnswerAttempt:
    """Words of the question are left out on both sides, because repeating them shows no knowledge."""

    def __init__(self, question: str, answer: str, reference: str, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.question = read_whole(question[-2000:], vocabulary)
        self.sentences, self.facts = read_sentences(answer, vocabulary), read_sentences(reference, vocabulary)
        self.answer, self.reference = joined(self.sentences), joined(self.facts)
        self.wanted = self.reference.beyond(self.question) or self.reference.words
        self.offered = self.answer.beyond(self.question)
        self.is_brief = len(self.wanted) <= BRIEF
        self.figures = [word for word in self.wanted if word.is_number and not word.term.vague]
        self.asks_for_figure = bool(self.figures and vocabulary.asks_figure.search(self.question.text))

    @cached_property
    def found(self) -> dict[str, float]:
        """How surely the answer holds each wanted word, by its key."""
        return _likeness(self.wanted, self.answer)

    @cached_property
    def backed(self) -> dict[str, float]:
        """How surely the reference holds each offered word, by its key."""
        return _likeness(self.offered, self.reference)

    @cached_property
    def recall(self) -> float:
        return weighted_share(self.wanted, self.found)

    @cached_property
    def precision(self) -> float:
        return weighted_share(self.offered, self.backed)

    def closest_sentence(self, fact: Wording) -> Wording:
        """The first of the answer's sentences that holds the most of the fact. The question's words break ties."""

        def held(sentence: Wording) -> float:
            return sum(word.weight if word.key in self.found else 0.1 for word in fact.words if sentence.holds(word))

        return max(self.sentences, key=held, default=self.answer)


def weighted_share(words: list[Word], likeness: dict[str, float]) -> float:
    total = sum(word.weight for word in words)
    return sum(word.weight * likeness.get(word.key, 0) for word in words) / total if total else 0


def _likeness(words: list[Word], text: Wording) -> dict[str, float]:
    return dict(zip((word.key for word in words), Spellings(text).likeness(words), strict=True))
