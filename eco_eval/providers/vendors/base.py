"""What every vendor's client does: one try of a call, through Pydantic AI's direct interface."""

import asyncio
import json
import os
import threading
import warnings
from collections.abc import Collection, Coroutine, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import anyio.to_thread
import httpx2
from botocore.exceptions import ParamValidationError
from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles import ModelProfile

from eco_eval.errors import BadInput, CallFailed, CannotMeasure
from eco_eval.files.lookup import as_text
from eco_eval.providers.billing import read_tokens
from eco_eval.providers.chat import AS_RECEIVED, ChatMessage, Reply, RequestedCall
from eco_eval.providers.failures import (
    ADVICE,
    Dropped,
    Rejected,
    TimedOut,
    Transient,
    Unreachable,
    Withheld,
    check_stop_reason,
    excerpt,
    status_failure,
)
from eco_eval.providers.session import Session
from eco_eval.providers.vendors.request import PORTABLE, to_messages, to_request, withheld
from eco_eval.spec.models import ModelConfig

T = TypeVar("T")
CONNECT_TIMEOUT = 5
PLAIN_HEADERS = ("accept", "content-type", "user-agent")
STATUS_OF = {
    exceptions.ModelQuotaExceededError: 402,
    exceptions.ModelAuthenticationError: 401,
    exceptions.ModelNotFoundError: 404,
    exceptions.ModelContextWindowExceededError: 413,
    exceptions.ModelRateLimitError: 429,
}
"""What a failure means, whichever status it came with. Gemini, for one, refuses a wrong key with a 400."""

# Such a setting is reported by `check_outgoing`, which also finds those that are dropped without a warning.
warnings.filterwarnings("ignore", r"(Sampling parameters|The `\w+` setting) .* will be ignored")


@dataclass
class Exchange:
    """The call under way, for code that runs inside an SDK."""

    messages: Sequence[ChatMessage] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The settings that the library was asked to translate."""
    withheld: list[str] = field(default_factory=list)
    received: dict[str, Any] = field(default_factory=dict)
    """What the library would lose of a reply: its `usage` as written, and fields of its `message`."""


EXCHANGE: ContextVar[Exchange] = ContextVar("exchange")


class Client:
    """Takes messages and settings in OpenAI's shape, and raises the errors in `failures.py`. Threads may share it."""

    portable: Collection[str] = PORTABLE
    """The settings that the library translates."""
    others_in = "extra_body"
    """The library's setting that sends all the others as they are."""
    advice: Mapping[int, str] = ADVICE
    sign_in_errors: tuple[type[Exception], ...] = ()
    """What the SDK raises for bad credentials, and the library lets through."""
    embeds_at_once = 32

    def __init__(self, config: ModelConfig, session: Session, model: Model) -> None:
        self.config, self._timeout, self._model = config, session.timeout, model
        self._where = f"{config.model} at {config.identity()['endpoint']}"

    def complete(self, messages: Sequence[ChatMessage], settings: Mapping[str, Any]) -> Reply:
        exchange = Exchange(messages, {name: value for name, value in settings.items() if name in self.portable})
        try:
            history, (translated, parameters) = self._history(messages), to_request(exchange.settings)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise Rejected(f"the messages, tools or response_format are not in OpenAI's shape: {error!r}") from None
        if others := {name: value for name, value in settings.items() if name not in self.portable}:
            translated[self.others_in] = others
        return self._reply(self._run(self._request(history, translated, parameters), exchange), exchange)

    def embed(self, texts: Sequence[str]) -> tuple[Sequence[Sequence[float]], int]:
        """The vectors in order, and the tokens used."""
        settings: Any = {"extra_body": self.config.parameters}
        result = self._run(self.embedding_model().embed(texts, input_type="document", settings=settings), Exchange())
        return result.embeddings, result.usage.input_tokens

    def embedding_model(self) -> EmbeddingModel:
        raise BadInput(f"{self.config.model} gives no embeddings. Name another provider's model, or `local`.")

    def _history(self, messages: Sequence[ChatMessage]) -> Any:
        return to_messages(messages)

    async def _request(self, history: Any, settings: Any, parameters: ModelRequestParameters) -> ModelResponse:
        # The process may be an application that traces its own calls. A judge's prompts are not for that trace.
        return await model_request(
            self._model, history, model_settings=settings, model_request_parameters=parameters, instrument=False
        )

    def _run(self, call: Coroutine[Any, Any, T], exchange: Exchange) -> T:
        async def within_time() -> T:
            EXCHANGE.set(exchange)
            async with asyncio.timeout(self._timeout):
                return await call

        try:
            return wait_for(within_time())
        except (CallFailed, CannotMeasure):
            raise
        except Exception as error:
            raise (Withheld(exchange.withheld) if exchange.withheld else self._failure(error)) from None

    def _failure(self, error: Exception) -> Exception:
        said = excerpt(str(error.__cause__ or error))
        response = getattr(error.__cause__ or error, "response", None)
        meant = next((status for kind, status in STATUS_OF.items() if isinstance(error, kind)), None)
        if status := getattr(error, "status_code", None) or getattr(response, "status_code", None):
            wait = getattr(error, "retry_after", None)
            headers = {} if wait is None else {"retry-after": f"{wait:f}"}
            # botocore's error holds the reply's headers too, and its own text says all that matters.
            body = said if isinstance(response, dict) else as_text(getattr(error, "body", None))
            return status_failure(self._where, status, headers, body, advice=self.advice, meant=meant)
        match error:
            case exceptions.ModelConnectionError(phase="connect"):
                return Unreachable(f"{self.config.identity()['endpoint']}: {said}")
            case TimeoutError() | exceptions.ModelTimeoutError():
                return TimedOut(self._timeout)
            case exceptions.ModelConnectionError():
                return Dropped(f"the connection broke: {said}")
            case _ if isinstance(error, (exceptions.ModelAuthenticationError, *self.sign_in_errors)):
                return CannotMeasure(f"Cannot call {self._where}: {said}\n{self.advice[403]}")
            case exceptions.ModelFeatureUnsupportedError(feature="native_output" | "tool_choice" as feature):
                return Withheld([feature.replace("native_output", "response_format")])
            case exceptions.UserError() | exceptions.ModelRequestRejectedError() | ParamValidationError():
                return Rejected(said)
        return Transient(f"the reply is not in the API's format: {type(error).__name__}: {said}")

    def _reply(self, response: ModelResponse, exchange: Exchange) -> Reply:
        check_stop_reason((response.provider_details or {}).get("finish_reason"))
        check_stop_reason(response.finish_reason)
        if not (response.parts or response.finish_reason):
            raise Transient("the reply has no message")
        return Reply(
            text=response.text or "",
            model=response.model_name or self.config.model,
            tokens=read_tokens(exchange.received.get("usage") or vars(response.usage) | {"cost": None}),
            cut_off=response.finish_reason == "length",
            tool_calls=[
                RequestedCall(call.tool_call_id, call.tool_name, _text(call.args)) for call in response.tool_calls
            ],
            message={"role": "assistant", AS_RECEIVED: response, **exchange.received.get("message", {})},
        )


def profile_for(is_target: bool, **traits: Any) -> ModelProfile:
    """What to change in the library's picture of a model. It must not rewrite a target's schemas or texts."""
    # Knowing a model's limit, the library would lower max_tokens to it, or ask for all of it in a stream.
    traits = {"anthropic_max_output_tokens": None, "deprecation": None, **traits}
    if is_target:
        traits |= {"json_schema_transformer": None, "may_tokenize_special_tokens_in_content": False}
    return ModelProfile(**traits)


def check_outgoing(body: Mapping[str, Any]) -> None:
    """Stop a request that lacks a setting. The library drops or changes those that it thinks a model cannot take."""
    exchange = EXCHANGE.get()
    if missing := withheld(exchange.settings, body):
        exchange.withheld = missing
        raise Withheld(missing)


def open_http(session: Session) -> httpx2.AsyncClient:
    """The HTTP client for an SDK. It follows no redirect, so a key goes nowhere else."""

    async def check(request: httpx2.Request) -> None:
        if EXCHANGE.get().settings:
            check_outgoing(json.loads(request.content))

    try:
        http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(session.timeout, connect=min(session.timeout / 2, CONNECT_TIMEOUT)),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=session.concurrency),
            event_hooks={"request": [check]},
        )
    except ValueError as error:
        raise BadInput(f"Cannot use the proxy that the environment names: {excerpt(str(error))}") from None
    session.closing.callback(lambda: wait_for(http.aclose()))
    return http


def wait_for(call: Coroutine[Any, Any, T]) -> T:
    """Its result, for a thread that is not async itself."""
    with _STARTING:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(call, loop).result()


_STARTING = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for the process, since an async client belongs to the loop that first used it."""

    async def lift_thread_limit() -> None:
        # Bedrock is called in threads, and a wait for one of anyio's 40 would count as latency.
        anyio.to_thread.current_default_thread_limiter().total_tokens = float("inf")

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="models", daemon=True).start()
    asyncio.run_coroutine_threadsafe(lift_thread_limit(), loop).result()
    return loop


def _text(arguments: str | dict[str, Any] | None) -> str:
    return arguments if isinstance(arguments, str) and arguments else json.dumps(arguments or {}, ensure_ascii=False)


SIGN_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
GOOGLE_ADVICE = ADVICE | {
    **dict.fromkeys((401, 403), f"Check the Google Cloud credentials, and what they may call. {SIGN_IN}"),
    404: "Check the model's name, the project and the region.",
}


def sign_in(config: ModelConfig) -> tuple[Any, str, str]:
    """The application default credentials, the project and the region."""
    import google.auth

    try:
        credentials, own_project = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
    except google.auth.exceptions.GoogleAuthError as error:
        raise BadInput(f"Cannot use Vertex AI: {excerpt(str(error))} {SIGN_IN}") from None
    if not (project := config.project or os.environ.get("GOOGLE_CLOUD_PROJECT") or own_project):
        raise BadInput("Vertex AI needs a project. Add `project: ID`, or set GOOGLE_CLOUD_PROJECT.")
    return credentials, project, config.region or os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
