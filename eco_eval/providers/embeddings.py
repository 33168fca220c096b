"""Embedding models, local or remote."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from eco_eval.errors import BadInput, CallFailed
from eco_eval.providers.billing import Tokens, bill, guess_tokens
from eco_eval.providers.failures import Transient
from eco_eval.providers.local_embedder import LocalEmbedder
from eco_eval.providers.pacer import Pacer
from eco_eval.providers.session import Session
from eco_eval.providers.vendors import open_client
from eco_eval.spec.models import ModelConfig
from eco_eval.store.digest import digest

if TYPE_CHECKING:
    import numpy as np

LOCAL_EMBEDDERS = ("local", "local-multilingual")


def open_embedder(config: ModelConfig | None, session: Session) -> "Embedder":
    """Open the configured model, or the local English one if there is no config."""
    if config is None or config.model in LOCAL_EMBEDDERS:
        return LocalEmbedder(multilingual=config is not None and config.model == "local-multilingual")
    return RemoteEmbedder(config, session)


class RemoteEmbedder:
    """Embeds texts through a provider. Its tokens and cost are counted with the judge's."""

    def __init__(self, config: ModelConfig, session: Session) -> None:
        if config.provider == "anthropic":
            raise BadInput("Anthropic has no embeddings. Name another provider's model, or `local`.")
        self.name = f"{config.model}@{digest(config.identity())[:8]}"
        self._config = config
        self._session = session
        self._client = open_client(config, session)
        self._pacer = Pacer(config.model, session, "judge", config.requests_per_minute)
        self._batch = self._client.embeds_at_once

    def embed(self, texts: Sequence[str]) -> "np.ndarray":
        import numpy as np

        if not texts:
            return np.empty((0, 0), np.float32)
        batches = [list(texts[start : start + self._batch]) for start in range(0, len(texts), self._batch)]
        with ThreadPoolExecutor(self._session.concurrency) as pool:
            parts = list(pool.map(lambda batch: self._pacer.call(lambda: self._send(batch))[0], batches))
        if len({part.shape[1] for part in parts}) > 1:
            raise CallFailed(f"{self._config.model} gave vectors of different sizes")
        vectors = np.concatenate(parts)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not np.all(np.isfinite(lengths) & (lengths > 0)):
            raise CallFailed(f"{self._config.model} gave a zero or infinite vector")
        return np.asarray(vectors / lengths, np.float32)

    def _send(self, texts: list[str]) -> "np.ndarray":
        import numpy as np

        vectors, tokens = self._client.embed(texts)
        self._session.meter.record(
            "judge", bill(Tokens(tokens or guess_tokens(texts)), self._config.price, self._config)
        )
        if len(vectors) != len(texts) or len(set(map(len, vectors))) > 1:
            raise Transient(f"{len(texts)} texts got {len(vectors)} vectors, or vectors of different sizes")
        return np.array(vectors, np.float32)


Embedder = LocalEmbedder | RemoteEmbedder
"""`embed` gives one float32 row of unit length for each text. Vectors are compared only under the same `name`."""
