"""An earlier result of `evaluate()` as the baseline of the next."""

import pytest

import eco_eval
from eco_eval.errors import BadInput

CASES = [{"inputs": {"n": n}, "expected": {"label": "yes"}} for n in range(200)]
ACC = {"id": "acc", "field": "label", "scorer": "categorical"}


def evaluated(wrong=0, crashes=0, **settings):
    def decide(inputs):
        if inputs["n"] < crashes:
            raise TimeoutError
        return {"label": "no" if inputs["n"] < wrong else "yes"}

    return eco_eval.evaluate(decide, CASES, ACC, **{"replicates": 1} | settings)


@pytest.mark.parametrize(
    ("earlier", "why"),
    [({"crashes": 200}, "the target failed on 100%"), ({"wrong": 150, "replicates": "auto"}, "stopped after 20")],
)
def test_a_run_that_failed_or_stopped_early_is_no_baseline(earlier, why):
    baseline = evaluated(**earlier, thresholds={"acc": 0.9})
    with pytest.raises(BadInput, match=why):
        evaluated(wrong=60, baseline=baseline)


def test_an_edited_function_that_keeps_its_name_spends_a_tolerance_only_once():
    second = evaluated(wrong=12, baseline=evaluated(), tolerance={"acc": 0.1})
    assert second.gate.allow_deploy
    assert evaluated(wrong=12, baseline=second, tolerance={"acc": 0.1}).gate.allow_deploy
    assert "has slid in small steps" in evaluated(wrong=24, baseline=second, tolerance={"acc": 0.1}).headline
