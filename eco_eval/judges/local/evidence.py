"""The contexts of one sample, indexed to find what bears on a claim."""

import heapq
import re
from collections import Counter
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

from eco_eval.judges.reading.lexicon import Lexicon
from eco_eval.judges.reading.records import fields, is_record, spell_out
from eco_eval.judges.reading.statement import HAN, Statement, Term, read_source
from eco_eval.judges.sentences import split_sentences

NEAREST = 6
COMMON = 200
"""A term in more sentences than this does not help to find one, and following it would take quadratic time."""
ROOT = 6
"""Long words that begin alike are taken as one: it joins what a stemmer leaves apart."""
_HAN = re.compile(f"[{HAN}]")


class ContextIndex:
    """Every sentence of the contexts, by the terms in it."""

    def __init__(self, contexts: tuple[str, ...], words: Lexicon) -> None:
        self.words = words
        self.records = list(filter(is_record, contexts))
        passages = [_read(context, words) for context in contexts]
        self.sentences = [sentence for passage in passages for sentence in passage]
        self._passage_of = [number for number, passage in enumerate(passages) for _ in passage]
        self._holders: dict[str, list[int]] = {}
        for index, sentence in enumerate(self.sentences):
            for key in sentence.places:
                self._holders.setdefault(key, []).append(index)
        self.names = {term.key for sentence in self.sentences for term in sentence.terms if term.firm}
        self._roots = {key[:ROOT] for key in self._holders if len(key) >= ROOT}
        self._characters = {char for context in contexts for char in _HAN.findall(context)}

    def holds(self, term: Term) -> bool:
        if term.key in self._holders or term.key in self._characters:
            return True
        return term.kind != "number" and term.key[:ROOT] in self._roots

    def bears_on(self, term: Term) -> bool:
        """A vague term counts when the contexts have it, and is not missed when they do not."""
        return not term.vague or self.holds(term)

    def links(self, one: Term, other: Term) -> bool:
        """Whether some sentence has both."""
        return not set(self._holders.get(one.key, ())).isdisjoint(self._holders.get(other.key, ()))

    def separates(self, one: Term, other: Term) -> bool:
        """Whether the contexts have both, but no one context has."""
        here, there = ({self._passage_of[index] for index in self._holders.get(term.key, ())} for term in (one, other))
        return bool(here and there) and here.isdisjoint(there)

    def nearest(self, claim: Statement, count: int = NEAREST) -> list[Statement]:
        """The sentences that share most with the claim, best first. Rare terms count for more."""
        shared: Counter[int] = Counter()
        for key in claim.places:
            holders = self._holders.get(key, [])
            shared.update(dict.fromkeys(holders[:COMMON], 100 + 100 // max(len(holders), 1)))
        best = heapq.nlargest(count, shared, key=lambda index: (shared[index], -len(self.sentences[index].terms)))
        return [self.sentences[index] for index in best]

    def respelt(self, claim: Statement) -> Statement:
        """The claim, allowing for other spellings: WiFi for "wi fi", California for CA, UN for United Nations."""
        runs = (list(run) for _, run in groupby(claim.terms, lambda term: (term.kind, term.phrase)))
        terms = [term if self.holds(term) else self._respelt(term, run) for run in runs for term in run]
        return Statement(claim.text, terms)

    @cached_property
    def flags(self) -> dict[str, Statement]:
        """The records' yes-or-no fields, by the last telling word of their name if no other field's name has it."""
        named = dict.fromkeys(field for record in self.records for field in fields(record))
        uses = Counter(key for name, _ in named for key in read_source(name, self.words).places)
        spelt = (name if flag else f"{name} {self.words.no}" for name, flag in named if flag is not None)
        flags = (read_source(text, self.words) for text in spelt)
        heads = ((max(flag.terms[::-1], key=lambda term: not term.vague).key, flag) for flag in flags if flag.terms)
        return {head: flag for head, flag in heads if uses[head] == 1}

    def _respelt(self, term: Term, run: list[Term]) -> Term:
        if key := self._other_spellings.get(term.text.lower()):
            return replace(term, key=key, firm=False)
        if term.kind != "name":
            # A record seldom has the signs of its units, such as $ or °C.
            return replace(term, vague=True) if self.records and term.text[0] in "$€£¥°" else term
        initials, word = "".join(each.text[0] for each in run), term.text.upper()
        short_forms = {initials, initials[:-1], word[:2], word[0] + word[-1]}
        if term.text in self._initials or short_forms & self._capitals or term.key.removesuffix("n") in self._holders:
            return replace(term, kind="word", firm=False, vague=True)
        return term

    @cached_property
    def _capitals(self) -> set[str]:
        return {term.text for each in self.sentences for term in each.terms if term.text.isupper() and term.text[1:]}

    @cached_property
    def _initials(self) -> str:
        return " ".join("".join(term.text[0] for term in sentence.terms) for sentence in self.sentences)

    @cached_property
    def _other_spellings(self) -> dict[str, str]:
        """The keys for two words written as one, and for a time without its "pm"."""
        pairs = (pair for sentence in self.sentences for pair in pairwise(sentence.terms))
        joined = {(one.text + other.text).lower(): other.key for one, other in pairs if other.kind != "number"}
        numbers = (term for sentence in self.sentences for term in sentence.terms if term.kind == "number")
        return joined | {term.text.lower().rstrip(" .apm"): term.key for term in numbers}


evidence_in = lru_cache(maxsize=64)(ContextIndex)
"""Each of a sample's metrics reads the same contexts."""


@lru_cache(maxsize=1024)
def _read(context: str, words: Lexicon) -> list[Statement]:
    sentences = split_sentences(spell_out(context, words.no), words.dotted_ordinals)
    return [read_source(sentence, words) for sentence in sentences]
