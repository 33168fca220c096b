import json
import xml.etree.ElementTree as ET

import dagster as dg
import numpy as np
import pytest
from typer.testing import CliRunner

from eco_eval import api
from eco_eval.cli.main import app
from eco_eval.defs.instance import open_instance
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.experiments.compile import compile_modes
from eco_eval.experiments.race import Entrant, Race
from eco_eval.experiments.records import latest_report
from eco_eval.experiments.routing import evaluate_modes
from eco_eval.reports.plots import confusion_svg
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.project import Project

pytestmark = pytest.mark.slow

APP = """
from pathlib import Path

def route(inputs, context):
    serving, number = context.serving, int(inputs["query"])
    with open(Path(__file__).with_name("calls.log"), "a") as log:
        log.write(".")
    if serving.get("fragile") and Path(__file__).with_name("outage").exists():
        raise ConnectionError("refused")
    lane = ["care", "escalation"][number % 2]
    output = {serving.get("key", "lane"): lane if number < serving["right"] else "care" if number % 2 else "answers"}
    return output | ({"usage": serving["usage"]} if "usage" in serving and number % 4 == 0 else {})
"""
CASES = [
    {
        "name": f"turn-{number}",
        "inputs": {"query": str(number)},
        "expected": {"lane": ["care", "escalation"][number % 2]},
        "labels": {"language": "en" if number < 160 else "es"},
    }
    for number in range(320)
]
PAID = {"cost": 0.004}


@pytest.fixture
def router(lay_out):
    def write(modes, cases=CASES, **config):
        config = {"name": "shop", "target": {"python": "app:route"}, "routing": {"modes": modes}} | config
        config.setdefault("evaluation", {"golden_set": "cases.jsonl", "replicates": 1})
        return lay_out({key: value for key, value in config.items() if value}, {"app.py": APP, "cases.jsonl": cases})

    return write


def evaluate(folder, store):
    return evaluate_modes(*compile_modes(load_ecosystem(folder)), store)


def calls(folder):
    return len((folder / "calls.log").read_text())


def test_the_command_needs_only_a_target_modes_and_cases(router, store):
    folder = router({"rules": {"right": 274}, "8b/fast": {"right": 275, "usage": PAID}}, evaluation=None)
    result = CliRunner().invoke(app, ["routing", str(folder), "--json"])
    found = json.loads(result.stdout)
    assert result.exit_code == 0
    assert found == json.loads((folder / "routing_eval.json").read_text())
    assert found["recommended"] == latest_report(store, "shop").recommended == "rules"
    rules, llm = found["modes"].values()
    assert (rules["accuracy"], llm["accuracy"]) == (274 / 320, 275 / 320)
    assert rules["interval"] == pytest.approx([0.813, 0.890], abs=0.001)
    assert (rules["cost"], llm["cost"], llm["marginal_cost"], llm["model_share"]) == (0, 0.001, 0.001, 0.25)
    assert rules["lanes"]["escalation"] == {"precision": 1, "recall": 137 / 160, "turns": 160, "routed": 137}
    assert rules["lanes"]["care"]["precision"] == 137 / 160
    assert rules["confusion"]["care"] == {"care": 137, "escalation": 0, "answers": 23}
    assert [part["median"] for part in rules["slices"]["language"].values()] == [1, 114 / 160]
    assert found["pairs"][0]["winner"] is None
    assert "137" in (folder / "routing_confusion_8b%2Ffast.svg").read_text()
    with open_instance(Project.here().dagster_home) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey(["shop", "routing_eval"]))
    assert "data:image/svg+xml" in event.asset_materialization.metadata["confusion of rules"].value


def test_the_terminal_shows_the_matrix_and_the_reason(router):
    folder = router({"rules": {"right": 250}, "[llm]": {"right": 300, "usage": PAID}})
    shown = CliRunner().invoke(app, ["routing", str(folder), "--out", "results"]).stdout
    assert "→ escalation" in shown
    assert "Use [llm] (93.8%): it beats rules (78.1%) beyond noise." in shown
    assert not (folder / "routing_eval.json").exists()


@pytest.mark.parametrize(
    ("modes", "recommended"),
    [
        ({"b": {"right": 274}, "a": {"right": 275}}, "b"),
        ({"paid": {"right": 275, "usage": PAID}, "free": {"right": 274}}, "free"),
        ({"free": {"right": 275}, "unpriced": {"right": 200, "usage": {"model": "m"}}}, "free"),
        ({"paid": {"right": 274, "usage": PAID}, "unpriced": {"right": 274, "usage": {"model": "m"}}}, "paid"),
        ({"a": {"right": 200}, "b": {"right": 298, "usage": PAID}, "c": {"right": 300, "usage": {"cost": 1}}}, "b"),
    ],
)
def test_the_cheapest_unbeaten_mode_is_recommended(router, store, modes, recommended):
    assert evaluate(router(modes), store).recommended == recommended


def test_a_dearer_mode_that_is_no_better_is_seldom_recommended():
    rng = np.random.default_rng(0)

    def recommended():
        modes = [
            Entrant.of((rng.random((320, 1)) < 0.85) * 1.0, np.ones((320, 1), bool), np.ones(320), cost)
            for cost in (1, 2, 3, 4)
        ]
        race = Race(modes.__getitem__, len(modes), [], 1)
        race.decide()
        return race.recommended()

    assert np.mean([recommended() != 0 for _ in range(300)]) <= 0.05


def test_either_lane_of_a_two_task_turn_is_right_but_not_strictly(router, store):
    cases = [case | {"expected": {"lane": ["Stylist", case["expected"]["lane"].upper()]}} for case in CASES[:8]]
    mode = evaluate(router({"only": {"right": 6}}, cases), store).modes["only"]
    assert (mode.accuracy, mode.strict_accuracy) == (0.75, 0)
    assert (mode.lanes["CARE"].recall, mode.lanes["Stylist"].recall, mode.lanes["Stylist"].precision) == (1, 0, None)
    assert set(mode.misrouted) == {"turn-6", "turn-7"}


def test_overrides_merge_into_serving_and_read_files(router):
    folder = router({"a": None, "b": {"llm": {"prompt": {"file": "app.py"}}}}, serving={"llm": {"model": "m"}})
    _, modes = compile_modes(load_ecosystem(folder))
    assert modes == {"a": {"llm": {"model": "m"}}, "b": {"llm": {"model": "m", "prompt": APP}}}


def test_a_misspelt_override_is_noticed(router, store):
    report = evaluate(router({"a": {}, "b": {"rihgt": 300}}, serving={"right": 200}), store)
    assert "a and b routed every turn alike" in report.notes[0]


def test_an_outage_is_unmeasured_and_resumes_but_a_finished_run_does_not(router, store):
    # The file stands for a remote system, so it must not count as a change to this one.
    folder = router({"a": {"right": 200}, "b": {"right": 300, "fragile": True}}, ignore=["outage"])
    (folder / "outage").touch()
    with pytest.raises(CannotMeasure, match="With mode b, the target failed on 100%"):
        evaluate(folder, store)
    assert latest_report(store, "shop") is None
    (folder / "outage").unlink()
    assert evaluate(folder, store).recommended == "b"
    assert calls(folder) == 3 * 320
    evaluate(folder, store)
    assert calls(folder) == 5 * 320


def test_faults_name_their_place(router, lay_out, store):
    with pytest.raises(BadInput, match=r"cases.jsonl:2: case 'turn-1': needs expected.lane"):
        api.routing(router({"a": {}}, [CASES[0], CASES[1] | {"expected": {"route": "care"}}]))
    with pytest.raises(BadInput, match=r"routing\.modes\.a\.prompt"):
        api.check(router({"a": {"prompt": {"file": "gone.txt"}}}))
    with pytest.raises(BadInput, match="no `routing` block"):
        api.routing(lay_out({"name": "plain"}))
    with pytest.raises(BadInput, match=r'the output has no lane; its fields are \["route"\]'):
        evaluate(router({"a": {"right": 1, "key": "route"}}), store)
    assert not store.keys("shop/routing")


@pytest.mark.parametrize("measure", ["precision_of", "recall_of"])
def test_one_lane_can_be_gated(router, measure):
    metrics = [{"id": lane, "scorer": "categorical", "field": "lane", measure: lane} for lane in ("care", "escalation")]
    evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": metrics}
    evaluation["thresholds"] = {"care": 0.9, "escalation": 1.0}
    found = api.run(router({"a": {}}, serving={"right": 274}, evaluation=evaluation))
    care, escalation = found.scorecard.metrics.values()
    assert (care.median, care.verdict, found.gate.allow_deploy) == (137 / 160, "fail", False)
    assert escalation.verdict == ("pass" if measure == "precision_of" else "fail")


def test_a_misspelt_lane_cannot_be_gated(router):
    metrics = [{"id": "p", "scorer": "categorical", "field": "lane", "precision_of": "escalate"}]
    with pytest.raises(BadInput, match="Did you mean escalation"):
        api.check(router({"a": {}}, evaluation={"golden_set": "cases.jsonl", "metrics": metrics}))


def test_lane_names_stay_text_in_the_picture():
    name = "<script>&\x00"
    picture = ET.fromstring(confusion_svg({name: {name: 3, "b": 1.5}}))
    assert {"<script>&", "3", "1.5"} <= set(picture.itertext())
