"""The contexts of one sample, indexed to find what bears on a claim."""

import heapq
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from eco_eval.judges.local.lexicon import Lexicon
from eco_eval.judges.local.statement import HAN, Statement, Term, read_source
from eco_eval.judges.sentences import split_sentences

NEAREST = 6
PREMISE_CHARACTERS = 550
COMMON = 200
"""A term in more sentences than this does not help to find one, and following it would take quadratic time."""
ROOT = 6
"""Long words that begin alike are taken as one: it joins what a stemmer leaves apart."""
_HAN = re.compile(f"[{HAN}]")


class Evidence:
    """Every sentence of the contexts, by the terms in it."""

    def __init__(self, contexts: Sequence[str], words: Lexicon) -> None:
        self.words = words
        self.sentences = [sentence for context in contexts for sentence in _read(context, words)]
        self._holders: dict[str, list[int]] = {}
        for index, sentence in enumerate(self.sentences):
            for key in sentence.places:
                self._holders.setdefault(key, []).append(index)
        self._order = {id(sentence): index for index, sentence in enumerate(self.sentences)}
        self._names = {term.key for sentence in self.sentences for term in sentence.terms if term.firm}
        self._roots = {key[:ROOT] for key in self._holders if len(key) >= ROOT}
        self._characters = {char for context in contexts for char in _HAN.findall(context)}

    def holds(self, term: Term) -> bool:
        if term.key in self._holders or term.key in self._characters:
            return True
        return term.kind != "number" and not term.firm and term.key[:ROOT] in self._roots

    def bears_on(self, term: Term) -> bool:
        """A vague term counts when the contexts have it, and is not missed when they do not."""
        return not term.vague or self.holds(term)

    def is_name(self, term: Term) -> bool:
        """Whether it has a capital where only a name would, here or anywhere in the contexts."""
        return term.firm or term.key in self._names

    def nearest(self, claim: Statement, count: int = NEAREST) -> list[Statement]:
        """The sentences that share most with the claim, best first. Rare terms count for more."""
        shared: Counter[int] = Counter()
        for key in claim.places:
            holders = self._holders.get(key, [])
            shared.update(dict.fromkeys(holders[:COMMON], 100 + 100 // max(len(holders), 1)))
        best = heapq.nlargest(count, shared, key=lambda index: (shared[index], -len(self.sentences[index].terms)))
        return [self.sentences[index] for index in best]

    def premise(self, claim: Statement) -> str:
        """The sentences that together cover most of the claim, in the order of the contexts."""
        chosen: list[Statement] = []
        wanted = dict.fromkeys(claim.places, 1.0)
        left = self.nearest(claim, 3 * NEAREST) or self.sentences[:NEAREST]
        while left and sum(len(sentence.text) for sentence in chosen) < PREMISE_CHARACTERS:
            if len(chosen) > 1 and max(wanted.values()) < 1:
                break
            best = max(left, key=lambda sentence: sum(wanted.get(key, 0) for key in sentence.places))
            chosen.append(best)
            left = [sentence for sentence in left if sentence.text != best.text]
            wanted = {key: want * (0.3 if key in best.places else 1) for key, want in wanted.items()}
        return " ".join(sentence.text for sentence in sorted(chosen, key=lambda sentence: self._order[id(sentence)]))


@lru_cache(maxsize=1024)
def _read(context: str, words: Lexicon) -> list[Statement]:
    return [read_source(sentence, words) for sentence in split_sentences(context, words.dotted_ordinals)]
