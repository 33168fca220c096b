"""What people ask about: both sides' queries as vectors of one model, and the clusters of them that grew."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import isnan, log

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eco_eval.errors import CallFailed
from eco_eval.monitoring.frames import load_frame, save_frame
from eco_eval.monitoring.records import Example, Gap
from eco_eval.progress import track
from eco_eval.providers.embeddings import Embedder, open_embedder
from eco_eval.providers.local_embedder import LocalEmbedder
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig
from eco_eval.stats.days import rise_p_value
from eco_eval.stats.noise import Array
from eco_eval.store import Store
from eco_eval.store.digest import digest

OWN = "the records' own"
FOREIGN_SHARE = 0.05
"""Above this share of queries that are not English, the multilingual model is used."""
LEAST_LIKENESS = 0.3
"""One model gives a query much the same vector each time. Two models' vectors have a cosine of about 0."""
BATCH = 128
FEWEST_CLUSTERS, MOST_CLUSTERS = 4, 24
QUERIES_A_CLUSTER = 8
FITTED_ON = 1500
LEAST_GROWTH = 1.5
SIGNIFICANCE = 0.1
"""Over all clusters. Gaps explain an alarm and never raise one, so this can be loose."""
MOST_GAPS = 5
EXAMPLES = 5
TERMS = 3
LONGEST_EXAMPLE = 300
_WORD = re.compile(r"[\u3040-\u9fff]{2}|[^\W\d_]{3,20}")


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
            raise CallFailed(f"{embedder.name} now gives vectors of another size. Reset the reference.")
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
    old, new = (dict(zip(side["query"], side["vector"], strict=True)) for side in sides)
    likeness = [old[query] @ new[query] for query in old.keys() & new.keys()]
    if likeness and np.quantile(likeness, 0.9) < LEAST_LIKENESS:
        raise CallFailed(f"vectors of different models are not compared: the same queries now have other ones. {fix}")
    return Embeddings(OWN, *(Embedded(side, np.stack(side["vector"].tolist())) for side in sides))


def find_gaps(reference: Embedded, window: Embedded) -> list[Gap]:
    """The clusters that grew. Those that added the most queries with poor retrieval come first."""
    old, new = _clusters(reference.vectors, window.vectors)
    usual, background = reference.sample["retrieval_score"], _words(reference.sample["query"])
    clusters, topics, ranked = np.unique(new), dict[object, list[int]](), []

    def terms_of(members: pd.DataFrame) -> list[str]:
        return _terms(_words(members["query"]), len(members), background, len(old))

    for cluster in clusters:
        before, after = int((old == cluster).sum()), int((new == cluster).sum())
        p_value = rise_p_value(before, len(old), after, len(new))
        if after / len(new) >= LEAST_GROWTH * before / len(old) and p_value * len(clusters) <= SIGNIFICANCE:
            # A large topic is cut into several clusters, which have the same words.
            topics.setdefault(frozenset(terms_of(window.sample[new == cluster])) or cluster, []).append(cluster)
    for parts in topics.values():
        members = window.sample[is_member := np.isin(new, parts)]
        scores = members["retrieval_score"]
        gap = Gap(
            terms_of(members),
            float(np.isin(old, parts).mean()),
            len(members) / len(new),
            len(members),
            _number(scores.mean()),
            _number(usual.mean()),
            _examples(members, window.vectors[is_member]),
        )
        poorly_served = (scores < usual.quantile(0.25)).mean()
        ranked.append(((gap.current_share - gap.reference_share) * (0.1 + poorly_served), gap))
    return [gap for _, gap in sorted(ranked, key=lambda pair: -pair[0])[:MOST_GAPS]]


def _clusters(reference: Array, window: Array) -> list[NDArray[np.int32]]:
    """Each side weighs the same in the fit, so that a small window can still claim clusters."""
    from scipy.cluster.vq import kmeans2, vq

    size = min(max(len(reference), len(window)), FITTED_ON)
    rows = np.concatenate([side[np.arange(size) * len(side) // size] for side in (reference, window)])
    distinct = len({row.round(4).tobytes() for row in rows})
    count = min(MOST_CLUSTERS, max(len(window) // QUERIES_A_CLUSTER, FEWEST_CLUSTERS), distinct)
    with warnings.catch_warnings(action="ignore"):  # of an empty cluster, which does no harm here
        centres, _ = kmeans2(rows, count, iter=20, minit="++", seed=0)
    return [vq(side, centres)[0] for side in (reference, window)]


def _words(queries: Iterable[str]) -> Counter[str]:
    return Counter(word for query in queries for word in set(_WORD.findall(query.lower())))


def _terms(words: Counter[str], size: int, background: Counter[str], background_size: int) -> list[str]:
    """The words that are common in the cluster and were rare in the reference."""
    telling = {
        word: count * log(count / size / ((background[word] + 1) / background_size)) for word, count in words.items()
    }
    common = (word for word in words if background[word] < 0.05 * background_size and telling[word] > 0)
    return sorted(common, key=lambda word: (-telling[word], word))[:TERMS]


def _examples(members: pd.DataFrame, vectors: Array) -> list[Example]:
    """The most typical, each once."""
    typical = members.iloc[np.argsort(-(vectors @ vectors.mean(0)), kind="stable")].drop_duplicates("query")
    rows = typical.head(EXAMPLES)[["query", "retrieval_score"]].to_numpy()
    return [Example(query[:LONGEST_EXAMPLE], _number(score)) for query, score in rows]


def _number(value: float) -> float | None:
    return None if isnan(value) else float(value)
