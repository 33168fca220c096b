"""Translates an OpenAI-style chat request into one for Bedrock's Converse API."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from eco_eval.providers.failures import Rejected
from eco_eval.providers.messages import ChatMessage

Block = dict[str, Any]

INFERENCE = {
    "temperature": "temperature",
    "top_p": "topP",
    "stop": "stopSequences",
    "max_tokens": "maxTokens",
    "max_completion_tokens": "maxTokens",
}
TRANSLATED = {*INFERENCE, "response_format", "tools", "tool_choice"}
SYSTEM_ROLES = ("system", "developer")
ASK_FOR_JSON = "Reply with one JSON object and nothing else."


def converse_request(messages: Sequence[ChatMessage], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `converse`, except the model. Settings that it does not know go to the model unchanged."""
    try:
        tools = _tool_config(settings.get("tools"), settings.get("tool_choice"))
        request = {
            "system": _system(messages, settings),
            "messages": _turns([message for message in messages if message["role"] not in SYSTEM_ROLES], bool(tools)),
            "inferenceConfig": _inference(settings),
            "toolConfig": tools,
            "outputConfig": _output_config(settings),
            "additionalModelRequestFields": {name: settings[name] for name in settings.keys() - TRANSLATED},
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise Rejected(f"the messages, tools or response_format are not in OpenAI's shape: {error!r}") from None
    return {name: value for name, value in request.items() if value}


def needs_json_in_words(settings: Mapping[str, Any]) -> bool:
    """Converse takes a schema, but has no mode for JSON of any shape."""
    return bool(settings.get("response_format", {}).get("type") == "json_object")


def _system(messages: Sequence[ChatMessage], settings: Mapping[str, Any]) -> list[Block]:
    blocks = [block for message in messages if message["role"] in SYSTEM_ROLES for block in _text_blocks(message)]
    return [*blocks, {"text": ASK_FOR_JSON}] if needs_json_in_words(settings) else blocks


def _inference(settings: Mapping[str, Any]) -> dict[str, Any]:
    config = {INFERENCE[name]: value for name, value in settings.items() if name in INFERENCE}
    if isinstance(config.get("stopSequences"), str):
        config["stopSequences"] = [config["stopSequences"]]
    return config


def _output_config(settings: Mapping[str, Any]) -> Block | None:
    if not (shape := settings.get("response_format", {}).get("json_schema")):
        return None
    structure = {"jsonSchema": {"name": shape.get("name", "reply"), "schema": json.dumps(shape["schema"])}}
    return {"textFormat": {"type": "json_schema", "structure": structure}}


def _tool_config(tools: Sequence[Block] | None, choice: Any) -> Block | None:
    if not tools or choice == "none":
        return None
    config: Block = {"tools": [{"toolSpec": _tool_spec(tool["function"])} for tool in tools]}
    if choice == "required":
        config["toolChoice"] = {"any": {}}
    elif choice == "auto":
        config["toolChoice"] = {"auto": {}}
    elif choice:
        config["toolChoice"] = {"tool": {"name": choice["function"]["name"]}}
    return config


def _tool_spec(function: Block) -> Block:
    schema = function.get("parameters") or {"type": "object", "properties": {}}
    optional = {name: function[name] for name in ("description", "strict") if function.get(name)}
    return {"name": function["name"], "inputSchema": {"json": schema}, **optional}


def _turns(messages: Sequence[ChatMessage], has_tools: bool) -> list[Block]:
    """Converse needs the user and the assistant to take turns, and counts a tool's result as the user's."""
    spoken = [
        ("assistant" if message["role"] == "assistant" else "user", block)
        for message in messages
        for block in _blocks(message, has_tools)
    ]
    return [
        {"role": role, "content": [block for _, block in turn]} for role, turn in groupby(spoken, lambda pair: pair[0])
    ]


def _blocks(message: ChatMessage, has_tools: bool) -> list[Block]:
    tool_blocks: list[Block]
    if message["role"] == "tool":
        content = _text_blocks(message) or [{"text": "(empty)"}]
        said, tool_blocks = [], [{"toolResult": {"toolUseId": message["tool_call_id"], "content": content}}]
    else:
        said = [*message.get("reasoning_blocks", ()), *_text_blocks(message)]
        tool_blocks = [{"toolUse": _tool_use(call)} for call in message.get("tool_calls") or ()]
    if not has_tools:
        # Converse refuses tool blocks in a request that offers no tools.
        tool_blocks = [{"text": json.dumps(block, ensure_ascii=False)} for block in tool_blocks]
    return [*said, *tool_blocks]


def _text_blocks(message: ChatMessage) -> list[Block]:
    """Converse refuses a blank text."""
    content = message.get("content") or ""
    texts = [content] if isinstance(content, str) else [part["text"] for part in content]
    return [{"text": text} for text in texts if text.strip()]


def _tool_use(call: Block) -> Block:
    arguments = call["function"].get("arguments") or {}
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = json.loads(arguments)
    given = arguments if isinstance(arguments, dict) else {"arguments": arguments}
    return {"toolUseId": call["id"], "name": call["function"]["name"], "input": given}
