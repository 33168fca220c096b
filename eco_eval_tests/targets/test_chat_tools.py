import json
import re

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval_tests.fakes.tool_calls import asking

TOOLS = """
import time

def run(name, arguments, state):
    if name == "fail":
        raise ValueError("out of stock")
    time.sleep(arguments.get("seconds", 0))
    state["total"] = state.get("total", 0) + arguments["n"]
    return state

async def run_async(name, arguments, state):
    return run(name, arguments, state)
"""
SERVING = {"model": "m", "tools": [{"type": "function", "function": {"name": name}} for name in ("add", "fail")]}


def calls_once(*calls):
    return lambda body: "Done" if body["messages"][-1]["role"] == "tool" else asking(*calls)


def results_sent(llm):
    return [message["content"] for message in llm.chats[-1]["messages"] if message["role"] == "tool"]


@pytest.fixture
def with_tools(call, llm):
    def run(inputs=({"question": "Add"},), function="run", chat=None, **settings):
        target = {"chat": {"base_url": llm.base_url, "tools": f"shop:{function}", **(chat or {})}}
        return call(target, inputs, SERVING, {"shop.py": TOOLS}, **settings)

    return run


@pytest.mark.parametrize("function", ["run", "run_async"])
def test_each_trial_starts_from_the_cases_own_state(with_tools, llm, function):
    llm.reply = calls_once(("add", '{"n": 2}'), ("add", '{"n": 3}'))
    trials = with_tools([{"question": "Add", "state": {"total": 10}}], function, replicates=2)
    assert [(trial.output["answer"], trial.output["state"], trial.calls) for trial in trials] == [
        ("Done", {"total": 15}, 2)
    ] * 2
    assert results_sent(llm) == ['{"total":12}', '{"total":15}']


def test_what_goes_wrong_is_told_to_the_model(with_tools, llm):
    llm.reply = calls_once(("fail", "{}"), ("steal", "{}"), ("add", '{"n": '))
    [trial] = with_tools()
    raised, unknown, unreadable = results_sent(llm)
    assert raised == "Error: ValueError: out of stock"
    assert "no tool called steal" in unknown and "not valid JSON" in unreadable
    assert [message.get("is_error") for message in trial.output["messages"][1:4]] == [True] * 3


def test_a_loop_ends_at_max_steps(with_tools, llm):
    llm.reply = lambda _: asking(("add", '{"n": 1}'))
    [trial] = with_tools(chat={"max_steps": 3})
    assert (len(llm.chats), trial.input_tokens, trial.output["answer"], trial.output["stopped"]) == (
        3,
        30,
        "",
        "max_steps",
    )


@pytest.mark.slow
def test_a_tool_that_hangs_times_out(with_tools, llm):
    llm.reply = calls_once(("add", '{"n": 1, "seconds": 5}'))
    assert "timed out after 1 s" in with_tools(timeout=1)[0].error


@pytest.mark.parametrize(
    ("canned", "results"),
    [
        ({"add": [1, 2]}, ["[1,2]", "[1,2]"]),
        (
            [{"name": "add", "arguments": {"n": 2}, "result": "two"}],
            ["Error: add has no result for these arguments", "two"],
        ),
        ([{"name": "add", "error": "down"}], ["Error: down"] * 2),
    ],
)
def test_a_case_may_give_the_results(call, llm, canned, results):
    llm.reply = calls_once(("add", '{"n": 1}'), ("add", '{"n": 2.0, "why": "x"}'))
    call({"chat": llm.base_url}, [{"question": "Add", "tool_results": canned}], SERVING)
    assert results_sent(llm) == results


def test_without_a_function_or_results_the_calls_are_only_recorded(call, llm):
    llm.reply = calls_once(("add", '{"n": 1}'))
    [trial] = call({"chat": llm.base_url}, serving=SERVING)
    assert (len(llm.chats), trial.output["trajectory"]) == (1, ["add"])
    assert json.loads(trial.output["messages"][0]["tool_calls"][0]["function"]["arguments"]) == {"n": 1}


def test_state_and_tool_results_last_through_a_conversation(call, llm):
    llm.reply = calls_once(("add", '{"n": 2}'))
    case = {"name": "c0", "conversation": {"turns": ["Add", "Again"]}, "expected": {"answer": "Done"}}
    target = {"chat": {"base_url": llm.base_url, "tools": "shop:run"}}
    [trial] = call(target, [], SERVING, {"shop.py": TOOLS, "cases.jsonl": [case]})
    assert [turn["output"]["state"] for turn in trial.output["turns"]] == [{"total": 2}, {"total": 4}]
    assert results_sent(llm) == ['{"total":2}', '{"total":4}']


OPENAI_HISTORY = [
    {"role": "user", "content": "Add"},
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"n":1}'}}],
    },
    {"role": "tool", "tool_call_id": "c", "content": "1"},
]
ANTHROPIC_HISTORY = [
    {"role": "user", "content": "Add"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "add", "input": {"n": 1}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "1"}]},
]


@pytest.mark.parametrize("history", [OPENAI_HISTORY, ANTHROPIC_HISTORY])
def test_a_history_with_a_tool_call_is_sent(call, llm, history):
    llm.reply = lambda _: "yes"
    call({"chat": llm.base_url}, [{"question": "And?", "history": history}], {"model": "m"})
    assert llm.chats[0]["messages"] == [*OPENAI_HISTORY, {"role": "user", "content": "And?"}]


@pytest.mark.parametrize(
    ("inputs", "fault"),
    [
        ({"history": OPENAI_HISTORY[:2]}, "calls add, and has no result"),
        ({"history": OPENAI_HISTORY[2:]}, "result without its call"),
        ({"tool_results": {"ad": 1}}, "Did you mean add"),
        ({"tool_results": [{"name": "add", "reslt": 1}]}, "tool_results cannot be read"),
    ],
)
def test_check_finds_what_could_not_be_sent(system, llm, inputs, fault):
    with pytest.raises(BadInput, match=fault):
        api.check(system({"chat": llm.base_url}, [{"question": "Hi"} | inputs], SERVING))


@pytest.mark.parametrize(
    "syntax",
    [
        "{{ text | trim }}",
        "{% for line in text %}",
        "{{#each text}}",
        '{{ inputs["text"] }}',
        "{ text }",
        "{text!r}",
        "{text:>10}",
        "{text[0]}",
        "{{.text}}",
        "{{- text -}}",
        "{user name}",
        "$text",
        "%(text)s",
        "<<text>>",
    ],
)
def test_template_syntax_that_is_not_filled_in_is_refused(system, llm, syntax):
    inputs = {"question": "Hi", "text": "A", "user name": "B"}
    with pytest.raises(BadInput, match=re.escape(syntax)):
        api.check(system({"chat": llm.base_url}, [inputs], {"model": "m", "prompt": f"Sum up {syntax}. {{question}}"}))


def test_text_that_only_looks_like_a_template_is_sent(call, llm):
    llm.reply, text = lambda _: "yes", '{"text": 1} {text: string} {yes|no} {{"a": 1}} $5 $HOME <text> { question } '
    call(
        {"chat": llm.base_url},
        [{"question": "Hi", "text": "A"}],
        {"model": "m", "prompt": text + r"\{% if %} {question}"},
    )
    assert llm.chats[0]["messages"][0]["content"] == text + "{% if %} Hi"
