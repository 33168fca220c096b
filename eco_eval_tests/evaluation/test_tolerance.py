"""A difference within a metric's tolerance is neither a regression nor a win, and such differences cannot add up."""

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.judges.limits import KEYLESS_TOLERANCES, LLM_TOLERANCE
from eco_eval.reports.tables import comparison_rows


@pytest.fixture
def tolerant(toy):
    return toy.configure("evaluation", tolerance={"acc": 0.1}, slices=[])


def test_a_fall_within_the_tolerance_ships_and_a_larger_one_does_not(tolerant, registry):
    tolerant.release(upto=95)
    decision = tolerant.serve(upto=87).evaluate()
    assert decision.gate.allow_deploy
    [row] = comparison_rows(decision.comparison)
    assert (row["tolerance"], row["finding"]) == ("0.1", "tolerated") and float(row["detects"]) > 0.1

    tolerant.configure("evaluation", tolerance=None)
    refused = api.gate(tolerant.folder)
    assert "acc regressed" in refused.headline and refused.scorecard.evaluation == decision.scorecard.evaluation
    assert refused.changes == ["tolerance of acc was removed (it was 0.1)"]

    tolerant.configure("evaluation", tolerance={"acc": 0.1})
    assert "acc regressed" in tolerant.serve(upto=84).evaluate().headline


def test_a_slice_has_its_metrics_tolerance(tolerant, registry):
    tolerant.configure("evaluation", slices=["language"]).release(upto=100)
    german = {str(n): [0, 1, 2] for n in range(1, 20, 2)}
    assert "acc for language de regressed" in tolerant.serve(upto=100, flaky=german).evaluate().headline
    tolerant.configure("evaluation", tolerance={"acc": 0.2})
    assert api.gate(tolerant.folder).gate.allow_deploy


def test_a_lead_within_the_tolerance_does_not_win(tolerant, registry):
    tolerant.release(upto=80)
    close = tolerant.release(upto=89)
    assert close.stage == "staging" and "beyond the tolerance of 0.1" in close.reasons[0]
    assert tolerant.release(upto=95).stage == "prod"


def test_exact_scorers_have_no_tolerance_and_judged_ones_have_their_judges(toy, monkeypatch):
    toy.set_cases([{"name": "a", "inputs": {"question": "Why?"}, "expected": {"answer": "So.", "label": "yes"}}])
    metrics = [{"id": "acc", "field": "label", "scorer": "categorical"}, {"id": "rag", "scorer": "ragas"}]
    toy.configure("evaluation", metrics=metrics, tolerance={"answer_relevance": 0.11})
    keyless = {"rag" if name == "ragas" else name: most for name, most in KEYLESS_TOLERANCES.items()}
    assert toy.plan.tolerances == keyless | {"acc": 0, "answer_relevance": 0.11}
    monkeypatch.setenv("JUDGE_MODEL", "an-llm")
    assert toy.plan.tolerances == dict.fromkeys(keyless, LLM_TOLERANCE) | {"acc": 0, "answer_relevance": 0.11}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tolerance": {"ac": 0.1}}, "Did you mean acc"),
        ({"tolerance": {"acc": 5}}, "0.5"),
        ({"metrics": [{"id": "acc", "scorer": "categorical", "tolerance": 0.1}]}, "tolerance: {acc: 0.03}"),
    ],
)
def test_a_tolerance_that_would_not_apply_is_an_error(toy, settings, message):
    with pytest.raises(BadInput, match=message):
        toy.configure("evaluation", **settings).plan.check_target()
