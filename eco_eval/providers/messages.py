"""What is sent to a chat model and what comes back, whichever provider serves it."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from eco_eval.providers.billing import Tokens
from eco_eval.providers.session import Usage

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

    def in_message(self) -> dict[str, Any]:
        """This call as an item of a message's `tool_calls`."""
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": self.arguments}}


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
