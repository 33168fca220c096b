"""Both sides' queries as vectors, always of one and the same model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eco_eval.errors import CallFailed
from eco_eval.monitoring.frames import load_frame, save_frame
from eco_eval.progress import track
from eco_eval.providers.embeddings import Embedder, open_embedder
from eco_eval.providers.local_embedder import LocalEmbedder
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig
from eco_eval.stats.noise import Array
from eco_eval.store import Store
from eco_eval.store.digest import digest

OWN = "the records' own"
FOREIGN_SHARE = 0.05
"""Above this share of queries that are not English, the multilingual model is used."""
BATCH = 128


@dataclass(frozen=True)
class Embedded:
    """The part of a side's sample that has a vector."""

    sample: pd.DataFrame
    vectors: Array


@dataclass(frozen=True)
class Embeddings:
    """The vectors of both sides, and the model that made them."""

    model: str
    reference: Embedded
    window: Embedded


@dataclass(frozen=True)
class Vectoriser:
    """Embeds the queries of both sides. It stores the reference's vectors under `prefix`, separately for each model."""

    config: ModelConfig | None
    session: Session
    store: Store
    prefix: str

    def embed(self, reference: pd.DataFrame, window: pd.DataFrame) -> Embeddings:
        """Raises `CallFailed` when the two samples cannot be compared."""
        if self.config is None and reference["vector"].notna().mean() > 0.5:
            return _own(reference, window)
        embedder = self._embedder(reference, window)
        reference, window = (_readable(side, embedder) for side in (reference, window))
        key = f"{self.prefix}/vectors-{digest(embedder.name)}.parquet"
        known = dict(load_frame(self.store, key).to_numpy()) if self.store.exists(key) else {}
        if added := _embed(embedder, reference["query"], known, "Embedding the reference"):
            known |= added
            save_frame(self.store, key, pd.DataFrame(known.items(), columns=["query", "vector"]))
        known |= _embed(embedder, window["query"], known, "Embedding the window")
        if len(set(map(len, known.values()))) > 1:
            raise CallFailed(f"{embedder.name} now gives vectors of another size. Run `drift --reset-reference`.")
        sides = (Embedded(side, np.array([known[query] for query in side["query"]])) for side in (reference, window))
        return Embeddings(embedder.name, *sides)

    def _embedder(self, *samples: pd.DataFrame) -> Embedder:
        if self.config:
            return open_embedder(self.config, self.session)
        english = LocalEmbedder()
        foreign = any(len(_readable(sample, english)) < (1 - FOREIGN_SHARE) * len(sample) for sample in samples)
        return LocalEmbedder(multilingual=foreign)


def _readable(sample: pd.DataFrame, embedder: Embedder) -> pd.DataFrame:
    return sample[sample["query"].map(embedder.reads)] if isinstance(embedder, LocalEmbedder) else sample


def _embed(embedder: Embedder, queries: pd.Series, known: dict[str, Array], label: str) -> dict[str, Array]:
    # Texts of similar length need less padding in a batch.
    texts = sorted(set(queries) - known.keys(), key=lambda text: (len(text), text))
    found: dict[str, Array] = {}
    with track(label, len(texts)) as task:
        for start in range(0, len(texts), BATCH):
            batch = texts[start : start + BATCH]
            found.update(zip(batch, embedder.embed(batch), strict=True))
            task.advance(len(batch))
    return found


def _own(reference: pd.DataFrame, window: pd.DataFrame) -> Embeddings:
    fix = "Reset the reference, or set `monitoring.embedder: {model: local}` to embed both sides' text."
    if window["vector"].isna().mean() > 0.5:
        raise CallFailed(f"embedding has vanished from the records. {fix}")
    sides = [side[side["vector"].notna()] for side in (reference, window)]
    models = [
        sorted({f"{model or 'unnamed'} of {len(vector)} numbers" for model, vector in pairs})
        for pairs in (zip(side["embedding_model"], side["vector"], strict=True) for side in sides)
    ]
    if len({*models[0], *models[1]}) > 1:
        before, after = (" and ".join(names[:3]) for names in models)
        raise CallFailed(f"vectors of different models are not compared: {before} before, and {after} now. {fix}")
    return Embeddings(OWN, *(Embedded(side, np.stack(side["vector"].tolist())) for side in sides))
