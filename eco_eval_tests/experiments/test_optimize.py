import json
import re

import pytest
from typer.testing import CliRunner

from eco_eval import api
from eco_eval.cli.main import app
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.experiments.compile import compile_goal
from eco_eval.experiments.records import list_proposals
from eco_eval.experiments.tuning.optimize import optimize, splits_of
from eco_eval.plan.compile import compile_plan
from eco_eval.promotion.mlflow_access import has_registry, open_mlflow
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.project import Project
from eco_eval_tests.fakes.llm import error, llm, prompt_of  # noqa: F401

pytestmark = pytest.mark.slow

# ruff: noqa: F811

SERVED, BETTER = "Answer {question}", "Think, then answer {question}"
APP = """
import json
from pathlib import Path

def answer(inputs, context):
    '''Right on six cases in ten, on nine when told to think, and on any whose number is in the prompt.'''
    prompt, number = context.serving["prompt"], int(inputs["question"].split()[1])
    with open(Path(__file__).with_name("calls.log"), "a") as log:
        log.write(json.dumps([prompt, context.case]) + "\\n")
    if (outage := Path(__file__).with_name("outage")).exists() and context.case in outage.read_text().split():
        raise ConnectionError("refused")
    if "Mumble" in prompt:
        return {"answer": "hm"}
    right = number % 10 < (9 if "Think" in prompt else 6) or f" {number} " in prompt
    return {"answer": "yes" if right else "no", "usage": {"cost": 0.01}}

def wrong(output, case):
    return output["answer"] != "yes"

def fussy(output, case):
    return {"yes": 1, "no": 0}[output["answer"]]

def propose(request):
    return "Think, then answer {question}"
"""
CASES = [
    {"name": f"case-{n}", "inputs": {"question": f"ticket {n} is open"}, "expected": {"answer": "yes"}}
    for n in range(100, 300)
]


@pytest.fixture
def system(lay_out, llm):
    """The proposer gives `prompts` in turn, and then the last again."""

    def write(*prompts, **config):
        llm.reply = lambda body: {"prompt": prompts[min(len(llm.chats), len(prompts)) - 1]}
        usual = {
            "name": "desk",
            "target": {"python": "app:answer"},
            "serving": {"prompt": {"file": "prompt.txt"}},
            "ignore": ["outage"],  # it stands for a remote system
            "evaluation": {"golden_set": "cases.jsonl", "metrics": [{"id": "right", "scorer": "categorical"}]},
            "optimize": {"proposer": llm.config(price={"input": 0}), "rounds": 1, "proposals": 4},
        }
        config = {key: value for key, value in (usual | config).items() if value}
        return lay_out(config, {"app.py": APP, "cases.jsonl": CASES, "prompt.txt": SERVED, "calls.log": ""})

    return write


@pytest.fixture
def search(store, monkeypatch):
    """Without Dagster or MLflow, which one test covers."""
    monkeypatch.setattr("eco_eval.experiments.tuning.optimize.register", lambda proposal: "prompts:/desk/1")
    return lambda folder, **overrides: optimize(goal_of(folder, **overrides), store)


def goal_of(folder, **overrides):
    return compile_goal(compile_plan(load_ecosystem(folder)), overrides)


def calls(folder):
    return [tuple(json.loads(line)) for line in (folder / "calls.log").read_text().splitlines()]


def test_a_real_gain_is_proposed_in_mlflow_and_not_served(system, store):
    folder = system("Reply to {question}", BETTER, "Kindly answer {question}")
    before = api.check(folder).candidate
    result = CliRunner().invoke(app, ["optimize", str(folder), "--json"])
    found = json.loads(result.stdout)
    assert (result.exit_code, found["recommended"], found["prompt"]) == (0, True, BETTER)
    test = {case.name for case in splits_of(goal_of(folder)).test}
    assert set(found["lift"]["fixed"]) == {name for name in test if name[-1] in "678"}
    assert found["lift"]["interval"][0] < found["lift"]["gain"] == len(found["lift"]["fixed"]) / len(test)
    assert {prompt for prompt, case in calls(folder) if case in test} == {SERVED, BETTER}
    assert len(calls(folder)) == len(set(calls(folder))) == found["usage"]["target"]["calls"]
    assert api.check(folder).candidate == before

    shown = CliRunner().invoke(app, ["optimize", str(folder)]).stdout
    assert f"+{BETTER}" in shown and "prompts:/desk.prompt-proposals/1" in shown
    assert len(calls(folder)) == found["usage"]["target"]["calls"]
    assert len(list_proposals(store, "desk")) == 1
    with open_mlflow(Project.here()) as client:
        (version,) = client.search_prompt_versions("desk.prompt-proposals")
        assert not client.search_registered_models()
    assert (version.template, version.aliases) == (BETTER, [])
    assert {"diff", "lift", "lift_interval", "fixed"} <= set(version.tags)


def test_no_real_lift_is_a_normal_result(system):
    result = CliRunner().invoke(app, ["optimize", str(system("Reply to {question}"))])
    assert result.exit_code == 0
    assert "No real lift" in result.stdout
    assert not has_registry(Project.here())


@pytest.mark.parametrize(
    ("entry", "fate"),
    [("{question} means yes", ("it copies 80 training cases", None)), ("number {number} means yes", ("", 1))],
)
def test_a_lookup_table_of_training_cases_is_not_recommended(system, search, llm, entry, fate):
    splits = splits_of(goal_of(folder := system("")))
    questions = [case.inputs["question"] for case in splits.train]
    table = "\n".join(entry.format(question=question, number=question.split()[1]) for question in questions)
    found = search(system(f"{table}\n{SERVED}"), rounds=2)
    assert not found.recommended
    assert (found.attempts[0].why, found.attempts[0].score) == fate
    shown = set(re.findall(r"ticket \d+ is open", "".join(map(prompt_of, llm.chats))))
    assert shown and shown <= set(questions)
    assert (folder / "prompt.txt").read_text() == SERVED


def test_a_true_gain_beats_a_memorised_one_that_scores_higher_in_training(system, search):
    numbers = [case.name[-3:] for case in splits_of(goal_of(system(""))).train]
    options = {"rounds": 2, "proposals": 1}
    found = search(system(BETTER, f"Say yes to {' '.join(numbers)} . {SERVED}"), **options)
    assert [attempt.fate for attempt in found.attempts] == ["winner", "finalist"]


def test_a_proposal_that_loses_its_variable_costs_no_call(system, search):
    found = search(folder := system("Think, then answer the question"))
    assert {prompt for prompt, _ in calls(folder)} == {SERVED}
    assert found.attempts[0].why == "it lacks {question}"
    assert not found.recommended


def test_the_proposer_sees_scores_failures_and_reasons(system, search, llm):
    search(system("Nothing", BETTER), rounds=2, proposals=2)
    request = prompt_of(llm.chats[-1])
    assert re.findall(r"<prompt \d score=0\.\d+ cases=80 \w+>\n(.*)", request) == [SERVED, BETTER]
    assert 'why: expected "yes", got "no"' in request
    assert "rejected because it lacks {question}" in request
    assert {number[-1] for number in re.findall(r"ticket (\d+)", request)} == {"9"}


def test_a_weak_proposal_is_dropped_on_a_few_cases(system, search):
    found = search(system("Reply to {question}", "Solve {question}", "Do {question}", BETTER))
    assert sorted(attempt.cases for attempt in found.attempts) == [10, 10, 20, 80]


@pytest.mark.parametrize("budget", [{"max_calls": 120}, {"max_cost": 1.2}])
def test_a_budget_stops_it_and_it_resumes_without_repeating_a_call(system, search, llm, budget):
    evaluation = {"golden_set": "cases.jsonl", "concurrency": 1, "metrics": [{"scorer": "categorical"}]}
    folder, stops = system("Reply to {question}", BETTER, evaluation=evaluation), 0
    while True:
        made = len(calls(folder))
        try:
            found = search(folder, **budget)
            break
        except CannotMeasure as stopped:
            assert f"Stopped at {next(iter(budget))}" in str(stopped)
            assert 0 < len(calls(folder)) - made <= 121
            stops += 1
    assert stops >= 2 and found.recommended
    assert len(calls(folder)) == len(set(calls(folder)))
    assert len(llm.chats) == found.usage["proposer"].calls == 4


def test_each_further_search_needs_stronger_evidence(system, search):
    folder = system(BETTER)
    assert [search(folder, rounds=rounds).lift.p_needed for rounds in (1, 2, 1)] == pytest.approx([0.04, 0.008, 0.04])


def test_an_outage_on_the_test_split_is_unmeasured_and_keeps_the_winner(system, search, llm):
    folder = system(BETTER)
    (folder / "outage").write_text(" ".join(case.name for case in splits_of(goal_of(folder)).test[:30]))
    with pytest.raises(CannotMeasure, match="failed on 30% of calls"):
        search(folder)
    (folder / "outage").unlink()
    assert search(folder).lift.cases == 100
    assert len(llm.chats) == 4


def test_a_proposal_that_breaks_the_scorer_is_dropped_but_a_broken_scorer_stops_the_search(system, search):
    evaluation = {"golden_set": "cases.jsonl", "metrics": [{"python": "app:fussy"}]}
    folder = system("Mumble {question}", BETTER, evaluation=evaluation)
    assert search(folder).prompt == BETTER
    (folder / "prompt.txt").write_text("Mumble {question}")
    with pytest.raises(CannotMeasure, match="With the served prompt, python could not be scored on 100%"):
        search(folder)


def test_a_failing_proposer_is_unmeasured(system, search, llm):
    folder = system(BETTER)
    llm.reply = lambda body: error(400, "too long")
    with pytest.raises(CannotMeasure, match="too long"):
        search(folder)


def test_a_function_can_propose_and_lower_can_be_better(system, search):
    metrics = [{"scorer": "categorical"}, {"id": "wrong", "python": "app:wrong", "lower_is_better": True}]
    options = {"proposer": {"python": "app:propose"}, "metric": "wrong", "rounds": 1}
    found = search(system("", evaluation={"golden_set": "cases.jsonl", "metrics": metrics}, optimize=options))
    assert found.recommended
    assert found.lift.gain == pytest.approx(found.lift.served - found.lift.proposed)
    assert found.lift.gain > 0.2


def test_with_no_optimize_block_the_judge_proposes_for_a_chat_target(system, search, llm):
    evaluation = {"golden_set": "cases.jsonl", "judge": llm.config("big"), "metrics": [{"scorer": "categorical"}]}
    serving = {"model": "small", "system_prompt": "Be brief."}
    folder = system(target={"chat": llm.base_url}, serving=serving, evaluation=evaluation, optimize=None)
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in CASES[:30]))
    llm.reply = lambda body: "Agree." if body["model"] == "big" else "yes" if "Agree" in prompt_of(body) else "no"
    found = search(folder)
    assert (found.key, found.prompt, found.lift.gain) == ("system_prompt", "Agree.", 1)


def test_a_nested_prompt_is_replaced_in_a_copy(system):
    goal = goal_of(system("", serving={"steps": [{"text": "a", "n": 1}]}), prompt="steps.0.text")
    assert (goal.serving_with("b"), goal.served) == ({"steps": [{"text": "b", "n": 1}]}, "a")


def test_all_that_is_missing_is_said_at_once(system):
    evaluation = {"golden_set": "cases.jsonl", "metrics": [{"scorer": "categorical"}, {"scorer": "contains"}]}
    folder = system(serving={"instructions": "Be brief."}, evaluation=evaluation, optimize=None)
    with pytest.raises(BadInput) as raised:
        api.optimize(folder)
    prompt, metric, proposer = raised.value.faults
    assert "instructions" in prompt and "categorical, contains" in metric and "optimize.proposer: is needed" in proposer
    with pytest.raises(BadInput, match="max_calls"):
        api.optimize(folder, max_calls=0)


def test_check_reads_the_optimize_block(system):
    with pytest.raises(BadInput, match="Did you mean right"):
        api.check(system(optimize={"proposer": {"python": "app:propose"}, "metric": "rigth"}))


def test_a_finished_search_holds_only_while_the_system_is_unchanged(system, search, monkeypatch):
    folder = system(BETTER)
    (folder / "app.py").write_text(APP.replace("(9 if", "(int(__import__('os').environ['SKILL']) if"))
    monkeypatch.setenv("SKILL", "9")
    assert (first := search(folder)).recommended
    monkeypatch.setenv("SKILL", "6")
    assert not search(folder).recommended
    monkeypatch.setenv("SKILL", "9")
    assert search(folder) == first
