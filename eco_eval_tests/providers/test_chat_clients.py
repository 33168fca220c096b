import os
import socketserver
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from eco_eval.errors import BadInput, CallFailed, CannotMeasure
from eco_eval.providers.embeddings import open_embedder
from eco_eval.providers.session import Meter
from eco_eval.spec.models import ModelConfig
from eco_eval_tests.fakes.llm import error
from eco_eval_tests.fakes.server import Response

HELLO = [{"role": "user", "content": "Hello"}]


def at_once(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: work(), range(count)))


def test_refused_settings_are_dropped_remembered_and_noted(llm, chat, session):
    model = chat(temperature=0, max_tokens=50, parameters={"top_p": 1})
    refused = ("temperature", "top_p", "max_tokens", "response_format")
    llm.reply = lambda body: next((error(400, f"Unsupported: '{name}'") for name in refused if name in body), "ok")
    assert [model.complete(HELLO, schema={"type": "object"}).text for _ in range(2)] == ["ok", "ok"]
    assert llm.chats[4:] == [{"model": "fake-judge", "messages": HELLO, "max_completion_tokens": 50}] * 2
    assert "fake-judge refused temperature, so it was left out." in session.meter.usage["judge"].notes


@pytest.mark.parametrize("status", [400, 422, 500])
def test_a_refused_schema_is_all_that_is_dropped(llm, chat, status):
    model, complaint = chat(temperature=0, max_tokens=50), "No response_format here, only temperature and max_tokens."
    llm.reply = lambda body: error(status, complaint) if "response_format" in body else "ok"
    assert model.complete(HELLO, schema={"type": "object"}).text == "ok"
    assert llm.chats[1:] == [{"model": "fake-judge", "messages": HELLO, "temperature": 0, "max_tokens": 50}]


def test_one_refused_prompt_costs_no_setting(llm, chat):
    model = chat()
    llm.reply = lambda _: error(400, "content filter")
    with pytest.raises(CallFailed, match="content filter"):
        model.complete(HELLO, schema={"type": "object"})
    llm.reply = lambda _: "ok"
    model.complete(HELLO, schema={"type": "object"})
    assert "response_format" in llm.chats[-1]


@pytest.mark.parametrize(
    ("complaint", "failures"),
    [
        ({"code": "json_validate_failed", "failed_generation": "Store only at room temperature. json_schema"}, 1),
        ({"code": "json_validate_failed", "failed_generation": "Store at room temperature."}, 2),
        ({"message": "Could not finish: 'keep it at room temperature'"}, 1),
    ],
)
def test_one_failed_generation_costs_later_calls_no_setting(llm, chat, session, complaint, failures):
    model = chat(temperature=0)
    llm.reply = lambda _: Response({"error": complaint}, 400) if len(llm.chats) <= failures else "ok"
    assert [model.complete(HELLO, schema={"type": "object"}).text for _ in range(2)] == ["ok", "ok"]
    assert all(body["temperature"] == 0 for body in llm.chats) and llm.chats[0] == llm.chats[1] == llm.chats[-1]
    assert not session.meter.usage["judge"].notes


def test_a_schema_that_is_refused_in_unknown_words_is_given_up_once(llm, chat):
    model, llm.reply = chat(), lambda body: error(400, "Bad grammar") if "response_format" in body else "ok"
    assert [model.complete(HELLO, schema={"type": "object"}).text for _ in range(2)] == ["ok", "ok"]
    assert ["response_format" in body for body in llm.chats] == [True, True, False, False]


def completion(finish_reason="stop", **usage):
    return Response({"choices": [{"message": {"content": ""}, "finish_reason": finish_reason}], "usage": usage})


def test_thinking_that_only_the_total_counts_is_billed_as_output(llm, chat):
    model, llm.reply = chat(), lambda _: completion(prompt_tokens=20, completion_tokens=424, total_tokens=1016)
    assert model.complete(HELLO).usage.output_tokens == 996


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (completion("content_filter"), "content filter"),
        (Response({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}), "content filter"),
        (completion("error"), "the model failed"),
        (error(429, "Request too large for gpt-4.1 on tokens per min (TPM): Limit 30000"), "too large"),
    ],
)
def test_what_another_try_cannot_mend_is_that_calls_error(llm, chat, reply, why):
    model, llm.reply = chat(), lambda _: reply
    with pytest.raises(CallFailed, match=why):
        model.complete(HELLO)
    assert len(llm.chats) == 1


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_an_azure_address_keeps_its_query(llm, chat, monkeypatch, ending):
    monkeypatch.setenv("AZURE_KEY", "key-for-azure")
    llm.handler = lambda _: completion()
    chat(base_url=f"{llm.url}/openai/deployments/a{ending}?api-version=2024-10-21", api_key_env="AZURE_KEY").complete(
        HELLO
    )
    assert llm.requests[0].path == "/openai/deployments/a/chat/completions?api-version=2024-10-21"
    assert llm.requests[0].headers["api-key"] == "key-for-azure"


def test_concurrency_falls_for_a_server_that_takes_one_call_at_a_time(llm, chat, session):
    session.timeout, alone = 1, threading.Lock()
    model = chat()

    def slowly(_):
        with alone:
            return time.sleep(0.1) or "ok"

    llm.reply = slowly
    assert at_once(30, lambda: model.complete(HELLO).text) == ["ok"] * 30
    assert model.pacer.slots.limit < 10


def test_retry_after_is_obeyed(llm, chat):
    model, times = chat(), []
    llm.reply = lambda _: times.append(time.monotonic()) or ("ok" if times[2:] else error(429, **{"Retry-After": "1"}))
    assert model.complete(HELLO).text == "ok"
    assert times[1] - times[0] >= 1 and times[2] - times[1] >= 1
    assert model.pacer.slots.limit < 16


def test_requests_per_minute_spaces_the_calls(chat):
    model, started = chat(requests_per_minute=1200), time.monotonic()
    at_once(7, lambda: model.complete(HELLO))
    assert time.monotonic() - started >= 0.3


@pytest.mark.parametrize(("reply", "tries"), [(error(500), 4), (Response(b"<html>"), 4)])
def test_retries_are_bounded(llm, chat, reply, tries):
    model, llm.reply = chat(), lambda _: reply
    with pytest.raises(CallFailed, match=f"tried {tries} times"):
        model.complete(HELLO)
    assert len(llm.chats) == tries


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (error(401), "Check the key"),
        (error(404), "Check the model's name"),
        (error(429, "insufficient_quota"), "credit"),
        (error(400, "Your credit balance is too low to access the Anthropic API."), "account's credit"),
        (error(429, **{"Retry-After": "3600"}), "wait of 3600 s"),
    ],
)
def test_a_refusal_of_every_call_is_sent_once(llm, chat, reply, advice):
    model, llm.reply = chat(), lambda _: reply
    for _ in range(2):
        with pytest.raises(CannotMeasure, match=advice):
            model.complete(HELLO)
    assert len(llm.chats) == 1


def test_openais_key_goes_only_where_it_belongs(llm, chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("GROQ_API_KEY", "gsk-for-groq")
    chat().complete(HELLO)
    chat(api_key_env="GROQ_API_KEY").complete(HELLO)
    monkeypatch.setenv("OPENAI_BASE_URL", llm.base_url)
    chat(base_url=None).complete(HELLO)
    keys = [request.headers["Authorization"] for request in llm.requests]
    assert keys == [None, "Bearer gsk-for-groq", "Bearer sk-for-openai"]
    assert "org-private" not in str(llm.requests[0].headers)


@pytest.mark.parametrize("key", ["sk-pasted\u200b", "sk-in-two\nlines"])
def test_a_key_that_cannot_be_sent_is_refused_by_its_variable(chat, monkeypatch, key):
    monkeypatch.setenv("GROQ_API_KEY", key)
    with pytest.raises(BadInput, match="GROQ_API_KEY holds"):
        chat(api_key_env="GROQ_API_KEY")


def test_a_budget_needs_a_price(chat, session):
    session.meter = Meter(max_cost=1)
    with pytest.raises(BadInput, match="has no price"):
        chat()


def test_calls_go_through_a_socks_proxy(llm, chat, monkeypatch):
    class Socks(socketserver.BaseRequestHandler):
        def handle(self):
            for reply in (b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6)):
                self.request.recv(1024)
                self.request.sendall(reply)
            used.set()
            llm.finish_request(self.request, self.client_address)

    used = threading.Event()
    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        assert chat().complete(HELLO).text == "ok" and used.is_set()


@pytest.mark.slow
def test_commands_that_call_no_model_import_no_sdk(lay_out, llm):
    judge = llm.config(provider="anthropic")
    evaluation = {"golden_set": "cases.jsonl", "judge": judge, "metrics": [{"scorer": "correctness"}]}
    config = {"name": "a", "target": {"chat": llm.config()}, "evaluation": evaluation}
    folder = lay_out(config, {"cases.jsonl": [{"name": "a", "inputs": {"question": "?"}, "expected": {"answer": "b"}}]})
    code = "import sys; from eco_eval import api; api.check('.'); api.estimate('.'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=True)
    assert not {"pydantic_ai", "openai", "anthropic"} & set(done.stdout.split())


def test_remote_embeddings_are_unit_vectors_and_never_zero(llm, session):
    embedder = open_embedder(ModelConfig(**llm.config()), session)
    vectors = embedder.embed([f"word{n} word{n}" for n in range(40)])
    assert (vectors**2).sum(axis=1).tolist() == [1] * 40 and len(llm.requests) == 2
    with pytest.raises(CallFailed, match="zero"):
        embedder.embed(["..."])
