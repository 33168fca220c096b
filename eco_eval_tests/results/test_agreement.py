import csv
import json

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval_tests.toy import Toy

APP = """
def decide(inputs, context):
    n = inputs["n"]
    fact = f"The parcel of order {n} arrives in {n + 100} days."
    if n < context.serving.get("abstains", 0):
        return {"answer": "I don't know.", "contexts": [fact], "label": "yes"}
    answer = fact if n % 5 else f"The parcel of order {n} arrives in 999 days."
    contexts = [fact, *context.serving.get("more", [])]
    return {"answer": context.serving.get("opening", "") + answer, "contexts": contexts, "label": "yes"}
"""


@pytest.fixture
def shop(lay_out):
    """The judge passes four answers in five."""
    toy = Toy(lay_out).write("app.py", APP).write("labels.jsonl", "").configure(None, promotion=None)
    toy.set_cases(
        [{"name": f"c{n}", "inputs": {"n": n, "question": f"When does order {n} arrive?"}} for n in range(60)]
    )
    metrics, judge = [{"id": "ragas", "scorer": "ragas"}], {"labels": "labels.jsonl", "min_agreement": 0.9}
    return toy.configure("evaluation", metrics=metrics, judge=judge, replicates=2)


def have_labelled(shop, faithful, cases=40):
    shop.evaluate()
    sample = shop.folder.parent / "sample.jsonl"
    sample.unlink(missing_ok=True)
    api.label(shop.folder, sample, cases)
    rows = [json.loads(line) for line in sample.read_text().splitlines()]
    labelled = [row | {"faithful": faithful(int(row["case"][1:]))} for row in rows]
    shop.write("labels.jsonl", "".join(json.dumps(row) + "\n" for row in labelled))
    return labelled


def agreement(shop):
    return shop.evaluate().scorecard.agreement


def test_the_judges_bias_is_taken_out(shop):
    have_labelled(shop, lambda n: n % 5 > 2)
    scorecard = shop.evaluate().scorecard
    corrected = scorecard.agreement.corrected["faithfulness"]
    assert (scorecard.metrics["faithfulness"].median, scorecard.agreement.labels) == (0.8, 40)
    assert corrected.interval[0] < corrected.value < corrected.interval[1] < 0.75
    assert corrected.value == pytest.approx(0.4, abs=0.15)


def test_abstentions_are_not_offered_for_labelling_and_do_not_lower_faithfulness(shop):
    labelled = have_labelled(shop.serve(abstains=30), lambda n: n % 5 > 0)
    assert len(labelled) == 30
    assert agreement(shop).corrected["faithfulness"].value == pytest.approx(0.8)


@pytest.mark.usefixtures("registry")
def test_min_agreement_bars_a_judge_that_people_disagree_with(shop):
    shop.evaluate()
    assert "too few labels" in shop.promote().reasons[0]
    have_labelled(shop, lambda n: n % 5 > 2)
    refused = shop.promote()
    assert (refused.stage, refused.exit_code) == (None, 1) and "below judge.min_agreement" in refused.reasons[0]
    have_labelled(shop, lambda n: n % 5 > 0)
    assert shop.promote().stage == "prod"


@pytest.mark.parametrize("change", [{"opening": "Sure. "}, {"more": ["Returns are free."]}])
def test_a_label_is_not_applied_to_another_answer_or_other_contexts(shop, change):
    have_labelled(shop, lambda n: n % 5 > 0)
    found = agreement(shop.serve(**change))
    assert (found.labels, found.balanced_accuracy, found.corrected) == (0, None, {})
    assert "40 of 40 labelled cases have other outputs now" in found.notes[-1]


def test_labels_that_happen_to_still_fit_correct_nothing(shop):
    have_labelled(shop, lambda n: n % 5 > 0)
    found = agreement(shop.serve(abstains=20))
    assert found.labels >= 20 and found.corrected == {}


def test_repeating_a_label_does_not_make_it_count_more(shop):
    labelled = have_labelled(shop, lambda n: n % 2 > 0, cases=4)
    found = agreement(shop.write("labels.jsonl", "".join(json.dumps(row) + "\n" for row in labelled * 10)))
    assert (found.balanced_accuracy, found.corrected) == (None, {})


def test_a_sample_goes_through_a_spreadsheet_and_holds_no_formula(shop):
    shop.serve(opening="=").evaluate()
    api.label(shop.folder, sheet := shop.folder / "labels.csv", 30)
    with pytest.raises(BadInput, match="exists"):
        api.label(shop.folder, sheet)
    header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines())
    assert header == ["case", "question", "answer", "contexts", "faithful"] and rows[0][2].startswith("'=")
    with sheet.open("w", newline="") as file:
        labelled = [[*row[:4], "No" if "999" in row[2] else "YES"] for row in rows[:25]]
        csv.writer(file, delimiter=";").writerows([header, *labelled, *rows[25:]])
    found = agreement(shop.configure("evaluation", judge={"labels": "labels.csv"}))
    assert (found.labels, found.balanced_accuracy) == (25, 1)


def test_a_bad_label_is_found_before_any_call(shop):
    shop.write("labels.jsonl", '{"case": "c1", "answer": "Soon.", "faithful": "mostly"}\n')
    with pytest.raises(BadInput, match=r"labels.jsonl:1: faithful: 'mostly' is not yes, no or a number"):
        api.check(shop.folder)
