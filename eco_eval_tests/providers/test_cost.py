"""1,000 tokens in, 600 of them cached, and 20 out. For gpt-4.1-mini the list has 0.4, 0.1 and 1.6 a million."""

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.providers.billing import Tokens, bill, bill_output, read_tokens
from eco_eval.providers.session import Meter
from eco_eval.reports.scorecard import facts
from eco_eval.spec.models import ModelConfig
from eco_eval_tests.fakes.server import Response
from eco_eval_tests.toy import evaluated

MINI, AT_LIST = "gpt-4.1-mini-2025-04-14", (400 * 0.4 + 600 * 0.1 + 20 * 1.6) / 1e6
OPENAI = {"prompt_tokens": 1000, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 600}}
LANGCHAIN = {"input_tokens": 1000, "output_tokens": 20, "input_token_details": {"cache_read": 600}}
BEDROCK = {"inputTokens": 400, "cacheReadInputTokens": 600, "outputTokens": 20, "totalTokens": 1020}
SAID = {"type": "ai", "content": "yes", "usage_metadata": LANGCHAIN, "response_metadata": {"model_name": MINI}}


@pytest.mark.parametrize(
    "usage",
    [
        OPENAI,
        LANGCHAIN,
        BEDROCK,
        OPENAI | {"cache_read_input_tokens": 600},
        {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 600, "completion_tokens": 5, "total_tokens": 1020},
        {"input_tokens": 400, "cache_read_input_tokens": 600, "output_tokens": 20, "cache_creation": {"a": 1}},
        {"input_tokens": 1000, "cache_read_tokens": 600, "output_tokens": 20, "details": {"input_tokens": 400}},
        {"promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 5, "thoughtsTokenCount": 15},
        {"inputTokens": 1000, "inputTokenDetails": {"cacheReadTokens": 600}, "outputTokens": 20},
    ],
)
def test_every_spelling_gives_the_same_tokens(usage):
    tokens = read_tokens(usage)
    assert (tokens.input, tokens.cached, tokens.output) == (1000, 600, 20)


@pytest.mark.parametrize(
    "output",
    [
        {"messages": [{"type": "human", "content": "?"}, SAID, SAID]},
        {"messages": [{"type": "ai", "data": SAID}, {"lc": 1, "kwargs": SAID}]},
        {"messages": [{"kind": "response", "usage": OPENAI, "model_name": MINI, "provider_name": "openai"}] * 2},
        {"messages": [SAID, SAID], "usage": {"input_tokens": 2000, "output_tokens": 40}},
        {"usage": [OPENAI | {"model": "openai:gpt-4.1-mini"}, OPENAI | {"model": "openai/gpt-4.1-mini"}]},
        {"usage": {MINI: LANGCHAIN, "gpt-4.1-mini": LANGCHAIN}},
    ],
)
def test_an_applications_calls_are_priced_from_its_output(output):
    used = bill_output(output, {})
    assert (used.calls, used.input_tokens, used.cached_tokens) == (2, 2000, 1200)
    assert used.known_cost == pytest.approx(2 * AT_LIST)


@pytest.mark.parametrize(
    ("output", "serving", "cost"),
    [
        ({"usage": OPENAI}, {"model": MINI}, AT_LIST),
        ({"usage": OPENAI}, {"model": MINI, "price": 9.99}, AT_LIST),
        ({"messages": [SAID]}, {"price": {"input": 1000, "cached_input": 0}}, 0.4),
        ({"messages": [SAID], "usage": {"cost": 0}}, {"price": {"input": 1000}}, 0),
        ({"usage": OPENAI}, {}, None),
        ({"messages": [SAID, SAID | {"usage_metadata": None}]}, {}, None),
        ({"messages": [SAID, {"type": "ai", "content": "Goodbye."}]}, {}, AT_LIST),
        ({"usage": {"latency": 1}}, {"model": MINI, "price": {"input": 1}}, None),
        ({"usage": {"input_tokens": "many", "cost": -1}}, {"model": MINI}, None),
        ({"messages": [SAID, SAID | {"response_metadata": {"model_name": "our-own"}}]}, {"model": MINI}, None),
    ],
)
def test_which_price_wins_and_that_unknown_is_not_zero(output, serving, cost):
    assert bill_output(output, serving).known_cost == pytest.approx(cost)


def test_many_short_calls_do_not_get_the_price_of_a_long_one():
    def cost(tokens, calls):
        return bill(Tokens(tokens, calls=calls, model="gemini-1.5-pro"), None).cost

    assert cost(300_001, 7) == pytest.approx(300.001 * cost(1000, 1)) and cost(300_001, 1) > 1.5 * cost(300_001, 7)


@pytest.mark.parametrize(
    ("settings", "source"),
    [
        ({"model": "openai/gpt-oss-120b", "base_url": "https://api.groq.com/openai/v1"}, "groq/openai/gpt-oss-120b"),
        ({"model": "us.amazon.nova-pro-v1:0", "provider": "bedrock"}, "aws/"),
        ({"model": "text-embedding-3-small"}, "openai/"),
        ({"model": "claude-opus-4-6", "base_url": "http://localhost:4000"}, "anthropic/"),
        ({"model": "deepseek-r1:8b", "base_url": "http://localhost:11434/v1"}, "unknown"),
        ({"model": "gpt-oss-20b", "base_url": "http://localhost:8000/v1"}, "unknown"),
    ],
)
def test_the_list_price_is_that_of_whoever_serves_the_model(settings, source):
    (found,) = bill(Tokens(1000), None, ModelConfig(**settings)).prices
    assert source in found


@pytest.mark.parametrize(
    ("settings", "reported", "cost"),
    [({}, {}, AT_LIST), ({}, {"cost": 0.5}, 0.5), ({"price": {"input": 1000}}, {"cost": 0.5}, 1)],
)
def test_a_models_cost_needs_no_price_under_a_budget(llm, chat, session, settings, reported, cost):
    session.meter = Meter(max_cost=1)
    model = chat(model="gpt-4.1-mini", **settings)
    llm.reply = lambda _: Response({"choices": [{"message": {"content": "ok"}}], "usage": OPENAI | reported})
    model.complete([{"role": "user", "content": "Hi"}])
    assert session.meter.spent == pytest.approx(cost)


@pytest.fixture
def agent(lay_out):
    """Like a LangGraph agent with a memory, it returns every message of the conversation so far."""

    def write(model=MINI, turns=1, **settings):
        app = f"""
def answer(inputs):
    asked = [message["content"] for message in inputs.get("history", []) if message["role"] == "user"]
    said = {SAID | {"response_metadata": {"model_name": model}}!r}
    pairs = [({{"type": "human", "content": text}}, said | {{"id": text}}) for text in [*asked, inputs["question"]]]
    return {{"messages": [message for pair in pairs for message in pair]}}
"""
        talk = {"conversation": {"turns": list("abc"[:turns])}} if turns > 1 else {"inputs": {"question": "a"}}
        cases = [{"name": f"c{n}", "expected": {"answer": "yes"}, **talk} for n in range(10)]
        evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": [{"scorer": "contains"}], **settings}
        config = {"name": "agent", "target": {"python": "app:answer"}, "evaluation": evaluation}
        return lay_out(config, {"app.py": app, "cases.jsonl": cases})

    return write


@pytest.mark.slow
@pytest.mark.parametrize("turns", [1, 3])
def test_a_ceiling_holds_for_an_agent_as_it_is(agent, turns):
    assert not evaluated(agent(turns=turns, thresholds={"cost": 0.9 * turns * AT_LIST})).gate.allow_deploy
    result = evaluated(agent(turns=turns, thresholds={"cost": 1.1 * turns * AT_LIST}))
    assert result.gate.allow_deploy and result.scorecard.resources["cost"].median == pytest.approx(
        turns * AT_LIST, 0.01
    )
    assert "at the list price in genai-prices" in " ".join(facts(result.scorecard))


@pytest.mark.slow
def test_a_budget_stops_an_agent_as_it_is(agent):
    gate = api.run(agent(max_cost=3 * AT_LIST, concurrency=1)).gate
    assert gate.exit_code == 3 and "max_cost" in gate.reasons[0]


@pytest.mark.slow
def test_tokens_without_a_price_pass_no_ceiling_and_no_budget(agent):
    with pytest.raises(BadInput, match="have no price"):
        evaluated(agent("our-own", max_cost=1))
    result = evaluated(agent("our-own", thresholds={"cost": 1}))
    assert not result.gate.allow_deploy and "cost unknown" in " ".join(facts(result.scorecard))


@pytest.mark.slow
def test_recorded_outputs_are_priced_and_spend_none_of_the_budget(lay_out):
    cases = [{"name": f"c{n}", "inputs": {"question": "a"}, "expected": {"answer": "yes"}} for n in range(40)]
    rows = [{"name": case["name"], "answer": "yes", "usage": OPENAI | {"model": MINI}} for case in cases]
    evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": [{"scorer": "contains"}]}
    config = {"name": "a", "target": {"recorded": "out.jsonl"}, "evaluation": evaluation | {"max_cost": AT_LIST}}
    result = evaluated(lay_out(config, {"cases.jsonl": cases, "out.jsonl": rows}))
    assert result.gate.allow_deploy and result.scorecard.usage["target"].cost == pytest.approx(40 * AT_LIST)
