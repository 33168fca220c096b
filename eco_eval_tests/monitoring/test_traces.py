"""Traces become records, are scored like a target's outputs, and arrive over OTLP.

integration/test_tracing.py does the same with more of the real libraries.
"""

import gzip
import json
from datetime import date

import openai
import pytest
from fastapi.testclient import TestClient
from google.protobuf.json_format import ParseDict
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from eco_eval import api
from eco_eval.monitoring.online.evaluate import Online
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.web.app import create_app
from eco_eval.web.workspace import Workspace
from eco_eval_tests.traces import ANSWER, CALL, QUESTION, RESULT, TOLD, order_model, read_traces, told
from eco_eval_tests.traffic import write

START = 1_761_991_200 * 10**9
MESSAGES = [
    {"role": "user", "content": QUESTION},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": RESULT},
]
REPLY = [{"role": "assistant", "content": ANSWER}]
CHAT = {"gen_ai.input.messages": MESSAGES, "gen_ai.output.messages": REPLY}
NUMBERED = {
    "gen_ai.prompt.0.role": "user",
    "gen_ai.prompt.0.content": QUESTION,
    "gen_ai.prompt.1.role": "assistant",
    "gen_ai.prompt.1.tool_calls.0.id": "c1",
    **{f"gen_ai.prompt.1.tool_calls.0.{key}": value for key, value in CALL["function"].items()},
    **{f"gen_ai.prompt.10.{key}": value for key, value in MESSAGES[2].items()},
    "gen_ai.completion.0.content": ANSWER,
}
EVENTS = {
    "gen_ai.user.message": {"content": [{"text": QUESTION}]},
    "gen_ai.assistant.message": {
        "content": [{"toolUse": {"toolUseId": "c", "name": "find_order", "input": {"order": "7"}}}]
    },
    "gen_ai.tool.message": {"content": [{"toolResult": {"toolUseId": "c", "content": [{"text": RESULT}]}}]},
    "gen_ai.choice": {"message": [{"text": ANSWER}]},
}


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


def test_what_openinference_really_writes_is_read(serve, tmp_path):
    traces, client = TracerProvider(), openai.OpenAI(base_url=serve(order_model).url, api_key="none")
    with (tmp_path / "console.json").open("w") as file:
        traces.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=file)))
        OpenAIInstrumentor().instrument(tracer_provider=traces)
        try:
            with traces.get_tracer("shop").start_as_current_span("POST /ask"):
                for messages in (MESSAGES[:1], MESSAGES):
                    client.chat.completions.create(model="small", messages=messages)
        finally:
            OpenAIInstrumentor().uninstrument()
    records, faults = read_traces(tmp_path / "console.json")
    assert ([*map(told, records)], faults) == ([TOLD], [])


@pytest.mark.parametrize(
    "exports",
    [
        [export(span(CHAT))],
        [export(span(CHAT), key="batches")],
        [export(span(NUMBERED))],
        [export(span({"gen_ai.operation.name": "chat"}, events=EVENTS))],
        [export(span(CHAT)), export(span({"http.route": "/health"}, trace="other")), export(span(CHAT))],
    ],
    ids=["content without parts", "Tempo", "numbered attributes", "span events", "sent twice"],
)
def test_each_way_of_writing_messages_gives_the_same_transcript(tmp_path, exports):
    records, faults = read_traces(write(tmp_path / "spans.json", exports))
    assert ([*map(told, records)], faults) == ([TOLD], [])


def test_the_other_spans_give_the_question_the_contexts_the_tools_and_the_outcome(tmp_path):
    prompt = [{"role": "user", "parts": [{"type": "text", "content": f"Passages: ... {QUESTION}"}]}]
    documents = [{"id": "faq", "score": 0.9}]
    tool = {"gen_ai.tool.name": "find_order", "input.value": {"order": "7"}, "output.value": RESULT}
    spans = [
        span({"app.confidence": "0.7"}, 0, 5, status={"code": 2}),
        span({"gen_ai.retrieval.query.text": QUESTION, "gen_ai.retrieval.documents": documents}),
        span(tool, 2, 3),
        span(CHAT | {"gen_ai.input.messages": prompt}, 3, 4),
    ]
    (tmp_path / "spans.json").write_text(json.dumps(export(*spans[::-1]), indent=2))
    (record,), _ = read_traces(tmp_path / "spans.json", confidence="app.confidence")
    assert told(record) == TOLD and record.day == date(2025, 11, 1)
    assert (record.retrieval_score, record.confidence, record.latency, record.failed) == (0.9, 0.7, 5, True)


@pytest.mark.parametrize(
    ("exported", "why"),
    [
        (export(span({"http.route": "/ask"})), "none of its 1 traces has a span of a model"),
        (export(span({"gen_ai.operation.name": "chat"})), "Turn on your tracing library's capture of messages"),
        ({"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "chat"}]}]}]}, "not an export of spans"),
    ],
)
def test_a_file_that_gives_no_record_says_why(tmp_path, exported, why):
    records, (fault,) = read_traces(write(tmp_path / "spans.jsonl", [exported]))
    assert not records and why in fault


def test_a_traces_tool_calls_are_scored_and_its_conversation_becomes_a_case(tmp_path, store):
    api.init(folder := tmp_path / "agent", example="agent")
    config = (folder / "ecosystem.yaml").read_text().replace('"delete_*"', '"find_*"')
    online = "evaluation:\n  online: {baseline_sample_rate: 1, always_eval_when: [gate_fired]}\n"
    (folder / "ecosystem.yaml").write_text(config.replace("evaluation:\n", online) + "monitoring: {traffic: traffic}\n")
    earlier = [{"role": "user", "content": "I am ann@shop.example"}, {"role": "assistant", "content": "Hello."}]
    chat = span({"gen_ai.input.messages": earlier + MESSAGES, "flags": "gate_fired"})
    evaluator = Online(load_ecosystem(folder), store)
    # The answer comes in a later piece of the trace.
    for spans in ([chat], [chat, span(CHAT | {"gen_ai.input.messages": earlier + MESSAGES}, 2, 3)]):
        write(folder / "traffic/spans.jsonl", [export(*spans)])
        evaluator.traffic.refresh()
        summary = evaluator.evaluate(date(2025, 11, 1))
    evaluator.propose(summary.day)
    (proposal,) = api.golden_proposed(folder)
    assert (summary.metrics["trajectory"].mean, proposal.output) == (0, ANSWER)
    assert proposal.outputs == {"trajectory": [{"name": "find_order", "arguments": {"order": "7"}}]}
    written = api.golden_accept(folder, proposal.id, answer="Monday", expected={"trajectory": []}).written
    assert [turn.user for turn in written.conversation.turns] == ["I am [email]", QUESTION]


@pytest.fixture
def receiver(lay_out, closed_port):
    folder, down = lay_out({"name": "shop", "monitoring": {"traffic": "traffic"}}), f"http://127.0.0.1:{closed_port}"
    app = create_app(Workspace(folder.parent, down, down), "the-right-token-1")
    with TestClient(app, "http://localhost", headers={"Authorization": "Bearer the-right-token-1"}) as client:
        client.received = lambda name="shop": [
            record for path in folder.parent.glob(f"{name}/traffic/*") for record in read_traces(path)[0]
        ]
        yield client


def test_a_trace_that_arrives_in_pieces_and_encodings_is_one_record(receiver, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "r4nd0m-v4lue-0815")
    whole = span({"app.header": "r4nd0m-v4lue-0815"}, 0, 5, trace="q6urq6urq6urq6urq6urqw==", spanId="AAAAAAAAAAk=")
    packed = gzip.compress(ParseDict(export(whole), ExportTraceServiceRequest()).SerializeToString())
    assert receiver.post("/v1/traces", json=export(span(CHAT))).json() == {}
    monkeypatch.setattr("eco_eval.monitoring.traffic.traces.inbox.FILE_BYTES", 1)
    headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
    assert receiver.post("/v1/traces", content=packed, headers=headers).status_code == 200
    (record,) = receiver.received()
    assert (told(record), record.latency, record.row["app.header"]) == (TOLD, 5, "[redacted]")


def test_among_several_ecosystems_the_service_or_the_path_names_one(receiver, lay_out):
    lay_out({"name": "bank", "monitoring": {"traffic": "traffic"}})
    unclear = receiver.post("/v1/traces", json=export(span(CHAT)))
    assert unclear.status_code == 404 and "OTEL_SERVICE_NAME" in unclear.text
    receiver.post("/v1/traces", json=export(span(CHAT, trace="b"), service="bank"))
    receiver.post("/api/ecosystems/shop/v1/traces", json=export(span(CHAT, trace="s")))
    assert [record.id for name in ("bank", "shop") for record in receiver.received(name)] == ["b", "s"]


@pytest.mark.parametrize(
    ("content", "headers", "status"),
    [
        (b"{}", {"Authorization": ""}, 401),
        (b"{}", {"Content-Type": "text/plain"}, 415),
        (b'{"query": "Hi"}', {}, 400),
        (b"\xff\xff", {"Content-Type": "application/x-protobuf"}, 400),
        (b"{}", {"Content-Length": str(33 * 2**20)}, 413),
        (gzip.compress(b" " * 33 * 2**20, 1), {"Content-Encoding": "gzip"}, 413),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_bad_request_is_refused_and_keeps_nothing(receiver, content, headers, status):
    reply = receiver.post("/v1/traces", content=content, headers={"Content-Type": "application/json"} | headers)
    assert (reply.status_code, receiver.received()) == (status, [])
