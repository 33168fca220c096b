"""A chat model of any provider, paced and metered."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from eco_eval.providers.billing import bill, guess_tokens
from eco_eval.providers.clients import Client, open_client
from eco_eval.providers.failures import ABOUT_THE_SCHEMA, Rejected
from eco_eval.providers.messages import Message, Reply
from eco_eval.providers.pacer import Pacer
from eco_eval.providers.session import Role, Session, Usage
from eco_eval.spec.models import ModelConfig

__all__ = ["Chat", "Message", "Reply", "open_chat"]

# What a server's complaint says when it will not take a setting.
COMPLAINTS = {
    "temperature": r"temperature",
    "top_p": r"top_?p",
    "max_tokens": r"max_?tokens",
    "max_completion_tokens": r"max_(completion_)?tokens",
}
CONCESSIONS = {
    "max_tokens": "so it was sent as max_completion_tokens",
    "json_schema": "so the reply's shape was asked for in words",
}


class Chat:
    """Safe to call from many threads."""

    def __init__(self, config: ModelConfig, client: Client, session: Session, role: Role) -> None:
        self.config = config
        self.pacer = Pacer(config.model, session, role, config.requests_per_minute)
        self._client = client
        self._meter = session.meter
        self._role = role
        self._refused: frozenset[str] = frozenset()

    def complete(
        self,
        messages: Sequence[Message],
        *,
        schema: dict[str, Any] | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        tools: Sequence[dict[str, Any]] | None = None,
    ) -> Reply:
        """One reply. `schema` is a JSON schema that the server may ignore: the caller checks the text.

        `tools` are in OpenAI's shape, and take the place of any in the config's `parameters`.

        `CallFailed` means that this call failed, `CannotMeasure` that no call can succeed.
        """
        wanted = {
            "temperature": self.config.temperature if temperature is None else temperature,
            "max_tokens": max_tokens or self.config.max_tokens,
            **self.config.parameters,
        }
        if tools:
            wanted["tools"] = list(tools)
        refused = self._refused
        while True:
            settings = _settings(wanted, schema, refused)
            try:
                reply, latency = self.pacer.call(partial(self._send, messages, settings))
                break
            except Rejected as rejection:
                sent_schema = bool(schema) and "json_schema" not in refused
                if not (suspect := _suspect(settings, sent_schema, str(rejection))):
                    raise
                refused |= {suspect}
        # Only now is it known that the settings were at fault, and not this one prompt.
        for name in refused - self._refused:
            self.pacer.note(f"{self.config.model} refused {name}, {CONCESSIONS.get(name, 'so it was left out')}.")
        self._refused |= refused
        reply.latency = latency
        return reply

    def _send(self, messages: Sequence[Message], settings: dict[str, Any]) -> Reply:
        reply = self._client.complete(messages, settings)
        if not reply.usage.input_tokens:
            sent = guess_tokens(str(message.get("content")) for message in messages)
            reply.usage = bill(self.config, sent, guess_tokens([reply.text]))
            self.pacer.note(f"{self.config.model} reported no usage, so its tokens are estimated.")
        reply.usage.models.add(reply.model)
        # The runner meters a target by the usage in its outputs.
        if self._role != "target":
            self._meter.record(self._role, reply.usage)
        else:
            self._meter.record(self._role, Usage(notes=reply.usage.notes))
        return reply


def open_chat(config: ModelConfig, session: Session, role: Role) -> Chat:
    """Makes no call. Raises `BadInput` if a key, or a price that the budget needs, is missing."""
    return Chat(config, open_client(config, session), session, role)


def _settings(wanted: dict[str, Any], schema: dict[str, Any] | None, refused: frozenset[str]) -> dict[str, Any]:
    if "max_tokens" in refused:
        wanted = {"max_completion_tokens": wanted["max_tokens"], **wanted}
    if schema and "json_schema" not in refused:
        shape = {"name": schema.get("title", "reply"), "strict": True, "schema": schema}
        wanted = {**wanted, "response_format": {"type": "json_schema", "json_schema": shape}}
    return {name: value for name, value in wanted.items() if value is not None and name not in refused}


def _suspect(settings: dict[str, Any], sent_schema: bool, complaint: str) -> str | None:
    # First, since a complaint may go on to quote the whole request, and a judge must keep its temperature.
    if sent_schema and ABOUT_THE_SCHEMA.search(complaint):
        return "json_schema"
    for name, pattern in COMPLAINTS.items():
        if name in settings and re.search(pattern, complaint, re.IGNORECASE):
            return name
    # Servers refuse a schema in too many wordings to list.
    return "json_schema" if sent_schema else None
