"""The typed transcript: messages, and the tool calls that they make."""

from collections import Counter
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import replace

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
    """What one party said. A tool's result is kept with its call, and not as a separate message."""

    role: Speaker
    text: str = ""
    calls: list[ToolCall] = []
    unread: str = ""
    """What was not understood in it, or just after it. That could be a tool call."""
    has_gap: bool = False
    """Whether that is a whole part, so that some of its words could be missing too."""


class Transcript(msgspec.Struct, gc=False):
    """Messages, oldest first."""

    messages: list[Message] = []

    @property
    def calls(self) -> list[ToolCall]:
        return [call for message in self.messages for call in message.calls]

    @property
    def unread(self) -> str:
        """The first thing that was not understood, if there is any."""
        return next((message.unread for message in self.messages if message.unread), "")

    @property
    def answer(self) -> str:
        """The text of the assistant's last message. What it said before a further tool call does not count."""
        for message in reversed(self.messages):
            if message.role == "assistant" and (message.text or message.calls):
                return message.text
        return ""

    @property
    def replies(self) -> str:
        """Everything that the assistant said."""
        return "\n\n".join(message.text for message in self.messages if message.role == "assistant" and message.text)

    @property
    def tool_results(self) -> list[str]:
        """What the tools returned, errors included: these are the assistant's sources."""
        return [call.result for call in self.calls if call.result]

    def reply_to(self, question: str, earlier: "Transcript") -> "Transcript":
        """What is new in this turn. Some frameworks return only that, and others the whole conversation."""
        users = [place for place, message in enumerate(self.messages) if message.role == "user"]
        asked_before = sum(each.role == "user" and each.text.strip() == question.strip() for each in earlier.messages)
        # An agent may put the question again, to itself or to another, and the turn does not begin there.
        starts = [place for place in users if self.messages[place].text.strip() == question.strip()][: asked_before + 1]
        if earlier.answer:
            # The question may have been put into a prompt, but it still follows the previous answer.
            starts += [place for place in users if place and self.messages[place - 1].text == earlier.answer]
        start, known = max(starts, default=0), Counter(call.name for call in earlier.calls)
        for place, message in enumerate(self.messages[:start]):
            known.subtract(call.name for call in message.calls)
            if any(known[call.name] < 0 for call in message.calls):
                start = place  # no earlier turn made this call
                break
        return Transcript([message for message in self.messages[start:] if message.role == "assistant"])

    def as_history(self) -> list[dict[str, Any]]:
        """Messages that a chat API accepts: it refuses a call that has no result, and keys that it does not know."""
        kept = []
        for message in self.messages:
            calls = [
                replace(call, arguments={} if call.fault else call.arguments or {}, failed=False)
                for call in message.calls
                if call.result is not None
            ]
            if message.text or calls or not message.calls:
                kept.append(Message(message.role, message.text, calls))
        return Transcript(kept).as_chat_messages()

    def as_script(self) -> str:
        """The transcript for a judge to read: one JSON object a line, so that no text can pass as another's line."""
        lines: list[dict[str, Any]] = []
        for message in self.messages:
            if message.text and message.role != "system":
                lines.append({message.role: message.text})
            for call in message.calls:
                outcome = "error" if call.failed else "result"
                lines.append({"tool": call.name, "arguments": call.arguments, outcome: call.result})
        return "\n".join(map(as_text, lines))

    def as_chat_messages(self) -> list[dict[str, Any]]:
        """The messages in OpenAI's chat shape. OpenAI lacks two of the keys: `is_error` on a result, and `unread`."""
        written: list[dict[str, Any]] = []
        for position, message in enumerate(self.messages):
            said: dict[str, Any] = {"role": message.role, "content": message.text}
            written.append(said)
            if message.unread:
                said["unread"] = message.unread
            for index, call in enumerate(message.calls):
                id = call.id or f"call_{position}_{index}"
                function = {"name": call.name, "arguments": as_text(call.arguments) or "null"}
                said.setdefault("tool_calls", []).append({"id": id, "type": "function", "function": function})
                if call.result is not None or call.failed:
                    flag = {"is_error": True} if call.failed else {}
                    written.append({"role": "tool", "tool_call_id": id, "content": call.result or ""} | flag)
        return written
