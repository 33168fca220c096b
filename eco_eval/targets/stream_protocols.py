"""The streams of model providers and frameworks. A reader adds an event to the answer, and says if it was its own."""

from dataclasses import dataclass, field
from typing import Any

from eco_eval.files.lookup import as_text
from eco_eval.providers.billing import read_tokens
from eco_eval.providers.chat import RequestedCall
from eco_eval.providers.failures import check_stop_reason
from eco_eval.transcript import ToolCall, read_messages
from eco_eval.transcript.shapes import Result, shape_of


@dataclass
class Assembly:
    """Text, tool calls and usage so far. An agent's stream may hold several replies of its model, called steps."""

    texts: list[str] = field(default_factory=list)
    calls: list[RequestedCall] = field(default_factory=list)
    whole_messages: list[Any] = field(default_factory=list)
    """Messages that the stream repeats in one piece, with the tools' results."""
    model: str | None = None
    first_token: float | None = None
    is_open: bool = False
    """Whether a step has begun and has not said that it is over."""
    _steps: list[dict[str, Any]] = field(default_factory=list)
    _calls_by_index: dict[Any, RequestedCall] = field(default_factory=dict)

    @property
    def has_begun(self) -> bool:
        return bool(self.texts or self.calls)

    def begin(self) -> None:
        if not self.is_open:
            self.is_open, self._calls_by_index = True, {}
            self._steps.append({})

    def end(self, reason: object = None) -> None:
        check_stop_reason(reason)
        self.is_open = False

    def write(self, text: Any) -> None:
        """Add text, which may be a list of parts."""
        if isinstance(text, list):
            for part in text:
                self.write(part if isinstance(part, str) else part.get("text"))
        elif text:
            self.texts.append(as_text(text))

    def call(self, index: Any, id: str | None, name: str | None, arguments: Any) -> None:
        """Begin a tool call, or add to the arguments of the one at this index."""
        known = self._calls_by_index.get(index)
        if name and (known is None or index is None or (id and id != known.id)):
            known = self._calls_by_index[index] = RequestedCall(id or f"call_{len(self.calls)}", name, "")
            self.calls.append(known)
        if known and arguments:
            known.arguments += as_text(arguments)

    def count(self, usage: dict[str, Any] | None) -> None:
        """Set this step's tokens. Some servers send the running total with every event, and some a part of it."""
        if usage:
            self._steps = self._steps or [{}]
            self._steps[-1] |= {name: count for name, count in usage.items() if count}

    def usage(self) -> dict[str, Any]:
        steps = [read_tokens(step) for step in self._steps if step]
        totals: dict[str, Any] = {
            "input_tokens": sum(step.input for step in steps),
            "output_tokens": sum(step.output for step in steps),
            "cached_tokens": sum(step.cached for step in steps),
            "cache_write_tokens": sum(step.cache_written for step in steps),
            "cost": all(step.cost for step in steps) and sum(step.cost or 0 for step in steps),
            "model": self.model,
        }
        return {name: total for name, total in totals.items() if total}


Fields = dict[str, Any]


def _openai_chat(event: Fields, answer: Assembly) -> bool:
    if not isinstance(event.get("choices"), list) or not all(isinstance(each, dict) for each in event["choices"]):
        return False
    for choice in (choice for choice in event["choices"] if not choice.get("index")):
        delta = choice.get("delta") or {}
        text, calls = delta.get("content") or delta.get("refusal") or choice.get("text"), delta.get("tool_calls")
        calls = calls or ([{"index": 0, "function": older}] if (older := delta.get("function_call")) else None)
        if text or calls or "message" in choice:
            answer.begin()
        elif "role" not in delta and not any(delta.values()):
            # A service that passes on only the deltas ends with an empty one.
            answer.end()
        # Perplexity repeats the whole message beside each delta.
        answer.write(text if delta or text else (choice.get("message") or {}).get("content"))
        for call in calls or ():
            function = call.get("function") or {}
            answer.call(call.get("index"), call.get("id"), function.get("name"), function.get("arguments"))
        if choice.get("finish_reason"):
            answer.end(choice["finish_reason"])
    answer.count(event.get("usage") or (event.get("x_groq") or {}).get("usage"))
    answer.model = event.get("model") or answer.model
    return True


def _openai_responses(event: Fields, answer: Assembly) -> bool:
    if not (kind := str(event.get("type"))).startswith("response."):
        return False
    if kind in ("response.output_text.delta", "response.refusal.delta"):
        answer.begin()
        answer.write(event["delta"])
    elif kind == "response.output_item.done":
        # An item that is not understood raises, since it could be a call.
        for call in _calls_of(event["item"]):
            answer.begin()
            answer.call(None, call.id, call.name, call.arguments)
    elif kind in ("response.completed", "response.incomplete"):
        response = event.get("response") or {}
        answer.count(response.get("usage"))
        answer.model = response.get("model")
        answer.end((response.get("incomplete_details") or {}).get("reason"))
    return True


def _calls_of(item: Fields) -> list[ToolCall]:
    return (
        [] if item["type"] == "message" or isinstance(shape_of(item["type"]), Result) else read_messages([item]).calls
    )


def _ag_ui(event: Fields, answer: Assembly) -> bool:
    match event.get("type"):
        case "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK":
            answer.begin()
            answer.write(event.get("delta"))
        case "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK":
            answer.begin()
            id = event.get("toolCallId") or (answer.calls[-1].id if answer.calls else None)
            answer.call(id, id, event.get("toolCallName"), event.get("delta"))
        case "RUN_FINISHED":
            answer.end()
        case _:
            return False
    return True


def _anthropic(event: Fields, answer: Assembly) -> bool:
    match event:
        case {"type": "message_start", "message": dict(message)}:
            answer.begin()
            answer.model = message.get("model")
            answer.count(message.get("usage"))
        case {"type": "content_block_start", "content_block": dict(block)}:
            answer.begin()
            answer.write(block.get("text"))
            answer.call(event.get("index", 0), block.get("id"), block.get("name"), block.get("input"))
        case {"type": "content_block_delta", "delta": dict(delta)}:
            answer.begin()
            answer.write(delta.get("text"))
            answer.call(event.get("index", 0), None, None, delta.get("partial_json"))
        case {"type": "message_delta", "delta": dict(delta)}:
            answer.count(event.get("usage"))
            if delta.get("stop_reason"):
                answer.end(delta["stop_reason"])
        case {"type": "message_stop"}:
            answer.end()
        case _:
            return False
    return True


def _bedrock(event: Fields, answer: Assembly) -> bool:
    """ConverseStream's events. Strands wraps each in `event`, and repeats every finished message."""
    match event["event"] if isinstance(event.get("event"), dict) else event:
        case {"contentBlockStart": {"start": {"toolUse": dict(use)}} as block}:
            answer.begin()
            answer.call(block.get("contentBlockIndex", 0), use.get("toolUseId"), use["name"], None)
        case {"contentBlockDelta": {"delta": dict(delta)} as block}:
            answer.begin()
            answer.write(delta.get("text"))
            answer.call(block.get("contentBlockIndex", 0), None, None, delta.get("toolUse", {}).get("input"))
        case {"messageStop": dict(stop)}:
            answer.end(stop.get("stopReason"))
        case {"metadata": {"usage": {"inputTokens": _} as usage}}:
            answer.count(usage)
        case {"message": {"role": _, "content": [*_]} as message} if answer.has_begun:
            answer.whole_messages.append(message)
        case _:
            return False
    return True


def _gemini(event: Fields, answer: Assembly) -> bool:
    if not event.keys() & {"usageMetadata", "promptFeedback"} and not _is_gemini_candidate(event.get("candidates")):
        return False
    for candidate in (event.get("candidates") or [])[:1]:
        answer.begin()
        for part in candidate.get("content", {}).get("parts", ()):
            answer.write(None if part.get("thought") else part.get("text"))
            if call := part.get("functionCall"):
                answer.call(None, call.get("id"), call["name"], call.get("args"))
        if candidate.get("finishReason"):
            answer.end(candidate["finishReason"])
    if blocked := event.get("promptFeedback", {}).get("blockReason"):
        answer.end(f"content_filter: {blocked}")
    answer.count(event.get("usageMetadata"))
    answer.model = event.get("modelVersion") or answer.model
    return True


def _ollama(event: Fields, answer: Assembly) -> bool:
    if not {"model", "done"} <= event.keys() or not event.keys() & {"message", "response"}:
        return False
    answer.begin()
    message = event.get("message") or {}
    answer.write(message.get("content") or event.get("response"))
    for call in message.get("tool_calls") or ():
        answer.call(None, call.get("id"), call["function"]["name"], call["function"].get("arguments"))
    answer.count({"input_tokens": event.get("prompt_eval_count"), "output_tokens": event.get("eval_count")})
    answer.model = event["model"]
    if event["done"]:
        answer.end()
    return True


def _langchain(event: Fields, answer: Assembly) -> bool:
    if event.get("type") != "AIMessageChunk":
        return False
    answer.write(event.get("content"))
    for call in event.get("tool_call_chunks") or ():
        answer.call(call.get("index"), call.get("id"), call.get("name"), call.get("args"))
    details = event.get("response_metadata") or {}
    answer.count(event.get("usage_metadata"))
    answer.model = details.get("model_name") or answer.model
    answer.end(details.get("finish_reason") or details.get("stop_reason"))
    return True


def _is_gemini_candidate(candidates: Any) -> bool:
    match candidates:
        case [{"content": {"parts": _}} | {"finishReason": _}, *_]:
            return True
    return False


READERS = (_openai_chat, _openai_responses, _anthropic, _bedrock, _gemini, _ollama, _langchain, _ag_ui)
