"""Tells when a question asks what another has asked."""

from collections.abc import Sequence

import numpy as np

from eco_eval.files.as_read import bare
from eco_eval.providers.embeddings import Embedder

SAME_QUESTION = 0.92
SAME_WITH_SAME_ANSWER = 0.7


class AskedQuestions:
    """Remembers questions. Two are the same if they mean almost the same, or are close and have the same answer."""

    def __init__(self, embedder: Embedder, answered: Sequence[tuple[str, str]]) -> None:
        self._embedder = embedder
        self._answers = [bare(answer) for _, answer in answered]
        self._vectors = list(embedder.embed([question for question, _ in answered])) if answered else []

    def add_if_new(self, question: str, answer: str) -> bool:
        vector, answer = self._embedder.embed([question])[0], bare(answer)
        for other, other_answer in zip(self._vectors, self._answers, strict=True):
            if np.dot(vector, other) >= (SAME_WITH_SAME_ANSWER if answer and answer == other_answer else SAME_QUESTION):
                return False
        self._vectors.append(vector)
        self._answers.append(answer)
        return True
