"""Embedding models, local or remote."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig

if TYPE_CHECKING:
    import numpy as np

LOCAL_EMBEDDERS = ("local", "local-multilingual")


class Embedder(Protocol):
    """Turns texts into vectors. Threads may share it."""

    @property
    def name(self) -> str:
        """Identifies the model, so that vectors of different models are never compared."""

    def embed(self, texts: Sequence[str]) -> "np.ndarray":
        """One float32 row of unit length for each text. A vector with no direction is `CallFailed`."""


def open_embedder(config: ModelConfig | None, session: Session) -> Embedder:
    """Open the configured model, or the local English one if there is no config."""
    if config is None or config.model in LOCAL_EMBEDDERS:
        from eco_eval.providers.local_embedder import LocalEmbedder

        return LocalEmbedder(multilingual=config is not None and config.model == "local-multilingual")
    from eco_eval.providers.remote_embedder import RemoteEmbedder

    return RemoteEmbedder(config, session)
