"""Is B better than A? Whole runs, with the judge on loopback."""

import pytest
import yaml
from fastapi.testclient import TestClient

import eco_eval
from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.web.app import create_app
from eco_eval.web.workspace import Workspace
from eco_eval_tests.fakes.llm import error, honest_judge, texts_of
from eco_eval_tests.toy import fall, refusals

APP = """
def decide(inputs, context):
    n, serving = inputs["n"], context.serving
    if n >= 40 - serving.get("crashes", 0):
        raise TimeoutError
    tone = "please" if n < serving.get("polite", 0) else "now"
    return {"label": "yes", "answer": f"Reply {n}{serving.get('mark', '')}, {tone}."}
"""
ACC = {"id": "acc", "field": "label", "scorer": "categorical"}
BETTER = {"id": "better", "scorer": "preference", "criteria": "Is polite."}


def comparing(verdict):
    """A judge that gives `verdict(a, b, reference)` on two answers."""

    def reply(body):
        if "A" not in (texts := texts_of(body)):
            return honest_judge(body)
        return {"reason": "So it is.", "verdict": verdict(texts["A"], texts["B"], texts.get("reference"))}

    return reply


def fair(a, b, reference):
    ours, theirs = ((text == reference) + ("please" in text or "sorry" in text) for text in (a, b))
    return "tie" if ours == theirs else "a" if ours > theirs else "b"


def pairs_asked(llm):
    return [texts for texts in map(texts_of, llm.chats) if texts.get("A", "").startswith("Reply")]


@pytest.fixture
def writer(toy, llm):
    llm.reply = comparing(fair)
    toy.write("app.py", APP).set_cases(
        [{"name": f"c{n:02d}", "inputs": {"n": n}, "expected": {"label": "yes"}} for n in range(40)]
    )
    return toy.configure("evaluation", metrics=[ACC, BETTER], judge=llm.config(), replicates=1).serve(polite=20)


@pytest.mark.parametrize("quality", ["acc", "better"])
def test_a_worse_writer_is_refused_an_equal_one_ships_and_a_better_one_takes_prod(writer, llm, registry, quality):
    writer.configure("promotion", quality=quality)
    first = writer.evaluate()
    assert first.scorecard.metrics["better"].median is None and not pairs_asked(llm)
    assert [each.kind for each in first.caveats] == ["unopposed"] and writer.promote().stage == "prod"

    worse = writer.serve(polite=8).evaluate()
    assert fall(worse) == (0.5, 0.35)
    assert len(pairs_asked(llm)) == 2 * 12 and len(worse.comparison.broken) == 12
    assert "the longer answer won 100%" in api.report(writer.folder, format="markdown")

    assert writer.release(polite=20, mark="!").stage == "staging"
    promotion = writer.release(polite=35)
    assert promotion.stage == "prod" and "+0.188 on better" in promotion.reasons[-1]
    assert api.gate(writer.folder).gate.allow_deploy


@pytest.mark.parametrize(
    "verdict",
    [
        lambda *_: "a",
        lambda *_: "b",
        lambda *_: "tie",
        lambda a, b, _: "a" if len(a) > len(b) else "b",
        lambda a, b, _: "a" if len(a) < len(b) else "b",
    ],
    ids=["first", "second", "neither", "longer", "shorter"],
)
def test_a_judge_that_goes_by_order_or_length_fails_its_check(writer, llm, verdict):
    llm.reply = comparing(verdict)
    assert "the judge check failed" in writer.evaluate().headline


def test_a_verdict_that_changes_with_the_order_is_a_tie(writer, llm, registry):
    writer.release(polite=20)
    llm.reply = comparing(lambda a, b, reference: fair(a, b, reference) if reference else "a")
    assert writer.serve(mark="!").evaluate().scorecard.metrics["better"].median == 0.5


def test_a_failed_call_loses_except_to_another(writer, registry):
    writer.release(crashes=1)
    assert writer.serve(crashes=2).evaluate().scorecard.metrics["better"].median == (39 * 0.5) / 40
    assert writer.serve().evaluate().scorecard.metrics["better"].median == (39 * 0.5 + 1) / 40


def test_it_cannot_be_the_only_reason_for_a_first_yes_or_promotion(writer, registry, tmp_path):
    writer.configure("evaluation", metrics=[BETTER]).configure("promotion", quality="better")
    assert writer.evaluate().gate.exit_code == 3 and writer.promote().stage is None
    api.baseline(writer.folder, file := tmp_path / "baseline.json")

    writer.serve(polite=40).evaluate()
    decision = api.gate(writer.folder, baseline=file)
    assert (
        decision.headline.startswith("May ship: nothing regressed")
        and decision.scorecard.metrics["better"].median == 0.75
    )
    writer.configure("evaluation", thresholds={"better": 0.8})
    assert "better is 0.75" in api.gate(writer.folder, baseline=file).headline
    assert "needs a baseline" in api.gate(writer.folder).headline
    writer.configure("evaluation", gate="off")
    assert writer.promote(override="Trust me").stage is None


def test_a_threshold_is_not_met_while_there_is_nothing_to_compare_with(writer, registry):
    writer.configure("evaluation", thresholds={"better": 0.45})
    assert refusals(writer.evaluate()) == ["has_an_opponent: better"] and writer.promote().stage is None
    assert writer.promote(override="The first release").stage == "prod"
    assert api.gate(writer.folder).gate.allow_deploy and writer.serve(polite=21).evaluate().gate.allow_deploy


def test_a_rerun_of_the_champion_need_not_beat_itself(writer, registry):
    writer.release(polite=20)
    assert writer.configure("evaluation", thresholds={"better": 0.6}).evaluate().gate.allow_deploy
    assert refusals(writer.serve(polite=21).evaluate()) == ["meets_its_thresholds: better"]


def test_a_run_that_met_an_earlier_champion_meets_todays_before_it_ships(writer, llm, registry):
    writer.release(polite=5)
    assert writer.serve(polite=20).evaluate().gate.allow_deploy
    assert writer.release(polite=40).stage == "prod"
    calls = len(llm.chats)
    assert "has not seen their outputs side by side" in api.gate(writer.serve(polite=20).folder).headline
    assert len(llm.chats) == calls
    assert "better regressed" in writer.promote().reasons[0]


def test_pairs_that_the_judge_failed_on_are_no_pass(writer, llm, registry):
    writer.release(polite=20)
    llm.reply = lambda body: error(400) if "Reply" in texts_of(body).get("A", "") else comparing(fair)(body)
    assert writer.serve(polite=0).evaluate().gate.exit_code == 3


def test_auto_stops_early_on_a_clear_loss_and_a_rerun_adds_up(writer, registry):
    writer.configure("evaluation", replicates="auto").release(polite=40)
    assert "better regressed against the champion" in writer.serve().evaluate().scorecard.stopped_early
    writer.serve(polite=40, mark="!").evaluate()
    again = writer.evaluate()
    assert again.gate.allow_deploy and again.scorecard.metrics["better"].replicates == [0.5, 0.5]


def test_evaluate_takes_an_earlier_outcome_as_its_baseline(llm):
    def evaluated(ending, **settings):
        cases = [{"inputs": {"question": f"Reply {n}"}} for n in range(20)]
        return eco_eval.evaluate(
            lambda inputs: inputs["question"] + ending, cases, BETTER, judge=llm.config(), **settings
        )

    llm.reply = comparing(fair)
    polite = evaluated(", please")
    assert "better regressed against the baseline" in evaluated(", now", baseline=polite).headline


@pytest.mark.slow
def test_in_a_sweep_each_variant_meets_the_current_serving(writer, llm):
    writer.configure(None, variants={"polite": [0, 20, 40]}).configure("promotion", quality="better")
    found = api.sweep(writer.folder)
    assert found.recommended == {"polite": 40} and [each.quality for each in found.variants][-1] == 0.75
    worse = api.sweep(writer.configure(None, variants={"polite": [0, 2]}).folder)
    assert worse.recommended is None and "better regressed against the current serving" in worse.headline


def test_the_keyless_judge_cannot_prefer(writer):
    with pytest.raises(BadInput, match="Name an LLM"):
        api.check(writer.configure("evaluation", judge=None).folder)


def test_people_label_pairs_blind(writer, registry, closed_port):
    down, route = f"http://127.0.0.1:{closed_port}", "/api/ecosystems/toy/labels/pairs"
    with TestClient(create_app(Workspace(writer.folder.parent, down, down), None), "http://localhost") as client:
        writer.release(polite=10)
        assert "has no pairs yet" in client.get("/ecosystems/toy/label").text
        writer.serve(polite=30).evaluate()
        client.cookies["eco_eval_labeller"] = "Ann"
        page = client.get("/ecosystems/toy/label").text
        assert "Which answer meets the criteria better?" in page and ">n: " in page
        choices = []
        while pair := client.get(route, params={"metric": "better"}).json()["next"]:
            choices.append("first" if "please" in pair["first"] else "second")
            client.put(route, json={"metric": "better", "key": pair["key"], "choice": choices[-1]}).raise_for_status()
        progress = client.get(route, params={"metric": "better"}).json()["progress"]
        assert len(choices) == 20 and 5 <= choices.count("first") <= 15
        assert (progress["people"]["value"], progress["judge"], progress["agreed"]) == (1, 1, 20)
        client.put(route, json={"metric": "better", "key": progress["last"]})
        assert client.get(route, params={"metric": "better"}).json()["next"]["key"] == progress["last"]
        assert client.put(route, json={"metric": "better", "key": "gone", "choice": "tie"}).status_code == 409


@pytest.mark.slow
def test_the_writing_example_says_what_to_set_and_refuses_curt_replies(llm, monkeypatch, tmp_path):
    api.init("mine", example="writing")
    with pytest.raises(BadInput, match="JUDGE_API_KEY"):
        api.run("mine")
    config = yaml.safe_load((file := tmp_path / "mine" / "ecosystem.yaml").read_text())
    config["evaluation"]["judge"]["base_url"], llm.reply = llm.base_url, comparing(fair)
    file.write_text(yaml.safe_dump(config))
    monkeypatch.setenv("JUDGE_API_KEY", "for-the-fake")
    assert api.run("mine").gate.allow_deploy and api.promote("mine").stage == "prod"
    assert "better regressed" in api.run(api.with_serving("mine", {"style": "curt"})).headline


def test_a_field_that_the_baseline_lacks_is_not_a_win(writer, registry):
    assert writer.configure("promotion", quality="acc").release(polite=20).stage == "prod"
    writer.write("app.py", APP.replace('"answer"', '"text"')).serve(polite=5)
    decision = writer.configure("evaluation", metrics=[ACC, BETTER | {"field": "text"}]).evaluate()
    assert not decision.gate.allow_deploy and "renamed" in decision.headline
