"""What a wrong answer scores, what is blamed for it, and what the team can tell the judge."""

from types import SimpleNamespace

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.judges.base import Claim, Fact, FactCheck, Relevance, Retrieval
from eco_eval.scorers.base import Sample
from eco_eval.scorers.correctness import Correctness
from eco_eval.scorers.ragas import RagasWithCorrectness
from eco_eval_tests.fakes.llm import task_of
from eco_eval_tests.toy import eco_eval

QUESTION, REFERENCE = "How long do refunds take?", "Refunds take 5 business days."
ARTICLE = {"id": "returns", "text": "Your money is back within 5 days of our getting the parcel."}
ELSEWHERE = {"id": "gifts", "text": "Gift cards are valid for two years."}
APP = """
def answer(inputs, context):
    return {"answer": "Blue." if "hard" in inputs["question"] else "Yes.", "contexts": ["Yes. Blue."]}
"""


def judge_that_finds(check):
    """It never finds the reference in the contexts."""
    return SimpleNamespace(
        correctness=lambda *_: check,
        support_and_correctness=lambda *_: ([Claim("", False)], check),
        relevance=lambda *_: Relevance(1.0),
        retrieval=lambda *_: Retrieval([False], [Claim("", False)]),
    )


def facts(*statuses):
    return [Fact("a fact", status) for status in statuses]


@pytest.mark.parametrize(
    ("check", "value"),
    [
        (FactCheck(0.25, facts("contradicted")), 0),
        (FactCheck(0.6, facts("found", "found", "contradicted")), 0),
        (FactCheck(0.4, facts("missing")), 0),
        (FactCheck(0.25, facts("found"), "it lists guesses"), 0),
        (FactCheck(0.2, facts("found", "missing")), 0.2),
        (FactCheck(1.0, facts("found")), 1),
    ],
)
def test_part_marks_are_only_for_part_of_the_facts(check, value):
    sample = Sample(Case("a", {"question": QUESTION}, {"answer": REFERENCE}), {"answer": "."}, judge_that_finds(check))
    assert Correctness(id="right").score(sample).value == value


@pytest.mark.parametrize("scorer", [Correctness, RagasWithCorrectness])
@pytest.mark.parametrize(
    ("context", "expected", "cause"),
    [
        (ARTICLE, {}, "retrieved but answered wrongly"),
        (ARTICLE | {"text": "Expect your money in a week."}, {"source": "returns"}, "retrieved but answered wrongly"),
        (ELSEWHERE, {}, "not retrieved"),
        (ELSEWHERE, {"source": "returns"}, "not retrieved"),
    ],
)
def test_a_wrong_figure_is_not_blamed_on_a_search_that_found_the_right_one(scorer, context, expected, cause):
    case = Case("a", {"question": QUESTION}, {"answer": REFERENCE} | expected)
    output = {"answer": "Refunds take 12 business days.", "contexts": [context]}
    judge = judge_that_finds(FactCheck(0.0, facts("contradicted")))
    assert scorer(id="metric").scores(Sample(case, output, judge))[0].details["cause"] == cause


@pytest.fixture
def asked(toy, llm):
    toy.write("app.py", APP).configure(None, target={"python": "app:answer"}, promotion=None)
    judge = llm.config(embeddings=llm.config("embedder"))
    return toy.configure("evaluation", smoke_set=None, replicates=1, judge=judge, metrics=[{"scorer": "correctness"}])


def single(count, hard):
    questions = (f"Is {n} {'hard' if n < hard else 'easy'}?" for n in range(count))
    return [{"name": text, "inputs": {"question": text}, "expected": {"answer": "Yes."}} for text in questions]


def test_a_conversation_with_a_wrong_answer_is_wrong(asked):
    turns = [{"user": f"Is it {how}?", "expected": {"answer": "Yes."}} for how in ("easy", "hard")]
    decision = asked.set_cases([{"name": "chat", "conversation": {"turns": turns}}]).evaluate()
    assert decision.scorecard.metrics["correctness"].median == 0 and not decision.gate.allow_deploy


@pytest.mark.slow
def test_lists_show_the_metric_that_blocked_the_run(asked):
    asked.set_cases(single(5, hard=4)).configure(
        "evaluation", metrics=[{"scorer": "ragas"}], thresholds={"ragas": 0.01}
    )
    assert [finding.metric for finding in asked.evaluate().gate.findings] == ["correctness"]
    for lines in (api.runs(asked.folder), api.cases(asked.folder).cases, api.try_cases(asked.folder).cases):
        assert next(iter(lines[0].scores)) == "correctness"
    assert "correctness" in eco_eval("runs", asked.folder).stdout


def test_guidance_reaches_an_llm_judge_and_makes_it_another_judge(asked, llm):
    plain = asked.set_cases(single(3, hard=0)).plan.candidate
    asked.configure("evaluation", judge=llm.config(embeddings=llm.config("embedder"), guidance="Dates may be rounded."))
    assert asked.plan.candidate.changed_since(plain) == ["judge"]
    assert asked.evaluate().gate.allow_deploy
    instructions = [body["messages"][0]["content"] for body in llm.chats if task_of(body) == "correctness"]
    assert instructions and all(text.endswith("Dates may be rounded.") for text in instructions)


def test_the_keyless_judge_does_not_pretend_to_follow_guidance(asked):
    asked.set_cases(single(3, hard=0)).configure("evaluation", judge={"guidance": "Dates may be rounded."})
    with pytest.raises(BadInput, match="Name an LLM"):
        api.check(asked.folder)
