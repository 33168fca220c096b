import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.gate.evaluation import Evaluation
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions, open_run
from eco_eval.results.results import Results
from eco_eval_tests.toy import APP, cases


@pytest.fixture
def calls(tmp_path, monkeypatch):
    log = tmp_path / "calls.log"
    log.touch()
    monkeypatch.setenv("TOY_CALLS", str(log))
    return lambda: log.read_text().splitlines()


def test_every_replicate_is_a_call_of_its_own(toy):
    toy.write("app.py", "import itertools\nn = itertools.count()\ndef decide(inputs): return {'label': next(n)}")
    scorecard = toy.set_cases(cases(1)).configure("evaluation", smoke_set=None).evaluate().scorecard
    (result,) = Results(toy.archive, scorecard)
    assert sorted(attempt.output["label"] for attempt in result.attempts) == [0, 1, 2]


def test_a_lucky_rerun_is_added_to_the_unlucky_one(toy, monkeypatch, calls):
    toy.configure("evaluation", thresholds={"acc": 1.0}).serve(upto=100)
    monkeypatch.setenv("TOY_REMOTE", '{"flaky": {"1": [0], "2": [1]}}')
    first = toy.evaluate()
    monkeypatch.delenv("TOY_REMOTE")
    second = toy.evaluate()
    assert (second.scorecard.replicates, second.gate.allow_deploy, len(calls())) == (6, False, 600)
    assert toy.archive.scorecard(first.scorecard.evaluation).replicates == 3


@pytest.mark.parametrize(("before", "after"), [(95, 60), (60, 95)])
def test_when_the_system_behind_the_config_changes_only_the_new_run_counts(toy, monkeypatch, before, after):
    toy.configure("evaluation", thresholds={"acc": 0.9}).serve(upto=before).evaluate()
    monkeypatch.setenv("TOY_REMOTE", f'{{"upto": {after}}}')
    scorecard = toy.evaluate().scorecard
    assert (scorecard.replicates, scorecard.metrics["acc"].median) == (3, after / 100)
    assert api.gate(toy.folder).gate.allow_deploy == (after > before)


def test_rescoring_calls_no_target(toy, calls):
    toy.serve(upto=90, other=70).evaluate()
    toy.configure("evaluation", metrics=[{"id": "acc", "field": "other", "scorer": "categorical"}])
    assert toy.evaluate(rescore=True).scorecard.metrics["acc"].median == 0.7
    assert len(calls()) == 300
    with pytest.raises(BadInput, match="no stored output"):
        toy.set_cases(cases(101)).evaluate(rescore=True)
    with pytest.raises(BadInput, match="no stored outputs"):
        toy.serve(upto=1).evaluate(rescore=True)


def test_a_spent_budget_stops_the_run_and_the_same_command_goes_on(toy, calls):
    toy.serve(upto=90, usage={"cost": 1}).configure("evaluation", max_cost=200, concurrency=1)
    assert api.run(toy.folder).gate.decision == "unmeasured"
    assert api.gate(toy.folder).gate.exit_code == 3
    assert api.run(toy.folder).gate.decision == "pass"
    assert len(calls()) == len(set(calls())) == 300


def test_large_sets_are_kept_in_parts(toy):
    scorecard = toy.set_cases(cases(620)).serve(upto=310).evaluate().scorecard
    assert scorecard.metrics["acc"].median == 0.5
    results = Results(toy.archive, scorecard)
    assert [results.find(name).attempts[2].scores["acc"].value for name in ("c309", "c310", "c619")] == [1, 0, 0]


def test_a_python_scorer_can_be_added_and_edited_without_calling_the_target(toy, calls):
    toy.evaluate()
    toy.configure("evaluation", metrics=[{"id": "acc", "scorer": {"python": "checks:score"}}])
    for value in (0.25, 0.5):
        toy.write("checks.py", f"def score(output): return {value}")
        assert toy.evaluate(rescore=True).scorecard.metrics["acc"].median == value
    assert len(calls()) == 300


@pytest.mark.parametrize("use", ["import checks", "from checks import (\n    score,\n)"])
def test_a_scorer_that_the_target_imports_is_part_of_the_system(toy, use):
    toy.write("checks.py", "def score(output): return 0").write("app.py", f"{use}\n{APP}")
    toy.configure("evaluation", metrics=[{"id": "acc", "python": "checks:score"}]).evaluate()
    with pytest.raises(BadInput, match=r"checks\.py changed"):
        toy.write("checks.py", "def score(output): return 1").evaluate(rescore=True)


def test_a_scorer_edited_during_a_run_counts_from_the_next_one(toy):
    toy.write("checks.py", "def score(output): return 0")
    plan, archive = toy.configure("evaluation", metrics=[{"id": "acc", "python": "checks:score"}]).plan, toy.archive
    steps = Evaluation(plan, archive, open_run(plan, archive, RunOptions()))
    steps.collect(Champion())
    steps.score()
    toy.write("checks.py", "def score(output): return 1")
    assert steps.scorecard().metrics["acc"].median == 0


def test_an_interrupted_run_tries_a_failed_smoke_gate_again(toy, monkeypatch):
    plan, archive = toy.plan, toy.archive
    monkeypatch.setenv("TOY_REMOTE", '{"smoke": "down"}')
    assert not Evaluation(plan, archive, open_run(plan, archive, RunOptions())).smoke().passed
    monkeypatch.delenv("TOY_REMOTE")
    assert toy.evaluate().gate.decision == "pass" and len(archive.run_ids()) == 1


def test_a_failed_smoke_gate_spends_no_further_call(toy, calls):
    decision = api.run(toy.serve(upto=100, smoke="no").folder)
    assert (decision.gate.exit_code, decision.scorecard, calls()) == (1, None, [])
    assert decision.gate.findings[0].kind == "smoke" and api.gate(toy.folder).gate.exit_code == 1


def test_one_lucky_replicate_does_not_replace_those_that_agreed(toy, monkeypatch):
    toy.configure("evaluation", replicates=1, thresholds={"acc": 1.0}).serve(upto=99).evaluate()
    toy.evaluate()
    monkeypatch.setenv("TOY_REMOTE", '{"upto": 100}')
    assert not toy.evaluate().gate.allow_deploy


@pytest.mark.parametrize(
    ("outage", "replicates"), [("context.replicate > 0", 3), ("(3 * n + context.replicate) % 7 == 0", 3), ("0", 6)]
)
def test_a_clean_run_after_an_outage_is_measured(toy, monkeypatch, outage, replicates):
    app = APP.replace('n < serving.get("crashes", 0)', 'eval(os.environ["OUTAGE"])')
    monkeypatch.setenv("OUTAGE", outage)
    toy.write("app.py", app).set_cases(cases(20)).evaluate()
    monkeypatch.setenv("OUTAGE", "0")
    found = toy.evaluate()
    assert (found.gate.decision, found.scorecard.replicates) == ("pass", replicates)
