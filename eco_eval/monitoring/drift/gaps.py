"""Which clusters of queries grew, ranked as gaps in the content."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from math import isnan, log

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eco_eval.monitoring.drift.vectors import Embedded
from eco_eval.monitoring.records import Example, Gap
from eco_eval.stats.noise import Array
from eco_eval.stats.rates import rise_p_value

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


def find_gaps(reference: Embedded, window: Embedded) -> list[Gap]:
    """The clusters that grew. Those that added the most queries with poor retrieval come first."""
    old, new = _clusters(reference.vectors, window.vectors)
    usual, background = reference.sample["retrieval_score"], _words(reference.sample["query"])
    ranked, clusters = [], np.unique(new)
    for cluster in clusters:
        before, after = int((old == cluster).sum()), int((new == cluster).sum())
        p_value = rise_p_value(before, len(old), after, len(new))
        if after / len(new) < LEAST_GROWTH * before / len(old) or p_value * len(clusters) > SIGNIFICANCE:
            continue
        members = window.sample[new == cluster]
        scores = members["retrieval_score"]
        gap = Gap(
            _terms(_words(members["query"]), after, background, len(old)),
            before / len(old),
            after / len(new),
            after,
            _number(scores.mean()),
            _number(usual.mean()),
            _examples(members, window.vectors[new == cluster]),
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
