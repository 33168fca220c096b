import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.files.yaml_file import with_value
from eco_eval_tests.toy import system_of

pytestmark = pytest.mark.slow


@pytest.fixture
def system():
    with ExitStack() as stack:
        yield lambda example: stack.enter_context(system_of(api.init(example, example=example).folder))


@pytest.mark.parametrize("example", ["starter", "credit", "extraction"])
def test_it_reaches_prod_as_it_ships(example):
    api.init("mine", example=example)

    assert api.run("mine").gate.decision == "pass"
    assert api.promote("mine").stage == "prod"


def test_a_laxer_credit_policy_is_blocked_by_the_cost_of_its_approvals():
    api.init("credit", example="credit")
    config = Path("credit/ecosystem.yaml")
    config.write_text(with_value(config.read_text(), ["serving", "max_risk"], 6))

    assessment = api.run("credit")

    assert assessment.gate.decision == "block"
    assert assessment.scorecard.metrics["decision_acc"].verdict == "fail"


def test_an_extractor_that_takes_any_noun_for_a_product_is_refused_for_what_it_invents():
    api.init("orders", example="extraction")
    result = api.run(api.with_serving("orders", {"any_product": True}), replicates=3)
    product = result.scorecard.metrics["order"].fields["items[].product"]
    assert result.gate.decision == "block" and product.invented > 15 and product.recall > product.precision


def test_credit_cites_what_counted_and_refers_what_is_incomplete(system):
    decide = system("credit")
    applicant = {"checking": "overdrawn", "history": "late", "savings": "some", "years_employed": 2, "months": 12}

    declined = decide({"applicant": applicant | {"amount": 900}})
    assert (declined["decision"], [each["source"] for each in declined["citations"]]) == (
        "DECLINE",
        ["A1", "B2", "limit"],
    )
    assert decide({"applicant": applicant | {"amount": 900}}, max_risk=5)["decision"] == "APPROVE"
    assert decide({"applicant": applicant}) == {
        "decision": "REFER",
        "abstained": True,
        "answer": "The application lacks: amount.",
    }


def test_support_finds_meaning_answers_in_the_questions_language_and_abstains(system):
    answer = system("support")
    paraphrase = {"question": "When will I get my money back?"}

    found = answer(paraphrase)
    assert found["contexts"][0]["id"] == "en/refunds" and found["answer"] in found["contexts"][0]["text"]
    assert answer(paraphrase, keyword_weight=1.0)["contexts"][0]["id"] != "en/refunds"
    assert "75 euros" in answer({"question": "¿Cuánto cuesta una revisión completa?"})["answer"]
    for question in ("Who painted the Sistine Chapel?", "", "?!"):
        lost = answer({"question": question})
        assert lost["abstained"] and not lost["citations"]
        assert 0 <= lost["confidence"] < found["confidence"] and 0 <= lost["retrieval_score"] < found["retrieval_score"]

    article = {"id": "en/art", "language": "en", "title": "Art", "text": "Michelangelo painted the Sistine Chapel."}
    with open("support/articles.jsonl", "a") as articles:
        articles.write(json.dumps(article) + "\n")
    assert answer({"question": "Who painted the Sistine Chapel?"})["answer"] == article["text"]
