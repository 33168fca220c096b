import pytest
from pytest import approx

from eco_eval import api
from eco_eval.reports.scorecard import metric_rows
from eco_eval.results.scorecard import Metric
from eco_eval.results.thresholds import explain, verdict_of
from eco_eval_tests.toy import cases, refusals


@pytest.mark.parametrize(
    ("median", "band", "verdict"),
    [(0.9, 0, "pass"), (0.87, 0.04, "within_noise"), (0.8, 0.2, "inconclusive"), (0.87, 0.02, "fail")],
)
def test_verdicts(median, band, verdict):
    assert verdict_of(Metric(median, band), 0.9, 0.05) == verdict
    assert verdict_of(Metric(10 + (0.9 - median) * 10, band * 10, lower_is_better=True), 10, 0.05) == verdict


def test_an_inconclusive_metric_says_what_would_settle_it():
    metric = Metric(0.8, 0.2, 0.9, "inconclusive", cases=10, replicates=[0.7, 0.8, 0.9])
    assert "replicates or 4" in explain("acc", metric)


def test_a_threshold_of_one_means_always(toy):
    toy.configure("evaluation", thresholds={"acc": 1.0})
    assert toy.serve(upto=100).evaluate().gate.allow_deploy
    once_wrong = toy.serve(upto=100, flaky={"7": [1]}).evaluate()
    assert once_wrong.scorecard.metrics["acc"].median == 1 and once_wrong.gate.exit_code == 1
    assert verdict_of(Metric(1, 0, errors=1, worst=1), 1, 0.05) == "inconclusive"


@pytest.mark.parametrize(
    ("mode", "serving", "decision", "exit_code"),
    [
        ("block", {"upto": 90}, "pass", 0),
        ("block", {"upto": 89}, "block", 1),
        ("block", {"upto": 90, "smoke": "no"}, "block", 1),
        ("block", {"upto": 100, "crashes": 6}, "unmeasured", 3),
        ("warn", {"upto": 89}, "warn", 0),
        ("warn", {"upto": 100, "crashes": 6}, "unmeasured", 0),
        (False, {"upto": 89}, "pass", 0),
    ],
)
def test_modes(toy, mode, serving, decision, exit_code):
    toy.configure("evaluation", gate=mode, thresholds={"acc": 0.9}).serve(**serving).evaluate()
    gate = api.gate(toy.folder).gate
    assert (gate.decision, gate.exit_code, gate.allow_deploy) == (decision, exit_code, exit_code == 0)


def test_failed_calls_stay_in_the_denominator(toy):
    found = toy.serve(upto=100, crashes=40).evaluate()
    assert found.scorecard.metrics["acc"].median == 0.6
    assert found.gate.decision == "unmeasured" and refusals(found)[0] == "was_measured"


def test_the_scorecard_measures_consistency(toy):
    scorecard = toy.set_cases(cases(2)).serve(upto=2, flaky={"1": [2]}).evaluate().scorecard
    assert (scorecard.metrics["acc"].mean, scorecard.always_pass) == (approx(5 / 6), 0.5)
    assert (scorecard.flaky, scorecard.cases) == (["c001"], 2)
    assert scorecard.miss_rate == {"c000": 0, "c001": approx(1 / 3)}
    assert scorecard.metrics["acc"].slices["language"]["de"].band > 0


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (lambda toy: toy.serve(upto=91), "serving config"),
        (lambda toy: toy.write("app.py", "def decide(inputs): return {}"), "code"),
        (lambda toy: toy.write("corpus.txt", "new"), "watched files"),
        (lambda toy: toy.set_cases(cases(101)), "golden set"),
        (
            lambda toy: toy.configure("evaluation", metrics=[{"id": "acc", "field": "other", "scorer": "categorical"}]),
            "metrics",
        ),
    ],
)
def test_only_an_evaluation_of_the_current_candidate_counts(toy, change, part):
    toy.write("corpus.txt", "old").configure(None, watch=["*.txt"]).evaluate()
    assert api.gate(toy.folder).gate.allow_deploy
    gate = api.gate(change(toy).folder).gate
    assert gate.exit_code == 1 and gate.findings[0].fields == {"changed": part}


def test_a_new_threshold_needs_no_new_run(toy):
    toy.evaluate()
    assert api.gate(toy.configure("evaluation", thresholds={"acc": 0.95}).folder).gate.decision == "block"


@pytest.mark.parametrize("fewer", [{"max_cases": 40}, {"replicates": 1}])
def test_a_preview_opens_no_gate(toy, fewer):
    assert not toy.evaluate(**fewer).gate.allow_deploy
    assert refusals(api.gate(toy.folder)) == ["was_evaluated"]


@pytest.mark.parametrize(("was_evaluated", "verdict", "exit_code"), [(False, "Not gated", 0), (True, "Blocked", 1)])
def test_an_ecosystem_without_evaluation_may_deploy_unless_it_had_one(toy, was_evaluated, verdict, exit_code):
    if was_evaluated:
        toy.evaluate()
    for ask in (api.gate, api.run):
        decision = ask(toy.configure(None, evaluation=None).folder)
        assert (decision.verdict, decision.gate.exit_code) == (verdict, exit_code)


def test_outputs_must_report_the_build(toy, monkeypatch):
    monkeypatch.setenv("GIT_SHA", "abc123")
    monkeypatch.setenv("TOY_REMOTE", '{"build": "older"}')
    assert toy.serve(upto=90, build="${GIT_SHA}").evaluate().gate.decision == "unmeasured"
    monkeypatch.delenv("TOY_REMOTE")
    assert toy.evaluate().gate.decision == "pass"


def test_cost_takes_a_ceiling(toy):
    toy.configure("evaluation", thresholds={"cost": 0.01})
    assert toy.serve(upto=90, usage={"cost": 0.01}).evaluate().gate.decision == "pass"
    assert toy.serve(upto=90, usage={"cost": 0.02}).evaluate().gate.decision == "block"
    assert toy.serve(upto=90).evaluate().gate.decision == "unmeasured"


def test_a_gated_metric_that_only_has_errors_is_unmeasured_whatever_rate_is_allowed(toy):
    toy.write("checks.py", "def score(output): raise ValueError").configure(
        "evaluation", metrics=[{"id": "acc", "python": "checks:score"}], thresholds={"acc": 0.9}, max_error_rate=1
    )
    assert toy.evaluate().gate.exit_code == 3


def test_a_metric_shows_when_it_covers_only_some_cases(toy):
    rows = cases(10)
    del rows[0]["expected"]["other"]
    metrics = [{"id": field, "field": field, "scorer": "categorical"} for field in ("label", "other")]
    toy.set_cases(rows).configure(None, promotion=None).configure("evaluation", metrics=metrics)
    assert [row["cases"] for row in metric_rows(toy.evaluate().scorecard)] == ["", "9 of 10"]


def test_under_a_ceiling_of_zero_any_score_is_a_miss(toy):
    metrics = [{"id": "harm", "python": "checks:harm", "lower_is_better": True}]
    toy.write("checks.py", "def harm(inputs): return inputs['n'] / 10").configure(None, promotion=None)
    found = toy.set_cases(cases(2)).configure("evaluation", metrics=metrics, thresholds={"harm": 0}).evaluate()
    assert (found.gate.exit_code, found.scorecard.miss_rate) == (1, {"c000": 0, "c001": 1})
