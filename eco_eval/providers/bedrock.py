"""Amazon Bedrock: Converse for chat, and Titan's request format for embeddings."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from eco_eval.providers.aws import aws_failures, open_aws
from eco_eval.providers.billing import bill
from eco_eval.providers.converse import converse_request, needs_json_in_words
from eco_eval.providers.failures import TooLong, Transient, check_stop_reason
from eco_eval.providers.messages import ChatMessage, Reply, RequestedCall
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig


class BedrockClient:
    """Calls Bedrock. Converse does not say which model replied, so the id that was asked for is reported."""

    def __init__(self, config: ModelConfig, session: Session) -> None:
        self._config = config
        self._timeout = session.timeout
        self._aws = open_aws("bedrock-runtime", config.region, config.base_url, session)

    def complete(self, messages: Sequence[ChatMessage], settings: Mapping[str, Any]) -> Reply:
        with aws_failures(self._config.model, self._timeout):
            reply = self._aws.converse(modelId=self._config.model, **converse_request(messages, settings))
        if reply.get("stopReason") == "model_context_window_exceeded":
            raise TooLong("the model's context window is full")
        check_stop_reason(reply.get("stopReason"))
        if "message" not in reply.get("output", {}):
            raise Transient("the reply has no message")
        blocks, tokens = reply["output"]["message"]["content"], reply.get("usage", {})
        text = "".join(block.get("text", "") for block in blocks)
        uses = [block["toolUse"] for block in blocks if "toolUse" in block]
        calls = [
            RequestedCall(use["toolUseId"], use["name"], json.dumps(use.get("input", {}), ensure_ascii=False))
            for use in uses
        ]
        message: dict[str, Any] = {"role": "assistant", "content": text}
        if calls:
            message["tool_calls"] = [call.in_message() for call in calls]
            message["reasoning_blocks"] = [block for block in blocks if "reasoningContent" in block]
        read = sum(tokens.get(name, 0) for name in ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"))
        usage = bill(self._config, read, tokens.get("outputTokens", 0))
        if needs_json_in_words(settings):
            usage.notes.add("Bedrock has no json_object mode, so JSON was asked for in the system prompt.")
        return Reply(text, self._config.model, usage, reply.get("stopReason") == "max_tokens", calls, message)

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
