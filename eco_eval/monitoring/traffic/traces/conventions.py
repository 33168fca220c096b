"""Says what one span did, under the conventions of OpenTelemetry (old and new), OpenInference, MLflow and Vercel.

Messages are left in whatever shape they came in, for `transcript.read_messages`.
"""

from typing import Any, Literal

from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.monitoring.traffic.traces.spans import SpanEvent, TraceSpan, decoded
from eco_eval.transcript import ToolCall

Work = Literal["model", "tool", "retrieval", "request", "guard", "other"]
"""A `request` is an agent, a chain or any traced function that wraps the others."""

_KIND_KEYS = (
    "openinference.span.kind",
    "mlflow.spanType",
    "ai.operationId",
    "gen_ai.operation.name",
    "traceloop.span.kind",
)
_VERCEL_CALLS = {"generatetext": "dogenerate", "generateobject": "dogenerate"}
_VERCEL_CALLS |= {"streamtext": "dostream", "streamobject": "dostream"}
_WORK: dict[str, Work] = {
    **dict.fromkeys(["llm", "chat_model", "chat", "text_completion", "generate_content"], "model"),
    **dict.fromkeys(["tool", "execute_tool", "ai.toolcall"], "tool"),
    **dict.fromkeys(["retriever", "retrieval"], "retrieval"),
    **dict.fromkeys(["agent", "chain", "workflow", "unknown", "invoke_agent", "invoke_workflow"], "request"),
    **dict.fromkeys(["guardrail", "evaluator"], "guard"),
    **{f"ai.{call}": "request" for call in _VERCEL_CALLS},
    **{f"ai.{call}.{step}": "model" for call, step in _VERCEL_CALLS.items()},
}
_INPUT_KEYS = (
    "input.value",
    "mlflow.spanInputs",
    "traceloop.entity.input",
    "gen_ai.tool.call.arguments",
    "ai.toolCall.args",
    "ai.prompt",
)
_OUTPUT_KEYS = (
    "output.value",
    "mlflow.spanOutputs",
    "traceloop.entity.output",
    "gen_ai.tool.call.result",
    "ai.toolCall.result",
)
_TOOL_NAME_KEYS = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_COST_KEYS = ("gen_ai.usage.cost", "llm.cost.total", "operation.cost", "mlflow.llm.cost")
_ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def work_of(span: TraceSpan) -> Work:
    if kind := _first(span, _KIND_KEYS):
        return _WORK.get(str(kind).lower(), "other")
    names = [*span.attributes, *(event.name for event in span.events)]
    if any(name.startswith("gen_ai.retrieval.") for name in names):
        return "retrieval"
    if "gen_ai.tool.name" in names:
        return "tool"
    is_embedding = span.attributes.get("llm.request.type") == "embedding"
    return "model" if not is_embedding and any(name.startswith(("gen_ai.", "llm.")) for name in names) else "other"


def input_of(span: TraceSpan) -> Any:
    """What the traced function was given."""
    return decoded(_first(span, _INPUT_KEYS))


def output_of(span: TraceSpan) -> Any:
    return decoded(_first(span, _OUTPUT_KEYS))


def input_messages(span: TraceSpan) -> list[Any]:
    events = (event for event in span.events if event.name in _ROLE_OF_EVENT)
    return (
        _listed(_first(span, ("gen_ai.input.messages", "gen_ai.prompt", "ai.prompt.messages")), "user")
        or _numbered_messages(span, "llm.input_messages", "user")
        or _numbered_messages(span, "gen_ai.prompt", "user")
        or [_event_message(event, _ROLE_OF_EVENT[event.name]) for event in events]
        or _messages_within(input_of(span), ("messages", "input", "prompt"))
    )


def output_messages(span: TraceSpan) -> list[Any]:
    choices = [event for event in span.events if event.name == "gen_ai.choice"]
    return (
        _listed(_first(span, ("gen_ai.output.messages", "gen_ai.completion")), "assistant")
        or _numbered_messages(span, "llm.output_messages", "assistant")
        or _numbered_messages(span, "gen_ai.completion", "assistant")
        or _vercel_reply(span)
        or [_event_message(event, "assistant") for event in choices[:1]]
        or _messages_within(
            output_of(span), ("choices.0.message", "output.message", "generations.0.0.message", "output")
        )
    )


def tool_call(span: TraceSpan) -> ToolCall:
    events = {event.name: event.attributes for event in span.events}
    arguments, result = input_of(span), _first(span, _OUTPUT_KEYS)
    call = ToolCall.parse(
        as_text(_first(span, _TOOL_NAME_KEYS) or span.name),
        events.get("gen_ai.tool.message", {}).get("content") if arguments is None else arguments,
        as_text(_first(span, ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id"))),
    )
    if call.fault:  # a function that takes one text
        call = ToolCall(call.name, {"input": call.arguments}, call.id)
    result = events.get("gen_ai.choice", {}).get("message", span.error) if result is None else result
    call.result = None if result is None else as_text(result)
    call.failed = bool(span.error) or span.attributes.get("gen_ai.tool.status") == "error"
    return call


def documents(span: TraceSpan) -> list[Any]:
    """Each as an object with `id`, `score` and its text under one of the usual keys."""
    numbered = [each.get("document") for each in _numbered(span, "retrieval.documents")]
    own = output_of(span) if work_of(span) == "retrieval" else None
    found = decoded(span.attributes.get("gen_ai.retrieval.documents")) or numbered or own
    return [_with_score(each) for each in found if each] if isinstance(found, list) else []


def cost_of(span: TraceSpan) -> float | None:
    cost = _first(span, _COST_KEYS)
    cost = cost.get("total_cost") if isinstance(cost, dict) else cost
    return cost if type(cost) in (int, float) else None


def _first(span: TraceSpan, keys: tuple[str, ...]) -> Any:
    """Some libraries put the attributes that hold content on an event."""
    for attributes in (span.attributes, *(event.attributes for event in span.events)):
        for key in keys:
            if (value := attributes.get(key)) is not None:
                return value
    return None


def _listed(value: Any, role: str) -> list[Any]:
    if isinstance(value := decoded(value), str):
        return [{"role": role, "content": value}]
    return [decoded(each) for each in value] if isinstance(value, list) else _messages_within(value, ("messages",))


def _numbered(span: TraceSpan, prefix: str) -> list[dict[str, Any]]:
    """Undoes the flattening of a list into names such as `gen_ai.prompt.0.content`."""
    tree: dict[str, Any] = {}
    for name, value in span.attributes.items():
        if name.startswith(f"{prefix}."):
            *parents, key = name.removeprefix(f"{prefix}.").split(".")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[key] = value
    return _items(tree)


def _items(tree: Any) -> list[dict[str, Any]]:
    numbers = [key for key in tree if key.isdecimal()] if isinstance(tree, dict) else []
    return [tree[key] for key in sorted(numbers, key=int) if isinstance(tree[key], dict)]


def _numbered_messages(span: TraceSpan, prefix: str, role: str) -> list[Any]:
    """OpenInference wraps each message, block and call in a key of its own."""
    messages = []
    for item in _numbered(span, prefix):
        message = {"role": role} | item.get("message", item)
        blocks = list(map(_block, _items(message.pop("contents", None))))
        calls = [call.get("tool_call", call) for call in _items(message.get("tool_calls"))]
        if name := message.pop("function_call_name", None):
            calls.append({"name": name, "arguments": message.pop("function_call_arguments_json", None)})
        messages.append(message | {"content": blocks or _content(message.get("content")), "tool_calls": calls})
    return messages


def _block(item: dict[str, Any]) -> dict[str, Any]:
    """OpenInference puts a call's fields beside its block, and a block that it does not know under `data`, as JSON."""
    block = item.get("message_content", item) | item.get("tool_call", {})
    whole = decoded(block.get("data"))
    return whole if isinstance(whole, dict) and "type" in whole else block


def _vercel_reply(span: TraceSpan) -> list[Any]:
    text, calls = _first(span, ("ai.response.text", "ai.response.object")), _first(span, ("ai.response.toolCalls",))
    return [{"role": "assistant", "content": text, "tool_calls": decoded(calls)}] if text or calls else []


def _event_message(event: SpanEvent, role: str) -> dict[str, Any]:
    body = event.attributes
    if isinstance(inner := decoded(body.get("message")), dict) and inner.keys() & {"role", "content", "tool_calls"}:
        return {"role": role} | inner
    content = _content(body.get("content", body.get("message")))
    return {"role": role, "content": content, "tool_calls": decoded(body.get("tool_calls")), "id": body.get("id")}


def _content(value: Any) -> Any:
    """Content blocks come as JSON text. Any other JSON is what was said."""
    blocks, keys = decoded(value), {"type", "text", "toolUse", "toolResult", "image", "reasoningContent"}
    are_blocks = isinstance(blocks, list) and all(isinstance(block, dict) and block.keys() & keys for block in blocks)
    return blocks if are_blocks else value


def _messages_within(value: Any, paths: tuple[str, ...]) -> list[Any]:
    """The messages in the arguments of a model's API, or in its reply."""
    for found in (*(lookup(value, path) for path in paths), value):
        items = found if isinstance(found, list) else [found]
        items = items[0] if len(items) == 1 and isinstance(items[0], list) else items  # LangChain's batch of one
        if found is not MISSING and items and all(isinstance(item, dict) and _is_message(item) for item in items):
            return items
    return []


def _is_message(item: dict[str, Any]) -> bool:
    return "role" in item or (
        "type" in item and bool(item.keys() & {"content", "call_id", "data", "kwargs", "summary"})
    )


def _with_score(document: Any) -> Any:
    """MLflow and LangChain keep the score among the metadata."""
    score = lookup(document, "metadata.score") if isinstance(document, dict) else MISSING
    return document if score is MISSING else {"score": score} | document
