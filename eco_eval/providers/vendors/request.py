"""Hands a request in OpenAI's shape to Pydantic AI, and checks that what comes out of it has every setting."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic_ai import messages as parts
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from eco_eval.providers.chat import AS_RECEIVED, ChatMessage

SAME_VALUE = {
    "temperature": ("temperature", "temperature"),
    "top_p": ("top_p", "topp"),
    "top_k": ("top_k", "topk"),
    "seed": ("seed", "seed"),
    "presence_penalty": ("presence_penalty", "presencepenalty"),
    "frequency_penalty": ("frequency_penalty", "frequencypenalty"),
    "max_tokens": ("max_tokens", "maxtokens", "maxoutputtokens"),
    "max_completion_tokens": ("max_tokens", "maxtokens", "maxoutputtokens"),
    "stop": ("stop_sequences", "stopsequences"),
}
"""Each setting's name in the library, and then its names in the vendors' requests, without case or underscores."""
PORTABLE = frozenset(
    {*SAME_VALUE, "tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort"}
)
CONTENT = ("messages", "contents", "system", "systeminstruction", "schema", "responsejsonschema")
SCHEMAS = ("inputschema", "parametersjsonschema")
"""These hold users' own words, which must not be taken for settings."""


def to_messages(messages: Sequence[ChatMessage]) -> list[parts.ModelMessage]:
    history: list[parts.ModelMessage] = []
    tool_of: dict[str, str] = {}
    for message in messages:
        if message["role"] == "assistant":
            response = message.get(AS_RECEIVED) or _response(message)
            tool_of |= {call.tool_call_id: call.tool_name for call in response.tool_calls}
            history.append(response)
            continue
        part: parts.ModelRequestPart
        if message["role"] == "tool":
            part = parts.ToolReturnPart(tool_of[message["tool_call_id"]], _text(message), message["tool_call_id"])
        elif message["role"] != "user":
            part = parts.SystemPromptPart(_text(message))
        else:
            content = message["content"]
            part = parts.UserPromptPart(content if isinstance(content, str) else list(map(_item, content)))
        earlier = history.pop().parts if history and isinstance(history[-1], parts.ModelRequest) else []
        history.append(parts.ModelRequest([*earlier, part]))
    return history


def to_request(settings: Mapping[str, Any]) -> tuple[dict[str, Any], ModelRequestParameters]:
    """The library's settings, and its description of the tools and of the reply's shape."""
    translated = {SAME_VALUE[name][0]: _value(settings, name) for name in settings if name in SAME_VALUE}
    if choice := settings.get("tool_choice"):
        translated["tool_choice"] = choice if isinstance(choice, str) else [choice["function"]["name"]]
    if effort := settings.get("reasoning_effort"):
        translated["thinking"] = effort != "none" and effort
    if "parallel_tool_calls" in settings:
        translated["parallel_tool_calls"] = settings["parallel_tool_calls"]
    parameters = ModelRequestParameters(function_tools=[_tool(tool["function"]) for tool in settings.get("tools", ())])
    match settings.get("response_format", {"type": "text"}):
        case {"type": "json_schema", "json_schema": shape}:
            parameters.output_mode = "native"
            parameters.output_object = OutputObjectDefinition(
                shape["schema"], shape.get("name"), shape.get("description")
            )
        case {"type": "json_object"}:
            parameters.output_mode, parameters.prompted_output_template = "prompted", False
        case other if other != {"type": "text"}:
            raise ValueError(other)
    return translated, parameters


def withheld(settings: Mapping[str, Any], body: Mapping[str, Any]) -> list[str]:
    """The settings that a request for Anthropic, Gemini or Bedrock does not carry."""
    sent: dict[str, list[Any]] = {}
    for name, value in _fields(body):
        sent.setdefault(name, []).append(value)
    return [name for name in settings if not _is_carried(name, settings, sent)]


def _is_carried(name: str, settings: Mapping[str, Any], sent: dict[str, list[Any]]) -> bool:
    def words(*names: str) -> set[str]:
        return {str(value).lower() for name in names for value in sent.get(name, ())}

    value = _value(settings, name)
    match name, value:
        case (_, []) | ("tool_choice", "auto") | ("parallel_tool_calls", True) | ("response_format", {"type": "text"}):
            return True
        case "tools", _:
            functions = [tool["function"] for tool in value]
            is_strict = sum(bool(function.get("strict")) for function in functions) <= len(sent.get("strict", ()))
            are_named = all(function["name"] in sent.get("name", ()) for function in functions)
            # Converse forbids tools by leaving them out.
            return settings.get("tool_choice") == "none" or (
                are_named and (is_strict or bool(words("mode") - {"auto"}))
            )
        case "tool_choice", "none":
            return "none" in words("type", "mode") or "tools" not in sent
        case "tool_choice", _:
            return bool({"any", "tool"} & {*words("type", "mode"), *sent})
        case "parallel_tool_calls", _:
            return "true" in words("disableparalleltooluse") or "tools" not in sent
        case "response_format", {"type": "json_schema"}:
            return bool({"schema", "responsejsonschema"} & sent.keys())
        case "response_format", _:
            return "application/json" in words("responsemimetype")
        case "reasoning_effort", _:
            # A model takes either a level, which the library may move to the nearest one, or a budget of tokens.
            levels, budgets = words("effort", "thinkinglevel"), words("budgettokens", "thinkingbudget")
            if value == "none":
                return not levels and budgets <= {"0"} and "adaptive" not in words("type")
            return levels == {value} if levels else bool(budgets)
    return any(value in sent.get(spelling, ()) for spelling in SAME_VALUE[name][1:])


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    """Every name and value in a request, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from _fields(item)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield (name := key.replace("_", "").lower()), item
            if name not in (*CONTENT, *SCHEMAS):
                yield from _fields(item)


def _value(settings: Mapping[str, Any], name: str) -> Any:
    value = settings[name]
    return [value] if name == "stop" and isinstance(value, str) else value


def _tool(function: Mapping[str, Any]) -> ToolDefinition:
    return ToolDefinition(
        name=function["name"],
        description=function.get("description"),
        parameters_json_schema=function.get("parameters") or {"type": "object", "properties": {}},
        strict=bool(function.get("strict")),
    )


def _response(message: ChatMessage) -> parts.ModelResponse:
    calls = [
        parts.ToolCallPart(call["function"]["name"], call["function"].get("arguments"), call["id"])
        for call in message.get("tool_calls") or ()
    ]
    said = [parts.TextPart(text)] if (text := _text(message)) or not calls else []
    return parts.ModelResponse([*said, *calls])


def _text(message: ChatMessage) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n\n".join(part["text"] for part in content)


def _item(part: Mapping[str, Any]) -> parts.UserContent:
    match part:
        case {"image_url": {"url": str(url)} | str(url)} | {"file": {"file_data": str(url)}}:
            return parts.BinaryContent.from_data_uri(url) if url.startswith("data:") else parts.ImageUrl(url)
        case {"input_audio": {"data": data, "format": kind}}:
            return parts.BinaryContent.from_data_uri(f"data:audio/{'mpeg' if kind == 'mp3' else kind};base64,{data}")
        case {"file": {"file_id": str(name)}}:
            return parts.UploadedFile(name, "openai")
    return part["text"]
