"""Retrieval metrics on contexts and grades as retrievers and test collections write them, and whole outputs as JSON."""

import pytest

from eco_eval.scorers.json_output import JsonMatch, JsonSchema
from eco_eval.scorers.retrieval import Ndcg, ReciprocalRank, RetrievalHit
from eco_eval_tests.scorers.test_deterministic import case, score

RANKED = [{"id": name, "text": "Some text."} for name in "bac"]
LANGCHAIN = [{"id": "3f2a", "page_content": "30 days.", "metadata": {"source": "returns.md"}, "type": "Document"}]


@pytest.mark.parametrize(
    ("contexts", "expected", "values"),
    [
        (RANKED, {"sources": ["a", "c"]}, (1, 0.5, 0.693)),
        (["Bikes: 30 days. Helmets: never.", "Other."], {"contexts": ["30 days", "Helmets: never"]}, (1, 1, 1)),
        (["Bikes: 30 days.", "Other."], {"contexts": ["30 days", "Helmets: never"]}, (1, 1, 0.613)),
        (LANGCHAIN, {"source": "returns.md"}, (1, 1, 1)),
        (LANGCHAIN, {"source": "3f2a"}, (1, 1, 1)),
        (LANGCHAIN, {"source": "fees.md"}, (0, 0, 0)),
        (RANKED, {"sources": [{"id": "b", "score": -0.4}, {"id": "z", "score": 0}]}, (1, 1, 1)),
        (RANKED, {"sources": {"b": 0, "z": 1}}, (0, 0, 0)),
        (RANKED, {"sources": [{"id": "b", "relevance": 0}, {"id": "a", "relevance": 2}]}, (1, 0.5, 0.631)),
        (RANKED, {"sources": {"a": 3, "b": 1, "c": 0}}, (1, 1, 0.797)),  # as scikit-learn's ndcg_score gives
    ],
)
def test_hit_mrr_and_ndcg(contexts, expected, values):
    found = [
        score(kind(id="m"), {"contexts": contexts}, **expected).value for kind in (RetrievalHit, ReciprocalRank, Ndcg)
    ]
    assert found == pytest.approx(values, abs=1e-3)


def test_a_case_with_no_relevant_document_is_a_fault():
    assert "grade is above 0" in next(Ndcg(id="m").case_faults(case(sources={"a": 0})))


def test_both_json_scorers_read_json_in_a_code_block():
    fenced, schema = {"answer": '```json\n{"a": 1}\n```'}, {"type": "object", "required": ["a"]}
    assert score(JsonSchema(id="m", field="answer", schema=schema), fenced).value == 1
    assert score(JsonMatch(id="m"), fenced, answer={"a": 1}).value == 1


@pytest.mark.parametrize("expected", [{"lane": "faq"}, {"answer": "Hi", "lane": "faq"}, {"answer": {"lane": "faq"}}])
def test_json_match_compares_the_whole_output(expected):
    whole = JsonMatch(id="m", field="*")
    assert [score(whole, {"answer": "Hi", "lane": lane}, **expected).value for lane in ("faq", "agent")] == [1, 0]
