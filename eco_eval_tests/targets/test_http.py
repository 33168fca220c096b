import itertools
import json
import re
import socket
import threading
import time
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from eco_eval import api
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.providers import pacer
from eco_eval.providers.session import Session
from eco_eval.targets.base import Context, OpenConversation
from eco_eval.targets.http import HttpTarget
from eco_eval_tests.fakes.server import Response

NASTY = 'a "b" \\ {question} ${HOME} &x=1#/../é\n退货'


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(pacer, "FIRST_BACKOFF", 0.005)


def test_a_bare_url_is_posted_the_inputs_and_context_and_never_the_expected(call, serve):
    server = serve(lambda request: {"answer": "yes"})
    outputs = call({"http": server.url}, serving={"k": 3}, replicates=2)
    assert [output.output for output in outputs] == [{"answer": "yes"}] * 2
    assert sorted((request.json for request in server.requests), key=str) == [
        {"inputs": {"question": "Hi?"}, "context": {"serving": {"k": 3}, "replicate": n, "run_mode": "headless"}}
        for n in (0, 1)
    ]


def test_a_template_keeps_text_as_text_and_values_as_values(call, serve):
    server = serve(lambda request: {"answer": "yes"})
    body = {"q": "{question}", "say": "Q: {{ inputs.question }} \\{x}", "k": ["{serving.k}"], "talk": "{messages}"}
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    target = {"url": server.url + "/{user}/ask?q={question}", "body": body, "headers": {"X-Name": "{name}"}}
    call({"http": target}, [{"question": NASTY, "user": "..", "name": "Zoë 李", "history": history}], {"k": 3})
    (request,) = server.requests
    talk = [*history, {"role": "user", "content": NASTY}]
    assert request.json == {"q": NASTY, "say": f"Q: {NASTY} {{x}}", "k": [3], "talk": talk}
    assert urlsplit(request.path).path == "/%2E%2E/ask"
    assert parse_qs(urlsplit(request.path).query) == {"q": [NASTY]}
    assert request.headers["X-Name"].encode("latin-1").decode() == "Zoë 李"
    assert request.headers["X-Eco-Eval-Run-Mode"] == "headless"


REPLY = {"data": {"choices": [{"text": "yes"}], "docs": [{"body": "a"}, {"body": "b"}]}, "tokens": 7}


@pytest.mark.parametrize(
    ("response", "reply", "output"),
    [
        (
            {"answer": "$.data.choices[0].text", "contexts": "data.docs[*].body", "abstained": "absent"},
            REPLY,
            {"answer": "yes", "contexts": ["a", "b"]},
        ),
        ({"usage": {"input_tokens": "tokens"}}, REPLY, {"usage": {"input_tokens": 7}}),
        ("data.choices.0.text", REPLY | {"build": "b1"}, {"answer": "yes", "build": "b1"}),
        ("data.choices.0", REPLY, {"text": "yes"}),
        (None, Response(b"yes", headers={"Content-Type": "text/plain"}), {"answer": "yes"}),
        (
            None,
            Response(b'data: "y"\n\ndata: es\n\ndata: [DONE]\n\n', headers={"Content-Type": "text/event-stream"}),
            {"answer": "yes"},
        ),
    ],
)
def test_the_output_is_taken_from_the_reply(call, serve, response, reply, output):
    assert call({"http": {"url": serve(lambda _: reply).url, "response": response}})[0].output == output


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Response({"detail": "boom"}, 500), 'HTTP 500: {"detail": "boom"}'),
        (Response(b"<html>Log in</html>", headers={"Content-Type": "text/html"}), "the reply is unreadable"),
        (Response(b'{"text": NaN}'), "NaN"),
        ({"other": 1}, "the reply has nothing at"),
        (Response(itertools.repeat(b"x" * 2**16)), "larger than the limit"),
    ],
)
def test_the_targets_own_failure_is_an_error_and_is_not_sent_again(call, serve, reply, error):
    server = serve(lambda _: reply)
    assert error in call({"http": {"url": server.url, "response": {"answer": "text"}}})[0].error
    assert len(server.requests) == 1


def test_a_reply_that_trickles_times_out(call, serve):
    server = serve(lambda _: Response(time.sleep(0.02) or b" " for _ in range(1000)))
    assert "timed out after 1 s" in call({"http": server.url}, timeout=1, concurrency=1)[0].error
    assert len(server.requests) == 1


def test_calls_that_hang_are_errors_and_spoil_no_other(call, serve):
    over = threading.Event()
    server = serve(lambda request: {"hung": request.json["inputs"]["n"] < 12 and over.wait(30)})
    outputs = call({"http": server.url}, [{"n": n} for n in range(30)], timeout=1.5, concurrency=8)
    over.set()
    assert [output.error is None for output in outputs] == [False] * 12 + [True] * 18


def test_throttling_is_waited_out_and_is_not_counted_as_latency(call, serve):
    replies = iter([Response(status=429, headers={"Retry-After": "1"}), Response(status=0), {"answer": "yes"}])
    started = time.monotonic()
    (output,) = call({"http": serve(lambda _: next(replies)).url})
    assert output.output == {"answer": "yes"}
    assert output.latency < time.monotonic() - started - 1
    assert "throttling" in call.notes and "broken connection" in call.notes


@pytest.mark.parametrize("failure", [Response(status=500), Response(b"<html>")])
def test_a_failed_calls_wait_is_not_counted_as_latency_either(call, serve, failure):
    replies = iter([Response(status=429, headers={"Retry-After": "0.3"}), failure])
    started = time.monotonic()
    (output,) = call({"http": serve(lambda _: next(replies)).url})
    assert output.error and output.latency < time.monotonic() - started - 0.3


def test_connections_are_used_again(call, serve):
    server, opened = serve(lambda _: {"answer": "yes"}), []
    server.verify_request = lambda _, address: not opened.append(address)
    call({"http": server.url}, [{"question": str(n)} for n in range(20)], concurrency=1)
    assert (len(server.requests), len(opened)) == (20, 1)


@pytest.mark.parametrize(("status", "advice"), [(401, "Check the key"), (302, "Redirects are not followed")])
def test_a_refusal_of_every_call_stops_the_run(call, serve, status, advice):
    server = serve(lambda _: Response(status=status, headers={"Location": "/elsewhere"}))
    with pytest.raises(CannotMeasure, match=advice):
        call({"http": server.url}, [{"question": str(n)} for n in range(50)], concurrency=2)
    assert len(server.requests) <= 2


def test_a_stopped_run_goes_on_with_its_missing_calls_and_keeps_its_errors(system, serve):
    replies = iter([*[{"answer": "yes"}] * 3, Response(status=500), Response(status=401), *[{"answer": "yes"}] * 3])
    server = serve(lambda _: next(replies))
    folder = system({"http": server.url}, [{"question": "a"}, {"question": "b"}], replicates=3, concurrency=1)
    assert api.run(folder).gate.decision == "unmeasured"
    assert api.run(folder).scorecard.target_errors == 1
    resumed = [
        (request.json["inputs"]["question"], request.json["context"]["replicate"]) for request in server.requests
    ]
    assert resumed[5:] == [("b", 1), ("b", 2)]


def test_a_service_that_is_down_stops_the_run(call):
    with socket.socket() as deaf, pytest.raises(CannotMeasure, match="Cannot reach http://127"):
        deaf.bind(("127.0.0.1", 0))
        call({"http": f"http://127.0.0.1:{deaf.getsockname()[1]}"})


def test_the_environments_proxy_is_used(call, serve, monkeypatch):
    proxy, service = serve(lambda _: {"answer": "by proxy"}), serve(lambda _: {"answer": "direct"})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert call({"http": service.url})[0].output == {"answer": "by proxy"}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert call({"http": service.url})[0].output == {"answer": "direct"}


def test_the_address_is_part_of_the_candidate_and_the_secret_is_not(system, monkeypatch):
    folder = system({"http": {"url": "${SERVICE}/ask", "headers": {"Authorization": "Bearer ${PASS}"}}})

    def candidate(service, secret):
        monkeypatch.setenv("SERVICE", service)
        monkeypatch.setenv("PASS", secret)
        return api.check(folder).candidate

    assert candidate("http://127.0.0.1/a", "one") == candidate("http://127.0.0.1/a", "two")
    assert candidate("http://127.0.0.1/a", "one") != candidate("http://127.0.0.1/b", "one")


URL = "http://127.0.0.1/ask"


@pytest.mark.parametrize(
    ("header", "variable", "counts"),
    [("X-Deployment", "SLOT", True), ("X-Api-Key", "SLOT", False), ("X-Shop", "SHOP_TOKEN", False)],
)
def test_a_header_that_chooses_the_system_is_part_of_the_candidate(system, monkeypatch, header, variable, counts):
    folder = system({"http": {"url": URL, "headers": {header: f"${{{variable}}}"}}})

    def candidate(value):
        monkeypatch.setenv(variable, value)
        return api.check(folder).candidate

    assert (candidate("blue") != candidate("green")) == counts


@pytest.mark.parametrize(
    ("target", "fault"),
    [
        ({"http": "localhost/ask"}, "starts with http://"),
        ({"http": "http://{question}/ask"}, "must not choose the host"),
        ({"http": URL, "body": {}}, "body belongs inside http"),
        ({"http": {"url": URL, "header": {}}}, "Did you mean headers"),
        ({"http": {"url": URL, "body": {"q": "{questoin}"}}}, "cases.jsonl:1: case 'c0'.*Did you mean question"),
        ({"http": {"url": URL, "body": {"q": {"question": None}}}}, 'quotes around "{question}"'),
        ({"http": {"url": URL, "body": {"q": "question"}}}, "same request"),
        ({"http": {"url": URL, "method": "get"}}, "a GET has no body"),
        ({"http": {"url": URL, "headers": {"X-Api-Key": "abc"}}}, "holds a secret"),
        ({"http": {"url": URL, "headers": {"X-Api-Key": "${NOT_SET}"}}}, "NOT_SET is not set"),
        ({"http": {"url": URL, "headers": {"X-Q": "{question}"}}}, "line break in the header"),
    ],
)
def test_check_names_the_fault_before_any_call(system, target, fault):
    with pytest.raises(BadInput, match=fault):
        api.check(system(target, [{"question": NASTY}]))


@pytest.mark.parametrize(
    ("sent", "also", "serving", "unsent"),
    [
        ("{case}", {}, {"k": 1, "model": "m", "price": {"input": 1}}, "k, model,"),
        ("{serving.search.k}", {}, {"search": {"k": 1, "rerank": True}}, "search.rerank,"),
        ("{serving.search.k}", {"unsent": ["search.rerank"]}, {"search": {"k": 1, "rerank": True}}, None),
        ("{context}", {}, {"k": 1}, None),
        ("{context.serving.k}", {}, {"k": 1}, None),
        ("{case}", {}, {"k": 1, "build": "b1"}, None),
    ],
)
def test_a_setting_that_the_service_never_sees_is_refused(system, sent, also, serving, unsent):
    folder = system({"http": {"url": URL, "body": ["{question}", sent]}} | also, serving=serving)
    with pytest.raises(BadInput, match=f"never sent {unsent}") if unsent else nullcontext():
        assert api.check(folder).candidate


def test_a_secret_in_the_url_is_not_logged(call, serve, monkeypatch, caplog):
    monkeypatch.setenv("SHOP_KEY", "key-for-the-shop")
    caplog.set_level("DEBUG")
    server = serve(lambda _: {"answer": "yes"})
    call({"http": server.url + "/ask?key=${SHOP_KEY}"})
    assert "key-for-the-shop" in server.requests[0].path and "key-for-the-shop" not in caplog.text


def test_the_manuals_example_runs(serve, tmp_path, monkeypatch):
    server = serve(lambda _: {"result": {"text": "Within 30 days.", "sources": [{"text": "30 days"}]}})
    page = (Path(__file__).parents[2] / "docs" / "targets.md").read_text()
    case = {"name": "a", "inputs": {"question": "Returns?"}, "expected": {"answer": "30 days"}}
    (tmp_path / "ecosystem.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "cases.jsonl").write_text(json.dumps(case))
    monkeypatch.setenv("SUPPORT_URL", server.url)
    monkeypatch.setenv("SUPPORT_TOKEN", "token-for-support")
    assert api.run(tmp_path).scorecard.metrics["contains"].median == 1
    assert server.requests[0].json == {"query": "Returns?", "top_k": 4}
    assert server.requests[0].headers["Authorization"] == "Bearer token-for-support"


def test_a_conversation_keeps_its_session_and_cookies_and_shares_them_with_no_other(serve, tmp_path):
    server = serve(lambda request: Response({}, headers={"Set-Cookie": f"chat={request.json['id']}; Path=/"}))
    target = HttpTarget(http={"url": server.url, "body": {"id": "{session}"}})
    with Session(tmp_path) as session:
        send, contexts = target.connect(session), [Context(b"{}", "a", replicate, "") for replicate in (0, 1)]
        for context in contexts:
            context.conversation = OpenConversation()
            send({}, context), send({}, context)
    first, second = (f"chat={context.session}" for context in contexts)
    assert [request.headers["Cookie"] for request in server.requests] == [None, first, None, second]


def test_the_smoke_gate_needs_the_targets_token_and_not_the_judges_key(system, serve, monkeypatch):
    target = {"url": serve(lambda _: {"answer": "yes"}).url, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}
    metrics = [{"scorer": "rubric", "criteria": "Is polite."}]
    folder = system({"http": target}, smoke_set="cases.jsonl", judge={"model": "gpt-4.1-mini"}, metrics=metrics)
    with pytest.raises(BadInput, match="SHOP_TOKEN is not set"):
        api.smoke(folder)
    monkeypatch.setenv("SHOP_TOKEN", "token-for-the-shop")
    assert api.smoke(folder).passed
