from contextlib import contextmanager
from xml.etree import ElementTree

import pytest

from eco_eval import api
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.gate import tally
from eco_eval.gate.assess import assess
from eco_eval.gate.evaluation import evaluate
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions
from eco_eval.progress import listening
from eco_eval.reports.formats import junit_report
from eco_eval.reports.markdown import markdown_report
from eco_eval.reports.run_view import view_run
from eco_eval.results.results import Results
from eco_eval_tests.toy import APP, cases, refusals


@pytest.fixture
def auto(toy, tmp_path, monkeypatch):
    """The toy on 300 cases, which fill two parts. `auto.calls()` gives the calls made since it was last asked."""
    monkeypatch.setenv("TOY_CALLS", str(log := tmp_path / "calls.log"))

    def calls():
        made = log.read_text().splitlines()
        log.write_text("")
        assert len(made) == len(set(made))
        return len(made)

    toy.calls = calls
    return toy.set_cases(cases(300)).configure("evaluation", replicates="auto", thresholds={"acc": 0.5})


def test_a_plain_yes_sees_every_case_once(auto):
    decision = auto.serve(upto=270).evaluate()
    assert (decision.gate.exit_code, decision.scorecard.calls_saved, auto.calls()) == (0, 600, 300)
    assert decision.scorecard.metrics["acc"].median == 0.9 and api.gate(auto.folder).gate.allow_deploy
    assert [result.attempts[0].scores["acc"].value for result in Results(auto.archive, decision.scorecard)] == [
        *[1] * 270,
        *[0] * 30,
    ]


def test_a_clear_no_stops_early_and_its_score_is_not_the_whole_sets(auto):
    decision = auto.serve(upto=20).evaluate()
    scorecard = decision.scorecard
    assert (decision.gate.exit_code, scorecard.cases, scorecard.preview) == (1, 20, True)
    assert 20 <= (calls := auto.calls()) <= 20 + 16
    assert "stopped after 20 of 300 cases" in decision.headline and f"{900 - calls} calls" in decision.headline
    assert (scorecard.metrics["acc"].threshold, scorecard.metrics["acc"].verdict) == (0.5, "fail")
    assert len(list(Results(auto.archive, scorecard))) == 20
    assert refusals(api.gate(auto.folder)) == ["had_no_setback"]


def test_a_close_call_takes_more_replicates(auto):
    flaky = {str(n): [n % 3] for n in range(90)}
    assert auto.serve(upto=181, flaky=flaky).evaluate().scorecard.replicates == 3
    assert auto.calls() == 900


def test_always_is_never_settled_by_one_replicate(auto):
    auto.configure("evaluation", thresholds={"acc": 1.0})
    assert auto.serve(upto=300, flaky={"7": [2]}).evaluate().gate.exit_code == 1


def test_a_raised_threshold_can_unsettle_a_yes(auto):
    auto.serve(upto=270).evaluate()
    auto.configure("evaluation", thresholds={"acc": 0.895})
    assert refusals(api.gate(auto.folder)) == ["has_enough_replicates"]
    assert auto.evaluate().gate.allow_deploy


@pytest.mark.slow
@pytest.mark.usefixtures("registry")
def test_promotion_completes_the_evidence_and_the_champion_then_stops_a_loser(auto):
    assert auto.release(upto=290).stage == "prod"
    assert (auto.calls(), api.gate(auto.folder).scorecard.replicates) == (900, 3)
    loser = auto.serve(upto=180).evaluate()
    assert loser.scorecard.stopped_early and loser.comparison.regressions and auto.calls() <= 45 + 16
    assert auto.promote(override="please").stage is None
    # The fault shows only in a replicate that the run had spared.
    assert auto.serve(upto=300, flaky={str(n): [2] for n in range(300)}).evaluate().gate.allow_deploy
    assert auto.promote().stage is None and not api.gate(auto.folder).gate.allow_deploy


def test_an_interrupted_run_goes_on_where_it_stopped(auto):
    auto.serve(upto=270, usage={"cost": 1}).configure("evaluation", max_cost=200, concurrency=1)
    with pytest.raises(CannotMeasure):
        auto.evaluate()
    assert [(each.kind, each.step) for each in api.gate(auto.folder).gate.findings] == [("unmeasured", "resume")]
    assert auto.evaluate().gate.exit_code == 0 and auto.calls() == 300


def test_a_number_on_the_command_line_means_that_number(auto):
    assert auto.serve(upto=20).evaluate(replicates=3).scorecard.cases == 300 and auto.calls() == 900


@pytest.mark.parametrize("keys", [{"replicates": "automatic"}, {"replicates": 0}, {"replicates": True}, {"shards": 2}])
def test_bad_settings_are_refused(auto, keys):
    with pytest.raises(BadInput, match="auto"):
        api.check(auto.configure("evaluation", **keys).folder)


def test_no_rescore_undoes_an_early_no(auto, monkeypatch):
    auto.serve(upto=270).evaluate()
    monkeypatch.setenv("TOY_REMOTE", '{"upto": 20}')
    assert auto.evaluate().scorecard.stopped_early
    assert auto.evaluate(rescore=True).gate.exit_code == 1
    auto.set_cases(cases(299))
    assert refusals(auto.evaluate(rescore=True)) == ["had_no_setback"]
    monkeypatch.delenv("TOY_REMOTE")
    assert auto.evaluate().gate.allow_deploy


def test_earlier_runs_do_not_settle_a_rerun(auto):
    """Its first replicate alone is just short of the threshold, with no band to excuse that."""
    auto.serve(upto=152, flaky={str(n): [0] for n in range(3)})
    for _ in range(2):
        assert auto.evaluate().gate.allow_deploy and auto.calls() == 900


@pytest.mark.slow
@pytest.mark.usefixtures("registry")
def test_promotion_tells_of_its_calls_and_makes_none_in_vain(auto):
    assert "600 more calls" in auto.release(upto=270).notes[0] and auto.calls() == 900
    auto.configure("evaluation", smoke_set=None).serve(upto=300).evaluate()
    auto.calls()
    assert (auto.promote().stage, auto.calls()) == (None, 0)


@pytest.mark.slow
@pytest.mark.usefixtures("registry")
def test_a_promotion_that_the_budget_stopped_goes_on(auto):
    auto.serve(upto=270, usage={"cost": 1}).configure("evaluation", max_cost=400, concurrency=1).evaluate()
    with pytest.raises(CannotMeasure, match="Run the same command to continue"):
        auto.promote()
    assert (auto.promote().stage, auto.calls()) == ("prod", 900)


def test_a_ceiling_of_zero_is_never_settled_by_one_replicate(auto):
    agent = """
def decide(inputs, context, decide=decide):
    call = {"name": "search", "arguments": {}, "is_error": (inputs["n"], context.replicate) == (7, 2)}
    return decide(inputs, context) | {"trajectory": [call]}
"""
    auto.write("app.py", APP + agent).serve(upto=300).configure("evaluation", thresholds={"tool_errors": 0})
    assert refusals(auto.evaluate()) == ["meets_its_thresholds: tool_errors"]


def against(auto, champion):
    return evaluate(auto.plan, auto.archive, champion, RunOptions())


def test_the_reports_of_a_stopped_run_rest_on_it_and_fail_what_failed(auto, store):
    metrics = [
        {"id": name, "field": field, "scorer": "categorical"} for name, field in [("acc", "label"), ("o", "other")]
    ]
    auto.configure("evaluation", metrics=metrics).serve(upto=300)
    champion = Champion(auto.evaluate(replicates=3).scorecard.evaluation)
    auto.serve(upto=190)
    assert (decision := against(auto, champion)).scorecard.stopped_early and len(decision.gate.findings) == 1
    shown = view_run(auto.plan, assess(auto.plan, auto.archive, champion))
    assert shown.counts and "does not go by" not in markdown_report(shown)
    assert (shown.comparison.removed, shown.comparison.obstacle) == ([], None)
    suite = ElementTree.fromstring(junit_report(shown)).find("testsuite[@name='toy.metrics']")
    assert {case.get("name"): case[0].tag for case in suite} == {"acc": "failure", "o": "skipped"}


@pytest.mark.parametrize(("later", "replicates", "calls", "exit_code"), [([], 1, 340, 0), ([1, 2], 2, 640, 1)])
def test_a_lean_is_checked_on_the_champions_flaky_cases_alone(auto, later, replicates, calls, exit_code):
    """In its first replicate the candidate is a little behind. It may or may not stay behind."""
    flaky = {str(n): [n % 3] for n in range(40)}
    champion = Champion(auto.serve(upto=300, flaky=flaky).evaluate(replicates=3).scorecard.evaluation)
    auto.serve(upto=300, flaky={str(n): [0] * (n < 18) + later for n in range(40)}).calls()
    decision = against(auto, champion)
    assert (decision.scorecard.replicates, auto.calls(), decision.gate.exit_code) == (replicates, calls, exit_code)
    assert decision.scorecard.calls_saved == 900 - calls
    assert assess(auto.plan, auto.archive, champion).gate.exit_code == exit_code


def test_progress_shows_the_score_beside_the_champions_on_the_same_cases(auto, monkeypatch):
    champion = Champion(auto.serve(upto=270).evaluate(replicates=3).scorecard.evaluation)
    for name, value in {
        "SECONDS_BETWEEN_NOTES": 0,
        "SECONDS_BEFORE_BASELINE": 0,
        "SCORES_SUMMED_A_SECOND": 1e99,
    }.items():
        monkeypatch.setattr(tally, name, value)
    notes = []

    @contextmanager
    def listener(task):
        yield
        notes.append(task.note)

    with listening(listener):
        against(auto.serve(upto=285, usage={"cost": 0.01}), champion)
    assert "300 of 300 cases, acc 0.950 (the champion 0.900), cost 3, 0:00:00 left" in notes
