"""Any OpenAI-compatible endpoint, through the official SDK."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import parse_qsl
from uuid import uuid4

import httpx2
import msgspec
import openai

from eco_eval.errors import BadInput
from eco_eval.providers.billing import bill, billed_output
from eco_eval.providers.failures import (
    Dropped,
    TimedOut,
    Transient,
    Unreachable,
    check_stop_reason,
    excerpt,
    status_failure,
)
from eco_eval.providers.messages import ChatMessage, Reply, RequestedCall
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig, default_url

T = TypeVar("T")
CONNECT_TIMEOUT = 5
PLAIN_HEADERS = ("accept", "content-type", "user-agent")


class _Function(msgspec.Struct):
    name: str
    arguments: Any = None


class _ToolCall(msgspec.Struct):
    function: _Function
    id: str | None = None
    extra_content: Any = None
    """Gemini's signature of its reasoning."""


class _Part(msgspec.Struct):
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    finish_reason: str | None = None


class _Tokens(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: _Tokens | None = None


class _Vector(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(msgspec.Struct):
    data: list[_Vector]
    usage: _Tokens | None = None


class OpenAiClient:
    """Calls an OpenAI-compatible endpoint. Replies are parsed here, because the SDK does not check their shape."""

    def __init__(self, config: ModelConfig, session: Session) -> None:
        self._config = config
        self._timeout = session.timeout
        if (key := config.api_key()) and not (key.isascii() and key.isprintable()):
            variable = config.api_key_env or "OPENAI_API_KEY"
            raise BadInput(f"{variable} holds a line break, or a character that no key has. Copy the key again.")
        pool = httpx2.Limits(max_connections=None, max_keepalive_connections=session.concurrency)
        # Azure's portal gives the address of one operation, with its api-version as a query.
        base_url, _, query = config.endpoint.partition("?")
        self._sdk = openai.OpenAI(
            api_key=key or "none",
            base_url=base_url.removesuffix("/chat/completions").removesuffix("/embeddings"),
            default_query=dict(parse_qsl(query)),
            max_retries=0,
            timeout=httpx2.Timeout(session.timeout, connect=min(session.timeout, CONNECT_TIMEOUT)),
            http_client=openai.DefaultHttpxClient(limits=pool, follow_redirects=False),
        )
        session.closing.callback(self._sdk.close)
        # The SDK adds headers from OPENAI_* variables, which are not meant for another endpoint.
        foreign = self._sdk.default_headers if config.endpoint != default_url() else {}
        self._headers: dict[str, str | openai.Omit] = {
            **{name: openai.omit for name in foreign if name.lower() not in PLAIN_HEADERS},
            "Authorization": f"Bearer {key}" if key else openai.omit,
        }
        if key and "api-version=" in query:
            self._headers["api-key"] = key

    def complete(self, messages: Sequence[ChatMessage], settings: Mapping[str, Any]) -> Reply:
        completion = self._post("/chat/completions", {"messages": messages, **settings}, _Completion)
        if not completion.choices:
            raise Transient("the reply has no choices")
        choice, tokens = completion.choices[0], completion.usage or _Tokens()
        check_stop_reason(choice.finish_reason)
        if not (message := choice.message):
            raise Transient("the reply has no message")
        content = message.content or message.refusal or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        calls = [_requested(call) for call in message.tool_calls or ()]
        written = billed_output(tokens.prompt_tokens, tokens.completion_tokens, tokens.total_tokens)
        return Reply(
            text=text,
            model=completion.model or self._config.model,
            usage=bill(self._config, tokens.prompt_tokens or 0, written),
            cut_off=choice.finish_reason == "length",
            tool_calls=calls,
            message=_to_send_back(message, text, calls),
        )

    def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], int]:
        reply = self._post("/embeddings", {"input": texts, **self._config.parameters}, _Embeddings)
        vectors = [vector.embedding for vector in sorted(reply.data, key=lambda vector: vector.index)]
        return vectors, (reply.usage or _Tokens()).prompt_tokens or 0

    def _post(self, path: str, fields: dict[str, Any], kind: type[T]) -> T:
        body = {"model": self._config.model, **fields}
        try:
            content = self._sdk.post(path, body=body, cast_to=bytes, options={"headers": self._headers})
        except openai.APIStatusError as error:
            where = f"{self._config.model} at {self._config.identity()['endpoint']}"
            raise status_failure(where, error.status_code, error.response.headers, error.response.text) from None
        except openai.APIConnectionError as error:
            if isinstance(cause := error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise Unreachable(f"{self._config.identity()['endpoint']}: {excerpt(str(cause))}") from None
            if isinstance(error, openai.APITimeoutError):
                raise TimedOut(self._timeout) from None
            raise Dropped(f"the connection broke: {excerpt(str(cause))}") from None
        try:
            return msgspec.json.decode(content, type=kind)
        except (ValueError, RecursionError) as error:
            raise Transient(
                f"not an OpenAI-style reply ({error}): {excerpt(content.decode(errors='replace'))}"
            ) from None


def _requested(call: _ToolCall) -> RequestedCall:
    """Some servers give no id, and some give the arguments as an object."""
    arguments = call.function.arguments or "{}"
    text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    return RequestedCall(call.id or uuid4().hex[:9], call.function.name, text)


def _to_send_back(received: _Message, text: str, calls: list[RequestedCall]) -> dict[str, Any]:
    """DeepSeek and Gemini refuse a tool's result unless the reasoning that led to the call comes back with it."""
    if not received.tool_calls:
        return {"role": "assistant", "content": text}
    sent = [call.in_message() for call in calls]
    for item, call in zip(sent, received.tool_calls, strict=True):
        if call.extra_content:
            item["extra_content"] = call.extra_content
    message = {"role": "assistant", "content": text or None, "tool_calls": sent}
    if received.reasoning_content:
        message["reasoning_content"] = received.reasoning_content
    return message
