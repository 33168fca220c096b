"""OpenAI, Azure, and any endpoint with OpenAI's Chat Completions API."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

import msgspec
import openai
from openai.types import CreateEmbeddingResponse
from openai.types.chat import ChatCompletion
from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from eco_eval.errors import CannotMeasure
from eco_eval.providers.chat import AS_RECEIVED, ChatMessage
from eco_eval.providers.failures import Transient, check_stop_reason, excerpt
from eco_eval.providers.session import Session
from eco_eval.providers.vendors.base import EXCHANGE, PLAIN_HEADERS, Client, open_http
from eco_eval.spec.models import ModelConfig

AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"
# The library would cut every <think> out of a reply, also one in the middle of the answer.
ANY_MODEL = ModelProfile(thinking_tags=(f"<{uuid4()}>", f"</{uuid4()}>"))
"""A name says little about what serves it, so nothing is assumed of the model. The server refuses what it must."""


class OpenAiClient(Client):
    """Settings are already in this API's shape, and are sent as they are written."""

    portable = ()

    def __init__(self, config: ModelConfig, session: Session, sdk: openai.AsyncOpenAI) -> None:
        self._provider = OpenAICompatibleProvider("openai", openai_client=sdk, profile=lambda _: ANY_MODEL)
        super().__init__(config, session, OpenAIChatModel(config.model, provider=self._provider))

    def embedding_model(self) -> EmbeddingModel:
        from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel

        return OpenAIEmbeddingModel(self.config.model, provider=self._provider)

    def _history(self, messages: Sequence[ChatMessage]) -> Any:
        """The library refuses media that compatible servers take, so it gets a stand-in that `post` replaces."""
        return super()._history([{**each, "content": "..."} if each["role"] == "user" else each for each in messages])


class _CompatibleSdk(openai.AsyncOpenAI):
    """Compatible servers add fields to the API and leave others out. The library has no place for either."""

    own_headers: dict[str, str | openai.Omit]

    async def post(self, path: str, *, body: Any, options: Any, **_: Any) -> Any:
        is_chat = path == "/chat/completions"
        if is_chat:
            del body["stream"]
            for sent, written in zip(body["messages"], EXCHANGE.get().messages, strict=True):
                sent.update((name, value) for name, value in written.items() if name != AS_RECEIVED)
        else:
            del body["encoding_format"]
        options = {"extra_json": options.get("extra_json"), "headers": self.own_headers}
        content = await super().post(path, body=body, options=options, cast_to=bytes)
        try:
            return (_completion if is_chat else _embeddings)(msgspec.json.decode(content), body["model"])
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise Transient(f"not an OpenAI-style reply: {excerpt(content.decode(errors='replace'))}") from None


def connect(config: ModelConfig, session: Session, is_target: bool) -> Client:
    # Azure's portal gives the address of one operation, with its api-version as a query.
    base_url, _, query = config.endpoint.partition("?")
    base_url = base_url.removesuffix("/chat/completions").removesuffix("/embeddings").rstrip("/")
    key, is_azure = config.api_key(), config.provider == "azure"
    if is_azure and not urlsplit(base_url).path:
        base_url += f"/openai/deployments/{config.model}" if query else "/openai/v1"
    sdk = _CompatibleSdk(
        api_key=key or (_entra_token() if is_azure else "none"),
        base_url=base_url,
        default_query=dict(parse_qsl(query)),
        max_retries=0,
        http_client=open_http(session),
    )
    # The SDK adds headers from OPENAI_* variables, which are not meant for another endpoint.
    foreign = () if config.provider == "openai" and config.is_at_default_address else sdk.default_headers
    sdk.own_headers = {name: openai.omit for name in foreign if name.lower() not in PLAIN_HEADERS}
    if key or not is_azure:
        sdk.own_headers["Authorization"] = f"Bearer {key}" if key else openai.omit
    else:
        sdk.own_headers.pop("Authorization", None)
    if key and (is_azure or "api-version=" in query):
        sdk.own_headers["api-key"] = key
    return OpenAiClient(config, session, sdk)


def _entra_token() -> Callable[[], Awaitable[str]]:
    from azure.core.exceptions import AzureError
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    current, turn = get_bearer_token_provider(DefaultAzureCredential(), AZURE_SCOPE), asyncio.Lock()

    async def token() -> str:
        try:
            async with turn:
                return await asyncio.to_thread(current)
        except AzureError as error:
            advice = "Set AZURE_OPENAI_API_KEY, or run `az login`."
            raise CannotMeasure(f"Cannot sign in to Azure: {excerpt(str(error))}\n{advice}") from None

    return token


def _completion(reply: dict[str, Any], asked_for: str) -> ChatCompletion:
    choice = reply["choices"][0]
    check_stop_reason(choice.get("finish_reason"))
    message = choice["message"]
    # OpenRouter carries the signed reasoning of Gemini and Claude in `reasoning_details`.
    kept = {name: message[name] for name in ("reasoning_details", "extra_content") if message.get(name)}
    EXCHANGE.get().received = {"usage": reply.get("usage"), "message": kept}
    whole = {name: message[name] for name in ("reasoning", "reasoning_content") if isinstance(message.get(name), str)}
    whole |= {"role": "assistant", "content": _text(message.get("content") or message.get("refusal") or "")}
    older = [{"function": message["function_call"]}] if message.get("function_call") else []
    whole["tool_calls"] = list(map(_call, message.get("tool_calls") or older))
    ending = "length" if choice.get("finish_reason") == "length" else "stop"
    choices = [{"index": 0, "message": whole, "finish_reason": ending}]
    model = reply.get("model") or asked_for
    return ChatCompletion(id="", object="chat.completion", created=0, model=model, choices=choices)


def _text(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _call(call: dict[str, Any]) -> dict[str, Any]:
    """Some servers give no id, and some give the arguments as an object."""
    arguments = call["function"].get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    function = {"name": call["function"]["name"], "arguments": text}
    return call | {"id": call.get("id") or uuid4().hex[:9], "type": "function", "function": function}


def _embeddings(reply: dict[str, Any], asked_for: str) -> CreateEmbeddingResponse:
    vectors = sorted(reply["data"], key=lambda vector: vector.get("index", 0))
    data = [{"object": "embedding", "index": 0, "embedding": vector["embedding"]} for vector in vectors]
    read = (reply.get("usage") or {}).get("prompt_tokens") or 0
    usage = {"prompt_tokens": read, "total_tokens": read}
    return CreateEmbeddingResponse(object="list", model=asked_for, data=data, usage=usage)
