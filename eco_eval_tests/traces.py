"""A scripted model for traced applications, and what their traces should become."""

import json

from eco_eval.monitoring.traffic.file import TrafficFile
from eco_eval.monitoring.traffic.record import RecordReader
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.transcript import transcript_of
from eco_eval_tests.fakes.server import Response

QUESTION, RESULT, ANSWER = "Where is order 7?", "Order 7 was shipped on Monday.", "It was shipped on Monday."
CALL = {"id": "c1", "type": "function", "function": {"name": "find_order", "arguments": '{"order": "7"}'}}
TOLD = (QUESTION, ANSWER, [("find_order", {"order": "7"}, RESULT)])
START = 1_761_991_200 * 10**9
MESSAGES = [
    {"role": "user", "content": QUESTION},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": RESULT},
]
REPLY = [{"role": "assistant", "content": ANSWER}]
CHAT = {"gen_ai.input.messages": MESSAGES, "gen_ai.output.messages": REPLY}


def order_model(request):
    """Asks for the tool, and answers once it has its result."""
    has_result = request.json["messages"][-1]["role"] == "tool"
    message = {"role": "assistant"} | ({"content": ANSWER} if has_result else {"tool_calls": [CALL | {"index": 0}]})
    choice = {"index": 0, "finish_reason": "stop" if has_result else "tool_calls"}
    reply = {"id": "r", "created": 1, "model": "small"}
    if not request.json.get("stream"):
        return reply | {"object": "chat.completion", "choices": [choice | {"message": message}]}
    chunk = json.dumps(reply | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]})
    return Response(f"data: {chunk}\n\ndata: [DONE]\n\n".encode(), headers={"Content-Type": "text/event-stream"})


def read_traces(path, **fields):
    """The file's records, and why any were lost."""
    file = TrafficFile(str(path), RecordReader(MonitoringConfig(traffic="given", fields=fields)))
    return [record for _, record in file.records()], [
        fault for loss in file.losses.by_day.values() for fault in loss.faults
    ]


def told(record):
    calls = [(call.name, call.arguments, call.result) for call in transcript_of(record.row).calls]
    return record.query, record.answer, calls


def pairs(attributes):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in attributes.items()}
    return [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]


def span(attributes, start=1, end=2, trace="ab" * 16, events=None, **more):
    times = {"startTimeUnixNano": str(START + start * 10**9), "endTimeUnixNano": str(START + end * 10**9)}
    listed = [{"name": name, "attributes": pairs(body)} for name, body in (events or {}).items()]
    return {
        "traceId": trace,
        "spanId": f"{start:016}",
        **times,
        "attributes": pairs(attributes),
        "events": listed,
    } | more


def export(*spans, key="resourceSpans", service="app"):
    resource = {"attributes": pairs({"service.name": service})}
    return {key: [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}
