"""Claude, from Anthropic or on Vertex AI."""

from typing import Any

import anthropic
from google.auth.exceptions import GoogleAuthError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from eco_eval.providers.session import Session
from eco_eval.providers.vendors.base import GOOGLE_ADVICE, PLAIN_HEADERS, Client, open_http, profile_for, sign_in
from eco_eval.spec.models import ModelConfig

WITH_SAMPLING = {"anthropic-version": "2023-06-01"}
"""Later versions of the API take temperature, top_p and top_k for no model at all."""


class ClaudeClient(Client):
    sign_in_errors = (GoogleAuthError,)

    def __init__(self, config: ModelConfig, session: Session, is_target: bool) -> None:
        options = {"max_retries": 0, "open_telemetry": False, "http_client": open_http(session)}
        if config.provider == "vertex":
            credentials, project, region = sign_in(config)
            options |= {"base_url": config.base_url and f"{config.endpoint}/v1", "credentials": credentials}
            sdk, self.advice = (
                anthropic.AsyncAnthropicVertex(project_id=project, region=region, **options),
                GOOGLE_ADVICE,
            )
        else:
            key = config.api_key() or "none"
            sdk = anthropic.AsyncAnthropic(api_key=key, base_url=config.endpoint.removesuffix("/v1"), **options)
            # The SDK adds headers from ANTHROPIC_CUSTOM_HEADERS, which are not meant for another endpoint.
            foreign = () if config.is_at_default_address else sdk.default_headers
            needed = (*PLAIN_HEADERS, "anthropic-version")
            omitted = {name: anthropic.omit for name in foreign if name.lower() not in needed}
            sdk = sdk.with_options(default_headers=omitted | sdk.auth_headers)
        provider, profile = AnthropicProvider(anthropic_client=sdk), profile_for(is_target)
        super().__init__(config, session, AnthropicModel(config.model, provider=provider, profile=profile))

    async def _request(self, history: Any, settings: Any, parameters: ModelRequestParameters) -> ModelResponse:
        if settings.keys() & {"temperature", "top_p", "top_k"}:
            settings["extra_headers"] = WITH_SAMPLING
        return await super()._request(history, settings, parameters)
