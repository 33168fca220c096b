"""Gemini, from Google's own API or on Vertex AI."""

from typing import Any

from google.genai import Client as Sdk
from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.embeddings.google import GoogleEmbeddingModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.google_cloud import GoogleCloudProvider

from eco_eval.providers.session import Session
from eco_eval.providers.vendors.base import GOOGLE_ADVICE, Client, open_http, profile_for, sign_in
from eco_eval.providers.vendors.request import PORTABLE
from eco_eval.spec.models import ModelConfig


class GoogleClient(Client):
    # The library has no way to send other fields, so the SDK's client holds them.
    others_in = "sent_by_the_sdk"

    def __init__(self, config: ModelConfig, session: Session, is_target: bool) -> None:
        options: Any = {
            "httpx_async_client": open_http(session),
            "timeout": round(1000 * session.timeout),
            "extra_body": {name: value for name, value in config.parameters.items() if name not in PORTABLE},
        }
        self._provider: GoogleProvider | GoogleCloudProvider
        if config.provider == "vertex":
            credentials, project, region = sign_in(config)
            options["base_url"] = config.base_url
            sdk = Sdk(vertexai=True, credentials=credentials, project=project, location=region, http_options=options)
            self._provider, self.advice, self.embeds_at_once = GoogleCloudProvider(client=sdk), GOOGLE_ADVICE, 1
        else:
            options |= {"base_url": config.endpoint.removesuffix("/v1beta"), "api_version": "v1beta"}
            sdk = Sdk(vertexai=False, api_key=config.api_key() or "none", http_options=options)
            self._provider = GoogleProvider(client=sdk)
        model = GoogleModel(config.model, provider=self._provider, profile=profile_for(is_target))
        super().__init__(config, session, model)

    def embedding_model(self) -> EmbeddingModel:
        return GoogleEmbeddingModel(self.config.model, provider=self._provider)
