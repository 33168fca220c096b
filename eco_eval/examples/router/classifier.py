"""Logistic regression over a turn's words, its cues and its embedding. It is fitted on first use."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import yaml
from rules import Rules
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from eco_eval.providers.local_embedder import LocalEmbedder

# An embedding has length 1; the other features are scaled to count for less.
WORD_WEIGHT, CUE_WEIGHT = 0.7, 0.3


class Classifier:
    def __init__(self, turns: dict[str, list[str]], rules: Rules, embedder: LocalEmbedder | None) -> None:
        texts = [text for examples in turns.values() for text in examples]
        lanes = [lane for lane, examples in turns.items() for _ in examples]
        self._rules, self._embedder = rules, embedder
        self._words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", sublinear_tf=True).fit(texts)
        self._model = LogisticRegression(C=20, class_weight="balanced", max_iter=1000).fit(self._features(texts), lanes)

    def rank(self, query: str) -> list[tuple[str, float]]:
        chances = self._model.predict_proba(self._features([query]))[0]
        return sorted(zip(self._model.classes_.tolist(), chances.tolist(), strict=True), key=lambda pair: -pair[1])

    def _features(self, texts: Sequence[str]) -> sparse.csr_matrix:
        cues = sparse.csr_matrix([self._rules.cues_in(text) for text in texts])
        meaning = [self._embedder.embed(texts)] if self._embedder else []
        return sparse.hstack([self._words.transform(texts) * WORD_WEIGHT, cues * CUE_WEIGHT, *meaning], format="csr")


def rank_lanes(query: str, turns: Path, rules: Rules, embeddings: str | None) -> list[tuple[str, float]]:
    """Each lane with its probability, likeliest first. English keeps to the small English model."""
    if embeddings == "multilingual" and LocalEmbedder().reads(query):
        embeddings = "english"
    return _fitted(turns, rules, embeddings).rank(query)


@cache
def _fitted(turns: Path, rules: Rules, embeddings: str | None) -> Classifier:
    embedder = LocalEmbedder(multilingual=embeddings == "multilingual") if embeddings else None
    return Classifier(yaml.safe_load(turns.read_text(encoding="utf-8")), rules, embedder)
