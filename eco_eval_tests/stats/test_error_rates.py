"""The manual's error rates are those that the product has."""

import re
from math import sqrt

import pytest

from benchmarks.error_rates import AUTO, BY_SIZE, HISTORIES, JUDGED, PREFERRED, auto_run, judged_change, preferred, rate
from eco_eval_tests.manual import ROOT

pytestmark = pytest.mark.slow
PAGE = (ROOT / "docs" / "accuracy.md").read_text()


def published(table, row):
    line = re.search(rf"^\| {re.escape(row)} \|(.*)$", PAGE[PAGE.index(f"| {table} |") :], re.MULTILINE)[1]
    return [float(figure) for figure in re.findall(r"[\d.]+", line)]


def assert_agrees(found, percent, trials):
    """The trials here are the first of those published, so only their being fewer can make a difference."""
    share = percent / 100
    assert abs(found - share) <= 2.5 * sqrt(share * (1 - share) / trials) + 1 / trials


@pytest.mark.parametrize("row", BY_SIZE)
def test_one_run_on_200_cases(row):
    event, options = BY_SIZE[row]
    assert_agrees(rate(event, 500, **options), published("One run", row)[1], 500)


@pytest.mark.parametrize("row", HISTORIES)
def test_a_history(row):
    event, options = HISTORIES[row]
    trials = 60 if "runs" in options else 150
    assert_agrees(rate(event, trials, **options), published("A history, at 200 cases", row)[0], trials)


@pytest.mark.parametrize("row", JUDGED)
def test_a_judge_that_errs_on_1000_cases(row):
    found = rate(judged_change, 150, cases=1000, **JUDGED[row])
    assert_agrees(found, published("Under a judge that errs: regresses", row)[2], 150)


@pytest.mark.parametrize("row", [row for row, options in AUTO.items() if "slices" not in options])
def test_auto(row):
    calls, refused, _ = rate(auto_run, 100, **AUTO[row])
    claimed = published("`auto`, at 200 cases", row)
    assert calls == pytest.approx(claimed[0], rel=0.12)
    assert_agrees(refused, claimed[2], 100)


@pytest.mark.parametrize("row", PREFERRED)
def test_a_preference_on_200_cases(row):
    claimed = published("A preference: refused / takes prod", row)
    for found, percent in zip(rate(preferred, 300, cases=200, **PREFERRED[row]), claimed[2:4], strict=True):
        assert_agrees(found, percent, 300)
    assert "As good" not in row or all(sum(claimed[at : at + 2]) <= 5 for at in (0, 2, 4))


def test_the_published_rates_keep_the_promises():
    def history(row):
        return published("A history, at 200 cases", row)[0]

    assert history("Unchanged, with 5 metrics and 8 slices: refused") <= 5
    assert history("One of 20 identical challengers takes prod") <= 5
    assert history("One of those metrics is 5 points lower: refused") >= 78
    assert history("A slice of 30 loses half its cases: refused") >= 95
    assert history("A true 5-point gain as the 20th attempt takes prod") >= 65
