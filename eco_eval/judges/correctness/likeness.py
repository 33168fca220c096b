"""Finds a word in a text that may spell it another way."""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from itertools import pairwise, takewhile

from eco_eval.judges.correctness.wording import Word, Wording

SAME, RESPELT, RELATED, INITIAL = 1.0, 0.9, 0.7, 0.5
LONG_WORD = 5
"""Shorter words that look alike, such as Iran and Iraq, are different words."""
MISSPELT_FROM = 0.8
MOST_COMPARED = 50
"""Keeps the time for a very long text in proportion to its length."""


class Spellings:
    """The words of one text, indexed by how they are written."""

    def __init__(self, text: Wording) -> None:
        self._text = text
        written = [word.term.text.lower() for word in text.words]
        self._written = " ".join(written[: 10 * MOST_COMPARED])
        self._initials = "".join(word[0] for word in written)
        self._pairs = {first + second for first, second in pairwise(written)}
        self._by_initial: dict[str, dict[str, Word]] = defaultdict(dict)
        for spelling, word in zip(written, text.words, strict=True):
            if not word.is_number:
                self._by_initial[spelling[0]][spelling] = word
        self._acronyms = {word.term.text.lower() for word in text.words if _is_acronym(word)}

    def likeness(self, words: list[Word]) -> list[float]:
        """For each word of a phrase, how surely this text holds it, from 0 to 1."""
        found = [self._of_word(word) for word in words]
        written = [word.term.text.lower() for word in words]
        # Several words may be written as one here: "short wave" as "shortwave", or "United States" as "US".
        for start in range(len(words)):
            for end in range(start + 2, min(start + 6, len(words)) + 1):
                run = written[start:end]
                if "".join(run) in self._by_initial[run[0][0]] or "".join(w[0] for w in run) in self._acronyms:
                    found[start:end] = [max(each, RESPELT) for each in found[start:end]]
        return found

    def _of_word(self, word: Word) -> float:
        if self._text.holds(word):
            return SAME
        if word.is_number or word.kind.startswith("contrast"):
            return 0
        written = word.term.text.lower()
        if written in self._pairs or (_is_acronym(word) and written in self._initials):
            return RESPELT
        # Part of a compound, as "Versand" is of "Expressversand". A shorter prefix may negate it, as in "indirect".
        if len(written) > LONG_WORD and re.search(rf"(?:\b|\w{{4}}){re.escape(written)}", self._written):
            return RELATED
        others = list(self._by_initial[written[0]].values())[:MOST_COMPARED]
        return max((_resemblance(word, other) for other in others), default=0)


def _is_acronym(word: Word) -> bool:
    return word.term.text.isupper() and len(word.term.text) > 1


def _resemblance(word: Word, other: Word) -> float:
    """Of two words with the same initial: "J." and "John", "Thad" and "Thaddeus", "Dutta" and "Duta"."""
    shortest = min(len(word.key), len(other.key))
    if shortest == 1:
        return INITIAL if word.term.text[0].isupper() and other.term.text[0].isupper() else 0
    shared = len(list(takewhile(bool, map(str.__eq__, word.key, other.key))))
    same_case = word.term.text[0] == other.term.text[0] or abs(len(word.key) - len(other.key)) <= 2
    if same_case and (shared == shortest >= 3 or shared > LONG_WORD):
        return RELATED
    spellings = word.term.text.lower()[:40], other.term.text.lower()[:40]
    shorter, longer = sorted(map(len, spellings))
    if longer < LONG_WORD or longer - shorter > 1:
        return 0
    ratio = SequenceMatcher(None, *spellings).ratio()
    # Names are spelt in many ways. Other words that differ by over one letter are other words, like "hypertension".
    differing = longer - round(ratio * (shorter + longer) / 2)
    return RELATED if ratio > MISSPELT_FROM and (word.kind == "name" or differing <= 1) else 0
