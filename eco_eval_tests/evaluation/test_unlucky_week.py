"""Ordinary steps that, one after another, must lead to neither a wrong yes nor a false refusal."""

import sys

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.gate.evaluation import evaluate
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions
from eco_eval.promotion.policy import beats
from eco_eval_tests.toy import APP, cases, eco_eval, refusals

FROM_A_FILE = APP.replace('serving["upto"]', 'int(open(__file__[:-6] + "limit").read())')


def against(toy, champion):
    return evaluate(toy.plan, toy.archive, Champion(champion.scorecard.evaluation), RunOptions())


def test_a_slice_of_any_label_may_not_regress_unless_slices_are_listed(toy):
    toy.set_cases([each | {"labels": {"market": "de" if each["inputs"]["n"] < 10 else "us"}} for each in cases(100)])
    champion = toy.serve(upto=80).evaluate()
    assert "acc for market de regressed" in against(toy.serve(first=10, upto=100), champion).headline
    assert against(toy.configure("evaluation", slices=["language"]), champion).gate.allow_deploy
    with pytest.raises(BadInput, match="Did you mean market"):
        api.check(toy.configure("evaluation", slices=["markets"]).folder)


def test_a_metric_may_not_stop_applying(toy):
    toy.write("checks.py", "def score(output): return 1 if output['other'] == 'yes' else None")
    metrics = [{"id": "acc", "field": "label", "scorer": "categorical"}, {"id": "cited", "python": "checks:score"}]
    champion = toy.configure("evaluation", metrics=metrics).evaluate()
    assert against(toy.serve(upto=90, other=50), champion).gate.allow_deploy
    assert refusals(against(toy.serve(upto=90, other=0), champion)) == ["can_be_compared: cited"]


def test_a_bad_preview_under_new_metrics_outlasts_a_rescore(toy, monkeypatch):
    toy.evaluate()
    monkeypatch.setenv("TOY_REMOTE", '{"upto": 0}')
    toy.configure("evaluation", metrics=[{"id": "acc", "field": "label", "scorer": "contains"}]).evaluate(max_cases=20)
    assert "a preview was really worse" in toy.evaluate(rescore=True).headline


def test_a_bad_preview_outlasts_a_rescore_with_a_paid_judge(toy, llm, monkeypatch):
    rows = [case | {"expected": {"answer": "yes"}} for case in cases(20)]
    toy.set_cases(rows).configure(
        "evaluation", metrics=[{"id": "acc", "field": "label", "expected": "answer", "scorer": "contains"}]
    ).evaluate()
    monkeypatch.setenv("TOY_REMOTE", '{"upto": 0}')
    rubric = {"id": "acc", "scorer": "rubric", "field": "label", "criteria": "It agrees."}
    toy.configure("evaluation", metrics=[rubric], judge=llm.config()).evaluate(max_cases=15)
    assert "a preview was really worse" in toy.evaluate(rescore=True).headline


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
    assert "rolled back as version 2" in api.gate(toy.write("limit", "100").folder).gate.reasons[-1]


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
    assert ("answered 10 of the 10 cases on which it should abstain" in decision.headline) != ships
