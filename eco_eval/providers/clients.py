"""What every provider's client does."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from eco_eval.providers.billing import require_price
from eco_eval.providers.messages import ChatMessage, Reply
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig


class Client(Protocol):
    """Makes one try of a call. Settings have OpenAI's names, and the errors are those in `failures.py`."""

    def complete(self, messages: Sequence[ChatMessage], settings: Mapping[str, Any]) -> Reply: ...

    def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], int]:
        """The vectors in order, and the tokens used."""


def open_client(config: ModelConfig, session: Session) -> Client:
    """Makes no call. Raises `BadInput` if a key, or a price that the budget needs, is missing."""
    require_price(config, session)
    if config.provider == "bedrock":
        from eco_eval.providers.bedrock import BedrockClient

        return BedrockClient(config, session)
    from eco_eval.providers.openai_compatible import OpenAiClient

    return OpenAiClient(config, session)
