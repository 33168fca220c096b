import pytest

from benchmarks import public_data as benchmark

pytestmark = [pytest.mark.journey, pytest.mark.usefixtures("public_data")]


def test_on_xquad_only_right_answers_leave_dev(tmp_path, monkeypatch):
    """In English, whose model is quickest. Only production needs 30 cases."""
    monkeypatch.setattr(benchmark, "LANGUAGES", ("en",))
    [(_, _, right)] = benchmark.controls(tmp_path, questions=30, only=["right sentence"])
    [(_, _, wrong)] = benchmark.controls(tmp_path, questions=8, only=["closest wrong sentence"])

    assert (right.stage, wrong.stage) == ("prod", "dev")


def test_on_german_credit_only_the_fitted_policy_beats_declining_everyone(tmp_path):
    (_, _, shipped), (_, scorecard, fitted) = benchmark.credit(tmp_path)

    assert (shipped.stage, fitted.stage, scorecard.cases) == (None, "staging", 500)


def test_no_decision_can_depend_on_sex_age_or_origin():
    row = benchmark.read("credit_german")[0]
    without = {key: row[key] for key in row.keys() - {"personal_status_sex", "age_years", "foreign_worker"}}

    assert benchmark.applicant(without) == benchmark.applicant(row)
