import time
from urllib.parse import unquote

import pytest

from eco_eval.errors import CannotMeasure
from eco_eval.providers.session import Session
from eco_eval.targets.agentcore import AgentCoreTarget
from eco_eval.targets.base import Context, OpenConversation
from eco_eval_tests.fakes.server import Response

ARN = "arn:aws:bedrock-agentcore:eu-west-1:123456789012:runtime/agent-a1b2c3d4e5"
SESSION = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"


def failure(status, kind):
    return Response({"message": "no"}, status, {"x-amzn-ErrorType": kind})


@pytest.fixture
def agent(serve, monkeypatch):
    """A runtime that gives these replies in turn."""

    def start(*replies):
        remaining = iter(replies)
        server = serve(lambda request: next(remaining) if "/invocations" in request.path else {})
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        return server

    return start


def test_each_call_is_signed_and_has_a_session_of_its_own_which_is_stopped(call, agent):
    server = agent(*[{"answer": "yes", "trajectory": ["search"]}] * 2)
    outputs = call({"agentcore": ARN}, replicates=2, concurrency=1)
    assert outputs[1].output == {"answer": "yes", "trajectory": ["search"]}
    first, stop, second, _ = server.requests
    assert unquote(first.path) == f"/runtimes/{ARN}/invocations?qualifier=DEFAULT"
    assert "/eu-west-1/bedrock-agentcore/aws4_request" in first.headers["Authorization"]
    assert first.json["prompt"] == "Hi?" and first.json["context"]["run_mode"] == "headless"
    assert "stopruntimesession" in stop.path
    assert stop.headers[SESSION] == first.headers[SESSION] != second.headers[SESSION]


def test_throttling_is_tried_again_and_the_agents_own_failure_is_not(call, agent):
    agent(failure(429, "ThrottlingException"), {"result": "yes"}, failure(424, "RuntimeClientError"))
    target = {"arn": ARN, "body": {"q": "{question}"}, "response": {"answer": "result"}}
    good, bad = call({"agentcore": target}, replicates=2, concurrency=1)
    assert good.output == {"answer": "yes"} and "HTTP 424" in bad.error


def test_refused_credentials_stop_the_run(call, agent):
    agent(failure(403, "AccessDeniedException"))
    with pytest.raises(CannotMeasure, match="Check the AWS credentials"):
        call({"agentcore": ARN})


def test_a_stream_is_joined_and_must_end_within_the_timeout(call, agent):
    def stream(count):
        tokens = (time.sleep(0.02) or b"data: %s\n\n" % token for token in [b'"a"'] * count + [b"[DONE]"])
        return Response(tokens, headers={"Content-Type": "text/event-stream"})

    agent(stream(2), stream(1000))
    quick, slow = call({"agentcore": ARN}, replicates=2, concurrency=1, timeout=1.5)
    assert quick.output == {"answer": "aa"} and "timed out after 1.5 s" in slow.error


def test_a_conversation_has_one_session_which_is_stopped_after_its_last_turn(agent, tmp_path):
    server, context = agent({}, {}), Context(b"{}", "a", 0, "")
    context.conversation = OpenConversation()
    with Session(tmp_path) as session, context.conversation.closing:
        send = AgentCoreTarget(agentcore=ARN).connect(session)
        send({}, context), send({}, context)
    assert ["stopruntimesession" in request.path for request in server.requests] == [False, False, True]
    assert {request.headers[SESSION] for request in server.requests} == {context.session}
