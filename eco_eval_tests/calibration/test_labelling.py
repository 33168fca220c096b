"""Labelling one output at a time, and what the judge learns from it."""

import json

import numpy as np
import pytest
import yaml

from eco_eval import api
from eco_eval.calibration.labelling import LabelQueue
from eco_eval.errors import BadInput, CannotMeasure, Conflict
from eco_eval.stats.agreement import best_cut_off, is_real_gain
from eco_eval.store.project import Project
from eco_eval_tests.fakes.llm import error, task_of, texts_of
from eco_eval_tests.toy import Toy

pytestmark = pytest.mark.slow

APP = """
def decide(inputs, context):
    n, serving = inputs["n"], context.serving
    fact = f"The parcel of order {n} arrives by van in {n + 100} days."
    answer = fact
    if n % serving.get("wrong_every", 10) == 0:
        answer = f"The parcel of order {n} arrives in 999 days."
    elif n % 4 == 1:
        answer = f"{fact} The parcel arrives by van after a lorry."
    opening = serving.get("opening", "") if n % 2 else ""
    return {"answer": opening + answer, "contexts": [fact], "label": "yes"}
"""
NO_GUESSING = {"id": "plain", "scorer": "rubric", "criteria": "It names no vehicle that it cannot know."}


@pytest.fixture
def shop(lay_out):
    """The local judge fails every tenth answer for its figure, and a quarter for adding a lorry."""
    toy = Toy(lay_out).write("app.py", APP).configure(None, promotion=None)
    inputs = [{"n": n, "question": f"When does order {n} arrive?"} for n in range(80)]
    toy.set_cases([{"name": f"c{each['n']}", "inputs": each} for each in inputs])
    return toy.configure("evaluation", metrics=[{"id": "ragas", "scorer": "ragas"}], replicates=1)


def lenient(answer):
    return "999" not in answer


def strict(answer):
    return "999" not in answer and "lorry" not in answer


def label(shop, passes, count):
    """Through one plan, which is quicker than the API. Gives the cases in the order in which they came."""
    plan, cases = shop.plan, []
    for _ in range(count):
        queue = LabelQueue.open(plan, Project.here().store)
        output = queue.next_output()
        queue.save(output.metric, output.key, passes(output.shown.answer))
        cases.append(int(output.case[1:]))
    return cases


def test_rare_bad_outputs_are_drawn_and_the_estimate_allows_for_that(shop):
    shop.write("app.py", APP.replace("n % 4 == 1", "False")).evaluate()
    drawn = label(shop, lenient, 14)
    assert 6 <= sum(n % 10 == 0 for n in drawn) <= 8
    assert [n % 10 == 0 for n in drawn[::2]] not in ([True] * 7, [False] * 7)
    progress = api.labelling_progress(shop.folder)
    assert (progress.corrected.value, progress.balanced_accuracy, progress.left) == (0.9, 1, 66)
    assert api.gate(shop.folder).scorecard.agreement.corrected["faithfulness"] == progress.corrected

    api.label(shop.folder, sheet := shop.folder.parent / "sample.jsonl", 16)
    rows = [json.loads(line) for line in sheet.read_text().splitlines()]
    assert [int(row["case"][1:]) for row in rows[:14]] == drawn
    assert [row["faithful"] for row in rows] == [n % 10 > 0 for n in drawn] + [None, None]


def test_agreement_is_that_on_all_outputs_and_not_on_the_sample(shop):
    shop.evaluate()
    label(shop, lenient, 56)
    progress = api.labelling_progress(shop.folder)
    # It catches all 8 bad answers, and passes 52 of the 72 good ones. Unweighted, that would be 28 of 48.
    assert progress.balanced_accuracy == pytest.approx((1 + 52 / 72) / 2, abs=0.005)
    assert progress.interval[0] < progress.balanced_accuracy < progress.interval[1]
    assert (progress.disagreed, len(progress.disagreements)) == (20, 10)
    assert all(each.people and "lorry" in each.reason for each in progress.disagreements)


def test_labels_that_outlive_a_change_wait_until_they_are_a_random_sample_again(shop):
    shop.evaluate()
    output = api.next_to_label(shop.folder)
    drawn = label(shop, strict, 20)
    shop.serve(opening="Sure. ").evaluate()
    progress = api.labelling_progress(shop.folder)
    assert progress.passed + progress.failed < 10 and progress.corrected is None
    changed = [n for n in drawn if n % 2]
    assert label(shop, strict, len(changed)) == changed
    assert api.labelling_progress(shop.folder).corrected.value == pytest.approx(52 / 80)

    shop.serve(wrong_every=1 if int(output.case[1:]) % 10 else 1000).evaluate()
    with pytest.raises(Conflict):
        api.save_label(shop.folder, output, True)


def test_a_skipped_output_is_neither_counted_nor_offered_again(shop):
    with pytest.raises(BadInput, match="no evaluation"):
        api.next_to_label(shop.folder)
    shop.evaluate()
    api.save_label(shop.folder, skipped := api.next_to_label(shop.folder), None)
    assert api.next_to_label(shop.folder).key != skipped.key
    assert api.gate(shop.folder).scorecard.agreement is None
    with pytest.raises(BadInput, match="Did you mean faithfulness"):
        api.next_to_label(shop.folder, "faithful")


@pytest.mark.usefixtures("registry")
def test_a_learned_cut_off_is_a_new_judge_that_scores_the_champion_too(shop, monkeypatch):
    shop.configure("evaluation", replicates=3).evaluate()
    assert shop.promote().stage == "prod"
    untaught = shop.plan.candidate
    label(shop, lenient, 40)
    before = api.labelling_progress(shop.folder).corrected.value
    (outcome,) = api.learn(shop.folder)
    assert outcome.adopted and outcome.before < 0.9 and outcome.after == 1
    assert shop.plan.candidate.changed_since(untaught) == ["judge"]
    assert not api.gate(shop.folder).gate.allow_deploy

    decision = shop.evaluate(rescore=True)
    assert decision.scorecard.metrics["faithfulness"].median == 0.9
    assert decision.baselines[0].metrics["faithfulness"].baseline == 0.9
    assert decision.scorecard.agreement.corrected["faithfulness"].value == before
    assert any("judge" in change for change in decision.changes)

    monkeypatch.setenv("JUDGE_MODEL", "local-nli")
    assert shop.plan.ecosystem.judge.learned == {}


def test_nothing_is_learned_from_few_labels_or_when_the_judge_is_right_already(shop):
    shop.evaluate()
    label(shop, strict, 8)
    assert "needs 20 labels" in api.learn(shop.folder)[0].reason
    label(shop, strict, 16)
    assert "no real gain" in api.learn(shop.folder)[0].reason
    assert not (shop.folder / "judge-lessons.yaml").exists()


def test_an_llm_gets_examples_that_never_include_the_answer_that_they_are_tested_on(shop, llm):
    def imitates(body):
        texts = texts_of(body)
        examples = [text for name, text in texts.items() if name.startswith("example")]
        warned = any("does not meet" in text and "lorry" in text for text in examples)
        leaks.extend(text for text in examples if texts["answer"] in text)
        good = texts.get("reference", "") in texts["answer"] and not (warned and "lorry" in texts["answer"])
        return {"reason": "So it is.", "verdict": "yes" if good else "no"}

    llm.reply, leaks = imitates, []
    shop.configure("evaluation", metrics=[NO_GUESSING], judge=llm.config()).evaluate()
    label(shop, lambda answer: "lorry" not in answer, 36)
    llm.reply = lambda body: error(400, "No.")
    with pytest.raises(CannotMeasure):
        api.learn(shop.folder)
    llm.reply = imitates
    (outcome,) = api.learn(shop.folder)
    assert (outcome.adopted, outcome.before, outcome.after, leaks) == (True, 0.5, 1, [])
    lesson = yaml.safe_load((shop.folder / "judge-lessons.yaml").read_text())["metrics"]["plain"]
    assert [example["passes"] for example in lesson["examples"]] == [True, False, True, False]
    assert shop.evaluate(rescore=True).scorecard.metrics["plain"].median == 0.75
    assert all(task_of(body) == "grade" and "parcel" not in body["messages"][0]["content"] for body in llm.chats)

    shop.configure("evaluation", metrics=[NO_GUESSING | {"criteria": "It is polite."}])
    assert shop.evaluate(rescore=True).scorecard.metrics["plain"].median == 1


def test_correctness_is_labelled_against_the_reference_and_learns_its_own_cut_off(shop):
    answers = ["the blue van of the depot", "the van", "a red bicycle"]
    shop.write("app.py", f"def decide(inputs):\n    return {{'answer': {answers}[inputs['n'] % 3]}}")
    cases = [
        {"name": f"c{n}", "inputs": {"n": n, "question": "What brings it?"}, "expected": {"answer": answers[0]}}
        for n in range(30)
    ]
    shop.set_cases(cases).configure("evaluation", metrics=[{"id": "right", "scorer": "correctness"}], smoke_set=None)
    before = shop.evaluate().scorecard.metrics["right"].median
    assert api.next_to_label(shop.folder, "right").shown.references == answers[:1]
    label(shop, lambda answer: "blue" in answer, 30)
    assert api.labelling_progress(shop.folder).disagreed == 10
    assert api.learn(shop.folder)[0].adopted
    assert shop.evaluate(rescore=True).scorecard.metrics["right"].median < before
    assert api.labelling_progress(shop.folder).disagreed == 0


def test_a_broken_lessons_file_is_named_with_its_line(shop):
    shop.write("taught.yaml", "metrics:\n  faithfulness: {judge: local, task: support, cut_off: 7}\n")
    with pytest.raises(BadInput, match=r"taught.yaml:2: .*cut_off"):
        api.check(shop.configure("evaluation", judge={"lessons": "taught.yaml"}).folder)


def test_labels_that_are_noise_are_seldom_learned_from():
    random, adopted = np.random.default_rng(0), 0
    for _ in range(100):
        people, confidence, weights = random.random(100) < 0.5, random.random(100), np.ones(100)
        folds = np.arange(100) % 5
        cut_offs = np.array(
            [best_cut_off(*(each[folds != n] for each in (confidence, people, weights))) for n in range(5)]
        )
        adopted += is_real_gain(confidence >= 0.5, confidence >= cut_offs[folds], people, weights)
    assert adopted <= 8
