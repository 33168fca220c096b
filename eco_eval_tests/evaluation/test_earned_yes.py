"""Each way in which a team's week once ended in a wrong yes, and the harmless change that must still be allowed."""

import json
import time

import pytest

from eco_eval import api
from eco_eval.errors import BadInput, RegistryError
from eco_eval_tests.fakes.server import Response
from eco_eval_tests.promotion.registry import version
from eco_eval_tests.toy import cases, eco_eval, refusals

pytestmark = [pytest.mark.usefixtures("registry"), pytest.mark.slow]
TWO_METRICS = [
    {"id": "acc", "field": "label", "scorer": "categorical"},
    {"id": "side", "field": "other", "scorer": "categorical"},
]


@pytest.fixture
def remote(monkeypatch):
    """Changes the system behind the toy's config."""
    return lambda **serving: monkeypatch.setenv("TOY_REMOTE", json.dumps(serving))


def gate(toy):
    return api.gate(toy.folder)


def test_a_yes_says_what_it_was_measured_against(toy):
    assert toy.evaluate().headline == (
        "May ship: acc 0.900 meets its threshold of 0.65, and there is no champion or baseline to compare with."
    )


@pytest.mark.parametrize("promotion", [{"quality": "acc"}, None])
def test_without_a_threshold_a_score_must_still_reach_staging(toy, promotion):
    toy.configure(None, promotion=promotion or {}).serve(upto=0).evaluate()
    assert gate(toy).gate.exit_code == 1 and "a default" in gate(toy).headline
    assert gate(toy.configure("evaluation", thresholds={"latency": 10})).gate.exit_code == 1
    assert gate(toy.configure("evaluation", thresholds={"acc": 0})).gate.exit_code == 0


def test_one_broken_replicate_in_three_is_not_hidden_by_the_median(toy):
    broken = {"upto": 100, "flaky": {str(n): [2] for n in range(100)}}
    toy.configure("evaluation", thresholds={"acc": 0.8})
    assert "acc is 0.667 ± 0.65" in toy.serve(**broken).evaluate().headline
    assert toy.configure("evaluation", thresholds={"acc": 0.5}).promote().stage == "staging"
    toy.release(upto=100)
    assert "acc regressed" in gate(toy.serve(**broken)).headline


def test_good_history_does_not_carry_a_bad_run(toy, remote):
    toy.configure("evaluation", thresholds={"acc": 0.895}).set_cases(cases(40))
    for _ in range(3):
        remote(upto=40, flaky={str(n): [n % 3] for n in range(12)})
        assert toy.evaluate().gate.allow_deploy
    remote(upto=40, flaky={str(n): [n % 3] for n in range(19)})
    decision = toy.evaluate()
    assert decision.scorecard.replicates == 12 and "in the newest run, acc" in decision.headline
    assert "in the newest run" in toy.evaluate(rescore=True).headline


def test_a_champion_that_decays_is_compared_with_its_promotion(toy, remote):
    toy.set_cases(cases(200)).release(upto=200)
    allowed = []
    for night in range(1, 4):
        remote(upto=200 - 4 * night)
        allowed.append(toy.evaluate().gate.allow_deploy)
    assert allowed == [True, False, False]


def test_a_slice_that_collapses_is_a_regression_though_the_mean_rises(toy):
    rows = [row | {"labels": {"language": "de" if row["inputs"]["n"] < 10 else "en"}} for row in cases(100)]
    toy.set_cases(rows).release(upto=80)
    decision = toy.serve(first=10, upto=100).evaluate()
    assert decision.comparison.metrics["acc"].difference > 0 and toy.promote().stage is None
    assert refusals(decision) == ["did_not_regress: acc for language de"]


def test_a_metric_without_a_threshold_may_not_regress_unless_it_is_ungated(toy):
    toy.configure("evaluation", metrics=TWO_METRICS).release(upto=80)
    assert "side regressed" in toy.serve(upto=100, other=70).evaluate().headline
    toy.configure("evaluation", metrics=[TWO_METRICS[0], TWO_METRICS[1] | {"gated": False}])
    promotion = toy.promote()
    assert promotion.stage == "prod" and any('"gated":false' in change for change in promotion.changes)


def test_each_slice_can_take_a_threshold_without_a_new_run(toy):
    rows = [row | {"labels": {"topic": "rare" if row["inputs"]["n"] >= 90 else "usual"}} for row in cases(100)]
    assert toy.set_cases(rows).serve(upto=95).evaluate().gate.allow_deploy
    toy.configure("evaluation", slice_thresholds={"acc": {"topic": 0.8}})
    assert "acc for topic rare is 0.5" in gate(toy).headline
    assert gate(toy.configure("evaluation", slice_thresholds={"acc": {"topic": 0.5}})).gate.allow_deploy
    with pytest.raises(BadInput, match="Did you mean topic"):
        gate(toy.configure("evaluation", slice_thresholds={"acc": {"topics": 0.5}}))


@pytest.mark.parametrize(
    ("broken", "later", "exit_code"),
    [
        ({"smoke": "no"}, lambda toy: api.smoke(toy.folder), 1),
        ({"smoke": "no"}, lambda toy: toy.evaluate(), 1),
        ({"upto": 0}, lambda toy: toy.evaluate(max_cases=10, replicates=1), 1),
        ({"crashes": 100}, lambda toy: toy.evaluate(max_cases=10), 3),
        ({"upto": 0}, lambda toy: (toy.set_cases(cases(101)).evaluate(), toy.set_cases(cases(100))), 1),
    ],
)
def test_later_evidence_takes_a_yes_away_until_a_full_run_passes(toy, remote, broken, later, exit_code):
    toy.evaluate()
    toy.evaluate(max_cases=10)
    assert api.smoke(toy.folder).passed and gate(toy).gate.allow_deploy
    remote(**broken)
    later(toy)
    remote()
    assert gate(toy).gate.exit_code == exit_code and toy.promote(override="please").stage is None
    toy.evaluate(max_cases=10)
    toy.evaluate(rescore=True)
    assert not gate(toy).gate.allow_deploy
    assert toy.evaluate().gate.allow_deploy and gate(toy).gate.allow_deploy


def test_a_mistyped_smoke_case_does_not_cost_the_yes(toy):
    toy.evaluate()
    right = (toy.folder / "smoke.jsonl").read_text()
    assert not api.smoke(toy.write("smoke.jsonl", right.replace("yes", "yse")).folder).passed
    assert gate(toy.write("smoke.jsonl", right)).gate.allow_deploy


@pytest.fixture
def service(toy, serve):
    """The toy as an HTTP service that gives `service.reply`."""
    toy.reply = Response({"label": "yes"})
    return toy.configure(None, target={"http": serve(lambda request: toy.reply).url}).set_cases(cases(30))


def test_a_run_that_a_service_refuses_closes_the_gate(service):
    service.evaluate()
    service.reply = Response({}, 401)
    assert api.run(service.folder).gate.exit_code == gate(service).gate.exit_code == 3


def test_a_service_is_asked_the_smoke_set_again_before_it_is_promoted(service):
    service.evaluate()
    service.reply = Response({"label": "no"})
    assert service.promote().stage is None and not gate(service).gate.allow_deploy


def test_evidence_about_a_service_expires_and_rescoring_does_not_renew_it(service):
    service.evaluate()
    assert service.plan.max_age.days == 7 and gate(service).gate.allow_deploy
    time.sleep(0.3)
    service.configure("evaluation", max_age="0.3s").evaluate(rescore=True)
    assert "has expired" in gate(service).headline
    assert service.configure("evaluation", max_age=None).serve(build="1").plan.max_age is None


def test_a_home_that_lacks_the_teams_champion_does_not_say_yes(toy, monkeypatch, home, tmp_path):
    toy.release(upto=100)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / "empty"))
    with pytest.raises(RegistryError, match="records no such promotion"):
        api.run(toy.serve(upto=82).folder)


def test_a_marginal_lead_wins_at_the_first_attempt_and_not_after_many(toy):
    toy.release(upto=80)
    marginal = {"first": 2, "upto": 90}
    toy.serve(**marginal).evaluate()
    for tried in range(3):
        toy.serve(upto=80, note=tried).evaluate()
    again = toy.release(**marginal, note="again")
    assert (again.stage, again.attempt) == ("staging", 5)
    assert toy.serve(**marginal).promote().stage == "prod"


def test_deleting_the_failing_cases_needs_an_override_and_shows_in_the_review(toy):
    toy.configure("evaluation", thresholds={"acc": 0.85}).release(upto=90)
    toy.set_cases(cases(60)).configure("evaluation", thresholds={"acc": 0.55}).evaluate()
    assert toy.release(upto=60).stage is None
    assert toy.promote(override="they were out of date").stage == "prod"
    review = version(2).description
    assert "threshold of acc changed from 0.85 to 0.55" in review and "cases removed (40): c060, c061" in review


def test_edited_expectations_need_no_new_run_of_the_champion(toy):
    toy.release(upto=80)
    rows = [
        row | {"expected": {"label": "yes" if row["inputs"]["n"] < 90 else "no", "other": "yes"}} for row in cases(100)
    ]
    comparison = toy.set_cases(rows).serve(upto=90).evaluate().comparison
    assert (comparison.cases, len(comparison.edited), comparison.metrics["acc"].baseline) == (100, 10, 0.9)
    assert toy.promote().stage == "prod"


def test_a_withdrawn_config_stays_withdrawn_whatever_else_changes(toy):
    toy.release(upto=80)
    toy.release(upto=95)
    api.rollback("toy")
    toy.write("app.py", (toy.folder / "app.py").read_text() + "\nHARMLESS = 1\n")
    assert "rolled back as version 2" in toy.release(upto=95).reasons[0]
    assert toy.release(upto=96).stage == "prod"


def test_compare_refuses_an_ambiguous_name_and_exits_1_on_a_regression(toy):
    first = toy.serve(upto=100).evaluate().scorecard
    toy.serve(upto=70).evaluate()
    with pytest.raises(BadInput, match="2 candidates go by 'v1'"):
        api.compare(toy.folder, "v1", "current")
    assert eco_eval("compare", toy.folder, first.candidate, "current").returncode == 1
