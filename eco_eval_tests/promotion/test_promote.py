import pytest

from eco_eval import api
from eco_eval.errors import BadInput, NotPromoted, StoreError
from eco_eval_tests.promotion.registry import aliases
from eco_eval_tests.toy import cases

pytestmark = pytest.mark.usefixtures("registry")


@pytest.mark.parametrize(
    ("upto", "stage", "exit_code"), [(64, "dev", 1), (65, "staging", 1), (77, "staging", 1), (78, "prod", 0)]
)
def test_quality_sets_the_stage(toy, upto, stage, exit_code):
    promotion = toy.release(upto=upto)
    assert (promotion.stage, promotion.exit_code, promotion.quality) == (stage, exit_code, upto / 100)
    assert aliases()[stage] == 1 and ("prod" in aliases()) == (stage == "prod")


def test_the_band_never_excuses_a_promotion_threshold(toy):
    assert toy.release(upto=80, flaky={str(n): [n % 3] for n in range(9)}).stage == "staging"


def test_prod_needs_enough_cases(toy):
    assert toy.set_cases(cases(29)).release(upto=29).stage == "staging"


def test_asked_for_staging_it_stops_there(toy):
    toy.evaluate()
    assert (toy.promote("staging").exit_code, aliases()) == (0, {"dev": 1, "staging": 1})
    assert (toy.promote().version, aliases()["prod"]) == (1, 1)


@pytest.mark.parametrize("mode", ["block", "off"])
def test_without_evidence_nothing_is_promoted_whatever_the_gate_or_override(toy, mode):
    toy.configure("evaluation", gate=mode)
    assert toy.promote(override="please").stage is None
    toy.evaluate(max_cases=50)
    assert toy.promote(override="please").stage is None
    toy.serve(upto=100, smoke="no").evaluate()
    assert toy.promote(override="please").stage is None
    toy.serve(upto=100, crashes=10).evaluate()
    assert toy.promote(override="please").exit_code == 3
    assert toy.configure("evaluation", smoke_set=None).release(upto=100).stage is None
    with pytest.raises(NotPromoted, match="no champion yet"):
        api.config("toy")


def test_only_a_real_gain_takes_over(toy):
    toy.release(upto=85)
    lucky = toy.release(first=5, upto=93)
    assert (lucky.stage, lucky.quality) == ("staging", 0.88) and "beyond noise" in lucky.reasons[0]
    assert toy.release(upto=93).stage == "prod"
    assert api.config("toy") == {"upto": 93}


def test_a_regression_on_another_gated_metric_holds_back_a_better_quality(toy):
    metrics = [
        {"id": name, "field": field, "scorer": "categorical"} for name, field in [("acc", "label"), ("side", "other")]
    ]
    toy.configure("evaluation", metrics=metrics, thresholds={"side": 0.5}).release(upto=80)
    assert toy.release(upto=100, other=85).stage is None
    assert "side regressed" in api.gate(toy.folder).gate.reasons[0]
    assert toy.configure("evaluation", gate="warn").promote().stage == "staging"


def test_an_override_waives_the_champion_alone_and_is_recorded(toy):
    toy.release(upto=95)
    toy.serve(upto=70).evaluate()
    assert toy.promote(override="cheaper").stage == "staging"
    toy.serve(upto=80).evaluate()
    assert toy.promote(override="cheaper").stage == "prod"
    assert api.history("toy").moves[-1].override == "cheaper"
    with pytest.raises(BadInput):
        toy.promote(override=" ")


def test_a_cheaper_equal_takes_over_only_when_the_cases_can_show_it(toy):
    toy.configure("promotion", beat={"not_worse_than": 0.01}).release(upto=90)
    assert toy.release(upto=90, model="small").stage == "staging"
    assert "need 300 cases" in toy.promote().reasons[0]
    assert toy.configure("promotion", beat={"not_worse_than": 0.05}).promote().stage == "prod"


def test_promoting_twice_changes_nothing(toy):
    for upto in (70, 90, 91):
        first, history = toy.release(upto=upto), api.history("toy")
        again = toy.promote()
        assert (again.stage, again.version, api.history("toy")) == (first.stage, first.version, history)


def test_added_cases_do_no_harm_and_removed_ones_end_the_comparison(toy):
    toy.release(upto=80)
    added = toy.set_cases(cases(120, first=3)).serve(upto=120).evaluate()
    assert added.gate.allow_deploy and added.comparison.removed == ["c000", "c001", "c002"]
    removed = toy.set_cases(cases(100, first=6)).evaluate()
    assert [finding.kind for finding in removed.gate.findings] == ["no_comparison"]
    assert toy.serve(upto=80).evaluate().gate.allow_deploy and toy.promote().version == 1
    assert toy.serve(upto=120).promote().stage is None
    assert toy.promote(override="those cases were wrong").stage == "prod"


def test_the_champion_is_scored_again_under_new_metrics(toy):
    toy.release(upto=80, other=99)
    toy.configure("evaluation", metrics=[{"id": "acc", "field": "other", "scorer": "categorical"}])
    comparison = toy.serve(upto=100, other=88).evaluate().comparison
    assert (comparison.metrics["acc"].baseline, comparison.regressions) == (0.99, ["acc"])
    assert api.compare(toy.folder, "champion", "current").broken == [f"c{n:03d}" for n in range(88, 99)]


def test_a_scorer_has_changed_only_if_its_user_changed_it(toy, monkeypatch):
    metrics = [{"id": "acc", "field": "label", "scorer": "categorical"}, {"id": "own", "python": "own:score"}]
    toy.write("own.py", "def score(output):\n    return 1.0\n").configure("evaluation", metrics=metrics).release(
        upto=90
    )
    monkeypatch.setattr("eco_eval.scorers.categorical.Categorical.revision", 99)  # as after an upgrade
    monkeypatch.setattr("eco_eval.scorers.python.PythonScorer.revision", 99)
    assert toy.evaluate().changes == []
    toy.write("own.py", "def score(output):\n    return True\n")
    assert toy.evaluate().changes == ["the code or schema of metric own changed"]


def test_lost_evidence_is_an_error_and_not_no_champion(toy, store):
    toy.release(upto=95)
    store.delete(toy.archive.scorecard_key(api.history("toy").moves[0].evaluation))
    for ask in (toy.serve(upto=80).evaluate, toy.promote, lambda: api.gate(toy.folder)):
        with pytest.raises(StoreError, match="evidence is gone"):
            ask()


def test_rollback_restores_the_last_champion_and_sticks(toy):
    toy.release(upto=80)
    with pytest.raises(NotPromoted):
        api.rollback("toy")
    live = api.LiveConfig("toy", refresh_seconds=0)
    toy.release(upto=81)
    assert (toy.release(upto=95).version, live.get()) == (3, {"upto": 95})
    api.rollback("toy")
    assert (aliases()["prod"], live.get()) == (1, {"upto": 80})
    moves = [(move.action, move.stage, move.version) for move in api.history("toy").moves]
    assert moves == [("promote", "prod", 1), ("promote", "staging", 2), ("promote", "prod", 3), ("rollback", "prod", 1)]
    assert not api.gate(toy.folder).gate.allow_deploy and toy.promote().stage is None
    for mode in ("warn", "off", "block"):
        assert toy.configure("evaluation", gate=mode).promote("staging").stage is None and aliases()["staging"] == 1
    assert api.gate(toy.serve(upto=80).folder).gate.allow_deploy
    assert toy.serve(upto=95).promote(override="the outage was elsewhere").stage == "prod"


def test_prune_spares_the_evidence_of_every_version(toy):
    toy.evaluate()
    toy.release(upto=90)
    for upto in (50, 51, 52):
        toy.serve(upto=upto).evaluate()
    assert len(api.prune(toy.folder, keep=1, dry_run=True).removed) == len(api.prune(toy.folder, keep=1).removed) == 2
    assert len(toy.archive.run_ids()) == 3
    assert toy.release(upto=100).stage == "prod"


def test_a_golden_set_that_was_tried_and_dropped_does_not_hide_a_regression(toy):
    toy.release(upto=100)
    assert toy.set_cases(cases(50)).evaluate().gate.allow_deploy
    challenger = toy.set_cases(cases(100)).serve(upto=80).evaluate()
    assert (challenger.comparison.cases, challenger.comparison.regressions) == (100, ["acc"])


def test_a_champion_that_has_fallen_lowers_the_bar_only_on_the_record(toy, monkeypatch):
    toy.release(upto=100)
    monkeypatch.setenv("TOY_REMOTE", '{"upto": 80}')
    assert "--override" in toy.evaluate().gate.reasons[0]
    monkeypatch.delenv("TOY_REMOTE")
    assert toy.release(upto=90).stage is None
    assert toy.serve(upto=100).promote(override="the provider changed its model").reached
    assert toy.serve(upto=90).promote().stage == "prod"
