"""A chat model of any provider, paced and metered."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from eco_eval.errors import CallFailed, CannotMeasure
from eco_eval.providers.billing import bill, guess_tokens
from eco_eval.providers.clients import open_client
from eco_eval.providers.failures import BadGeneration, Rejected, Withheld
from eco_eval.providers.messages import ChatMessage, Reply
from eco_eval.providers.pacer import Pacer
from eco_eval.providers.session import Role, Session, Usage
from eco_eval.providers.settings import RENAMED, SCHEMA, check_obeyed, concession, named_setting, settings_to_send
from eco_eval.spec.models import ModelConfig

__all__ = ["Chat", "Reply", "open_chat"]


class Chat:
    """Sends messages to one model. Threads may share it.

    A setting that the model will not take is left out from then on, unless the model is the system under test.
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


def open_chat(config: ModelConfig, session: Session, role: Role) -> Chat:
    """Makes no call. Raises `BadInput` if a key, or a price that the budget needs, is missing."""
    return Chat(config, session, role)
