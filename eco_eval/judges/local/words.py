"""Reads text and JSON records into sentences and words, and finds the sentences that bear on a claim."""

import json
import math
import re
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex
import Stemmer
import wordfreq

from eco_eval.errors import CallFailed
from eco_eval.judges.local.amounts import respell, spell_amounts
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.entailment import LANGUAGES
from eco_eval.providers.language import language_name, language_of

PROSE = 6
"""With fewer lower-case words than this, an answer may be a name or a title, which says nothing of its language."""
TELLING = 0.2
"""Words that weigh less, such as "the" and "with", are in any sentence."""
ROOT = 6
"""Stems that begin alike are taken as one: it joins what a stemmer leaves apart."""
COMMON = 200
"""A word in more sentences than this does not help to find one, and following it would take quadratic time."""
PREMISE_CHARACTERS = 420
WORTH_READING = 0.35
"""A further sentence joins a premise if the words that it adds weigh this much."""
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"\d+(?:[.:]\d+)*(?:(?:st|nd|rd|th)\b)?|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+|[$€£¥]")
_MARKUP = regex.compile(r"\*+|`|#(?=\d)|\[\^?\d[\d, ]{0,20}\]")
_stemming = threading.Lock()


class Word(NamedTuple):
    text: str
    key: str
    """What its spellings and inflections have in common."""
    weight: float
    """How much it tells, from 0 for the commonest words of the language to 1 for rare words and figures."""
    is_name: bool = False

    @property
    def is_figure(self) -> bool:
        return self.key[0].isdigit() and self.key != "1"  # it may stand for "one" or "a"


class Sentence(NamedTuple):
    text: str
    plain: str
    """As a model reads it: without markup, and with amounts in one spelling."""
    words: list[Word]
    keys: frozenset[str]

    @property
    def telling(self) -> list[Word]:
        return [word for word in self.words if word.weight >= TELLING]

    def beyond(self, *others: "Sentence") -> list[Word]:
        """Its distinct words that none of the others has."""
        distinct = {word.key: word for word in self.words}
        return [word for key, word in distinct.items() if not any(key in other.keys for other in others)]


class Source:
    """The sentences of some texts, by the words in them."""

    def __init__(self, sentences: list[Sentence], from_record: bool = False) -> None:
        self.sentences, self.is_record = sentences, from_record
        self.pairs = {(one.key, other.key) for each in self.sentences for one, other in pairwise(each.words)}
        self.holders: dict[str, set[int]] = {}
        for index, sentence in enumerate(self.sentences):
            for key in sentence.keys:
                self.holders.setdefault(key, set()).add(index)

    def nearest(self, words: Iterable[Word], count: int = 12) -> list[int]:
        """The places of the sentences that share most with the words. Those in few sentences count for more."""
        shared: dict[int, float] = defaultdict(float)
        for key, word in {word.key: word for word in words}.items():
            holders = self.holders.get(key, ())
            for index in sorted(holders)[:COMMON]:
                shared[index] += (word.weight + 0.05) * (1 + 1 / len(holders))
        return sorted(shared, key=lambda index: (-shared[index], len(self.sentences[index].words), index))[:count]

    def premise(self, words: Sequence[Word]) -> list[Sentence]:
        """The few sentences that together hold most of the words, in their own order."""
        first, *left = self.nearest(words) or [0]
        chosen, room = [first], PREMISE_CHARACTERS
        while self.sentences:
            newest = self.sentences[chosen[-1]]
            words, room = [word for word in words if word.key not in newest.keys], room - len(newest.plain)
            fitting = (index for index in left if len(self.sentences[index].plain) <= room)
            gains = {index: weight(w for w in words if w.key in self.sentences[index].keys) for index in fitting}
            if max(gains.values(), default=0) < WORTH_READING:
                return [self.sentences[index] for index in sorted(chosen)]
            chosen.append(max(gains, key=gains.__getitem__))
        return []


@lru_cache(maxsize=128)
def source_of(texts: tuple[str, ...], language: str) -> Source:
    """Each of a sample's metrics reads the same contexts."""
    return Source([each for text in texts for each in read_sentences(text, language)], any(map(is_record, texts)))


def spelt_like(sentence: Sentence, like: str, question: Sentence, language: str) -> Sentence:
    """The sentence, with its amounts written as `like` writes the same ones."""
    plain = respell(sentence.plain, like, question.plain)
    return sentence if plain == sentence.plain else read(plain, language)._replace(text=sentence.text)


def weight(words: Iterable[Word]) -> float:
    return sum(word.weight for word in words)


def share(words: Sequence[Word], keys: Iterable[str]) -> float:
    """How much of what the words tell is among the keys. Common words count a little."""
    return sum(word.weight + 0.05 for word in words if word.key in keys) / (weight(words) + 0.05 * len(words) or 1)


def prose(sentences: Iterable[Sentence]) -> str:
    return " ".join(each.plain + "." * each.plain[-1:].isalnum() for each in sentences)


def language_in(question: str, answer: str, contexts: Sequence[str] = ()) -> str:
    """The language in which to read a sample, or `CallFailed` naming one that no model reads."""
    text = answer
    if sum(word.islower() for word in answer[:400].split()) < PROSE:
        quoted = answer.strip(" \n.。").casefold()
        holder = next((context for context in contexts if quoted in context.casefold()), "")
        text = holder if len(holder) > len(question) else f"{question[:200]} {answer}"
    # Short English texts are often mistaken for another language, so it takes clear signs to leave English.
    if (language := language_of(text, ["en"])) != "en":
        language = language_of(text, LANGUAGES.split())
    if language not in LANGUAGES.split():
        raise CallFailed(f"the local judge does not read {language_name(language)}; an LLM judge can")
    return language


@lru_cache(maxsize=1024)
def read_sentences(text: str, language: str) -> list[Sentence]:
    return [read(each, language) for each in split_sentences(spell_out(text), dotted_ordinals=language == "de")]


@lru_cache(maxsize=4096)
def read(text: str, language: str) -> Sentence:
    """Reads a text whole, as one sentence."""
    clean = unicodedata.normalize("NFKC", _MARKUP.sub("", text.encode(errors="replace").decode()))
    plain = " ".join(spell_amounts(clean.replace("’", "'"), language).split())
    words = []
    for found in _WORD.finditer(plain):
        word, before = _word(found[0], language), plain[max(found.start() - 2, 0) : found.start()].strip()
        if language != "de" and found[0][0].isupper() and found[0] != "I" and before[-1:] not in '.:!?"“-':
            word = Word(word.text, word.key, max(word.weight, 0.5), is_name=True)
        words.append(word)
    return Sentence(text, plain, words, frozenset(word.key for word in words))


@lru_cache(maxsize=100_000)
def _word(text: str, language: str) -> Word:
    if text[0].isdigit():
        return Word(text, text.rstrip("stndrh"), 1)
    with _stemming:
        frequencies, stem = _vocabulary(language)
        key = regex.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", stem(text.casefold())))
    per_thousand = 1000 * frequencies.get(text.casefold(), 1e-9)
    return Word(text, key[:ROOT] or text, min(max((0.5 - math.log10(per_thousand)) / 3, 0), 1))


@cache
def _vocabulary(language: str) -> tuple[dict[str, float], Callable[[str], str]]:
    """How common each word is, and a stemmer, as far as the two libraries know the language."""
    counted = language in wordfreq.available_languages("small")
    frequencies = wordfreq.get_frequency_dict(language, "small") if counted else {}
    try:
        return frequencies, Stemmer.Stemmer(language).stemWord
    except KeyError:
        return frequencies, str


# Patterns and not a parser, so that a record is read when it is cut short, wrapped in prose or printed by Python.
_RECORD = re.compile(r"""\{\s*["'][^"'\n]{1,80}["']\s*:""")
_STRING = r"""(?<!\\)"(?:[^"\\\n]|\\.)*"|(?<![\w\\])'(?:[^'\\\n]|\\.)*'"""
_PART = re.compile(rf"(?P<string>{_STRING})(?P<key>\s*:)?|[{{}}\[\],]|\s+|\w+")
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/nrt]')
_WORD_JOINT = re.compile(r"_|(?<=[a-z])(?=[A-Z][a-z]{2})")
LITERALS = {"true": "yes", "false": "no", "null": "unknown", "none": "unknown"}
LONGEST_VALUE = 80
"""A longer value is prose, and stands apart from the fields beside it."""


def is_record(context: str) -> bool:
    return bool(_RECORD.search(context))


def spell_out(context: str) -> str:
    """Each field becomes a line, such as "free wifi: no". The fields of an object in a list stay together."""
    if not (record := _RECORD.search(context)):
        return context
    lists = context.count("[", 0, record.start()) - context.count("]", 0, record.start())

    def spell(part: re.Match[str]) -> str:
        nonlocal lists
        lists += (part[0] == "[") - (part[0] == "]")
        if not part["string"]:
            marks = {"{": "", "[": "", "]": "", "}": "\n", ",": ", " if lists > 0 else "\n"}
            return (marks | LITERALS).get(part[0].lower(), part[0].strip() or " ")
        text = _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), part["string"][1:-1])
        text = text.encode(errors="replace").decode()  # a record that was cut short may end in half an emoji
        if part["key"]:
            return f"{_WORD_JOINT.sub(' ', text).lower()}: "
        return f"\n{text}\n" if len(text) > LONGEST_VALUE else text

    spelt = re.sub(r"(?m)^[ ,]+| +(?= )", "", _PART.sub(spell, context[record.start() :]))
    return f"{context[: record.start()]}\n{spelt}"
