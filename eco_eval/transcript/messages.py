"""The typed transcript: messages, and the tool calls that they make."""

from typing import Any, Literal, Self

import msgspec

from eco_eval.files.lookup import as_text

Speaker = Literal["system", "user", "assistant"]


class ToolCall(msgspec.Struct, gc=False):
    """One call of a tool, together with what came back."""

    name: str
    arguments: Any = None
    """An object. None if they were not reported, and whatever the model wrote if there is a `fault`."""
    id: str = ""
    fault: str = ""
    """Why the arguments cannot be read."""
    result: str | None = None
    """None if no result was reported."""
    failed: bool = False
    """Whether the result was flagged as an error."""

    @classmethod
    def parse(cls, name: str, arguments: Any, id: str = "") -> Self:
        """A call whose arguments may still be JSON text, as a model writes them."""
        parsed = arguments
        if isinstance(arguments, str):
            try:
                # Some servers send no text at all for a tool that takes no arguments.
                parsed = msgspec.json.decode(arguments.strip() or "{}")
            except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
                return cls(name, arguments, id, f"its arguments are not valid JSON ({error})")
        if parsed is None or isinstance(parsed, dict):
            return cls(name, parsed, id)
        return cls(name, arguments, id, "its arguments are not a JSON object")


class Message(msgspec.Struct, gc=False):
    """What one party said. A tool's result is kept with its call, and is no message of its own."""

    role: Speaker
    text: str = ""
    calls: list[ToolCall] = []


class Transcript(msgspec.Struct, gc=False):
    """Messages, oldest first."""

    messages: list[Message] = []

    @property
    def calls(self) -> list[ToolCall]:
        return [call for message in self.messages for call in message.calls]

    @property
    def answer(self) -> str:
        """The last thing that the assistant said, or nothing."""
        for message in reversed(self.messages):
            if message.role == "assistant" and message.text:
                return message.text
        return ""

    @property
    def tool_results(self) -> list[str]:
        """What the tools returned, errors included: these are the assistant's sources."""
        return [call.result for call in self.calls if call.result]

    def as_chat_messages(self) -> list[dict[str, Any]]:
        """The messages in OpenAI's chat shape. `is_error`, which OpenAI lacks, marks a result that failed."""
        written: list[dict[str, Any]] = []
        for position, message in enumerate(self.messages):
            said: dict[str, Any] = {"role": message.role, "content": message.text}
            written.append(said)
            for index, call in enumerate(message.calls):
                id = call.id or f"call_{position}_{index}"
                function = {"name": call.name, "arguments": as_text(call.arguments) or "null"}
                said.setdefault("tool_calls", []).append({"id": id, "type": "function", "function": function})
                if call.result is not None or call.failed:
                    flag = {"is_error": True} if call.failed else {}
                    written.append({"role": "tool", "tool_call_id": id, "content": call.result or ""} | flag)
        return written
