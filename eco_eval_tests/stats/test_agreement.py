import numpy as np
import pytest
from sklearn import metrics

from eco_eval.stats.agreement import PairedVerdicts, Stratum, corrected_mean, prediction_powered


def simulate(random, rows, sources, spread=0.7):
    """A judge that is better on some source texts than on others."""
    source, people = np.arange(rows) % sources, random.random(rows) < 0.7
    skill = 1 + random.normal(0, spread, sources)[source]
    confidence = (np.where(people, skill, -skill) + random.normal(size=rows)).round(1)
    return PairedVerdicts(people, confidence > 0, confidence), source


@pytest.mark.parametrize("seed", range(3))
def test_the_statistics_are_scikit_learns(seed):
    found, _ = simulate(np.random.default_rng(seed), 150, 10)
    assert found.statistics() == pytest.approx(
        {
            "balanced_accuracy": metrics.balanced_accuracy_score(found.people, found.judge),
            "f1": metrics.f1_score(found.people, found.judge, pos_label=False),
            "f1_faithful": metrics.f1_score(found.people, found.judge),
            "kappa": metrics.cohen_kappa_score(found.people, found.judge),
            "auc": metrics.roc_auc_score(found.people, found.confidence),
        }
    )


@pytest.mark.parametrize(("rows", "sources"), [(40, 40), (300, 25)])
def test_the_intervals_cover_the_truth(rows, sources):
    random = np.random.default_rng(0)
    truth, covered = simulate(random, 200_000, 200_000)[0].statistics(), []
    for _ in range(100):
        found, source = simulate(random, rows, sources)
        covered.append([low <= truth[name] <= high for name, (low, high) in found.intervals(source, 150).items()])
    assert np.mean(covered) > 0.92 and np.mean(covered, axis=0).min() >= 0.89


def test_a_few_agreements_do_not_prove_a_perfect_judge():
    people = np.arange(10) < 5
    low, high = PairedVerdicts(people, people, people * 1.0).intervals(np.arange(10))["balanced_accuracy"]
    assert low < 0.8 and high == 1


def test_the_corrected_score_is_the_prediction_powered_one():
    labels, scores, others = (
        np.array([1, 0, 1, 1, 0, 0.0]),
        np.array([1, 0, 1, 1, 1, 0.0]),
        np.array([1.0, 1, 1, 0] * 5),
    )
    trust = np.cov(labels, scores)[0, 1] / ((1 + 6 / 20) * np.var([*scores, *others], ddof=1))
    estimate = trust * others.mean() + (labels - trust * scores).mean()
    assert prediction_powered(labels, scores, others)[0] == pytest.approx(estimate)


def test_strata_count_by_their_size_and_unjudged_outputs_as_0():
    passed, failed = Stratum(np.ones(5), np.ones(5), np.ones(85), 90), Stratum(*[np.zeros(5)] * 3, 10)
    assert corrected_mean([passed, failed], zeros=100, cases=200)[0] == 0.45


def stratified(people, judge, labelled):
    """Half of the labels go to the outputs that the judge failed."""
    strata = []
    for members in filter(np.any, (judge == 0, judge == 1)):
        own, scores, count = 1.0 * people[members], judge[members], labelled // 2
        strata.append(Stratum(own[:count], scores[:count], scores[count:], len(own)))
    return corrected_mean(strata, 0, len(people))


@pytest.mark.parametrize(
    ("truth", "passes_good", "passes_bad", "labelled", "others"),
    [
        (0.7, 0.95, 0.4, 50, 500),
        (0.95, 0.97, 0.4, 30, 300),
        (0.6, 1, 1, 50, 500),
        (0.85, 1, 0.2, 100, 5000),
        (0.5, 0.99, 0.01, 20, 500),
        (0.7, 0.9, 0.4, 50, 0),
    ],
)
def test_a_biased_judges_corrected_interval_covers_the_truth(truth, passes_good, passes_bad, labelled, others):
    random, estimates, covered = np.random.default_rng(0), [], []
    for _ in range(600):
        people = random.random(labelled + others) < truth
        judge = 1.0 * (random.random(len(people)) < np.where(people, passes_good, passes_bad))
        value, (low, high) = stratified(people, judge, labelled)
        estimates.append(value)
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.93 and np.mean(estimates) == pytest.approx(truth, abs=0.015)


def test_a_good_judge_narrows_the_interval():
    people = 1.0 * (np.arange(1000) % 3 > 0)
    widths = [np.diff(stratified(people, judge, 50)[1]) for judge in (people, np.ones(1000))]
    assert widths[0] < widths[1] / 2
