from itertools import combinations
from statistics import fmean

import numpy as np
import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.stats.noise import pass_k

FLAKY = """
def reply(inputs, context):
    find = {"name": "find", "args": {"id": 1}, "result": "Error: busy"}
    pay = ["pay"] if context.replicate < inputs["passes"] else []
    return {"trajectory": [find, find | {"result": "ok"}, *pay]}

def silent(inputs):
    return {"answer": "yes"}
"""
CASES = [
    {"name": f"c{n}", "inputs": {"passes": n}, "expected": {"trajectory": ["pay"], "answer": "yes"}} for n in (4, 3)
]
METRICS = [{"scorer": "trajectory", "failed_when": "^Error"}]


def test_pass_k_is_the_share_of_all_choices_of_k_replicates_that_pass():
    passes = np.random.default_rng(0).choice([0, 1, 1, np.nan], (40, 5))
    tried = [row[~np.isnan(row)] for row in passes]
    by_counting = {
        str(k): fmean(fmean(map(all, combinations(row, k))) for row in tried if len(row) >= k) for k in range(1, 6)
    }
    assert pass_k(passes, np.ones(40)) == pytest.approx(by_counting)


@pytest.mark.parametrize(("least", "allowed"), [(0.5, True), (0.6, False)])
def test_pass_k_is_on_the_scorecard_and_takes_a_threshold(agent, least, allowed):
    decision = agent(FLAKY, CASES, METRICS, replicates=4, pass_k_thresholds={"trajectory": {4: least}}).evaluate()
    assert decision.scorecard.metrics["trajectory"].pass_k == pytest.approx(
        {"1": 0.875, "2": 0.75, "3": 0.625, "4": 0.5}
    )
    assert decision.gate.allow_deploy == allowed
    assert allowed or "passes 4 times in a row on 50.0% of cases" in decision.headline


def test_copies_of_one_recorded_output_do_not_show_that_it_can_be_repeated(agent):
    settings = {"replicates": 3, "pass_k_thresholds": {"trajectory": {3: 0.9}}}
    system = agent(FLAKY, CASES, METRICS, {"recorded": "outputs.jsonl"}, **settings)
    rows = "".join(f'{{"name": "{case["name"]}", "trajectory": ["pay"]}}\n' for case in CASES)
    assert system.write("outputs.jsonl", rows).evaluate().gate.decision == "unmeasured"
    assert system.write("outputs.jsonl", rows * 3).evaluate().gate.allow_deploy


def test_a_threshold_on_more_passes_than_replicates_is_refused(agent):
    with pytest.raises(BadInput, match="at least 4 replicates"):
        api.check(agent(FLAKY, CASES, METRICS, pass_k_thresholds={"trajectory": {4: 0.5}}).folder)


@pytest.mark.parametrize(("name", "count"), [("steps", 3), ("tool_errors", 1), ("repeated_calls", 1)])
def test_the_use_of_tools_is_reported_and_takes_ceilings(agent, name, count):
    system = agent(FLAKY, CASES, METRICS, thresholds={name: count})
    decision = system.evaluate()
    assert (decision.scorecard.resources[name].median, decision.gate.allow_deploy) == (count, True)
    assert name in system.configure("evaluation", thresholds={name: count - 0.5}).evaluate().gate.reasons[0]


def test_a_ceiling_is_not_met_by_reporting_no_calls(agent):
    system = agent(FLAKY, CASES, [{"scorer": "contains"}], {"python": "app:silent"}, thresholds={"steps": 5})
    assert system.evaluate().gate.decision == "unmeasured"


def test_a_metric_that_is_called_steps_stays_the_users_own(agent):
    scorecard = agent(FLAKY, CASES, [{"id": "steps", "scorer": "trajectory"}]).evaluate().scorecard
    assert (scorecard.metrics["steps"].median, "steps" in scorecard.resources) == (1, False)


def test_auto_makes_as_many_replicates_as_a_threshold_needs(agent):
    decision = agent(FLAKY, CASES, METRICS, replicates="auto", pass_k_thresholds={"trajectory": {4: 0.6}}).evaluate()
    assert (decision.scorecard.replicates, decision.gate.decision) == (4, "block")
