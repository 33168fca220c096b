"""A classifier's classes, from the scorecard to the gate and the promotion."""

import random

import pytest
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

import eco_eval
from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval_tests.toy import eco_eval as command
from eco_eval_tests.toy import refusals

SIZES = {"billing": 100, "Sales": 60, "spam": 32, "fraud": 8}
LABELS = [label for label, size in SIZES.items() for _ in range(size)]
APP = """
def decide(inputs, context):
    wrong = context.serving.get("wrong", [])
    return {"label": "billing" if inputs.get("n") in wrong else inputs.get("is", "yes")}
"""
FRAUD = list(range(192, 200))


def evaluated(expected, answers, **settings):
    cases = [{"inputs": {"n": n}, "expected": {"answer": label}} for n, label in enumerate(expected)]
    return eco_eval.evaluate(lambda inputs: answers[inputs["n"]], cases, "categorical", **settings)


@pytest.fixture
def desk(toy):
    cases = [
        {"name": f"c{n:03d}", "inputs": {"n": n, "is": each}, "expected": {"label": each}}
        for n, each in enumerate(LABELS)
    ]
    return toy.write("app.py", APP).set_cases(cases).serve()


def test_the_figures_are_scikit_learns():
    chance, labels = random.Random(0), list(SIZES)
    answers = [label if chance.random() < 0.7 else chance.choice([*labels, "unsure"]) for label in LABELS]
    metrics = evaluated(
        LABELS, [f"{each.upper()}." for each in answers], thresholds={"categorical.macro_f1": 0}
    ).scorecard.metrics
    metric, theirs = metrics["categorical"], precision_recall_fscore_support(LABELS, answers, labels=labels)
    for label, *figures in zip(labels, *theirs, strict=True):
        found = metric.classes[label]
        assert [found.precision, found.recall, found.f1, found.cases] == pytest.approx(figures)
        assert metric.slices["expected.answer"][label].median == pytest.approx(found.recall)
    macro_f1 = f1_score(LABELS, answers, labels=labels, average="macro")
    assert [metric.macro_f1, metrics["categorical.macro_f1"].median] == pytest.approx([macro_f1] * 2)
    ours = [[metric.confusion[row].get(column, 0) for column in [*labels, "unsure"]] for row in labels]
    assert ours == confusion_matrix(LABELS, answers, labels=[*labels, "unsure"])[:-1].tolist()


def test_any_acceptable_label_is_right_and_free_text_shares_one_column():
    expected = [["a", "b"]] * 2 + ["a"] * 20 + ["b"] * 2
    metric = evaluated(expected, ["b", "", *(f"maybe {n}" for n in range(20)), "b", "b"]).scorecard.metrics[
        "categorical"
    ]
    assert metric.confusion["b"] == {"b": 3} and metric.confusion["a"]["(no label)"] == 1
    assert len(metric.confusion["a"]) == 13 and metric.confusion["a"]["(other)"] == 9


def test_answers_that_are_all_different_are_not_classes():
    answers = [f"answer {n}" for n in range(10)]
    assert not evaluated(answers, answers).scorecard.metrics["categorical"].classes
    with pytest.raises(BadInput, match="categorical has no classes"):
        evaluated(answers, answers, thresholds={"categorical.macro_f1": 0.5})


def test_a_yes_names_a_lost_class_and_a_threshold_refuses_it(desk):
    decision = desk.serve(wrong=FRAUD).evaluate()
    assert decision.gate.allow_deploy and decision.headline.endswith('it never recognises "fraud" (8 cases).')
    assert "most often taken for" in api.report(desk.folder, format="markdown")

    desk.configure("evaluation", thresholds={"acc.macro_f1": 0.8})
    assert refusals(api.gate(desk.folder)) == ["meets_its_thresholds: acc.macro_f1"]
    desk.configure("evaluation", thresholds=None, slice_thresholds={"acc": {"expected.label": 0.5}})
    assert refusals(api.gate(desk.folder)) == ["meets_its_thresholds: acc for expected.label fraud"]


def test_a_class_may_not_be_lost_for_a_gain_elsewhere(desk, registry):
    assert desk.release(wrong=list(range(100, 120))).stage == "prod"
    desk.configure("evaluation", slices=[])
    assert refusals(desk.serve(wrong=FRAUD).evaluate()) == ["did_not_regress: acc for expected.label fraud"]


@pytest.mark.parametrize(
    ("lost", "others_break", "found"),
    [(4, False, ["did_not_regress: categorical for expected.answer fraud"]), (3, False, []), (4, True, [])],
)
def test_a_class_too_small_for_a_paired_test_may_not_be_lost_unless_chance_explains_it(lost, others_break, found):
    """As many cases are mended as are broken, so the whole is no worse."""
    expected = ["fraud"] * 4 + ["billing", "spam"] * 100
    moved = 120 if others_break else 4

    def answers(wrong):
        return ["other" if n in wrong else label for n, label in enumerate(expected)]

    before = evaluated(expected, answers(range(204 - moved // 2 - 4, 204)), thresholds={"categorical": 0})
    wrong = [*range(lost), *range(4, 4 + moved // 2)]
    assert refusals(evaluated(expected, answers(wrong), thresholds={"categorical": 0}, baseline=before)) == found


@pytest.mark.parametrize("replicates", [3, "auto"])
def test_macro_f1_can_decide_a_promotion(desk, registry, replicates):
    desk.configure("promotion", quality="acc.macro_f1", production=0.7).configure("evaluation", replicates=replicates)
    assert desk.release(wrong=FRAUD).stage == "prod"
    promotion = desk.release(wrong=[100, 160])
    assert promotion.stage == "prod" and "on acc.macro_f1" in promotion.reasons[-1]

    desk.configure("evaluation", replicates=3)
    found = (
        desk.serve(wrong=[*range(100, 106), *range(160, 166), *FRAUD[:4]]).evaluate().comparison.metrics["acc.macro_f1"]
    )
    theirs = [
        f1_score(LABELS, ["billing" if n in wrong else each for n, each in enumerate(LABELS)], average="macro")
        for wrong in ([100, 160], [*range(100, 106), *range(160, 166), *FRAUD[:4]])
    ]
    assert found.regressed and [found.baseline, found.challenger] == pytest.approx(theirs)


@pytest.mark.slow
def test_a_sweep_goes_by_macro_f1_when_promotion_does(desk):
    desk.configure("promotion", quality="acc.macro_f1").serve(wrong=[])
    desk.configure(None, variants=[{"wrong": FRAUD}, {"wrong": list(range(100, 110))}])
    assert api.sweep(desk.folder).recommended["wrong"][0] == 100
    assert "The classes of acc" in command("run", desk.folder).stdout


@pytest.mark.parametrize(("kept", "found"), [(0, ["did_not_regress: extraction for field discount"]), (1, [])])
def test_a_rare_field_may_not_be_lost(kept, found):
    invoices = [{"total": n} | ({"discount": 5} if n < 4 else {}) for n in range(100)]
    cases = [{"inputs": {"n": n}, "expected": {"answer": each}} for n, each in enumerate(invoices)]

    def extracted(discounts, **settings):
        def read(inputs):
            return {"answer": invoices[n] if (n := inputs["n"]) < discounts else {"total": n}}

        return eco_eval.evaluate(read, cases, "extraction", **settings)

    assert refusals(extracted(kept, baseline=extracted(4))) == found
