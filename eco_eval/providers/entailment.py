"""Entailment models on this machine's CPU. They say whether one text follows from another."""

import threading
from functools import cache, lru_cache
from typing import Any, NamedTuple

from eco_eval.providers.encoders import ExportedEncoder, HubModel

LONGEST_PAIR = 512
"""In tokens. Callers keep well below it, since the time grows with the length."""
REMEMBERED = 16384
_loading = threading.Lock()


class Entailment(NamedTuple):
    """The chances that a premise entails a hypothesis, and that it contradicts it."""

    entailed: float
    contradicted: float


class EntailmentModel(NamedTuple):
    """A model is downloaded and loaded when it is first asked. Threads may share it, and each uses one core."""

    hub: HubModel
    graph: str
    outputs: tuple[int, int]
    """Where entailment and contradiction stand among its three outputs."""

    def read(self, premise: str, hypothesis: str) -> Entailment:
        """Each pair is read alone, so that no score depends on a batch. On a CPU, batches would save little."""
        return _read(self, premise, hypothesis)


SMALL = EntailmentModel(
    HubModel("cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"),
    "deberta-xsmall",
    (1, 0),
)
LARGE = EntailmentModel(
    HubModel("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"),
    "deberta-base",
    (0, 2),
)
MULTILINGUAL = EntailmentModel(
    HubModel("MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7", "b5113eb38ab63efdd7f280f8c144ea8b13f978ce"),
    "deberta-base",
    (0, 2),
)
MODELS = (SMALL, LARGE, MULTILINGUAL)
LANGUAGES = "en ar bg bn de el es fa fr he hi id it ja ko mr nl pl ps pt ru sv sw ta th tr uk ur vi zh"
"""Those that the multilingual model was trained or tested on, as its model card lists them."""


@lru_cache(REMEMBERED)
def _read(model: EntailmentModel, premise: str, hypothesis: str) -> Entailment:
    import numpy as np

    with _loading:
        tokenizer, encoder = _load(model)
    ids = np.array([tokenizer.encode(*(text.encode(errors="replace").decode() for text in (premise, hypothesis))).ids])
    odds = np.exp(encoder(ids, np.ones_like(ids))[0])
    return Entailment(*(float(odds[place] / odds.sum()) for place in model.outputs))


@cache
def _load(model: EntailmentModel) -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(model.hub.file("tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(LONGEST_PAIR)
    return tokenizer, ExportedEncoder(model.hub, model.graph, threads=1)
