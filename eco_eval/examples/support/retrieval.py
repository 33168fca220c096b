"""Hybrid search: BM25 finds the question's words, and embeddings find its meaning."""

import json
import math
import re
import threading
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.language import language_of
from eco_eval.providers.local_embedder import LocalEmbedder

K1, B = 1.2, 0.75  # BM25's usual constants
STEM = 5  # a word's first letters stand in for its stem, in any language
_indexing = threading.Lock()


@dataclass(frozen=True)
class Article:
    id: str
    language: str
    title: str
    text: str


@dataclass(frozen=True)
class Hit:
    """An article, and the sentence in it that fits the question best. Scores run from 0 to about 1."""

    article: Article
    score: float
    sentence: str
    sentence_score: float
    opening: str
    """The article's first sentence."""


def search(articles: Path, question: str, keyword_weight: float) -> list[Hit]:
    """The articles in the question's language, or else in the file's first, best first."""
    with _indexing:
        indexes = build_indexes(articles.read_text(encoding="utf-8"))
    index = indexes.get(language_of(question, indexes)) or next(iter(indexes.values()))
    return index.search(question, keyword_weight)


@lru_cache(maxsize=1)
def build_indexes(jsonl: str) -> dict[str, "Index"]:
    """One for each language. Cached by the file's text, so an edited file is indexed again."""
    articles = [Article(**json.loads(line)) for line in jsonl.split("\n") if line.strip()]
    languages = dict.fromkeys(article.language for article in articles)
    return {language: Index([each for each in articles if each.language == language]) for language in languages}


class Index:
    """The articles of one language."""

    def __init__(self, articles: list[Article]) -> None:
        self.articles = articles
        self.sentences = [split_sentences(each.text, dotted_ordinals=each.language == "de") for each in articles]
        self.vectors = [np.array([embed(sentence) for sentence in own]) for own in self.sentences]
        self.article_words = BM25([f"{each.title} {each.text}" for each in articles])
        self.sentence_words = BM25([sentence for own in self.sentences for sentence in own])
        self.starts = np.cumsum([len(own) for own in self.sentences])[:-1]

    def search(self, question: str, keyword_weight: float) -> list[Hit]:
        by_article = self.article_words.scores(question)
        by_sentence = np.split(self.sentence_words.scores(question), self.starts)
        asked, hits = embed(question), []
        for number, article in enumerate(self.articles):
            meaning = (1 - keyword_weight) * (self.vectors[number] @ asked).clip(0)
            score = keyword_weight * by_article[number] + meaning.max()
            fit = keyword_weight * by_sentence[number] + meaning
            best = self.sentences[number][fit.argmax()]
            opening = self.sentences[number][0]
            hits.append(Hit(article, round(float(score), 4), best, round(float(fit.max()), 4), opening))
        return sorted(hits, key=lambda hit: -hit.score)


class BM25:
    """Scaled so that a text of average length that has each of the question's words once scores 1."""

    def __init__(self, texts: list[str]) -> None:
        self.counts = [Counter(stems(text)) for text in texts]
        lengths = np.array([count.total() for count in self.counts])
        self.damping = K1 * (1 - B + B * lengths / lengths.mean())

    def scores(self, question: str) -> NDArray[np.float64]:
        scores, most = np.zeros(len(self.counts)), 0.0
        for stem in sorted(set(stems(question))):
            found = np.array([count.get(stem, 0) for count in self.counts])
            rarity = math.log((len(found) + 1) / (np.count_nonzero(found) + 0.5))
            scores += rarity * found * (K1 + 1) / (found + self.damping)
            most += rarity
        return (scores / (most or 1)).clip(0, 1)


def stems(text: str) -> list[str]:
    return [word[:STEM] for word in re.findall(r"\w+", text.casefold())]


@lru_cache(maxsize=20_000)
def embed(text: str) -> NDArray[np.float32]:
    return LocalEmbedder(multilingual=True).embed([text])[0]
