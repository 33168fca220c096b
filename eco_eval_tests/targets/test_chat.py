import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.reports.scorecard import estimate_blocks

HISTORY = [{"role": "user", "content": "I am in Spain."}, {"role": "assistant", "content": "Noted."}]


@pytest.mark.parametrize(
    ("serving", "inputs", "messages"),
    [
        ({}, {"text": "Hi"}, [("user", "Hi")]),
        ({}, {"messages": HISTORY[:1]}, [("user", "I am in Spain.")]),
        (
            {"prompt": 'Reply as {"a": 1}.'},
            {"question": "Fees?", "history": HISTORY},
            [("system", 'Reply as {"a": 1}.'), ("user", "I am in Spain."), ("assistant", "Noted."), ("user", "Fees?")],
        ),
        (
            {"system": "Be {serving.tone}.", "tone": "brief", "prompt": "{contexts}\n${price}: {{question}}"},
            {"question": "{contexts} ${HOME}", "contexts": ["a", "b"], "price": 5},
            [("system", "Be brief."), ("user", "a\n\nb\n$5: {contexts} ${HOME}")],
        ),
    ],
)
def test_the_conversation_comes_from_serving_and_the_case(call, llm, serving, inputs, messages):
    llm.reply = lambda _: "yes"
    call({"chat": llm.base_url}, [inputs], {"model": "small", "temperature": 0.7, "top_p": 0.9, **serving})
    sent = [{"role": role, "content": content} for role, content in messages]
    assert llm.chats == [{"model": "small", "temperature": 0.7, "top_p": 0.9, "messages": sent}]


def test_the_model_that_replied_and_its_cost_are_recorded(call, llm):
    llm.reply, llm.revision = lambda _: "<think>hm</think> yes", "small-2027"
    target = {"chat": {"base_url": llm.base_url, "price": {"input": 1e6, "output": 2e6}}}
    (output,) = call(target, [{"question": "x" * 40}], {"model": "small"})
    assert (output.output["answer"], output.model, output.input_tokens, output.cost) == ("yes", "small-2027", 10, 20)
    assert call({"chat": llm.base_url}, serving={"model": "small"})[0].cost is None


def test_a_dry_run_prices_the_prompts_and_calls_nothing(system, llm):
    serving = {"model": "small", "max_tokens": 5, "price": {"input": 1e6, "output": 2e6}}
    folder = system({"chat": llm.base_url}, [{"question": "x" * 40}] * 300, serving, replicates=2)
    estimate = api.estimate(folder)
    assert (estimate.target.calls, estimate.judge.calls, estimate.cost, llm.requests) == (600, 0, 600 * 20, [])
    assert "Estimated cost: 12,000" in [str(part) for part in estimate_blocks(estimate)]
    assert api.estimate(folder, rescore=True).cost == 0


def test_a_json_reply_gives_fields_but_not_its_own_sources(call, llm):
    llm.reply = lambda _: '```json\n{"decision": "approve", "contexts": ["invented"], "build": "b"}\n```'
    output = call({"chat": llm.base_url}, serving={"model": "small"})[0].output
    assert output["decision"] == "approve" and not {"contexts", "build"} & set(output)


@pytest.mark.parametrize(
    ("serving", "inputs", "fault"),
    [
        ({}, {"question": "a"}, "ecosystem.yaml:4: serving: a chat target needs a model"),
        ({"model": "m", "temperature": "hot"}, {"question": "a"}, "serving: temperature"),
        ({"model": "m", "prompt": "{topic}"}, {"question": "a"}, "no value for the template's {topic}"),
        ({"model": "m"}, {"a": 1, "b": 2}, "has no inputs.question"),
        ({"model": "m"}, {"question": "a", "history": ["Hi"]}, "inputs.history should be a list like"),
    ],
)
def test_check_names_the_fault(system, llm, serving, inputs, fault):
    with pytest.raises(BadInput, match=fault):
        api.check(system({"chat": llm.base_url}, [inputs], serving))
