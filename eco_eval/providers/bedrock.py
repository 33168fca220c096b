"""Amazon Bedrock: Converse for chat, and Titan's request format for embeddings."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from eco_eval.providers.aws import aws_failures, open_aws
from eco_eval.providers.billing import bill
from eco_eval.providers.clients import Message, Reply
from eco_eval.providers.failures import TooLong, Transient
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig

INFERENCE = {
    "temperature": "temperature",
    "top_p": "topP",
    "stop": "stopSequences",
    "max_tokens": "maxTokens",
    "max_completion_tokens": "maxTokens",
}


class BedrockClient:
    """Converse does not say which model replied, so the id that was asked for stands for it."""

    def __init__(self, config: ModelConfig, session: Session) -> None:
        self._config = config
        self._timeout = session.timeout
        self._aws = open_aws("bedrock-runtime", config.region, config.base_url, session)

    def complete(self, messages: Sequence[Message], settings: Mapping[str, Any]) -> Reply:
        with aws_failures(self._config.model, self._timeout):
            reply = self._aws.converse(modelId=self._config.model, **_request(messages, settings))
        if reply.get("stopReason") == "model_context_window_exceeded":
            raise TooLong("the model's context window is full")
        if "message" not in reply.get("output", {}):
            raise Transient("the reply has no message")
        blocks, tokens = reply["output"]["message"]["content"], reply.get("usage", {})
        return Reply(
            text="".join(block.get("text", "") for block in blocks),
            model=self._config.model,
            usage=bill(self._config, tokens.get("inputTokens", 0), tokens.get("outputTokens", 0)),
            cut_off=reply.get("stopReason") == "max_tokens",
            tools=[block["toolUse"]["name"] for block in blocks if "toolUse" in block],
        )

    def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], int]:
        """Titan takes one text a call."""
        (text,) = texts
        body = json.dumps({"inputText": text, **self._config.parameters})
        with aws_failures(self._config.model, self._timeout):
            content = self._aws.invoke_model(modelId=self._config.model, body=body)["body"].read()
        try:
            reply = json.loads(content)
            return [reply["embedding"]], reply.get("inputTextTokenCount", 0)
        except (ValueError, KeyError):
            raise Transient("the reply has no embedding") from None


def _request(messages: Sequence[Message], settings: Mapping[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in settings.items() if name not in INFERENCE}
    request: dict[str, Any] = {
        "system": [{"text": message["content"]} for message in messages if message["role"] == "system"],
        "messages": [
            {"role": message["role"], "content": [{"text": message["content"]}]}
            for message in messages
            if message["role"] != "system"
        ],
        "inferenceConfig": {INFERENCE[name]: value for name, value in settings.items() if name in INFERENCE},
    }
    if shape := others.pop("response_format", {}).get("json_schema"):
        structure = {"jsonSchema": {"name": shape["name"], "schema": json.dumps(shape["schema"])}}
        request["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": structure}}
    request["additionalModelRequestFields"] = others
    return {name: value for name, value in request.items() if value}
