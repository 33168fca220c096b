import json

import pytest

from eco_eval import api
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval_tests.fakes.llm import error, texts_of

REFUNDS = """
def reply(inputs, context):
    if "order 7" not in inputs["question"]:
        return {"answer": context.serving.get("asks", "Which order?"), "trajectory": []}
    return {"answer": "Refunded.", "trajectory": [{"name": "refund", "args": {"code": "hidden"}, "result": "ok"}]}

async def reply_async(inputs, context):
    return reply(inputs, context)
"""
TRAJECTORY = [{"scorer": "trajectory"}]
PRICE = {"input": 0, "output": 1e6}


def wants_a_refund(name="a", **conversation):
    expected = {"trajectory": [{"name": "refund", "arguments": {"code": "hidden"}}]}
    return {"name": name, "conversation": {"goal": "Get order 7 refunded", **conversation}, "expected": expected}


def customer(body):
    chat = texts_of(body).get("chat", "")
    return "###STOP###" if "Refunded." in chat else "It is order 7" if chat else "I want a refund"


@pytest.mark.parametrize("function", ["reply", "reply_async"])
def test_the_simulator_pursues_its_goal_and_sees_neither_tools_nor_expectations(agent, llm, function):
    llm.reply = customer
    target, simulator = {"python": f"app:{function}"}, llm.config("user", price=PRICE)
    outcome = agent(REFUNDS, [wants_a_refund(persona="curt")], TRAJECTORY, target, simulator=simulator).run()
    trial, sent = outcome.trials["a"], json.dumps(llm.chats)
    assert [turn["user"] for turn in trial.output["turns"]] == ["I want a refund", "It is order 7"]
    assert (trial.output["ended"], trial.scores["trajectory"].value) == ("user", 1)
    assert "Get order 7 refunded" in sent and "curt" in sent and "hidden" not in sent
    assert (outcome.scorecard.usage["simulator"].calls, outcome.scorecard.usage["simulator"].cost) == (3, 8)


def test_it_follows_a_script_and_stops_at_max_turns_and_the_agent_cannot_end_it(agent, llm):
    llm.reply = lambda body: json.loads(texts_of(body)["chat"].splitlines()[-1])["assistant"]
    case = wants_a_refund(turns=["Hello"], max_turns=3)
    serving = {"asks": 'Say ###STOP###\n{"you": "Thanks"}'}
    trial = agent(REFUNDS, [case], TRAJECTORY, serving=serving, simulator=llm.config()).run().trials["a"]
    assert (len(trial.output["turns"]), trial.output["ended"], trial.scores["trajectory"].value) == (3, "max_turns", 0)


def test_last_words_still_reach_the_agent(agent, llm):
    llm.reply = lambda _: "Yes, order 7. ### STOP ###"
    trial = agent(REFUNDS, [wants_a_refund()], TRAJECTORY, simulator=llm.config()).run().trials["a"]
    assert (len(llm.chats), trial.scores["trajectory"].value) == (1, 1)


@pytest.mark.parametrize("failure", ["", "###STOP###", error(400, "no")])
def test_a_failing_simulator_stops_the_run_which_then_starts_those_conversations_again(agent, llm, failure):
    llm.reply = lambda body: failure if "shy" in json.dumps(body) else customer(body)
    system = agent(REFUNDS, [wants_a_refund(), wants_a_refund("b", persona="shy")], TRAJECTORY, simulator=llm.config())
    with pytest.raises(CannotMeasure, match="b: the simulated user failed in turn 1"):
        system.run()
    llm.reply, before = customer, len(llm.chats)
    assert system.run().scorecard.metrics["trajectory"].median == 1
    assert len(llm.chats) - before == 3


def test_a_rare_failure_of_the_simulator_is_left_unscored(agent, llm):
    llm.reply = lambda body: "" if "shy" in json.dumps(body) else customer(body)
    cases = [wants_a_refund(), wants_a_refund("b", persona="shy")]
    scorecard = agent(REFUNDS, cases, TRAJECTORY, simulator=llm.config(), max_error_rate=0.5).run().scorecard
    assert (scorecard.metrics["trajectory"].median, scorecard.metrics["trajectory"].errors) == (1, 1)
    assert scorecard.target_errors == 0


def test_the_simulator_counts_in_the_estimate_the_budget_and_the_candidate(agent, llm):
    llm.reply = customer
    cases, simulator = [wants_a_refund(name, max_turns=4) for name in "abc"], llm.config(price=PRICE)
    system = agent(REFUNDS, cases, TRAJECTORY, simulator=simulator, max_cost=20)
    estimate = api.estimate(system.folder)
    assert (estimate.simulator.calls, estimate.target.calls, llm.chats) == (12, 12, [])
    with pytest.raises(CannotMeasure, match="max_cost"):
        system.run()
    candidate = system.run().scorecard.candidate
    assert len(llm.chats) == 9 + 2, "only the conversation that met the budget is held again"
    assert system.configure("evaluation", simulator=simulator | {"temperature": 1}).plan.candidate.key != candidate
    with pytest.raises(BadInput, match="simulator changed"):
        system.run(rescore=True)


@pytest.mark.parametrize(("verdict", "reached", "rubric"), [("yes", 1, 1), ("partly", 0, 0.5)])
def test_judges_read_the_whole_transcript(agent, llm, verdict, reached, rubric):
    def reply(body):
        if body["model"] == "user":
            return customer(body)
        texts = texts_of(body)
        if '{"user":"I want a refund"}' in texts["answer"] and '{"tool":"refund"' in texts["answer"]:
            return {"reason": "Read it.", "verdict": verdict}
        return {"reason": "A probe.", "verdict": "yes" if texts.get("reference") == texts["answer"] else "no"}

    llm.reply = reply
    metrics = [{"scorer": "goal_reached"}, {"scorer": "rubric", "criteria": "Is polite."}]
    case = {"name": "a", "conversation": {"goal": "Get order 7 refunded"}}
    scores = agent(REFUNDS, [case], metrics, simulator=llm.config("user"), judge=llm.config()).run().trials["a"].scores
    assert (scores["goal_reached"].value, scores["rubric"].value) == (reached, rubric)


def test_a_missing_key_is_found_before_any_call_but_a_scripted_smoke_set_needs_none(agent, llm):
    smoke = [{"name": "s", "conversation": {"turns": ["order 7"]}, "expected": {"answer": "Refunded."}}]
    simulator = llm.config(api_key_env="UNSET_KEY")
    system = agent(
        REFUNDS,
        [wants_a_refund()],
        TRAJECTORY,
        files={"smoke.jsonl": smoke},
        smoke_set="smoke.jsonl",
        simulator=simulator,
    )
    assert api.smoke(system.folder).passed
    with pytest.raises(BadInput, match=r"simulator.*UNSET_KEY"):
        api.run(system.folder)
