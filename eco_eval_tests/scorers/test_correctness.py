"""Correctness in whole evaluations, with the keyless judge and with an LLM on loopback."""

import json

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.judges import open_judge
from eco_eval.plan.compile import compile_plan
from eco_eval.providers.session import Session
from eco_eval.scorers.base import Sample
from eco_eval.scorers.correctness import Correctness
from eco_eval.scorers.retrieval import Ndcg, ReciprocalRank
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.spec.models import JudgeConfig
from eco_eval_tests.toy import evaluated

ARTICLE = [
    "Standard delivery takes five days.",
    "Express delivery costs 12 euros.",
    "Our couriers do not deliver on Sundays.",
    "Parcels are left at the nearest pick-up point.",
]
ELSEWHERE = "Gift cards are valid for two years."
QUESTION = "How long does standard delivery take?"
RAGAS = {"scorer": "ragas"}
APP = "def answer(inputs, context):\n    return inputs['output']\n"


def output(answer, contexts=None):
    return {"answer": answer, "contexts": contexts or [" ".join(ARTICLE)]}


def case(name, output, **expected):
    return {"name": name, "inputs": {"question": QUESTION, "output": output}, "expected": expected}


@pytest.fixture
def shop(lay_out):
    def write(cases, metrics=(RAGAS,), **settings):
        evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": list(metrics)} | settings
        config = {"name": "shop", "target": {"python": "app:answer"}, "evaluation": evaluation}
        return lay_out(config, {"app.py": APP, "cases.jsonl": cases})

    return write


@pytest.mark.parametrize(
    ("metrics", "expected", "owner"),
    [
        ([RAGAS], {"answer": "five days"}, "ragas"),
        ([RAGAS], {}, None),
        ([RAGAS, {"scorer": "correctness"}], {"answer": "five days"}, "ragas"),
        ([{"scorer": "correctness", "field": "short"}, RAGAS], {"answer": "five days"}, "correctness"),
        ([RAGAS, {"id": "correctness", "scorer": "contains"}], {"answer": "five days"}, "correctness"),
    ],
)
def test_ragas_brings_correctness_where_there_is_a_reference_and_the_name_is_free(shop, metrics, expected, owner):
    plan = compile_plan(load_ecosystem(shop([case("a", output("Five days."), **expected)], metrics)))
    assert getattr(plan.scorer_of.get("correctness"), "id", None) == owner


def test_correctness_with_no_reference_in_any_case_is_refused(shop):
    with pytest.raises(BadInput, match=r"no case has expected\.answer"):
        api.check(shop([case("a", output("Five days."), source="delivery")], [{"scorer": "correctness"}]))


@pytest.mark.slow
def test_a_grounded_but_wrong_system_is_refused_unless_its_threshold_is_lowered(shop):
    cases = [case(f"c{n}", output(ARTICLE[1]), answer="five days") for n in range(12)]
    result = evaluated(shop(cases))
    metrics = result.scorecard.metrics
    assert metrics["ragas"].verdict == "pass" and metrics["faithfulness"].median == 1
    assert (metrics["correctness"].threshold, result.gate.exit_code) == (0.5, 1)
    assert api.gate(shop(cases, thresholds={"correctness": 0})).gate.exit_code == 0


@pytest.mark.slow
def test_each_missed_case_has_one_cause(shop):
    reference = {"answer": ["a working week", "five days"]}
    cases = {
        "right": case("right", output(ARTICLE[0]), **reference),
        "not retrieved": case("not retrieved", output(ELSEWHERE, [ELSEWHERE]), **reference),
        "nothing to go on": case("nothing to go on", output("I don't know.", [ELSEWHERE]), **reference),
        "retrieved but answered wrongly": case("retrieved but answered wrongly", output(ARTICLE[1]), **reference),
        "unsupported": case("unsupported", output(f"{ARTICLE[0]} Zorvath flies parcels in by drone."), **reference),
        "wrongly refused": case("wrongly refused", output("I don't know."), **reference),
        "should have refused": case("should have refused", output(ARTICLE[0]), should_abstain=True),
    }
    scorecard = evaluated(shop(list(cases.values()), thresholds={"faithfulness": 0.9})).scorecard
    named_for_their_cause = {name: name for name in cases if name != "right"}
    assert scorecard.case_causes == named_for_their_cause | {"nothing to go on": "not retrieved"}
    assert next(iter(scorecard.causes.items())) == ("not retrieved", 2) and sum(scorecard.causes.values()) == 6
    assert scorecard.metrics["faithfulness"].scored == 4


@pytest.mark.slow
def test_with_an_llm_a_sample_takes_three_calls_and_each_kind_of_call_one_schema(shop, llm):
    answers = [" ".join(ARTICLE[: n % 2 + 1]) + " Thank you." * n for n in range(6)]
    cases = [
        case(f"c{n}", output(text, ARTICLE + ["Hello."] * n), answer="five days") for n, text in enumerate(answers)
    ]
    folder = shop(cases, [RAGAS, {"scorer": "correctness"}], judge=llm.config(embeddings=llm.config("embedder")))
    estimate = api.estimate(folder)
    assert evaluated(folder).scorecard.metrics["correctness"].median == 1
    assert len(llm.chats) == estimate.judge.calls == 3 * 6 + 21
    assert len({json.dumps(body["response_format"]) for body in llm.chats}) == 6


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        (ARTICLE[0], True),
        (" ".join(ARTICLE[:2]), True),
        (" ".join(ARTICLE), False),
        (f"It takes five days. As our page says: {' '.join(ARTICLE[1:])}", True),
    ],
)
def test_a_paste_of_the_sources_is_not_an_answer(tmp_path, answer, right):
    judge = open_judge(JudgeConfig(), Session(tmp_path))
    sample = Sample(Case("a", {"question": QUESTION}, {"answer": "five days"}), output(answer), judge)
    score = Correctness(id="correctness").score(sample)
    assert (score.value >= 0.5, "pastes" in score.reason) == (right, not right)


@pytest.mark.parametrize(
    ("sources", "retrieved", "k", "mrr", "ndcg"),
    [
        (["a"], "abc", None, 1, 1),
        (["c"], "abc", None, 1 / 3, 0.5),
        (["c"], "abc", 2, 0, 0),
        (["a", "c"], "abc", None, 1, 0.9197),
        (["b", "z"], "abb", None, 0.5, 0.3869),
        (["a", "b", "c"], "abc", 2, 1, 1),
    ],
)
def test_mrr_and_ndcg_reward_putting_the_right_documents_first(sources, retrieved, k, mrr, ndcg):
    sample = Sample(
        Case("a", {}, {"sources": sources}), {"contexts": [{"id": name, "text": "."} for name in retrieved]}
    )
    found = [kind(id="rank", k=k).score(sample).value for kind in (ReciprocalRank, Ndcg)]
    assert found == pytest.approx([mrr, ndcg], abs=1e-4)
