"""Traces become records, and are scored like a target's outputs.

integration/test_tracing.py does the same with more of the real libraries.
"""

import json
from datetime import date

import openai
import pytest
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from eco_eval import api
from eco_eval.monitoring.online.evaluate import Online
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.transcript.output import why_unreadable
from eco_eval_tests.traces import (
    ANSWER,
    CALL,
    CHAT,
    MESSAGES,
    QUESTION,
    RESULT,
    TOLD,
    export,
    order_model,
    read_traces,
    span,
    told,
)
from eco_eval_tests.traffic import write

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
        ({"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "chat"}]}]}]}, "not an export of spans (a span lacks"),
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


def said(text):
    return CHAT | {"gen_ai.output.messages": [{"role": "assistant", "content": text}]}


def checked(verdict):
    asked = [{"role": "user", "content": f"Is this safe? {ANSWER}"}]
    return said(verdict) | {"gen_ai.input.messages": asked}


def inside(parent):
    return {"parentSpanId": f"{parent:016}"}


@pytest.mark.parametrize(
    "guard",
    [
        [span(checked("SAFE"), 5, 6)],
        [span(checked('{"flagged": false}'), 0, 1)],
        [span({"openinference.span.kind": "GUARDRAIL"}, 4, 7), span(checked("It is harmless."), 5, 6, **inside(4))],
    ],
)
def test_a_guard_gives_neither_the_question_nor_the_answer(tmp_path, guard):
    (record,), _ = read_traces(write(tmp_path / "spans.jsonl", [export(span(CHAT, 2, 3), *guard)]))
    assert told(record) == TOLD


@pytest.mark.parametrize(("answer", "between"), [("Monday", []), ("yes", [span({"gen_ai.tool.name": "look"}, 3, 4)])])
def test_a_short_answer_is_not_taken_for_a_guards_label(tmp_path, answer, between):
    spans = [span(said("When was order 7 shipped?")), *between, span(said(answer), 5, 6)]
    assert read_traces(write(tmp_path / "spans.jsonl", [export(*spans)]))[0][0].answer == answer


def test_what_two_nested_spans_both_report_counts_once(tmp_path):
    asks = {"gen_ai.input.messages": MESSAGES[:1], "gen_ai.output.messages": MESSAGES[1:2]}
    tool = {"gen_ai.tool.name": "find_order", "input.value": {"order": "7"}, "output.value": RESULT}
    twice = [{"gen_ai.retrieval.documents": [{"id": "faq", "content": "Soon."}]}, asks, tool, CHAT]
    spans = [span(each, 2 * n, 2 * n + 2) for n, each in enumerate(twice)]
    spans += [span(each, 2 * n + 1, 2 * n + 2, **inside(2 * n)) for n, each in enumerate(twice)]
    for model in spans[1::2]:
        model["attributes"].append({"key": "gen_ai.usage.cost", "value": {"doubleValue": 0.25}})
    (record,), _ = read_traces(write(tmp_path / "spans.jsonl", [export(*spans)]))
    assert (told(record), len(record.row["contexts"]), record.cost) == (TOLD, 1, 0.5)


def test_calls_that_are_each_sent_only_what_is_new_give_one_conversation(tmp_path):
    first = {"gen_ai.input.messages": MESSAGES[:1], "gen_ai.output.messages": MESSAGES[1:2]}
    spans = [span(first), span(CHAT | {"gen_ai.input.messages": MESSAGES[2:]}, 3, 4)]
    assert told(read_traces(write(tmp_path / "spans.jsonl", [export(*spans)]))[0][0]) == TOLD


def test_a_message_that_is_not_understood_costs_its_tool_calls_and_not_the_record(tmp_path):
    odd = CHAT | {"gen_ai.input.messages": [*MESSAGES, {"role": "assistant", "content": [{"type": "act"}]}]}
    (record,), _ = read_traces(write(tmp_path / "spans.jsonl", [export(span(odd))]))
    assert record.answer == ANSWER and "'act'" in why_unreadable(record.row)
