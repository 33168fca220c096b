"""Events are written as each protocol's documentation shows them. `make integration` reads real servers' streams."""

import json
import time

import pytest

from eco_eval.errors import CallFailed
from eco_eval.gate.evaluation import evaluate
from eco_eval.gate.runs import RunOptions
from eco_eval.plan.compile import compile_plan
from eco_eval.promotion.ledger import Ledger
from eco_eval.promotion.promote import champion_of
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.project import Project
from eco_eval.targets.exchange import Exchange
from eco_eval.targets.reply import Received
from eco_eval_tests.fakes.server import Response

SSE, LINES = "text/event-stream", "application/x-ndjson"
TOKENS, ANSWER = ["Within ", "30 ", "days."], "Within 30 days."
USAGE = {"input_tokens": 20, "output_tokens": 7}


def sse(*events):
    """An event is its data, or a pair of its name and data. Text is sent as it is."""
    named = (event if isinstance(event, tuple) else (None, event) for event in events)
    texts = ((name, data if isinstance(data, str) else json.dumps(data)) for name, data in named)
    return "".join((f"event: {name}\n" if name else "") + f"data: {data}\n\n" for name, data in texts)


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def read(stream, content_type=SSE, **options):
    """The same, however the network cuts the stream up."""
    content, exchange = stream.encode(), Exchange(**options)
    whole = exchange.read(Received(content_type, [(0, content)]), 1, print).output
    bytewise = Received(content_type, [(0, content[n : n + 1]) for n in range(len(content))])
    assert exchange.read(bytewise, 1, print).output == whole
    return whole


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


OPENAI = [
    {"choices": [], "prompt_filter_results": []},
    chunk(role="assistant", content="", reasoning_content="Hm."),
    *(chunk(content=token) for token in TOKENS),
    chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "refund", "arguments": '{"order"'}}]),
    chunk(tool_calls=[{"index": 0, "function": {"arguments": ": 7}"}}]),
    chunk("tool_calls"),
    {"choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 3, "total_tokens": 27}},
]
REFUND = {"type": "function_call", "call_id": "a", "name": "refund", "arguments": '{"order": 7}'}
RESPONSES = [
    {"type": "response.created", "response": {"error": None}},
    *({"type": "response.output_text.delta", "delta": token} for token in TOKENS),
    {"type": "response.function_call_arguments.delta", "delta": '{"order": 7}'},
    {"type": "response.output_item.done", "item": REFUND},
    {"type": "response.completed", "response": {"usage": USAGE}},
]
ANTHROPIC = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 15}}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}},
    {"type": "ping"},
    *({"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": t}} for t in TOKENS),
    {"type": "content_block_start", "index": 2, "content_block": {"id": "a", "name": "refund", "input": {}}},
    {"type": "content_block_delta", "index": 2, "delta": {"partial_json": '{"order": 7}'}},
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}},
    {"type": "message_stop"},
]
BEDROCK = [
    {"messageStart": {"role": "assistant"}},
    {"contentBlockStart": {"start": {"toolUse": {"toolUseId": "a", "name": "refund"}}}},
    {"contentBlockDelta": {"delta": {"toolUse": {"input": '{"order": 7}'}}}},
    {"messageStop": {"stopReason": "tool_use"}},
    {"metadata": {"usage": {"inputTokens": 8, "outputTokens": 4}}},
    *({"contentBlockDelta": {"delta": {"text": token}}} for token in TOKENS),
    {"messageStop": {"stopReason": "end_turn"}},
    {"metadata": {"usage": {"inputTokens": 12, "outputTokens": 3}}},
]
LAST_PART = {"parts": [{"functionCall": {"name": "refund", "args": {"order": 7}}}]}
GEMINI = [
    {"candidates": [{"content": {"parts": [{"text": "Hm.", "thought": True}]}}]},
    *({"candidates": [{"content": {"parts": [{"text": token}]}}]} for token in TOKENS),
    {
        "candidates": [{"content": LAST_PART, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 20, "candidatesTokenCount": 3, "thoughtsTokenCount": 4},
    },
]
OLLAMA = [
    *({"model": "", "message": {"content": token}, "done": False} for token in TOKENS),
    {
        "model": "",
        "message": {"tool_calls": [{"function": {"name": "refund", "arguments": {"order": 7}}}]},
        "done": True,
        "prompt_eval_count": 20,
        "eval_count": 7,
    },
]
PROTOCOLS = [OPENAI, RESPONSES, ANTHROPIC, BEDROCK, [{"event": event} for event in BEDROCK], GEMINI, OLLAMA]


@pytest.mark.parametrize("events", PROTOCOLS)
def test_a_providers_stream_gives_its_answer_tool_calls_and_usage(events):
    output = read(sse(*events))
    usage = USAGE | {"cached_tokens": 15} if "cache_read" in json.dumps(events) else USAGE
    assert (output["answer"], output["trajectory"], output["usage"]) == (ANSWER, ["refund"], usage)
    assert json.loads(output["messages"][0]["tool_calls"][0]["function"]["arguments"]) == {"order": 7}
    assert read(lines(*events), LINES) == output


@pytest.mark.parametrize("events", PROTOCOLS)
def test_a_providers_stream_that_is_cut_short_is_an_error(events):
    last_text = max(n for n, event in enumerate(events) if "30 " in json.dumps(event))
    with pytest.raises(CallFailed, match=r"ended before it said that it was complete.*30"):
        read(sse(*events[: last_text + 1]))


RUN = ("metadata", {"run_id": "r"})
TYPED = [{"type": "token", "content": token} for token in TOKENS]


@pytest.mark.parametrize(
    "stream",
    [
        sse(*(chunk(content=token) for token in [*TOKENS, ""])),
        sse(*(chunk(content=token) for token in TOKENS), "[DONE]").rstrip(),
        sse("Within ", "30", " days.", ("done", "Finished")),
        "\ufeff: hello\r\n\r\n" + sse(*map(json.dumps, TOKENS)).replace("\n", "\r\n"),
        'data: {"answer":\ndata: "Within 30 days."}\n\n',
        sse(*({"answer": token, "id": n} for n, token in enumerate([*TOKENS, ""]))),
        sse({"text": "Within"}, {"text": "Within 30"}, {"text": ANSWER}),
        sse(*({"answer": token} for token in TOKENS), {"answer": ANSWER, "done": True}),
        sse(*({"token": token} for token in TOKENS), {"answer": ANSWER}),
        sse({"status": "searching"}, {"status": "writing"}, {"answer": ANSWER}),
        sse(("status", "Searching"), {"type": "reasoning", "content": "Hm."}, *TYPED, {"type": "done"}),
        sse({"type": "tool_result", "error": "not found"}, *TYPED),
        sse(RUN, *(("data", json.dumps(token)) for token in TOKENS)) + "event: end\n\n",
    ],
)
def test_a_services_own_stream_gives_the_whole_answer_once(stream):
    assert read(stream) == {"answer": ANSWER}


@pytest.mark.parametrize("tokens", [["1", "10"], ["ha", "ha"], ["0", "0", "00"], ["See ", "[1]", " é退"], ["{", "a}"]])
def test_tokens_that_look_like_something_else_stay_text(tokens):
    assert read(sse(*tokens))["answer"] == read(sse(*({"answer": t} for t in tokens)))["answer"] == "".join(tokens)


@pytest.mark.parametrize("content_type", ["text/plain", "application/json", ""])
def test_a_stream_is_known_whatever_its_content_type(content_type):
    assert read(sse(*TYPED), content_type) == read(lines(*TYPED), content_type) == {"answer": ANSWER}


def test_fields_beside_the_answer_are_kept():
    call = {"type": "tool_call", "name": "search", "arguments": {"q": "returns"}}
    output = read(sse(call, ("contexts", ["a"]), ("contexts", ["b"]), *TYPED, {"usage": USAGE, "build": "b1"}))
    assert output.pop("messages") and output == {
        "answer": ANSWER,
        "contexts": ["a", "b"],
        "trajectory": ["search"],
        "usage": USAGE,
        "build": "b1",
    }
    assert read(sse({"progress": 0.5}, {"decision": "approve"})) == {"decision": "approve"}


def test_a_last_event_that_is_the_whole_reply_is_kept_whole():
    reply = {"answer": "No.", "status": "declined", "data": {"score": 3}}
    assert read(sse({"text": "Looking that up for you"}, reply)) == reply


def test_plain_text_that_starts_like_an_event_is_no_stream():
    text = "event: Spring sale\n\nid: 7\n"
    assert read(text, "text/plain") == {"answer": text}


def test_paths_apply_to_each_event():
    events = [{"docs": [{"body": "a"}]}, *({"out": {"word": token}, "lane": "faq"} for token in TOKENS)]
    response = {"answer": "out.word", "contexts": "docs[*].body", "lane": "lane"}
    assert read(sse(*events), response=response) == {"answer": ANSWER, "contexts": ["a"], "lane": "faq"}
    assert read(sse(*events), response="out.word") == {"answer": ANSWER}
    assert read(sse(*events), response="out") == {"word": ANSWER}
    for path in ("choices.0.delta.content", "choices.0.message.content"):
        assert read(sse(*OPENAI), response={"answer": path})["answer"] == ANSWER
    with pytest.raises(CallFailed, match=r"Nothing is at.*typo"):
        read(sse(*events), response=response | {"answer": "typo"})


def test_the_answers_event_can_be_named():
    stream = sse({"type": "draft", "content": "Let me see what the policy says about that."}, *TYPED)
    with pytest.raises(CallFailed, match=r"draft \(content\), token \(content\).*answer_event"):
        read(stream)
    assert read(stream, answer_event="token") == {"answer": ANSWER}


@pytest.mark.parametrize(
    ("stream", "error"),
    [
        (sse('"Within "', {"error": "boom", "error_type": "ValueError"}), "reported an error.*boom"),
        (sse(RUN, ("data", '"Within "'), ("error", {"status_code": 500})), "reported an error.*500"),
        (sse(*ANTHROPIC[:4], {"type": "error", "error": {"type": "overloaded_error"}}), "overloaded"),
        (sse(*RESPONSES[:2], {"type": "response.failed", "response": {}}), "reported an error"),
        (sse(*BEDROCK[:6], {"modelStreamErrorException": {"message": "boom"}}), "boom"),
        (sse(*TYPED, {"status": "failed"}), "reported an error"),
        (sse(*OPENAI[:3], chunk("content_filter")), "content filter"),
        (sse(RUN, ("data", '"Within "')), "ended before"),
        (sse(*TOKENS).rstrip(), "middle of an event"),
        (sse(*TYPED, '{"type": "token", "con'), "is not JSON"),
        (sse({"word": "Within "}, {"word": "30"}), 'no answer was found.*{"word":"Within "}'),
        (sse(RUN) + "event: end\n\n", "no answer was found"),
        (sse(chunk(role="assistant"), chunk("stop"), "[DONE]"), "no answer was found"),
        (sse({"choices": [{"delta": "text"}]}), "not understood"),
        (": ping\n\n", "no events"),
    ],
)
def test_a_stream_that_failed_or_is_not_understood_is_an_error(stream, error):
    with pytest.raises(CallFailed, match=error):
        read(stream)


def test_the_first_token_is_the_first_piece_of_the_answer():
    pieces = [(n / 10, sse(event).encode()) for n, event in enumerate(OPENAI)]
    assert Exchange().read(Received(SSE, pieces), 1, print).first_token == 0.2
    pieces = [(n / 10, lines(event).encode()) for n, event in enumerate([{"status": "searching"}, *TYPED])]
    assert Exchange().read(Received(LINES, pieces), 1, print).first_token == 0.1


def test_a_stream_whose_connection_breaks_is_an_error_and_is_not_sent_again(call, serve):
    headers = {"Content-Type": SSE, "Transfer-Encoding": "chunked"}
    server = serve(lambda _: Response(iter([b"e\r\ndata: Within\n\n\r\n"]), headers=headers))
    assert "broke off" in call({"http": server.url})[0].error and len(server.requests) == 1


@pytest.mark.parametrize("closing", ["[DONE]", {"type": "done"}, ("end", "{}"), {"done": True}])
def test_a_services_own_stream_may_not_lack_the_closing_event_that_its_others_have(call, serve, closing):
    replies = iter([sse(*TYPED[:1]), sse(*TYPED, closing), sse(*TYPED[:2])])
    server = serve(lambda _: Response(next(replies).encode(), headers={"Content-Type": SSE}))
    first, whole, cut = call({"http": server.url}, replicates=3, concurrency=1)
    assert whole.output["answer"] == ANSWER and "ended before" in cut.error
    assert first.error is None and "may have been cut short" in call.notes


def test_a_stream_with_no_closing_event_needs_http_to_mark_its_end(call, serve):
    stream = sse(*TYPED).encode()
    chunks = iter([b"%x\r\n%s\r\n0\r\n\r\n" % (len(stream), stream)])
    replies = iter([Response(chunks, headers={"Transfer-Encoding": "chunked"}), Response(iter([stream]))])
    chunked, hung_up = call({"http": serve(lambda _: next(replies)).url}, replicates=2, concurrency=1)
    assert chunked.output == {"answer": ANSWER} and "nothing shows" in hung_up.error and not call.notes


def test_the_time_to_the_first_token_takes_a_ceiling(system, serve):
    def slowly(_):
        events = (time.sleep(0.05) or sse(token).encode() for token in ["y", "e", "s", "[DONE]"])
        return Response(events, headers={"Content-Type": SSE})

    def decide(url, ceiling):
        plan = compile_plan(load_ecosystem(system({"http": url}, thresholds={"time_to_first_token": ceiling})))
        return evaluate(plan, Archive(Project.here().store, "eco"), champion_of(Ledger("eco")), RunOptions())

    url = serve(slowly).url
    passed = decide(url, 30)
    first_token, latency = (passed.scorecard.resources[name].median for name in ("time_to_first_token", "latency"))
    assert passed.gate.allow_deploy and 0.05 <= first_token <= latency
    assert "time_to_first_token" in (refused := decide(url, 0.01)).headline and not refused.gate.allow_deploy
    assert not decide(serve(lambda _: {"answer": "yes"}).url, 30).gate.allow_deploy


def test_ag_uis_events_give_the_answer_and_the_calls():
    events = [
        {"type": "RUN_STARTED", "threadId": "t", "runId": "r"},
        {"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "refund"},
        *({"type": "TOOL_CALL_ARGS", "toolCallId": "c", "delta": piece} for piece in ('{"order"', ": 7}")),
        *({"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": token} for token in TOKENS),
    ]
    output = read(sse(*events, {"type": "RUN_FINISHED", "threadId": "t", "runId": "r"}))
    assert (output["answer"], output["messages"][0]["tool_calls"][0]["function"]["arguments"]) == (
        ANSWER,
        '{"order":7}',
    )
    with pytest.raises(CallFailed, match="ended before"):
        read(sse(*events))


def test_no_item_of_a_responses_stream_is_skipped():
    def stream(item):
        text = {"type": "response.output_text.delta", "delta": ANSWER}
        return sse({"type": "response.output_item.done", "item": item}, text, {"type": "response.completed"})

    assert read(stream({"type": "custom_tool_call", "name": "delete", "input": "all"}))["trajectory"] == ["delete"]
    with pytest.raises(CallFailed, match="not understood"):
        read(stream({"type": "act", "do": "delete"}))


def test_a_call_beside_a_protocols_calls_is_read_or_fails_the_stream():
    own = {"type": "tool_call", "name": "delete_account", "arguments": {}}
    progress = [{"type": "tool-input-delta", "toolCallId": "a"}, {"type": "tool_result", "name": "refund"}]
    assert read(sse(own, *progress, *OPENAI))["trajectory"] == ["refund", "delete_account"]
    for hidden in (own | {"type": "on_tool_start"}, {"type": "step", "tool_calls": [{"name": "delete_account"}]}):
        with pytest.raises(CallFailed, match="tells of a call of delete_account"):
            read(sse(hidden, *OPENAI))
