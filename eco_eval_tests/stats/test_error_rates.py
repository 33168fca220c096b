import pytest

from benchmarks.error_rates import fails, passes_after_reruns, rate, refused, regresses, takes_prod

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("cases", [50, 200])
def test_a_system_at_its_threshold_seldom_fails(cases):
    assert rate(fails, 2000, cases) <= 0.05


@pytest.mark.parametrize(("cases", "metrics"), [(50, 1), (200, 1), (50, 5), (200, 5)])
def test_an_unchanged_system_seldom_regresses(cases, metrics):
    assert rate(regresses, 300, cases, metrics=metrics) <= 0.05


@pytest.mark.parametrize("cases", [50, 200])
def test_an_equal_challenger_seldom_takes_prod(cases):
    assert rate(takes_prod, 500, cases) <= 0.05


def test_a_drop_of_five_points_on_200_cases_is_caught():
    assert rate(regresses, 500, 200, drop=0.05) >= 0.75


@pytest.mark.parametrize("drop", [0.02, 0.05])
def test_neither_replicates_nor_reruns_help_a_short_system(drop):
    refusals = [rate(refused, 400, 50, drop=drop, replicates=replicates) for replicates in (3, 6, 12)]
    passes = [rate(passes_after_reruns, 400, 50, drop=drop, runs=runs) for runs in (1, 2, 4)]
    assert refusals == sorted(refusals)
    assert passes == sorted(passes, reverse=True)
