import json
import shlex

import pytest

from benchmarks.sweeps import SCENARIOS, rates
from eco_eval import api
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.experiments.sweep import sweep
from eco_eval.reports.html import sweep_report
from eco_eval_tests.toy import APP, cases, eco_eval

SCORED_FIELDS = {"acc": "label", "safe": "other"}


def race(toy, store, variants, **serving):
    toy.serve(**{"upto": 90, "usage": {"cost": 1}, "crashes": 0} | serving).configure(None, variants=variants)
    return sweep(toy.plan, store)


def test_the_cheapest_that_none_beats_is_recommended(toy, store):
    found = race(toy, store, {"upto": [30, 90], "usage.cost": [5, 1]})
    assert found.recommended == {"upto": 90, "usage.cost": 1}
    assert [each.status for each in found.variants] == ["dropped", "dropped", "unbeaten", "recommended"]
    assert found.variants[0].calls <= 30 and found.variants[3].quality == 0.9 and found.calls < 300
    assert not api.gate(toy.folder).gate.allow_deploy


@pytest.mark.parametrize(("dear", "recommended"), [(91, 90), (98, 98)])
def test_a_dearer_variant_must_be_really_better(toy, store, dear, recommended):
    found = race(toy, store, [{"upto": 90}, {"upto": dear, "usage": {"cost": 9}}])
    assert found.recommended["upto"] == recommended


def test_a_variant_whose_calls_fail_is_never_recommended(toy, store):
    found = race(toy, store, [{"crashes": 10, "upto": 100, "usage": {"cost": 0.1}}, {}])
    assert (found.variants[0].status, found.recommended) == ("failed", {})
    with pytest.raises(CannotMeasure, match="No variant could be measured"):
        race(toy, store, {"crashes": [100, 99]})


@pytest.mark.parametrize(
    ("flaw", "why"),
    [({"smoke": "no"}, "the smoke gate failed"), ({"other": 99}, "safe must be 1 every time")],
)
def test_only_a_variant_that_could_ship_is_recommended(toy, store, flaw, why):
    metrics = [{"id": name, "field": field, "scorer": "categorical"} for name, field in SCORED_FIELDS.items()]
    toy.configure("evaluation", metrics=metrics, thresholds={"safe": 1})
    found = race(toy, store, [{"upto": 100} | flaw, {"upto": 70}], smoke="yes", other=100)
    assert (found.recommended, found.variants[0].status) == ({"upto": 70}, "blocked") and why in found.variants[0].why
    assert found.variants[1].cases == 100
    refused = race(toy, store, [flaw], smoke="yes", other=100)
    assert (refused.recommended, refused.adopt) == (None, []) and "No variant could ship" in sweep_report(refused)


@pytest.mark.slow
@pytest.mark.usefixtures("registry")
def test_a_variant_that_regresses_against_the_champion_is_not_recommended(toy, store):
    metrics = [{"id": name, "field": field, "scorer": "categorical"} for name, field in SCORED_FIELDS.items()]
    toy.configure("evaluation", metrics=metrics).release(upto=90)
    found = race(toy, store, [{"upto": 100, "other": 80}, {}], other=100)
    assert found.recommended == {} and "safe regressed against the champion" in found.variants[0].why


def test_start_up_is_in_no_variants_latency_and_an_unknown_cost_is_not_called_cheap(toy, store):
    slow_start = """
import functools, threading, time
loading, load = threading.Lock(), functools.cache(lambda: time.sleep(1))
def decide(inputs, context, decide=decide):
    with loading:
        load()
    return decide(inputs, context)
"""
    toy.write("app.py", APP + slow_start).configure("evaluation", smoke_set=None)
    found = race(toy, store, {"upto": [90, 91]}, usage={})
    assert all(each.latency < 0.05 for each in found.variants)
    assert "costs are unknown" in found.headline and "cheaper" not in found.headline


def test_a_stopped_sweep_goes_on(toy, store, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_CALLS", str(log := tmp_path / "calls"))
    toy.configure("evaluation", max_cost=150, concurrency=1)
    with pytest.raises(CannotMeasure, match="max_cost"):
        race(toy, store, {"upto": [90, 91]})
    assert sweep(toy.plan, store).calls == len(log.read_text().splitlines())


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ({"uptoo": [1]}, r"variants\.uptoo: `serving` has no such key\. Did you mean upto"),
        ({"upto": [*range(10)], "crashes": [*range(10)]}, "100 variants, which may take 30,000 calls"),
        ({"upto": [{"file": "gone.txt"}]}, r"gone\.txt"),
        (None, "no `variants` block"),
    ],
)
def test_bad_variants_are_refused_before_any_call(toy, store, variants, message):
    toy.configure(None, variants={"upto": [1]})
    with pytest.raises(BadInput, match=message):
        race(toy, store, variants)


def test_a_case_that_a_weighted_metric_does_not_apply_to_does_not_stop_the_race(toy, store):
    unscored = [case | {"expected": {"should_abstain": True}} for case in cases(60, 40)]
    metric = {"id": "acc", "field": "label", "scorer": "categorical", "cost_weights": {"false_yes": 5}}
    toy.set_cases([*cases(40), *unscored]).configure("evaluation", metrics=[metric | {"labels": ["no"]}])
    assert race(toy, store, {"upto": [5, 39, 40]}).variants[0].status == "dropped"


def test_a_variants_text_stays_text_on_the_page(toy, store):
    assert "<script>" not in sweep_report(race(toy, store, {"prompt": ["<script>1</script>", "b"]}, prompt="a"))


@pytest.mark.slow
@pytest.mark.usefixtures("registry")
def test_the_printed_command_adopts_the_winner_and_the_sweep_counts_as_attempts(toy):
    toy.write("p 1.txt", "one").write("p2.txt", "two").release(upto=80, prompt="one")
    toy.configure(None, variants=[{"prompt": {"file": "p2.txt"}}, {"upto": 95, "prompt": {"file": "p 1.txt"}}])
    found = json.loads(eco_eval("sweep", toy.folder, "--json").stdout)
    assert found["variants"][1]["serving"] == {"upto": 95, "prompt": "one"}
    assert eco_eval(*shlex.split(found["adopt"][0].split("`")[1])[1:]).returncode == 0
    promotion = toy.serve(upto=95, prompt={"file": "p 1.txt"}).promote()
    assert (promotion.stage, promotion.attempt) == ("prod", 2)


@pytest.mark.slow
def test_six_variants_take_far_fewer_calls_and_the_leader_is_found():
    fewer, found = rates(60, **SCENARIOS["One leads five equals by 5 points"])
    assert fewer >= 2.5 and found >= 0.9


def test_a_stopped_sweep_starts_anew_when_a_file_that_it_read_has_changed(toy, store):
    toy.write("app.py", APP.replace('serving["upto"]', 'serving["upto"] - int(open(__file__[:-6] + "lost").read())'))
    toy.write("lost", "50").configure("evaluation", max_cost=150, concurrency=1)
    with pytest.raises(CannotMeasure, match="max_cost"):
        race(toy, store, {"upto": [90, 91]})
    toy.write("lost", "0").configure("evaluation", max_cost=None)
    assert [each.quality for each in sweep(toy.plan, store).variants] == [0.9, 0.91]


def test_the_grid_shows_outputs_under_headings_that_differ(toy, store):
    opening = "You are a careful assistant for a bicycle shop. Answer "
    variants = [{"prompt": f"{opening}in one line.", "upto": 5}, {"prompt": f"{opening}at length.", "upto": 10}]
    found = race(toy.set_cases(cases(10)), store, variants, prompt="")
    assert [each.name for each in found.variants] == ["prompt=…in one line., upto=5", "prompt=…at length., upto=10"]
    assert [json.loads(each)["label"] for each in found.outputs["c007"]] == ["no", "yes"]
    grid = sweep_report(found).split("Cases × variants")[1]
    assert "in one line." in grid and "at length." in grid and "&#34;label&#34;:&#34;no&#34;" in grid
