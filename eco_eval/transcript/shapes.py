"""Reads messages as providers and frameworks write them.

OpenAI (chat and Responses), Anthropic, Bedrock Converse, Gemini, LangChain, Pydantic AI and OpenTelemetry all say the
same three things under different keys: some text, a call of a tool, and the result of a call.
"""

from collections import deque
from typing import Any

from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.values import shown
from eco_eval.transcript.messages import Message, Speaker, ToolCall, Transcript

SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(["system", "developer", "system-prompt", "SystemMessageChunk"], "system"),
    **dict.fromkeys(["user", "human", "user-prompt", "request", "HumanMessageChunk"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "response", "AIMessageChunk"], "assistant"),
}
TOOL_ROLES = ("tool", "function", "ToolMessageChunk")

# The endings of a block's type. Hosted tools put a prefix before them, as in `server_tool_use` and `web_search_call`.
CALL_TYPES = ("tool_use", "_call", "tool-call")
RESULT_TYPES = ("tool_result", "_call_output", "_call_response", "tool-return", "tool-result", "retry-prompt")
TEXT_TYPES = ("", "text", "input_text", "output_text", "refusal")
FAILED_OUTCOMES = ("error", "failed", "denied", "retried", "skipped", "interrupted")
SILENT_ITEMS = ("reasoning", "item_reference", "compaction", "mcp_list_tools", "mcp_approval_", "tool_search_output")

# Bedrock and Gemini give a block no type. They wrap it in one of these keys.
CALL_WRAPPERS = ("toolUse", "functionCall", "function_call")
RESULT_WRAPPERS = ("toolResult", "functionResponse", "function_response")

NAME_KEYS = ("name", "tool", "tool_name", "toolName")
ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId", "toolCallId", "id")
ARGUMENT_KEYS = ("arguments", "args", "kwargs", "input", "tool_input", "input_parameters", "parameters", "action")
RESULT_KEYS = ("content", "output", "result", "response")
TEXT_KEYS = ("text", "content", "refusal")
CALL_KEYS = frozenset(
    (*NAME_KEYS, *ID_KEYS, *ARGUMENT_KEYS, *RESULT_KEYS, "function", "toolUse", "type", "description", "reasoning")
)
"""Every key that a tool call is known to have."""


class UnreadableMessages(ValueError):
    """The messages are in no shape that is known. Skipping one could hide a tool call, so none is skipped."""


def read_messages(messages: Any) -> Transcript:
    """The transcript of a list of messages. Shapes may be mixed."""
    if not isinstance(messages, list):
        raise UnreadableMessages(f"{shown(messages)} is not a list of messages")
    reader = _Reader()
    for number, message in enumerate(messages, 1):
        try:
            reader.add(message)
        except UnreadableMessages as error:
            raise UnreadableMessages(f"message {number}: {error}") from None
    return Transcript(reader.messages)


def read_call(call: Any) -> ToolCall:
    """One tool call: a name, or an object with a name and perhaps arguments and a result."""
    if isinstance(call, str):
        return ToolCall(call.strip())
    if not isinstance(call, dict):
        raise UnreadableMessages(f"{shown(call)} is not a tool call")
    # The two commonest shapes need no search for their keys.
    if len(call) == 2 and type(name := call.get("name")) is str and "arguments" in call:
        return ToolCall.parse(name.strip(), call["arguments"])
    if type(inner := call.get("function")) is dict and type(name := inner.get("name")) is str and "arguments" in inner:
        return ToolCall.parse(name.strip(), inner["arguments"], as_text(call.get("id")))
    inner = call.get("function") or call.get("toolUse") or call.get("custom")
    body = inner if isinstance(inner, dict) else call
    name, arguments, kind = _first(body, NAME_KEYS), _first(body, ARGUMENT_KEYS), _type_of(call)
    if name is None and kind.endswith("_call") and not kind.endswith(("tool_call", "function_call")):
        name = kind.removesuffix("_call")
    if not isinstance(name, str):
        raise UnreadableMessages(f"the tool call {shown(call)} has no name")
    found = ToolCall.parse(name.strip(), arguments, as_text(_first(call, ID_KEYS)))
    if found.fault and "arguments" not in body and "args" not in body:
        # Some tools, such as OpenAI's custom ones, take free text as their input.
        found = ToolCall(found.name, {"input": arguments}, found.id)
    if body is call:
        result = _first(call, (*RESULT_KEYS, "error"))
        found.result, found.failed = None if result is None else _result_text(result), _is_failure(call)
    return found


class _Reader:
    """Builds the messages one by one, and gives each result to the call that it answers."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        # By id, or by name where a call has no id. Real logs use an id again, so each key has a queue.
        self._waiting: dict[str, deque[ToolCall]] = {}
        self._step: dict[str, deque[ToolCall]] = {}

    def add(self, item: Any) -> None:
        item = _unwrapped(item)
        role = as_text(item.get("role") or item.get("type") or item.get("kind"))
        if speaker := SPEAKERS.get(role):
            self._add_message(speaker, item)
        elif role in TOOL_ROLES:
            self._add_tool_message(item)
        elif role.endswith(RESULT_TYPES):
            self._add_result(item)
        elif role.endswith(CALL_TYPES):
            self._add_loose_call(read_call(item))
        elif not role.startswith(SILENT_ITEMS):
            raise UnreadableMessages(f"{shown(item)} needs a role: system, user, assistant or tool")

    def _add_message(self, speaker: Speaker, item: dict[str, Any]) -> None:
        message = Message(speaker)
        listed = _listed_calls(item) if speaker == "assistant" else []
        for call in listed:
            self._add_call(message, call)
        content = item.get("content") or item.get("parts") or item.get("refusal")
        if isinstance(content, list | dict):
            self._add_blocks(message, content if isinstance(content, list) else [content], listed)
        else:
            message.text = as_text(content)
        # A user's message that only carries tool results is not something that the user said.
        if message.text or message.calls or speaker == "assistant":
            self.messages.append(message)

    def _add_blocks(self, message: Message, blocks: list[Any], listed: list[ToolCall]) -> None:
        texts, known = [], {call.id for call in listed}
        for block in blocks:
            if not isinstance(block, dict):
                texts.append(as_text(block))
                continue
            kind = _type_of(block)
            if kind.endswith(CALL_TYPES) or _first(block, CALL_WRAPPERS):
                # LangChain lists a call in `tool_calls`, and keeps the provider's own block for it too.
                if (call := read_call(_first(block, CALL_WRAPPERS) or block)).id not in known:
                    self._add_call(message, call)
            elif result := _result_in(block):
                self._add_result(result)
            elif kind == "system-prompt":
                self.messages.append(Message("system", as_text(block.get("content"))))
            elif kind in (*TEXT_TYPES, "user-prompt") and not block.get("thought"):
                texts.append(_result_text(_first(block, TEXT_KEYS)))
        message.text = "\n".join(filter(None, texts))

    def _add_tool_message(self, item: dict[str, Any]) -> None:
        id, content = item.get("tool_call_id"), item.get("content")
        if type(id) is str and type(content) is str and (queue := self._waiting.get(id)):
            call = queue.popleft()
            call.result, call.failed = content, len(item) > 3 and _is_failure(item)
            return
        blocks = item.get("parts") or item.get("content")
        results = []
        if isinstance(blocks, list) and "tool_call_id" not in item:
            results = [result for block in blocks if isinstance(block, dict) and (result := _result_in(block))]
        for result in results or [item]:
            self._add_result(result)

    def _add_loose_call(self, call: ToolCall) -> None:
        """The Responses API lists calls beside messages. Those that no result separates were made in one step."""
        last = self.messages[-1] if self.messages else None
        if last is None or last.role != "assistant" or (last.calls and last.calls[0].result is not None):
            self.messages.append(last := Message("assistant"))
        self._add_call(last, call)

    def _add_call(self, message: Message, call: ToolCall) -> None:
        if not message.calls:
            self._step = {}
        message.calls.append(call)
        if call.result is None:
            key = call.id or call.name
            # A call of an earlier step that got no result must not take the result of this one.
            self._waiting[key] = self._step.setdefault(key, deque())
            self._waiting[key].append(call)

    def _add_result(self, item: dict[str, Any]) -> None:
        id, name = as_text(_first(item, ID_KEYS)), as_text(_first(item, NAME_KEYS))
        if not (call := self._answered_by(id, name)):
            if not name:
                return
            # The call itself was left out, but its result shows that it was made.
            self._add_loose_call(call := ToolCall(name, id=id, result=""))
        call.result, call.failed = _result_text(_first(item, RESULT_KEYS)), _is_failure(item)

    def _answered_by(self, id: str, name: str) -> ToolCall | None:
        if queue := self._waiting.get(id) or self._waiting.get(name):
            return queue.popleft()
        latest = self.messages[-1].calls if self.messages and not id else []
        return next((call for call in latest if call.result is None and name in ("", call.name)), None)


def _unwrapped(item: Any) -> dict[str, Any]:
    """LangChain has three further ways to write a message: a pair, `messages_to_dict` and `dumpd`."""
    if not isinstance(item, dict):
        if isinstance(item, list) and len(item) == 2:
            return {"role": item[0], "content": item[1]}
        raise UnreadableMessages(f'{shown(item)} is not a message like {{"role": "user", "content": "Hi"}}')
    if "role" in item:
        return item
    inner = item.get("kwargs") or item.get("data")
    return {"type": item.get("type")} | inner if isinstance(inner, dict) else item


def _listed_calls(item: dict[str, Any]) -> list[ToolCall]:
    calls: list[ToolCall] = []
    for key in ("tool_calls", "invalid_tool_calls", "function_call"):
        if listed := item.get(key):
            calls += map(read_call, listed if isinstance(listed, list) else [listed])
    return calls


def _result_in(block: dict[str, Any]) -> dict[str, Any] | None:
    wrapped = _first(block, RESULT_WRAPPERS)
    if isinstance(wrapped, dict):
        # Gemini reports a failure inside the response.
        failure = lookup(wrapped, "response.error")
        return wrapped if failure in (None, MISSING) else wrapped | {"content": failure, "error": True}
    return block if _type_of(block).endswith(RESULT_TYPES) else None


def _result_text(content: Any) -> str:
    """Blocks of text are joined. Any other structure is the tool's own data, and is kept as JSON."""
    if isinstance(content, list) and content and all(map(_is_text_block, content)):
        return "\n".join(as_text(_first(block, ("text", "json"))) for block in content)
    return as_text(content)


def _is_text_block(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    return block.keys() in ({"text"}, {"json"}) or ("text" in block and block.get("type") in TEXT_TYPES)


def _is_failure(item: dict[str, Any]) -> bool:
    return (
        bool(item.get("is_error") or item.get("isError") or item.get("error") or item.get("failed"))
        or (item.get("status") or item.get("outcome")) in FAILED_OUTCOMES
        or item.get("part_kind") == "retry-prompt"
    )


def _type_of(block: dict[str, Any]) -> str:
    return as_text(block.get("type") or block.get("part_kind"))


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := item.get(key)) is not None:
            return value
    return None
