"""Retrieval metrics on contexts and grades as retrievers and test collections write them, and whole outputs as JSON."""

import pytest

from eco_eval.scorers.json_match import JsonMatch
from eco_eval_tests.scorers.test_deterministic import score


@pytest.mark.parametrize("expected", [{"lane": "faq"}, {"answer": "Hi", "lane": "faq"}, {"answer": {"lane": "faq"}}])
def test_json_match_compares_the_whole_output(expected):
    whole = JsonMatch(id="m", field="*")
    assert [score(whole, {"answer": "Hi", "lane": lane}, **expected).value for lane in ("faq", "agent")] == [1, 0]
