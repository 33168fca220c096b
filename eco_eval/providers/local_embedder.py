"""Sentence embeddings on this machine's CPU. The examples that `init` lays out import it, so it keeps its name."""

import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from eco_eval.errors import CallFailed
from eco_eval.providers.encoders import ExportedEncoder, HubModel, PublishedEncoder
from eco_eval.providers.language import language_name, language_of

if TYPE_CHECKING:
    from numpy import ndarray

ENGLISH = HubModel("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
MULTILINGUAL = HubModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
MULTILINGUAL_READS = (
    "en ar bg ca cs da de el es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nb nl no pl pt "
    "ro ru sk sl sq sr sv th tr uk ur vi zh"
)
"""As its model card lists them; `nb` is `no` too."""
DIMENSIONS = 384
BATCH_TOKENS = 1024
REMEMBERED = 4096
"""How many recent vectors are kept, since several metrics and replicates embed the same sentences."""
_recent: dict[HubModel, dict[str, "ndarray"]] = {ENGLISH: {}, MULTILINGUAL: {}}
# Encoders use the cores as well as they can; running several at once would only multiply their memory.
_turn = threading.Lock()


class LocalEmbedder:
    """Embeds texts on the CPU. The model is loaded on first use, once in each process, and threads may share it."""

    def __init__(self, multilingual: bool = False) -> None:
        self._model = MULTILINGUAL if multilingual else ENGLISH
        self.name = self._model.repository
        self.languages = tuple(MULTILINGUAL_READS.split()) if multilingual else ("en",)

    def reads(self, text: str) -> bool:
        """False only when the text is clearly in another language. Numbers and most names are in every language."""
        return language_of(text, self.languages) in self.languages

    def embed(self, texts: Sequence[str]) -> "ndarray":
        """One unit row a text. A long text is the mean of its windows: nothing is cut off."""
        import numpy as np

        with _turn:
            recent = _recent[self._model]
            new = [text for text in dict.fromkeys(texts) if text not in recent]
            recent.update(zip(new, _encode(self._model, new), strict=True))
            vectors = np.array([recent[text] for text in texts], np.float32).reshape(-1, DIMENSIONS)
            if len(recent) > REMEMBERED:
                recent.clear()
        return vectors


def embedder_for(text: str) -> LocalEmbedder:
    """The smallest local model that reads this text, or `CallFailed` naming its language."""
    for embedder in (LocalEmbedder(), LocalEmbedder(multilingual=True)):
        if embedder.reads(text):
            return embedder
    raise CallFailed(f"no local embedding model reads {language_name(language_of(text, embedder.languages))}")


def _encode(model: HubModel, texts: Sequence[str]) -> "ndarray":
    import numpy as np

    tokenizer, encoder = _load(model)
    sums = np.zeros((len(texts), DIMENSIONS), np.float32)
    for batch in _batches(tokenizer, texts):
        ids = np.zeros((len(batch), len(batch[-1][1])), np.int64)
        mask = np.zeros_like(ids)
        for row, (_, window) in enumerate(batch):
            ids[row, : len(window)], mask[row, : len(window)] = window, 1
        np.add.at(sums, [owner for owner, _ in batch], encoder(ids, mask).sum(1, where=mask[..., None] > 0))
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _batches(tokenizer: Any, texts: Sequence[str]) -> Iterator[list[tuple[int, list[int]]]]:
    """Windows of about one length, each with the index of its text, so that little is spent on padding."""
    encodings = (tokenizer.encode(text.encode(errors="replace").decode()) for text in texts)
    windows = [(index, part.ids) for index, whole in enumerate(encodings) for part in (whole, *whole.overflowing)]
    batch: list[tuple[int, list[int]]] = []
    for window in sorted(windows, key=lambda window: len(window[1])):
        if len(batch) * len(window[1]) > BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(window)
    if batch:
        yield batch


@cache
def _load(model: HubModel) -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(model.file("tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256 if model == ENGLISH else 128)
    return tokenizer, PublishedEncoder(model) if model == ENGLISH else ExportedEncoder(model, "minilm-l12")
