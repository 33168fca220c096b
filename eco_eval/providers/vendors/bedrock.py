"""Amazon Bedrock: Converse for chat, and Titan's request format for embeddings."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from botocore.exceptions import NoCredentialsError, TokenRetrievalError
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockProvider

from eco_eval.providers.aws import ADVICE, aws_failures, open_aws
from eco_eval.providers.chat import ChatMessage, Reply
from eco_eval.providers.failures import Transient
from eco_eval.providers.session import Session, Usage
from eco_eval.providers.vendors.base import Client, check_outgoing, profile_for
from eco_eval.spec.models import ModelConfig

CONVERSE_SETTINGS = (
    *("temperature", "top_p", "stop", "max_tokens", "max_completion_tokens"),
    *("tools", "tool_choice", "response_format"),
)
ASK_FOR_JSON = {"role": "system", "content": "Reply with one JSON object and nothing else."}
OF_AN_UNKNOWN_MODEL = (
    *("supports_json_schema_output", "bedrock_supports_tool_choice"),
    *("bedrock_supports_strict_tool_definition", "bedrock_send_back_thinking_parts"),
)
"""An ARN does not say which model it is. The library would assume that it can do none of this; the server knows."""


class BedrockClient(Client):
    """Converse does not say which model replied, so the id that was asked for is reported."""

    portable = CONVERSE_SETTINGS
    others_in = "bedrock_additional_model_requests_fields"
    advice = ADVICE
    sign_in_errors = (NoCredentialsError, TokenRetrievalError)
    embeds_at_once = 1

    def __init__(self, config: ModelConfig, session: Session, is_target: bool) -> None:
        self._aws = open_aws("bedrock-runtime", config.region, config.base_url, session)
        self._aws.meta.events.register("provide-client-params.*.Converse", lambda params, **_: check_outgoing(params))
        known = BedrockProvider.model_profile(config.model)
        traits = dict.fromkeys(() if known else OF_AN_UNKNOWN_MODEL, True)
        provider, profile = BedrockProvider(bedrock_client=self._aws), profile_for(is_target, **traits)
        if config.model.startswith("arn:") and not (known or is_target):
            note = f"Bedrock does not say which model is behind {config.model}, so a change of it would go unseen."
            session.meter.record("judge", Usage(notes={note}))
        super().__init__(config, session, BedrockConverseModel(config.model, provider=provider, profile=profile))

    def complete(self, messages: Sequence[ChatMessage], settings: Mapping[str, Any]) -> Reply:
        if settings.get("response_format") != {"type": "json_object"}:
            return super().complete(messages, settings)
        others = {name: value for name, value in settings.items() if name != "response_format"}
        reply = super().complete([*messages, ASK_FOR_JSON], others)
        reply.usage.notes.add("Bedrock has no json_object mode, so JSON was asked for in the system prompt.")
        return reply

    def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], int]:
        (text,) = texts
        body = json.dumps({"inputText": text, **self.config.parameters})
        with aws_failures(self.config.model, self._timeout):
            content = self._aws.invoke_model(modelId=self.config.model, body=body)["body"].read()
        try:
            reply = json.loads(content)
            return [reply["embedding"]], reply.get("inputTextTokenCount", 0)
        except (ValueError, KeyError):
            raise Transient("the reply has no embedding") from None
