"""Opens a provider's client. Its SDK and Pydantic AI take seconds to import, so the first call does that."""

import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from eco_eval.providers.billing import require_price
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig

if TYPE_CHECKING:
    from eco_eval.providers.vendors.base import Client

VENDORS = {
    "openai": "openai",
    "azure": "openai",
    "anthropic": "anthropic",
    "google": "google",
    "vertex": "google",
    "bedrock": "bedrock",
}
"""The module in `vendors/` whose `connect` serves each provider."""
_CONNECTING = threading.Lock()


def open_client(config: ModelConfig, session: Session, is_target: bool = False) -> Callable[[], "Client"]:
    """A function that gives the client. Raises `BadInput` if a key, or a price that the budget needs, is missing."""
    require_price(config, session)
    config.api_key()
    if config.provider == "vertex":
        from eco_eval.providers.vendors.google_cloud import sign_in

        sign_in(config)
    elif config.provider == "bedrock":
        from eco_eval.providers.aws import open_aws

        open_aws("bedrock-runtime", config.region, config.base_url, session)
    is_claude_on_vertex = config.provider == "vertex" and config.model.startswith("claude")
    vendor = VENDORS["anthropic" if is_claude_on_vertex else config.provider]

    @cache
    def connect() -> "Client":
        return import_module(f"eco_eval.providers.vendors.{vendor}").connect(config, session, is_target)

    def client() -> "Client":
        with _CONNECTING:
            return connect()

    return client
