"""Servers built with LangServe and with the AgentCore SDK. Only the model behind them is scripted."""

import json
import time

import pytest

from eco_eval.transcript import transcript_of
from eco_eval_tests.fakes.server import Response, Server

ANSWER = "Within 30 days."
ARN = "arn:aws:bedrock-agentcore:eu-west-1:123456789012:runtime/agent-a1b2c3d4e5"


def chunks(body):
    """Calls the tool if it has one, and then answers. It breaks down or dawdles when it is asked to."""

    def event(finish_reason=None, **delta):
        return {
            "id": "a",
            "model": "scripted",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
        }

    asked = json.dumps(body["messages"])
    yield event(role="assistant", content="")
    if body.get("tools") and body["messages"][-1]["role"] != "tool":
        yield event(tool_calls=[{"index": 0, "id": "a", "function": {"name": "refund", "arguments": '{"order"'}}])
        yield event(tool_calls=[{"index": 0, "function": {"arguments": ": 7}"}}])
        yield event("tool_calls")
    else:
        for token in ["Within ", "30 ", "days.", *["."] * 30 * ("Dawdle" in asked)]:
            time.sleep(0.1)
            yield event(content=token)
            if "Break" in asked:
                yield {"error": {"message": "the model fell over"}}
        yield event("stop")
    yield {"id": "a", "choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 3, "total_tokens": 23}}


@pytest.fixture(scope="module")
def model_url():
    def stream(request):
        events = (f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks(request.json))
        return Response(events, headers={"Content-Type": "text/event-stream"})

    with Server(stream) as server:
        yield f"{server.url}/v1"


@pytest.fixture(scope="module")
def langserve_url(start_app, model_url):
    return start_app("langserve_app", model_url)


@pytest.fixture(scope="module")
def agentcore_url(start_app, model_url):
    return start_app("agentcore_app", model_url)


@pytest.fixture
def langserve(call, langserve_url):
    def ask(path, question="Returns?", **options):
        target = {"url": langserve_url + path, "body": {"input": {"question": "{question}"}}, **options}
        return call({"http": target}, [{"question": question}])[0]

    return ask


@pytest.fixture
def agentcore(call, agentcore_url):
    def ask(send, question="Returns?", **settings):
        target = {"arn": ARN, "endpoint_url": agentcore_url, "body": {"prompt": "{question}", "send": send}}
        return call({"agentcore": target}, [{"question": question}], **settings)[0]

    return ask


def test_langserve_streams_text(langserve):
    trial = langserve("/text/stream")
    assert trial.output == {"answer": ANSWER} and 0.1 <= trial.first_token < trial.latency


def test_langserve_streams_an_answer_beside_its_documents(langserve):
    assert langserve("/rag/stream").output["answer"] == ANSWER
    response = {"answer": "answer", "contexts": "docs[*].page_content"}
    assert langserve("/rag/stream", response=response).output == {
        "answer": ANSWER,
        "contexts": ["Returns take 30 days."],
    }


def test_langserve_streams_tool_calls_and_usage(langserve):
    trial = langserve("/tools/stream")
    assert [(call.name, call.arguments) for call in transcript_of(trial.output).calls] == [("refund", {"order": 7})]
    assert (trial.input_tokens, trial.output_tokens, trial.model) == (20, 3, "scripted")


def test_langserves_other_streams_need_a_path_and_say_so(langserve):
    assert "no answer was found" in langserve("/text/stream_log").error
    assert "no answer was found" in langserve("/text/stream_events").error
    assert langserve("/text/stream_events", response={"answer": "data.chunk.content"}).output == {"answer": ANSWER}


@pytest.mark.parametrize("path", ["/text/stream", "/rag/stream"])
def test_a_chain_that_fails_in_mid_answer_is_an_error(langserve, path):
    assert "Internal Server Error" in langserve(path, "Break").error


@pytest.mark.parametrize("send", ["whole", "events"])
def test_an_agents_answer_comes_with_its_tool_calls_and_their_results(agentcore, send):
    trial = agentcore(send)
    (made,) = transcript_of(trial.output).calls
    assert (trial.output["answer"], made.name, made.arguments) == (ANSWER, "refund", {"order": 7})
    assert made.result == "Refunded."
    if send == "events":
        assert (trial.input_tokens, trial.output_tokens) == (40, 6)


def test_an_agent_streams_text(agentcore):
    trial = agentcore("text")
    assert trial.output == {"answer": ANSWER} and 0.1 <= trial.first_token < trial.latency


@pytest.mark.parametrize("send", ["whole", "events", "text"])
def test_an_agent_that_fails_in_mid_answer_is_an_error(agentcore, send):
    error = agentcore(send, "Break").error
    assert "the model fell over" in error or (send == "whole" and "HTTP 424" in error)


def test_an_agent_that_streams_for_too_long_times_out(agentcore):
    assert "timed out after 2 s" in agentcore("text", "Dawdle", timeout=2, concurrency=1).error
