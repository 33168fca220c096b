"""A chat target is measured with exactly its `serving`, or not at all."""

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval_tests.fakes.llm import error
from eco_eval_tests.fakes.server import Response
from eco_eval_tests.fakes.tool_calls import asking
from eco_eval_tests.fakes.vendors import SIGNATURE, FakeVendor
from eco_eval_tests.toy import evaluated

TOOLS = [{"type": "function", "function": {"name": "refund"}}]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("max_tokens", "Could not finish the message because max_tokens or model output limit was reached."),
        ("temperature", "Unsupported value: 'temperature' does not support 1 with this model."),
        ("top_p", "Unsupported parameter: 'top_p'"),
    ],
)
def test_a_refused_setting_is_never_left_out(system, llm, name, complaint):
    llm.reply = lambda body: error(400, complaint) if name in body else "yes"
    result = evaluated(system({"chat": llm.base_url}, serving={"model": "m", name: 1}))
    assert not result.gate.allow_deploy and llm.chats and all(name in body for body in llm.chats)


def test_further_fields_in_serving_are_sent(call, llm):
    serving = {"model": "m", "parameters": {"min_p": 0.1}, "verbosity": "low", "system": "Be {serving.verbosity}."}
    [trial] = call({"chat": llm.base_url, "unsent": ["owner"]}, serving=serving | {"owner": "Ann"})
    assert (trial.error, llm.chats[-1]["min_p"]) == (None, 0.1)


@pytest.mark.parametrize(
    ("key", "advice"),
    [("temprature", "mean temperature"), ("maxTokens", "mean max_tokens"), ("mirostat", "serving.parameters")],
)
def test_a_setting_that_would_not_be_sent_is_refused(system, llm, key, advice):
    with pytest.raises(BadInput, match=advice):
        api.check(system({"chat": llm.base_url}, serving={"model": "m", key: 1}))


def test_a_second_system_prompt_is_not_dropped_in_silence(system, llm):
    with pytest.raises(BadInput, match="system_prompt would not be sent"):
        api.check(system({"chat": llm.base_url}, serving={"model": "m", "system": "A", "system_prompt": "B"}))


def test_a_compatible_server_gets_media_as_it_was_written(call, llm):
    content = [
        {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "flac"}},
        {"type": "image_url", "image_url": "data:image/png;base64,AAAA"},
    ]
    messages, llm.reply = [{"role": "user", "content": content}], lambda _: "yes"
    [trial] = call({"chat": llm.base_url}, [{"messages": messages}], {"model": "m"})
    assert (trial.error, llm.chats[-1]["messages"]) == (None, messages)


def test_the_same_limit_may_go_under_its_newer_name(call, llm):
    complaint = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    llm.reply = lambda body: error(400, complaint) if "max_tokens" in body else "yes"
    [trial] = call({"chat": llm.base_url}, serving={"model": "m", "max_tokens": 9})
    assert (trial.error, llm.chats[-1]["max_completion_tokens"]) == (None, 9) and "max_completion_tokens" in call.notes


def reading(tokens):
    return Response({"choices": [{"message": {"content": "yes"}}], "usage": {"prompt_tokens": tokens}})


@pytest.mark.parametrize(
    ("serving", "obeys", "ignores", "fault"),
    [
        ({"max_tokens": 10}, "word " * 8, "word " * 80, "ignored max_tokens"),
        ({"stop": "END"}, "yes", "yes END more", "ignored stop"),
        ({"tools": TOOLS, "tool_choice": "required"}, asking(("refund", "{}")), "yes", "ignored tool_choice"),
        ({"tools": TOOLS, "tool_choice": "none"}, "yes", asking(("refund", "{}")), "ignored tool_choice"),
        ({"system": "word      ------ " * 5000}, reading(5001), reading(4096), "read only 4096 tokens"),
    ],
    ids=["max_tokens", "stop", "required", "none", "window"],
)
def test_a_reply_that_shows_that_a_setting_was_ignored_is_an_error(call, llm, serving, obeys, ignores, fault):
    llm.reply = lambda body: obeys if body["messages"][-1]["content"] == "a" else ignores
    good, bad = call({"chat": llm.base_url}, [{"question": "a"}, {"question": "b"}], {"model": "m", **serving})
    assert good.error is None and fault in bad.error


def test_check_knows_what_anthropics_compatible_endpoint_ignores(system):
    with pytest.raises(BadInput, match="ignores seed"):
        api.check(system({"chat": "https://api.anthropic.com/v1"}, serving={"model": "m", "seed": 1}))


@pytest.mark.slow
def test_a_setting_that_cannot_be_sent_stops_the_run(system):
    with FakeVendor() as vendor:
        gate = api.run(system({"chat": vendor.config("anthropic")}, serving={"seed": 1})).gate
    assert (gate.exit_code, vendor.requests) == (3, []) and "does not take this seed" in gate.reasons[0]


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["anthropic", "google"])
def test_reasoning_lasts_through_a_conversation(call, provider):
    inputs = {"tool_results": {"refund": "done"}}
    case = {"name": "c0", "inputs": inputs, "conversation": {"turns": ["A", "B", "C"]}, "expected": {"answer": "ok"}}
    with FakeVendor() as vendor:
        vendor.calls = lambda _: [{}] if len(vendor.asked) in (1, 3) else []
        [trial] = call({"chat": vendor.config(provider)}, [], {"tools": TOOLS}, {"cases.jsonl": [case]})
    signed = 2 if provider == "google" else 4
    assert trial.error is None and vendor.asked[-1].content.decode().count(SIGNATURE) == signed


def test_a_call_in_openais_older_shape_is_not_lost(call, llm):
    message = {"content": None, "function_call": {"name": "refund", "arguments": "{}"}}
    llm.reply = lambda _: Response({"choices": [{"message": message}]})
    [trial] = call({"chat": llm.base_url}, serving={"model": "m", "parameters": {"functions": [{"name": "refund"}]}})
    assert trial.output["trajectory"] == ["refund"]
