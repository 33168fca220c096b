import numpy as np
import pytest
from pytest import approx
from scipy import stats

from eco_eval.stats.better import holm, is_really_ahead
from eco_eval.stats.noise import Mean, replicates_of, share_interval, wilson
from eco_eval.stats.paired import has_recovered, paired_test, sign_flip


def column(*runs):
    return np.concatenate([np.full(count, float(value)) for value, count in runs])[:, None]


def is_higher(found):
    return is_really_ahead(found.difference, found.band, found.p_better)


def test_paired_results_get_the_exact_paired_test():
    found = paired_test(column((1, 88), (0, 12)), column((0, 8), (1, 80), (0, 12)))
    assert found.p_value == approx(0.0078, abs=5e-5) == stats.binomtest(0, 8).pvalue
    assert found.difference == approx(-0.08) and is_really_ahead(-found.difference, found.band, found.p_worse)


@pytest.mark.parametrize(("gained", "lost"), [(0, 4), (3, 12), (30, 18), (4000, 3800)])
def test_on_pass_or_fail_it_is_mcnemars_test(gained, lost):
    higher, lower = sign_flip(np.array([1.0] * gained + [-1.0] * lost + [0.0] * 7))
    assert higher == approx(stats.binomtest(gained, gained + lost, alternative="greater").pvalue, rel=1e-3)
    assert lower == approx(stats.binomtest(gained, gained + lost, alternative="less").pvalue, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_graded_scores_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    before, after = rng.random((12, 3)), rng.random((12, 3))
    found, means = paired_test(before, after), (after.mean(axis=1), before.mean(axis=1))
    exact = stats.permutation_test([means[0] - means[1]], np.mean, permutation_type="samples", alternative="greater")
    assert found.p_better == approx(exact.pvalue, abs=0.005)
    assert found.interval == approx(tuple(stats.ttest_rel(*means).confidence_interval()))


def test_four_cases_can_never_be_significant():
    assert not is_higher(paired_test(column((0, 4)), column((1, 4))))


def test_cases_from_one_source_count_once():
    before, after = column((0, 12), (1, 88)), column((1, 100))
    assert is_higher(paired_test(before, after))
    assert not is_higher(paired_test(before, after, clusters=np.arange(100) // 4))


@pytest.mark.parametrize(("right", "cases"), [(5, 5), (0, 7), (43, 50)])
def test_pass_rates_get_wilsons_interval(right, cases):
    expected = tuple(stats.binomtest(right, cases).proportion_ci(method="wilson"))
    mean = Mean.of(column((1, right), (0, cases - right))[:, 0], np.ones(cases))
    assert share_interval(mean) == approx(expected) == wilson(right / cases, cases)


def test_a_few_nearly_perfect_scores_prove_no_more_than_perfect_ones():
    low, high = share_interval(Mean.of(np.array([1, 1, 1, 1, 0.999]), np.ones(5)))
    assert (low, high) == approx(wilson(1, 5), abs=0.001)


def test_the_band_takes_the_larger_of_two_spreads():
    agree_by_luck = replicates_of(np.array([[1.0, 0, 1], [0, 1, 0]]), np.ones(2))
    assert (agree_by_luck.median, agree_by_luck.band) == (0.5, approx(1.96 * (2 / 3) ** 0.5 / 2 / 3**0.5))
    move_together = replicates_of(np.array([[1.0, 1, 0]] * 50), np.ones(50))
    assert (move_together.median, move_together.band) == (1, approx(1.96 / 3))
    assert replicates_of(column((1, 3), (0, 1)), np.ones(4)).band == 0


def test_holm_steps_down():
    assert holm({"a": 0.01, "b": 0.04, "c": 0.03}) == approx({"a": 0.03, "b": 0.06, "c": 0.06})


@pytest.mark.parametrize(("before", "after", "recovered"), [(7, 0, True), (6, 0, False), (9, 3, False), (40, 3, True)])
def test_a_few_errors_less_are_no_recovery(before, after, recovered):
    earlier, latest = ((np.arange(60) < failures).astype(float).reshape(20, 3) for failures in (before, after))
    assert has_recovered(earlier, latest) == recovered
