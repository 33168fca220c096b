"""Lists of messages and of tool calls, as other tools write them."""

from contextlib import suppress
from typing import Any

from eco_eval.files.values import as_list
from eco_eval.golden.importing.draft import CaseDraft
from eco_eval.transcript import ToolCall, Transcript, read_call, read_words

_MESSAGE_KEYS = {"content", "parts", "tool_calls", "kwargs", "data"}
_MEDIA = ("image", "audio", "video", "file", "document")


def messages_in(value: Any) -> list[Any] | None:
    """The messages, if the value is a list of messages or such a list written as text."""
    with suppress(ValueError):
        items = as_list(value)
        if items and all(map(is_message, items)):
            return items
    return None


def is_message(item: Any) -> bool:
    if isinstance(item, list):
        return len(item) == 2 and item[0] in ("system", "user", "human", "assistant", "ai")
    return isinstance(item, dict) and bool(item.keys() & {"role", "type"}) and bool(item.keys() & _MESSAGE_KEYS)


def transcript_from(messages: list[Any]) -> Transcript:
    return read_words([_usual_message(each) if isinstance(each, dict) else each for each in messages])


def read_chat(draft: CaseDraft, column: str, messages: list[Any]) -> None:
    """Messages that end with the user's are a question and its history. Any others are a recorded conversation."""
    said = transcript_from(messages).messages
    users = [message.text for message in said if message.role == "user"]
    if any(map(_has_media, messages)):
        raise ValueError("a message holds a picture, sound or file, which a case cannot. Remove the row.")
    if not users:
        # OpenAI evals often put the whole task into the system message.
        if not said or said[-1].role != "system":
            raise ValueError("none of the messages is the user's. Add the question.")
        said[-1].role = "user"
    if said[-1].role == "user":
        draft.carry(column, "inputs.question", said[-1].text)
        history = said[:-1]
    else:
        draft.carry(column, "conversation.turns", [{"user": text} for text in users])
        draft.carry(f"{column} replies", "output.messages", Transcript(said).as_chat_messages())
        history = [message for message in said if message.role == "system"]
    if history:
        draft.carry(column, "inputs.history", Transcript(history).as_history())


def expected_calls(value: Any) -> list[Any]:
    """Each call as a name, or as `{name, arguments}` where it has arguments."""
    return [as_expected(call) for call in _calls(value)]


def as_expected(call: ToolCall) -> Any:
    if call.fault:
        raise ValueError(f"the call of {call.name} cannot be compared: {call.fault}.")
    return {"name": call.name, "arguments": call.arguments} if call.arguments else call.name


def calls_made(value: Any) -> list[dict[str, Any]]:
    fields = ({"name": call.name, "arguments": call.arguments, "result": call.result} for call in _calls(value))
    return [{key: item for key, item in call.items() if item is not None} for call in fields]


def _calls(value: Any) -> list[ToolCall]:
    return [read_call(_usual_call(call)) for call in as_list(value, "|")]


def _usual_call(call: Any) -> Any:
    """Inspect has its own name for the tool."""
    if isinstance(call, dict) and isinstance(call.get("function"), str):
        return call | {"name": call["function"], "function": None}
    return call


def _usual_message(message: dict[str, Any]) -> dict[str, Any]:
    # OpenAI evals writes its few-shot examples as system messages with these names.
    if message.get("name") in ("example_user", "example_assistant"):
        return message | {"role": message["name"].removeprefix("example_")}
    if calls := message.get("tools_called") or message.get("toolsCalled") or message.get("tool_calls"):
        usual = [_usual_call(call) for call in as_list(calls)]
        return message | {"tools_called": None, "toolsCalled": None, "tool_calls": usual}
    return message


def _has_media(message: Any) -> bool:
    blocks = message.get("content") if isinstance(message, dict) else None
    kinds = (str(block.get("type")) for block in blocks if isinstance(block, dict)) if isinstance(blocks, list) else ()
    return any(medium in kind for kind in kinds for medium in _MEDIA)
