"""A chat model of any provider, paced and metered. It notices the settings that a server refuses or ignores."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from eco_eval.errors import CallFailed, CannotMeasure
from eco_eval.providers.billing import Tokens, bill, guess_tokens
from eco_eval.providers.failures import ABOUT_THE_SCHEMA, BadGeneration, Rejected, TooLong, Withheld
from eco_eval.providers.pacer import Pacer
from eco_eval.providers.session import Role, Session, Usage
from eco_eval.providers.vendors import open_client
from eco_eval.spec.models import ModelConfig

ChatMessage = Mapping[str, Any]
"""A message in OpenAI's chat shape. An assistant's may hold `tool_calls`, and a tool's names its `tool_call_id`."""
AS_RECEIVED = "as_received"
"""The key under which a model's own message holds its whole reply, in the library's form."""

# Some chat templates write the opening tag themselves, so that the model gives only the closing one.
REASONING = re.compile(r"\A\s*<think>.*?(</think>|\Z)|\A((?!<think>).)*?</think>", re.DOTALL)


class RequestedCall(msgspec.Struct):
    """A tool call that a model asked for."""

    id: str
    name: str
    arguments: str
    """The text that the model wrote. It should be a JSON object, and sometimes is not."""


class Reply(msgspec.Struct):
    """One completion."""

    text: str
    model: str
    """The model that actually replied."""
    tokens: Tokens
    cut_off: bool = False
    """Whether it ended at the token limit."""
    tool_calls: list[RequestedCall] = []
    message: dict[str, Any] = {}
    """The reply as it must be sent back before the tools' results, with any reasoning that the provider needs."""
    usage: Usage = msgspec.field(default_factory=Usage)
    latency: float = 0.0

    @property
    def answer(self) -> str:
        """The text without the reasoning that some models put before it."""
        return without_reasoning(self.text)


def without_reasoning(text: str) -> str:
    """A model's text after its `<think>` block, if it has one."""
    return REASONING.sub("", text).strip()


class Chat:
    """Sends messages to one model. Threads may share it.

    A setting that the model will not take is left out from then on, unless the model is the system under test.
    Making one calls nothing, and raises `BadInput` if a key, or a price that the budget needs, is missing.
    """

    def __init__(self, config: ModelConfig, session: Session, role: Role) -> None:
        self.config = config
        self.pacer = Pacer(config.model, session, role, config.requests_per_minute, config.endpoint)
        self._client = open_client(config, session, is_target=role == "target")
        self._meter = session.meter
        self._role = role
        self._refused: frozenset[str] = frozenset()
        self._took_a_schema = False

    def complete(
        self,
        messages: Sequence[ChatMessage],
        *,
        schema: dict[str, Any] | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> Reply:
        """One reply. `schema` is a JSON schema that the server may ignore: the caller checks the text.

        `CallFailed` means that this call failed, `CannotMeasure` that no call can succeed.
        """
        wanted = {
            "temperature": self.config.temperature if temperature is None else temperature,
            "max_tokens": max_tokens or self.config.max_tokens,
            **self.config.parameters,
            SCHEMA: schema,
        }
        refused, tried_unchanged, is_one_off = self._refused, False, False
        while True:
            settings = settings_to_send(wanted, refused)
            sent = {*settings, SCHEMA} if schema and SCHEMA not in refused else set(settings)
            try:
                reply, latency = self.pacer.call(partial(self._send, messages, settings))
                break
            except Rejected as rejection:
                is_one_off |= isinstance(rejection, BadGeneration)
                named = named_setting(rejection, sent)
                if self._role == "target" and named != RENAMED:
                    if isinstance(rejection, Withheld):
                        raise CannotMeasure(
                            f"{self.config.model} cannot be measured as `serving` describes it: {rejection}. "
                            "Remove or change that setting."
                        ) from None
                    raise
                if named == "max_tokens" and not isinstance(rejection, Withheld):
                    refused |= {RENAMED}
                elif named:
                    refused |= {named}
                elif SCHEMA not in sent:
                    raise
                elif tried_unchanged:
                    # Servers refuse a schema in too many wordings to list.
                    refused |= {SCHEMA}
                else:
                    tried_unchanged = True
        self._took_a_schema |= SCHEMA in sent
        # A server that has taken a schema before objected to this one call only.
        self._remember(refused - {SCHEMA} if is_one_off or self._took_a_schema else refused)
        reply.latency = latency
        return reply

    def _remember(self, refused: frozenset[str]) -> None:
        """Call after a reply: only then is it known that the settings were at fault, and not the prompt."""
        for name in refused - self._refused:
            self.pacer.note(concession(self.config.model, name))
        self._refused |= refused

    def _send(self, messages: Sequence[ChatMessage], settings: dict[str, Any]) -> Reply:
        reply = self._client.complete(messages, settings)
        tokens = replace(reply.tokens, model=reply.model)
        if not tokens.input:
            tokens.input = guess_tokens(str(message.get("content")) for message in messages)
            tokens.output = guess_tokens([reply.text])
            self.pacer.note(f"{self.config.model} reported no usage, so its tokens are estimated.")
        reply.usage.add(bill(tokens, self.config.price, self.config))
        if self._role != "target":
            self._meter.record(self._role, reply.usage)
            return reply
        # The engine meters a target by its trials, and a call that fails leaves none.
        self._meter.record(self._role, Usage(notes=reply.usage.notes))
        try:
            check_obeyed(messages, settings, reply)
        except CallFailed:
            self._meter.record(self._role, Usage(cost=reply.usage.cost))
            raise
        return reply


SCHEMA = "json_schema"
_OBJECTION = r"support|deprecat|invalid|must|only|allow|permit|unknown|unrecogni[sz]ed|cannot|expected"
# "Temperature" is a plain word too, and a complaint may quote the prompt or the reply.
COMPLAINTS = {
    "temperature": rf"['\"`]temperature\W|({_OBJECTION})[^.]{{0,40}}temperature|temperature[^.]{{0,40}}({_OBJECTION})",
    "top_p": r"top_?p",
    "max_tokens": r"max_?tokens",
    "max_completion_tokens": r"max_(completion_)?tokens",
}
RENAMED = "max_tokens by that name"
"""OpenAI's reasoning models take the same limit as max_completion_tokens."""
CONCESSIONS = {
    RENAMED: "so it was sent as max_completion_tokens",
    SCHEMA: "so the reply's shape was asked for in words",
}
SMALLEST_WINDOW = 1024
WORD = re.compile(r"[A-Za-z]{1,12}|[^\W_]{1,6}")
"""No tokenizer needs much less than one token for each of these."""


def settings_to_send(wanted: dict[str, Any], refused: Collection[str]) -> dict[str, Any]:
    """The wanted settings under OpenAI's names, without those that were refused."""
    if RENAMED in refused:
        wanted = {"max_completion_tokens": wanted["max_tokens"], **wanted, "max_tokens": None}
    settings = {name: value for name, value in wanted.items() if value is not None and name not in refused}
    if schema := settings.pop(SCHEMA, None):
        shape = {"name": schema.get("title", "reply"), "strict": True, "schema": schema}
        settings["response_format"] = {"type": "json_schema", "json_schema": shape}
    return settings


def named_setting(rejection: Rejected, sent: Collection[str]) -> str | None:
    """Which of the settings that were sent the complaint is about, if it says."""
    if isinstance(rejection, BadGeneration):
        return None
    if isinstance(rejection, Withheld):
        name = rejection.names[0]
        return SCHEMA if name == "response_format" and SCHEMA in sent else name
    complaint = str(rejection)
    # First, since a complaint may go on to quote the whole request, and a judge must keep its temperature.
    if SCHEMA in sent and ABOUT_THE_SCHEMA.search(complaint):
        return SCHEMA
    if "max_tokens" in sent and "max_completion_tokens" in complaint:
        return RENAMED
    named = (name for name, pattern in COMPLAINTS.items() if re.search(pattern, complaint, re.IGNORECASE))
    return next((name for name in named if name in sent), None)


def concession(model: str, name: str) -> str:
    """What the scorecard says about a setting that was given up."""
    return f"{model} refused {name}, {CONCESSIONS.get(name, 'so it was left out')}."


def check_obeyed(messages: Sequence[ChatMessage], settings: Mapping[str, Any], reply: Reply) -> None:
    """Raise `CallFailed` if the reply shows that the server ignored a setting, or read only part of the prompt."""
    tokens, choice, stop = reply.tokens, settings.get("tool_choice") or "auto", settings.get("stop") or ()
    limit = settings.get("max_completion_tokens") or settings.get("max_tokens")
    must_call = choice == "required" or (isinstance(choice, dict) and "function" in choice)
    ignored = {
        # Servers count a few tokens of their chat template too.
        "max_tokens": isinstance(limit, int) and tokens.output - tokens.reasoning > 1.1 * limit + 16,
        "stop": any(text and text in reply.answer for text in ([stop] if isinstance(stop, str) else stop)),
        "tool_choice": choice == "none" if reply.tool_calls else must_call and not reply.cut_off,
    }
    if names := [name for name, is_ignored in ignored.items() if is_ignored]:
        raise CallFailed(f"{reply.model} ignored {' and '.join(names)}, so this reply is not what `serving` describes")
    check_read_whole(messages, reply)


def check_read_whole(messages: Sequence[ChatMessage], reply: Reply) -> None:
    """Ollama drops what does not fit, and tells only through the number of tokens that it read."""
    if (read := reply.tokens.input) >= SMALLEST_WINDOW:
        words = sum(len(WORD.findall(text)) for each in messages if isinstance(text := each.get("content"), str))
        if read < 0.9 * words:
            raise TooLong(f"{reply.model} read only {read} tokens of a prompt of {words} words")
