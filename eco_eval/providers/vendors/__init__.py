"""Hosted and self-hosted models, reached through Pydantic AI.

It and the vendors' SDKs take seconds to import, so nothing outside this folder imports them.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from eco_eval.providers.billing import require_price
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig

if TYPE_CHECKING:
    from eco_eval.providers.vendors.base import Client

VENDORS = {
    "openai": "openai:connect",
    "azure": "openai:connect",
    "anthropic": "anthropic:ClaudeClient",
    "google": "google:GoogleClient",
    "vertex": "google:GoogleClient",
    "bedrock": "bedrock:BedrockClient",
}
"""What in `vendors/` makes each provider's client."""


def open_client(config: ModelConfig, session: Session, is_target: bool = False) -> "Client":
    """Calls no model. Raises `BadInput` if a key, or a price that the budget needs, is missing."""
    require_price(config, session)
    is_claude_on_vertex = config.provider == "vertex" and config.model.startswith("claude")
    vendor = VENDORS["anthropic" if is_claude_on_vertex else config.provider]
    return resolve_name(f"{__name__}.{vendor}")(config, session, is_target)
