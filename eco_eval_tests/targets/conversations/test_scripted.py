import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.transcript.output import taken_turns

REMEMBERS = """
import asyncio, os, time

def reply(inputs, context):
    said = [message["content"] for message in inputs["history"] if message["role"] == "user"]
    question = inputs["question"]
    if question == "crash" and not os.path.exists(context.serving.get("mended", "")):
        raise KeyError("boom")
    time.sleep(float(question) if question[0].isdigit() else 0)
    answer = said[0].split()[-1] if question == "Who am I?" else "OK"
    return {"answer": answer, "session": context.session, "usage": {"cost": 1, "input_tokens": 2}}

async def reply_async(inputs, context):
    await asyncio.sleep(float(inputs["question"]))
    return {"answer": "OK"}
"""
CALLS_TOOLS = """
def reply(inputs, context):
    call = {"id": "c", "type": "function", "function": {"name": inputs["question"], "arguments": "{}"}}
    new = [
        {"role": "user", "content": context.serving["prefix"] + inputs["question"]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
        {"role": "assistant", "content": "Done"},
    ]
    return {"messages": inputs["history"] + new if context.serving["whole"] else new}
"""
CONTAINS = [{"scorer": "contains"}]


def scripted(name, *turns, **expected):
    turns = [{"user": turn[0], "expected": turn[1]} if isinstance(turn, tuple) else turn for turn in turns]
    return {"name": name, "conversation": {"turns": turns}, "expected": expected}


def test_each_turn_is_told_the_history_and_is_scored_and_a_session_is_one_conversations(agent):
    cases = [
        scripted("right", "I am Ada", ("Who am I?", {"answer": "Ada"}), "Bye"),
        scripted("wrong", ("I am Eve", {"answer": "OK"}), ("Who am I?", {"answer": "Ada"}), "Bye", answer="OK"),
    ]
    outcome = agent(REMEMBERS, cases, CONTAINS, replicates=2).run()
    right, wrong = outcome.trials.values()
    assert (right.scores["contains"].value, wrong.scores["contains"].value) == (1, 0)
    assert wrong.scores["contains"].reason.startswith("turn 2: ")
    assert [message["content"] for message in right.output["messages"][2:4]] == ["Who am I?", "Ada"]
    sessions = [{turn["output"]["session"] for turn in trial.output["turns"]} for trial in (right, wrong)]
    assert len(sessions[0]) == len(sessions[1]) == 1 and sessions[0] != sessions[1]
    used = outcome.scorecard.usage["target"]
    assert (right.cost, used.calls, used.input_tokens) == (3, 12, 24)


@pytest.mark.parametrize(("whole", "prefix"), [(False, ""), (True, ""), (True, "The customer says: ")])
def test_calls_count_once_whether_the_agent_returns_one_turn_or_all(agent, whole, prefix):
    cases = [
        scripted("a", "find", ("find", {"trajectory": ["find"]}), "pay", trajectory=["find", "find", "pay"]),
        scripted("b", ("find", {"trajectory": ["find"]}), "drop", "pay"),
    ]
    metric = {"scorer": "trajectory", "match": "exact", "forbidden": ["drop"]}
    trials = agent(CALLS_TOOLS, cases, [metric], serving={"whole": whole, "prefix": prefix}).run().trials
    assert [trial.scores["trajectory"].reason for trial in trials.values()] == ["", "called drop, which is forbidden"]


def test_calls_in_a_cases_history_are_not_the_agents(agent):
    call = {"id": "h", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    history = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "h", "content": "ok"}]
    cases = [{"name": "a", "inputs": {"question": "find", "history": history}, "expected": {"trajectory": ["pay"]}}]
    trial = (
        agent(CALLS_TOOLS, cases, [{"scorer": "trajectory"}], serving={"whole": True, "prefix": ""}).run().trials["a"]
    )
    assert (trial.output["trajectory"], trial.output["answer"], trial.scores["trajectory"].value) == (
        ["find"],
        "Done",
        0,
    )


def test_an_agent_that_never_reports_its_calls_cannot_pass_for_making_none(agent):
    trial = agent(REMEMBERS, [scripted("a", "Hi")], [{"scorer": "trajectory", "forbidden": ["drop"]}]).run().trials["a"]
    assert "has no messages or trajectory" in trial.scores["trajectory"].reason


def test_text_that_must_be_absent_is_looked_for_in_every_reply(agent):
    metric = {"scorer": "regex", "pattern": "Ada", "absent": True}
    trial = agent(REMEMBERS, [scripted("a", "I am Ada", "Who am I?", "Bye")], [metric]).run().trials["a"]
    assert trial.scores["regex"].value == 0


@pytest.mark.slow
@pytest.mark.parametrize("function", ["reply", "reply_async"])
def test_the_timeout_is_for_one_turn(agent, function):
    cases = [scripted("steady", *["0.2"] * 8, answer="OK"), scripted("hangs", "0", "30", answer="OK")]
    trials = agent(REMEMBERS, cases, CONTAINS, {"python": f"app:{function}"}, timeout=1.5).run().trials
    assert (trials["steady"].error, trials["hangs"].error) == (
        None,
        "turn 2: timed out after 1.5 s (evaluation.timeout)",
    )


def test_a_turn_that_fails_is_a_miss_and_is_named(agent):
    trial = agent(REMEMBERS, [scripted("a", ("Hi", {"answer": "OK"}), "crash")], CONTAINS).run().trials["a"]
    assert (trial.error, trial.scores["contains"].value) == ("turn 2: KeyError: 'boom' (ecosystems/toy/app.py:8)", 0)


def test_rescoring_follows_an_edited_expectation_and_refuses_an_edited_turn(agent):
    system = agent(REMEMBERS, [scripted("a", "I am Ada", ("Who am I?", {"answer": "Eve"}))], CONTAINS)
    assert system.run().scorecard.metrics["contains"].median == 0
    system.set_cases([scripted("a", "I am Ada", ("Who am I?", {"answer": "Ada"}))])
    assert system.run(rescore=True).scorecard.metrics["contains"].median == 1
    system.set_cases([scripted("a", "I am Eve", ("Who am I?", {"answer": "Ada"}))])
    with pytest.raises(BadInput, match="no stored output"):
        system.run(rescore=True)


def test_a_recording_is_cut_into_turns_and_must_be_of_the_same_ones(agent):
    said = ["I am Ada", "Hello", "Who am I?", "Ada", "Bye", "Bye"]
    messages = [{"role": ["user", "assistant"][place % 2], "content": text} for place, text in enumerate(said)]
    cases = [
        scripted("same", "I am Ada", ("Who am I?", {"answer": "Ada"})),
        scripted("other", "I am Eve", ("Who am I?", {"answer": "Ada"})),
        {"name": "simulated", "conversation": {"goal": "Be known"}, "expected": {"answer": "Ada"}},
    ]
    rows = [{"name": case["name"], "messages": messages} for case in cases]
    trials = agent("", cases, CONTAINS, {"recorded": "out.jsonl"}, files={"out.jsonl": rows}).run().trials
    assert {name: trial.scores["contains"].value for name, trial in trials.items()} == {
        "same": 1,
        "other": 0,
        "simulated": 1,
    }


def test_the_smoke_gate_checks_turns(agent):
    smoke = [scripted("s", "I am Eve", ("Who am I?", {"answer": "Ada"}))]
    system = agent(REMEMBERS, smoke, CONTAINS, files={"smoke.jsonl": smoke}, smoke_set="smoke.jsonl")
    assert "turn 2: answer is 'Eve'" in str(system.evaluate())


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        (scripted("a", "Hi", ("Pay", {"trajectory": [{"args": {}}]})), "'a': turn 2: call 1 of expected.trajectory"),
        (
            scripted("a", ("Hi", {"state": {"a": 1}}), trajectory=[]),
            "'a': turn 1: no metric would score expected.state",
        ),
        (scripted("a", "Hi"), "'a': no metric would score this conversation"),
        ({"name": "a", "conversation": {"goal": "Pay"}, "expected": {"trajectory": []}}, "Add `simulator"),
    ],
)
def test_check_names_the_case_and_the_turn(agent, case, fault):
    with pytest.raises(BadInput, match=fault):
        api.check(agent(REMEMBERS, [case, scripted("b", "Hi", trajectory=[])], [{"scorer": "trajectory"}]).folder)


def test_an_http_service_keeps_one_session_for_a_conversation(agent, serve):
    said = {}

    def remember(request):
        said.setdefault(request.json["thread"], []).append(request.json["text"])
        return {"answer": said[request.json["thread"]][0]}

    cases = [scripted(name, name, ("Who am I?", {"answer": name})) for name in ("Ada", "Eve")]
    target = {"http": {"url": serve(remember).url, "body": {"text": "{question}", "thread": "{session}"}}}
    assert agent("", cases, CONTAINS, target, replicates=2).run().scorecard.metrics["contains"].mean == 1
    assert len(said) == 4


@pytest.mark.parametrize(
    "target", [{"chat": "http://127.0.0.1/v1"}, {"http": {"url": "http://127.0.0.1", "body": ["{shop}", "{serving}"]}}]
)
def test_a_template_that_would_leave_out_the_turns_is_refused(agent, target):
    case = scripted("a", "Hi", answer="OK") | {"inputs": {"shop": "Acme"}}
    with pytest.raises(BadInput, match=r"\{question}"):
        api.check(agent("", [case], CONTAINS, target, {"model": "m", "prompt": "You work for {shop}"}).folder)


def test_a_turn_may_rest_on_an_earlier_turns_tool_results(agent):
    output = (
        agent(
            CALLS_TOOLS,
            [scripted("a", "find", "pay", trajectory=["pay"])],
            [{"scorer": "trajectory"}],
            serving={"whole": False, "prefix": ""},
        )
        .run()
        .trials["a"]
        .output
    )
    assert [turn.output["contexts"] for turn in taken_turns(output)] == [["ok"], ["ok", "ok"]]
