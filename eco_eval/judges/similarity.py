"""How close some texts are to a question, in meaning."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from eco_eval.errors import CallFailed
from eco_eval.providers.local_embedder import embedder_for

if TYPE_CHECKING:
    from eco_eval.providers.embeddings import Embedder


def answer_similarity(question: str, texts: Sequence[str], embedder: "Embedder | None" = None) -> float:
    """The mean cosine, limited to between 0 and 1. By default a local model for the language is used."""
    import numpy as np

    if not texts:
        raise CallFailed("there is no text to compare with the question")
    embedder = embedder or embedder_for(" ".join([question[:200], *texts]))
    distinct = list(dict.fromkeys([question, *texts]))
    vectors = np.asarray(embedder.embed(distinct), dtype=float)[[distinct.index(text) for text in (question, *texts)]]
    lengths = np.linalg.norm(vectors, axis=1)
    if not np.all(np.isfinite(lengths) & (lengths > 0)):
        raise CallFailed(f"{embedder.name} gave a vector with no direction")
    cosines = vectors[1:] @ vectors[0] / (lengths[1:] * lengths[0])
    return round(float(np.clip(cosines.mean(), 0, 1)), 5)
