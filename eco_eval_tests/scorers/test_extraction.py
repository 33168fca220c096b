import time

import pytest

import eco_eval
from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample
from eco_eval.scorers.extraction import Extraction

PEN, INK = {"name": "pen", "price": 2}, {"name": "ink", "price": 5}


def scored(actual, wanted, **options):
    scorer = Extraction(id="order", field="order", **options)
    return scorer.score(Sample(Case("a", {}, {"order": wanted}), {"order": actual}))


@pytest.mark.parametrize(
    ("actual", "wanted", "value"),
    [
        ({"items": [INK, PEN]}, {"items": [PEN, INK]}, 1),
        ({"items": [PEN, INK]}, {"items": [PEN]}, 2 / 3),
        ({"items": [PEN, PEN]}, {"items": [PEN]}, 2 / 3),
        ({"items": [PEN]}, {"items": [PEN, INK]}, 2 / 3),
        ([INK | {"price": 6}, PEN | {"price": 3}], [PEN, INK], 0.5),
        ({"to": "ACME Ltd.", "total": "$1,250.00", "paid": "true"}, {"to": "Acme Ltd", "total": 1250, "paid": True}, 1),
        ({"total": 18}, {"total": "$18"}, 1),
        ({"total": "€18"}, {"total": "$18"}, 0),
        ({"zip": 7}, {"zip": "007"}, 0),
        ({"paid": 1}, {"paid": True}, 0),
        ({"a": 0, "b": False}, {"a": None, "b": None}, 0),
        ({"a": 1, "b": None, "c": "", "d": []}, {"a": 1, "e": None}, 1),
        ({"a": 1, "b": 2}, {"a": 1}, 2 / 3),
        ({"a": [1, 2, 3]}, {"a": 1}, 0.5),
        ({"a": {"value": 1}}, {"a": 1}, 0),
        ('```json\n{"a": 1}\n```', {"a": 1}, 1),
        ("I found nothing.", {"a": 1}, 0),
        (None, None, 1),
        ({}, {"items": []}, 1),
        ({"items": [PEN]}, {"items": []}, 0),
    ],
)
def test_f1_over_the_leaves(actual, wanted, value):
    assert scored(actual, wanted).value == pytest.approx(value)


def test_its_options():
    assert scored({"total": 101, "id": "101"}, {"total": 100, "id": "100"}, relative_tolerance=0.02).value == 0.5
    noted = {"sure": 0.9, "items": [PEN | {"note": "blue"}]}
    assert scored(noted, {"items": [PEN]}, ignore=["sure", "items[].note"]).value == 1


def test_the_reason_names_what_differs():
    assert scored({"items": [PEN | {"price": 3}], "vat": 1}, {"items": [PEN], "to": "Acme"}).reason == (
        'items[].price is 3, expected 2; to is missing, expected "Acme"; vat is 1, and was not expected'
    )


def test_a_runaway_list_is_scored_quickly_and_low():
    started = time.process_time()
    found = scored([{"name": f"x{n}", "price": n} for n in range(5000)] + [PEN], [PEN, *[INK] * 20])
    assert 0 < found.value < 0.01 and time.process_time() - started < 5


def test_the_scorecard_has_each_fields_precision_and_recall():
    def extract(inputs):
        if (n := inputs["n"]) == 99:
            raise TimeoutError
        return {"order": {"to": "Acme", "items": [PEN, INK] if n < 30 else [PEN], f"stray{n}": n < 20 or None}}

    cases = [{"inputs": {"n": n}, "expected": {"order": {"to": "Acme", "items": [PEN]}}} for n in range(100)]
    result = eco_eval.evaluate(extract, cases, {"scorer": "extraction", "field": "order"}, replicates=2)
    metric = result.scorecard.metrics["extraction"]
    name, to = metric.fields["items[].name"], metric.fields["to"]
    assert metric.median < 0.92 and (to.precision, to.recall, to.missed) == (1, 0.99, 1)
    assert (name.precision, name.invented) == (pytest.approx(99 / 129), 30)
    assert len(metric.fields) == 3 + 12 + 1 and metric.fields["(other)"].invented == 8


def test_a_yes_names_a_field_that_is_never_right():
    cases = [{"inputs": {"n": n}, "expected": {"order": {} if n % 4 else {"total": n}}} for n in range(40)]
    metric = {"id": "order", "scorer": "extraction", "field": "order"}
    idle = eco_eval.evaluate(lambda inputs: {"order": {}}, cases, metric, replicates=1)
    assert idle.gate.allow_deploy and idle.headline.endswith('On order, it never gets "total" right.')
    sound = eco_eval.evaluate(lambda inputs: cases[inputs["n"]]["expected"], cases, metric, replicates=1)
    assert sound.gate.allow_deploy and not sound.caveats


def test_ignoring_every_field_is_refused():
    cases = [{"inputs": {}, "expected": {"answer": {"total": 3}}}]
    with pytest.raises(BadInput, match="everything would pass"):
        eco_eval.evaluate(lambda inputs: {"answer": {}}, cases, {"scorer": "extraction", "ignore": ["total"]})
