import numpy as np
import pytest
from scipy import stats

from eco_eval.stats.days import quadratic_tail, rate_change, rise_p_value
from eco_eval.stats.distributions import centroid_shift, psi, psi_parts
from eco_eval.stats.scores import ScoreSample, drop_p_value, shortfall_p_value


def on_one_day(test, reference, window, *more):
    reference, window = np.array(reference, float), np.array(window, float)
    return test(reference, window, np.zeros(len(reference)), np.zeros(len(window)), *more)


def test_an_empty_bin_gives_a_finite_index_and_an_alarm():
    assert psi_parts(np.array([50, 50]), np.array([100, 0])).sum() == pytest.approx(2.625, abs=1e-3)
    found = on_one_day(psi, [0] * 50 + [1] * 50, [0] * 100)
    assert found.value == pytest.approx(2.625, abs=1e-3) and found.p_value < 1e-9


@pytest.mark.parametrize("bins", [None, 2, 20])
def test_a_constant_moves_only_when_it_changes(bins):
    same = on_one_day(psi, [1] * 100, [1] * 60, bins)
    assert (same.value, same.p_value) == (0, 1)
    for other in (2, 0.5):
        moved = on_one_day(psi, [1] * 100, [other] * 60, bins)
        assert moved.effect > 1 and moved.p_value < 1e-9


@pytest.mark.parametrize("bins", [5, 20])
def test_there_are_as_many_bins_as_asked_cut_on_the_reference_alone(bins):
    rng = np.random.default_rng(0)
    reference = rng.normal(size=1000)
    near, far = (on_one_day(psi, reference, rng.normal(mean, size=40), bins) for mean in (0, 9))
    assert near.reference.tolist() == [1000 // bins] * bins
    assert near.edges.tolist() == far.edges.tolist()


@pytest.mark.parametrize("rows", [20, 50, 300])
def test_psi_is_significant_about_as_often_as_it_says(rows):
    rng = np.random.default_rng(rows)
    p_values = np.array([on_one_day(psi, rng.normal(size=200), rng.normal(size=rows)).p_value for _ in range(200)])
    assert (p_values < 0.05).mean() <= 0.08 and (p_values < 0.5).mean() >= 0.35


@pytest.mark.parametrize("terms", [1, 2, 9, 300])
@pytest.mark.parametrize("chance", [0.9, 0.05, 1e-3, 1e-8])
def test_the_saddlepoint_agrees_with_chi_square(terms, chance):
    assert quadratic_tail(3 * stats.chi2.isf(chance, terms), np.array([3.0]), np.array([terms])) == pytest.approx(
        chance, rel=0.12
    )


def test_a_rise_is_tested_as_in_fishers_tea_tasting():
    assert (rise_p_value(0, 4, 4, 4), rise_p_value(1, 4, 3, 4)) == pytest.approx((1 / 70, 17 / 70))


@pytest.mark.parametrize(("rows", "width"), [(30, 64), (300, 8)])
def test_the_centroids_p_values_are_not_too_small_when_rows_are_shuffled(rows, width):
    rng = np.random.default_rng(1)
    vectors = rng.normal(size=(2 * rows, width)) * np.linspace(0.2, 2, width) + 1
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    p_values = [on_one_day(centroid_shift, *np.split(rng.permutation(vectors), 2)).p_value for _ in range(200)]
    assert np.mean(np.less(p_values, 0.01)) <= 0.02 and 0.03 < np.mean(np.less(p_values, 0.2)) <= 0.22


@pytest.mark.parametrize(("passed", "size"), [(0, 3), (14, 30), (75, 100)])
def test_pass_or_fail_scores_get_the_exact_binomial_test(passed, size):
    share = passed / size
    found = shortfall_p_value(ScoreSample(size, share, share * (1 - share)), 0.8)
    assert found == pytest.approx(stats.binom.cdf(passed, size, 0.8))


@pytest.mark.parametrize("size", [5, 100])
def test_scores_that_are_mostly_low_but_reach_the_threshold_on_average_are_no_shortfall(size):
    scores = np.where(np.random.default_rng(0).random((2000, size)) < 0.2, 1, 0.75)
    p_values = [shortfall_p_value(ScoreSample(size, each.mean(), each.var()), 0.8) for each in scores]
    assert np.mean(np.less(p_values, 0.01)) <= 0.015


def test_a_release_is_worse_only_beyond_what_days_differ_anyway():
    def days(*means):
        return [ScoreSample(2000, mean, mean * (1 - mean)) for mean in means]

    steady, wandering = days(*[0.85] * 6), days(0.8, 0.9, 0.82, 0.88, 0.85, 0.85)
    assert drop_p_value(steady, days(0.8)) < 1e-4 and drop_p_value(wandering, days(0.8)) > 0.05
    assert drop_p_value(wandering, days(0.55)) < 0.01


def test_a_day_like_the_references_own_weekends_is_no_news():
    rng, days = np.random.default_rng(2), np.repeat(np.arange(14), 2000)
    rates = np.where(days % 7 < 5, 0.05, 0.12)
    reference, weekend, outage = (1.0 * (rng.random(len(each)) < each) for each in (rates, [0.12] * 2000, [0.3] * 2000))
    assert on_one_day(rate_change, reference, weekend, True).p_value < 1e-9
    assert rate_change(reference, weekend, days, np.zeros(2000), True).p_value > 0.05
    assert rate_change(reference, outage, days, np.zeros(2000), True).p_value < 1e-4


def test_few_rows_of_a_wide_embedding_are_tested_in_the_directions_that_they_span(monkeypatch):
    sizes, eigh = [], np.linalg.eigvalsh
    monkeypatch.setattr(np.linalg, "eigvalsh", lambda matrix: sizes.append(len(matrix)) or eigh(matrix))
    rows = np.random.default_rng(0).normal(size=(120, 3072)) / 3072**0.5
    assert centroid_shift(rows[:60], rows[60:], np.zeros(60), np.ones(60)).p_value > 0.01 and max(sizes) == 120


@pytest.mark.parametrize(
    ("before", "rows_before", "after", "rows_after"),
    [(0, 600, 0, 200), (0, 600, 9, 200), (30, 30, 5, 5), (3, 10, 1, 40), (5000, 500_000, 10_400, 1_000_000)],
)
def test_the_exact_test_is_scipys(before, rows_before, after, rows_after):
    expected = stats.hypergeom.sf(after - 1, rows_before + rows_after, before + after, rows_after)
    assert rise_p_value(before, rows_before, after, rows_after) == pytest.approx(expected, rel=1e-6)
