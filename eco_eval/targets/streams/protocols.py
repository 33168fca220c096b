"""The streams of model providers and frameworks. A reader adds an event to the answer, and says if it was its own."""

from typing import Any

from eco_eval.providers.billing import billed_output
from eco_eval.targets.streams.assembly import Assembly

Fields = dict[str, Any]
ANTHROPIC_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
BEDROCK_INPUT = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")


def _openai_chat(event: Fields, answer: Assembly) -> bool:
    if not isinstance(event.get("choices"), list) or not all(isinstance(each, dict) for each in event["choices"]):
        return False
    for choice in (choice for choice in event["choices"] if not choice.get("index")):
        delta = choice.get("delta") or {}
        text, calls = delta.get("content") or delta.get("refusal") or choice.get("text"), delta.get("tool_calls")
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
    if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
        read = usage.get("prompt_tokens")
        answer.count(read, billed_output(read, usage.get("completion_tokens"), usage.get("total_tokens")))
    answer.model = event.get("model") or answer.model
    return True


def _openai_responses(event: Fields, answer: Assembly) -> bool:
    if not (kind := str(event.get("type"))).startswith("response."):
        return False
    if kind in ("response.output_text.delta", "response.refusal.delta"):
        answer.begin()
        answer.write(event["delta"])
    elif kind == "response.output_item.done" and "arguments" in (item := event["item"]):
        answer.begin()
        answer.call(None, item.get("call_id"), item.get("name"), item["arguments"])
    elif kind in ("response.completed", "response.incomplete"):
        response = event.get("response") or {}
        usage = response.get("usage") or {}
        answer.count(usage.get("input_tokens"), usage.get("output_tokens"))
        answer.model = response.get("model")
        answer.end((response.get("incomplete_details") or {}).get("reason"))
    return True


def _anthropic(event: Fields, answer: Assembly) -> bool:
    match event:
        case {"type": "message_start", "message": dict(message)}:
            answer.begin()
            answer.model = message.get("model")
            answer.count(_total(message.get("usage"), ANTHROPIC_INPUT), None)
        case {"type": "content_block_start", "content_block": dict(block)}:
            answer.begin()
            answer.write(block.get("text"))
            answer.call(event.get("index", 0), block.get("id"), block.get("name"), block.get("input"))
        case {"type": "content_block_delta", "delta": dict(delta)}:
            answer.begin()
            answer.write(delta.get("text"))
            answer.call(event.get("index", 0), None, None, delta.get("partial_json"))
        case {"type": "message_delta", "delta": dict(delta)}:
            answer.count(_total(event.get("usage"), ANTHROPIC_INPUT), _total(event.get("usage"), ["output_tokens"]))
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
            answer.count(_total(usage, BEDROCK_INPUT), usage.get("outputTokens"))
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
    usage = event.get("usageMetadata", {})
    answer.count(usage.get("promptTokenCount"), _total(usage, ["candidatesTokenCount", "thoughtsTokenCount"]))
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
    answer.count(event.get("prompt_eval_count"), event.get("eval_count"))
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
    usage, details = event.get("usage_metadata") or {}, event.get("response_metadata") or {}
    answer.count(usage.get("input_tokens"), usage.get("output_tokens"))
    answer.model = details.get("model_name") or answer.model
    answer.end(details.get("finish_reason") or details.get("stop_reason"))
    return True


def _is_gemini_candidate(candidates: Any) -> bool:
    match candidates:
        case [{"content": {"parts": _}} | {"finishReason": _}, *_]:
            return True
    return False


def _total(usage: Fields | None, names: tuple[str, ...] | list[str]) -> int:
    return sum((usage or {}).get(name) or 0 for name in names)


READERS = (_openai_chat, _openai_responses, _anthropic, _bedrock, _gemini, _ollama, _langchain)
