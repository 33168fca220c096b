import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample
from eco_eval.scorers.trajectory import Trajectory


@pytest.mark.parametrize(
    ("expected", "actual", "exact", "in_order", "any_order"),
    [
        (["a"], ["a", "a", "a"], 0, 1, 1),
        (["a", "b"], [{"name": "a"}, {"function": {"name": "b"}}], 1, 1, 1),
        (["a", "b"], ["a", "x", "b"], 0, 1, 1),
        (["a", "b"], ["b", "a"], 0, 0, 1),
        (["a", "a"], ["a"], 0, 0, 0),
        (["a", "b"], "ab", 0, 0, 0),
        ([], [], 1, 1, 1),
        ([], ["a"], 0, 0, 0),
    ],
)
def test_the_three_matchers(expected, actual, exact, in_order, any_order):
    sample = Sample(Case("c", {}, {"trajectory": expected}), {"trajectory": actual})
    scores = [Trajectory(id="t", match=match).score(sample).value for match in ("exact", "in-order", "any_order")]
    assert scores == [exact, in_order, any_order]


def test_trajectory_true_adds_the_metric_and_checks_the_cases(lay_out):
    def check(trajectory):
        evaluation = {"golden_set": "cases.jsonl", "trajectory": True, "metrics": [{"scorer": "categorical"}]}
        cases = [{"name": "a", "inputs": {"q": 1}, "expected": {"answer": "x", "trajectory": trajectory}}]
        config = {"name": "agent", "target": {"command": "cat"}, "evaluation": evaluation}
        return api.check(lay_out(config, {"cases.jsonl": cases}))

    assert check(["search"]).metrics == ["categorical", "trajectory"]
    with pytest.raises(BadInput, match="a list of tool names"):
        check([3])
