"""Each way in which a team's week once ended in a wrong yes, and the harmless change that must still be allowed."""

import json
import sys
import time

import pytest

from eco_eval import api
from eco_eval.errors import BadInput, RegistryError
from eco_eval.gate.evaluation import evaluate
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions
from eco_eval.promotion.policy import beats
from eco_eval_tests.fakes.server import Response
from eco_eval_tests.promotion.registry import version
from eco_eval_tests.toy import APP, cases, eco_eval, refusals

FROM_A_FILE = APP.replace('serving["upto"]', 'int(open(__file__[:-6] + "limit").read())')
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


@pytest.mark.parametrize("promotion", [{"quality": "acc"}, None])
def test_without_a_threshold_a_score_must_still_reach_staging(toy, promotion):
    toy.configure(None, promotion=promotion or {}).serve(upto=0).evaluate()
    assert [each.kind for each in gate(toy).gate.findings] == ["default_threshold"]
    assert gate(toy.configure("evaluation", thresholds={"latency": 10})).gate.exit_code == 1
    assert gate(toy.configure("evaluation", thresholds={"acc": 0})).gate.exit_code == 0


def test_one_broken_replicate_in_three_is_not_hidden_by_the_median(toy, registry):
    broken = {"upto": 100, "flaky": {str(n): [2] for n in range(100)}}
    toy.configure("evaluation", thresholds={"acc": 0.8})
    assert refusals(toy.serve(**broken).evaluate()) == ["meets_its_thresholds: acc"]
    assert toy.configure("evaluation", thresholds={"acc": 0.5}).promote().stage == "staging"
    toy.release(upto=100)
    assert refusals(gate(toy.serve(**broken))) == ["did_not_regress: acc"]


def test_good_history_does_not_carry_a_bad_run(toy, remote):
    toy.configure("evaluation", thresholds={"acc": 0.895}).set_cases(cases(40))
    for _ in range(3):
        remote(upto=40, flaky={str(n): [n % 3] for n in range(12)})
        assert toy.evaluate().gate.allow_deploy
    remote(upto=40, flaky={str(n): [n % 3] for n in range(19)})
    decision = toy.evaluate()
    assert decision.scorecard.replicates == 12 and refusals(decision) == ["meets_its_thresholds: acc"]
    assert refusals(toy.evaluate(rescore=True)) == ["meets_its_thresholds: acc"]


def test_a_champion_that_decays_is_compared_with_its_promotion(toy, remote, registry):
    toy.set_cases(cases(200)).release(upto=200)
    allowed = []
    for night in range(1, 4):
        remote(upto=200 - 4 * night)
        allowed.append(toy.evaluate().gate.allow_deploy)
    assert allowed == [True, False, False]


def test_a_slice_that_collapses_is_a_regression_though_the_mean_rises(toy, registry):
    rows = [row | {"labels": {"language": "de" if row["inputs"]["n"] < 10 else "en"}} for row in cases(100)]
    toy.set_cases(rows).release(upto=80)
    decision = toy.serve(first=10, upto=100).evaluate()
    assert decision.comparison.metrics["acc"].difference > 0 and toy.promote().stage is None
    assert refusals(decision) == ["did_not_regress: acc for language de"]


def test_a_metric_without_a_threshold_may_not_regress_unless_it_is_ungated(toy, registry):
    toy.configure("evaluation", metrics=TWO_METRICS).release(upto=80)
    assert refusals(toy.serve(upto=100, other=70).evaluate()) == ["did_not_regress: side"]
    toy.configure("evaluation", metrics=[TWO_METRICS[0], TWO_METRICS[1] | {"gated": False}])
    promotion = toy.promote()
    assert promotion.stage == "prod" and any('"gated":false' in change for change in promotion.changes)


def test_each_slice_can_take_a_threshold_without_a_new_run(toy):
    rows = [row | {"labels": {"topic": "rare" if row["inputs"]["n"] >= 90 else "usual"}} for row in cases(100)]
    assert toy.set_cases(rows).serve(upto=95).evaluate().gate.allow_deploy
    toy.configure("evaluation", slice_thresholds={"acc": {"topic": 0.8}})
    assert refusals(gate(toy)) == ["meets_its_thresholds: acc for topic rare"]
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
def test_later_evidence_takes_a_yes_away_until_a_full_run_passes(toy, remote, broken, later, exit_code, registry):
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


def test_a_service_is_asked_the_smoke_set_again_before_it_is_promoted(service, registry):
    service.evaluate()
    service.reply = Response({"label": "no"})
    assert service.promote().stage is None and not gate(service).gate.allow_deploy


def test_evidence_about_a_service_expires_and_rescoring_does_not_renew_it(service):
    service.evaluate()
    assert service.plan.max_age.days == 7 and gate(service).gate.allow_deploy
    time.sleep(0.3)
    service.configure("evaluation", max_age="0.3s").evaluate(rescore=True)
    assert refusals(gate(service)) == ["is_recent"]
    assert service.configure("evaluation", max_age=None).serve(build="1").plan.max_age is None


def test_a_home_that_lacks_the_teams_champion_does_not_say_yes(toy, monkeypatch, home, tmp_path, registry):
    toy.release(upto=100)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / "empty"))
    with pytest.raises(RegistryError, match="records no such promotion"):
        api.run(toy.serve(upto=82).folder)


def test_a_marginal_lead_wins_at_the_first_attempt_and_not_after_many(toy, registry):
    toy.release(upto=80)
    marginal = {"first": 2, "upto": 90}
    toy.serve(**marginal).evaluate()
    for tried in range(3):
        toy.serve(upto=80, note=tried).evaluate()
    again = toy.release(**marginal, note="again")
    assert (again.stage, again.attempt) == ("staging", 5)
    assert toy.serve(**marginal).promote().stage == "prod"


def test_deleting_the_failing_cases_needs_an_override_and_shows_in_the_review(toy, registry):
    toy.configure("evaluation", thresholds={"acc": 0.85}).release(upto=90)
    toy.set_cases(cases(60)).configure("evaluation", thresholds={"acc": 0.55}).evaluate()
    assert toy.release(upto=60).stage is None
    assert toy.promote(override="they were out of date").stage == "prod"
    review = version(2).description
    assert "threshold of acc changed from 0.85 to 0.55" in review and "cases removed (40): c060, c061" in review


def test_edited_expectations_need_no_new_run_of_the_champion(toy, registry):
    toy.release(upto=80)
    rows = [
        row | {"expected": {"label": "yes" if row["inputs"]["n"] < 90 else "no", "other": "yes"}} for row in cases(100)
    ]
    comparison = toy.set_cases(rows).serve(upto=90).evaluate().comparison
    assert (comparison.cases, len(comparison.edited), comparison.metrics["acc"].baseline) == (100, 10, 0.9)
    assert toy.promote().stage == "prod"


def test_a_withdrawn_config_stays_withdrawn_whatever_else_changes(toy, registry):
    toy.release(upto=80)
    toy.release(upto=95)
    api.rollback("toy")
    toy.write("app.py", (toy.folder / "app.py").read_text() + "\nHARMLESS = 1\n")
    assert toy.release(upto=95).stage is None and refusals(gate(toy)) == ["was_not_withdrawn"]
    assert toy.release(upto=96).stage == "prod"


def test_compare_refuses_an_ambiguous_name_and_exits_1_on_a_regression(toy):
    first = toy.serve(upto=100).evaluate().scorecard
    toy.serve(upto=70).evaluate()
    with pytest.raises(BadInput, match="2 candidates go by 'v1'"):
        api.compare(toy.folder, "v1", "current")
    assert eco_eval("compare", toy.folder, first.candidate, "current").returncode == 1


def against(toy, champion):
    return evaluate(toy.plan, toy.archive, Champion(champion.scorecard.evaluation), RunOptions())


def test_a_slice_of_any_label_may_not_regress_unless_slices_are_listed(toy):
    toy.set_cases([each | {"labels": {"market": "de" if each["inputs"]["n"] < 10 else "us"}} for each in cases(100)])
    champion = toy.serve(upto=80).evaluate()
    assert refusals(against(toy.serve(first=10, upto=100), champion)) == ["did_not_regress: acc for market de"]
    assert against(toy.configure("evaluation", slices=["language"]), champion).gate.allow_deploy
    with pytest.raises(BadInput, match="Did you mean market"):
        api.check(toy.configure("evaluation", slices=["markets"]).folder)


def test_a_metric_may_not_stop_applying(toy):
    toy.write("checks.py", "def score(output): return 1 if output['other'] == 'yes' else None")
    metrics = [{"id": "acc", "field": "label", "scorer": "categorical"}, {"id": "cited", "python": "checks:score"}]
    champion = toy.configure("evaluation", metrics=metrics).evaluate()
    assert against(toy.serve(upto=90, other=50), champion).gate.allow_deploy
    for stray in ({"other": 0}, {"other": 0, "crashes": 1}, {"other": 4}):
        assert refusals(against(toy.serve(upto=90, **stray), champion)) == ["can_be_compared: cited"]


def test_a_bad_preview_under_new_metrics_outlasts_a_rescore(toy, monkeypatch):
    toy.evaluate()
    monkeypatch.setenv("TOY_REMOTE", '{"upto": 0}')
    toy.configure("evaluation", metrics=[{"id": "acc", "field": "label", "scorer": "contains"}]).evaluate(max_cases=20)
    assert refusals(toy.evaluate(rescore=True)) == ["had_no_setback"]


def test_a_bad_preview_outlasts_a_rescore_with_a_paid_judge(toy, llm, monkeypatch):
    rows = [case | {"expected": {"answer": "yes"}} for case in cases(20)]
    toy.set_cases(rows).configure(
        "evaluation", metrics=[{"id": "acc", "field": "label", "expected": "answer", "scorer": "contains"}]
    ).evaluate()
    monkeypatch.setenv("TOY_REMOTE", '{"upto": 0}')
    rubric = {"id": "acc", "scorer": "rubric", "field": "label", "criteria": "It agrees."}
    toy.configure("evaluation", metrics=[rubric], judge=llm.config()).evaluate(max_cases=15)
    assert refusals(toy.evaluate(rescore=True)) == ["had_no_setback"]


@pytest.mark.slow
def test_comparing_runs_that_share_too_few_cases_is_no_pass(toy):
    first = toy.evaluate().scorecard
    toy.set_cases(cases(100, first=50)).serve(upto=91).evaluate()
    done = eco_eval("compare", toy.folder, first.evaluation, "current")
    assert done.returncode == 3 and "No comparison" in done.stdout


def test_being_not_worse_needs_more_certainty_with_each_attempt(toy):
    champion = toy.configure("promotion", beat={"not_worse_than": 0.06}).serve(upto=90).evaluate()
    same, shifted = (against(toy.serve(first=first, upto=90 + first), champion).comparison for first in (0, 3))
    assert [beats(toy.plan, shifted, attempt)[0] for attempt in (1, 3)] == [True, False]
    assert beats(toy.plan, same, 20)[0]


@pytest.mark.slow
@pytest.mark.usefixtures("registry")
def test_withdrawn_files_stay_withdrawn_and_their_serving_config_stays_usable(toy):
    toy.write("app.py", FROM_A_FILE).write("limit", "80").release(model="a")
    toy.write("limit", "100").release(model="a")
    with pytest.raises(BadInput, match=r"2 candidates go by 'v1'.*000002-"):
        api.compare(toy.folder, "v1", "champion")
    api.rollback("toy")
    assert toy.write("limit", "90").release(model="b").stage == "prod"
    assert toy.serve(model="a").evaluate().gate.allow_deploy
    assert refusals(api.gate(toy.write("limit", "100").folder))[-1] == "was_not_withdrawn"


def test_our_own_reports_in_a_commands_folder_keep_its_yes(toy):
    toy.write("main.py", """print('{"label": "yes"}')""").set_cases(cases(2)).configure("evaluation", replicates=1)
    toy.configure(None, target={"command": [sys.executable, "-S", "main.py"]}).evaluate()
    api.baseline(toy.folder, toy.folder / "main.json")
    for name in ("a.html", "a.xml", "a.csv", "a.md"):
        api.report(toy.folder, out=toy.folder / name)
    assert api.gate(toy.folder).gate.reasons == []
    assert "page.html is new" in api.gate(toy.write("page.html", "<html>").folder).headline


def test_a_temperature_in_a_variable_counts(toy, monkeypatch):
    toy.write("app.py", APP + "os.environ.get('TEMP')").evaluate()
    monkeypatch.setenv("TEMP", "1.9")
    assert "the variable TEMP" in api.gate(toy.folder).headline


def test_a_precision_may_not_fall_through_cases_that_the_champion_stayed_out_of(toy):
    toy.set_cases([each | {"expected": {"label": "yes" if each["inputs"]["n"] < 50 else "no"}} for each in cases(100)])
    accuracy = {"id": "acc", "field": "label", "scorer": "categorical"}
    toy.configure(
        "evaluation", metrics=[accuracy | {"gated": False}, accuracy | {"id": "precision", "precision_of": "yes"}]
    )
    champion = toy.serve(first=20, upto=50).evaluate()
    assert against(toy.serve(upto=65), champion).comparison.regressions == ["precision"]
    assert against(toy.serve(upto=51), champion).gate.allow_deploy


@pytest.mark.parametrize(
    ("abstains_on", "thresholds", "ships"), [(0, {}, False), (6, {}, True), (0, {"abstention": 0.8}, True)]
)
def test_a_system_that_never_abstains_does_not_ship_by_default(toy, abstains_on, thresholds, ships):
    app = f"def decide(inputs):\n    return {{'label': 'yes', 'abstained': inputs['n'] < {abstains_on}}}\n"
    rows = [case | {"expected": {"label": "yes", "should_abstain": case["inputs"]["n"] < 10}} for case in cases(100)]
    metrics = [{"id": "acc", "field": "label", "scorer": "categorical"}, {"scorer": "abstention"}]
    toy.write("app.py", app).set_cases(rows).configure("evaluation", metrics=metrics, thresholds=thresholds)
    decision = toy.evaluate()
    assert decision.gate.allow_deploy == ships
    assert refusals(decision) == ([] if ships else ["abstains_when_it_should: abstention"])
