"""The earlier turns that a case may carry in `inputs.history`, and the question that follows them."""

from typing import Any

from eco_eval.errors import CallFailed
from eco_eval.transcript import UnreadableMessages, read_words

ROLES = ("system", "developer", "user", "assistant", "tool")
MEDIA_TYPES = ("image_url", "input_audio", "file")
OTHER_MEDIA = frozenset(["image", "document", "video", "audio", "input_image", "input_file", *MEDIA_TYPES])
EXAMPLE = '[{"role": "user", "content": "Hi"}]'


def chat_messages(inputs: dict[str, Any], key: str = "history") -> list[dict[str, Any]]:
    """The messages under this input, in OpenAI's shape. Raises `CallFailed` if a model could not be sent them."""
    written = inputs.get(key) or []
    try:
        transcript = read_words(written)
    except UnreadableMessages as error:
        raise CallFailed(f"inputs.{key} should be a list like {EXAMPLE}, but {error}.") from None
    if unanswered := next((call for call in transcript.calls if call.result is None), None):
        raise CallFailed(f"inputs.{key} calls {unanswered.name}, and has no result for that call. Add it.")
    results = [message for message in written if isinstance(message, dict) and message.get("role") == "tool"]
    if len(results) > len(transcript.calls):
        raise CallFailed(f"inputs.{key} has a tool's result without its call. Add the assistant's `tool_calls`.")
    if all(map(_is_ready_to_send, written)):
        return written
    if any(map(_has_media, written)):
        raise CallFailed(f"inputs.{key} holds an image or a file. Write all its messages in OpenAI's chat shape.")
    return transcript.as_history()


def question_of(inputs: dict[str, Any]) -> str | None:
    """The last thing that the user said: `question`, `query`, or the case's only input."""
    others = [value for name, value in inputs.items() if not _is_setting_up(name, value)]
    found = inputs.get("question", inputs.get("query", others[0] if len(others) == 1 else None))
    return found if isinstance(found, str) else None


def _is_setting_up(name: str, value: Any) -> bool:
    return name in ("history", "tool_results") or (name == "state" and isinstance(value, dict))


def _is_ready_to_send(message: Any) -> bool:
    if not isinstance(message, dict) or message.get("role") not in ROLES or message.keys() & {"is_error", "parts"}:
        return False
    calls, content = message.get("tool_calls") or [], message.get("content")
    if isinstance(content, list):
        has_content = all(isinstance(part, dict) and part.get("type") in ("text", *MEDIA_TYPES) for part in content)
    else:
        has_content = isinstance(content, str) or (content is None and bool(calls))
    return has_content and all(map(_is_whole_call, calls)) and (message["role"] != "tool" or "tool_call_id" in message)


def _is_whole_call(call: Any) -> bool:
    match call:
        case {"id": str(), "type": "function", "function": {"name": str(), "arguments": str()}}:
            return True
    return False


def _has_media(message: Any) -> bool:
    content = message.get("content") if isinstance(message, dict) else None
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    return any(OTHER_MEDIA & {str(block.get("type")), *block} for block in blocks)
