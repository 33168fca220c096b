import json
import random
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import msgspec
import numpy as np
import pytest

from eco_eval.errors import CallFailed
from eco_eval.golden.case import Case
from eco_eval.judges import open_judge
from eco_eval.judges.base import Claim, Relevance, Retrieval
from eco_eval.judges.llm.judge import answer_similarity
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.session import Session
from eco_eval.scorers.base import NOT_APPLICABLE, Sample
from eco_eval.scorers.ragas import Ragas, RagasWithCorrectness, average_precision
from eco_eval.spec.models import JudgeConfig

RAGAS = Ragas(id="ragas")
OUTPUT = {"answer": "Two days.", "contexts": ["Unrelated.", "It takes two days."]}


class Scripted:
    """Three of four claims hold, the second context is useful, and one of two facts is found."""

    def __init__(self, relevance=0.8):
        self.value, self.references = relevance, []

    def support(self, question, answer, contexts):
        return [Claim("a", True, "It takes two days.")] * 3 + [Claim("b", False)]

    def relevance(self, question, answer, contexts):
        if self.value is None:
            raise CallFailed("no reply")
        return Relevance(self.value)

    def retrieval(self, question, reference, contexts):
        self.references.append(reference)
        return Retrieval([False, True], [Claim("c", True), Claim("d", False)])


def scores(output=OUTPUT, judge=None, question="How long?", **expected):
    sample = Sample(Case("case", {"question": question}, expected), output, judge or Scripted())
    return dict(zip(RAGAS.metric_ids, RAGAS.scores(sample), strict=True))


def values(found):
    return [score.value for score in found.values()]


def test_the_score_is_the_mean_of_the_four_and_keeps_the_claims():
    found = scores(answer="Two days")
    assert values(found) == pytest.approx([0.6375, 0.75, 0.8, 0.5, 0.5])
    assert found["faithfulness"].details["claims"][0] == {
        "text": "a",
        "supported": True,
        "evidence": "It takes two days.",
    }


def test_without_a_reference_precision_never_sees_the_answer_and_recall_does_not_apply():
    found = scores(judge=(judge := Scripted()))
    assert judge.references == [""] and found["context_recall"] == NOT_APPLICABLE
    assert found["ragas"].value == pytest.approx((0.75 + 0.8 + 0.5) / 3)


@pytest.mark.parametrize("silence", [{"answer": "I don't know."}, {"answer": " "}, {"abstained": True}])
def test_a_refusal_costs_relevance_and_the_mean_but_not_faithfulness(silence):
    found = scores(OUTPUT | silence, answer="Two days")
    assert values(found) == [0.25, None, 0, 0.5, 0.5]
    assert "abstained" in found["ragas"].reason and b"NaN" not in msgspec.json.encode(found)


def test_a_case_to_abstain_on_is_left_to_another_metric():
    assert set(scores(should_abstain=True).values()) == {NOT_APPLICABLE}


@pytest.mark.parametrize("relevance", [None, float("nan")])
def test_a_judges_failure_is_an_error_in_that_part_and_in_the_mean(relevance):
    found = scores(judge=Scripted(relevance), answer="Two days")
    assert values(found) == [None, 0.75, None, 0.5, 0.5] and found["ragas"].error


@pytest.mark.parametrize(("useful", "precision"), [([0, 1], 0.5), ([1, 0], 1), ([1, 0, 1], 5 / 6), ([0, 0], 0)])
def test_context_precision_rewards_rank(useful, precision):
    assert average_precision(useful) == pytest.approx(precision)


def test_relevance_is_never_negative_and_a_zero_vector_is_an_error():
    class Fixed:
        name = "fixed"

        def embed(self, texts):
            return np.array([{"question": (1, 0), "opposite": (-1, 0), "nothing": (0, 0)}[text] for text in texts])

    assert answer_similarity("question", ["opposite"], Fixed()) == 0
    with pytest.raises(CallFailed, match="no direction"):
        answer_similarity("question", ["nothing"], Fixed())


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "zh"])
def test_on_xquad_only_right_answers_clear_the_floors(public_data, language):
    def rows(name):
        return [
            row for row in map(json.loads, (public_data / name).read_bytes().splitlines()) if row["lang"] == language
        ]

    passages = {row["id"]: row["text"] for row in rows("xquad_passages.jsonl")}
    questions = random.Random(0).sample(rows("xquad_questions.jsonl"), 7)
    judge, ragas = open_judge(JudgeConfig(), Session(Path.cwd())), RagasWithCorrectness(id="ragas")

    def sentence(row, right=True):
        sentences = split_sentences(passages[row["passage_id"]])
        return next((text for text in sentences if (row["answer"] in text) == right), row["answer"] if right else "?")

    def means(answer):
        found = []
        for row, other in pairwise(questions):
            case = Case("case", {"question": row["question"]}, {"answer": row["answer"]})
            output = {"answer": answer(row, other), "contexts": [passages[row["passage_id"]]]}
            found.append(ragas.scores(Sample(case, output, judge)))
        columns = zip(ragas.metric_ids, zip(*found, strict=True), strict=True)
        return {metric: fmean(score.value or 0 for score in column) for metric, column in columns}

    for right in (means(lambda row, _: row["answer"]), means(lambda row, _: sentence(row))):
        assert min(right["ragas"], right["faithfulness"], right["correctness"]) > 0.78
    grounded = means(lambda row, _: sentence(row, right=False))
    assert grounded["ragas"] > 0.65 and grounded["correctness"] < 0.3
    assert means(lambda row, _: row["question"])["correctness"] < 0.1
    assert means(lambda row, _: passages[row["passage_id"]])["correctness"] < 0.65
    assert max(means(lambda _, other: sentence(other))[metric] for metric in ("ragas", "faithfulness")) < 0.65
    assert means(lambda row, other: f"{row['question'].strip('¿?？')} {other['answer']}")["faithfulness"] <= 0.5
    assert means(lambda *_: "I don't know.")["ragas"] <= 0.5
