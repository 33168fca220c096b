import json
from pathlib import Path

import pytest

from eco_eval.calibration.accuracy import accuracy, judge_examples, read_examples
from eco_eval.errors import CallFailed
from eco_eval.judges import open_judge
from eco_eval.judges.check import Specimen, check_judge
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.entailment import LARGE, EntailmentModel
from eco_eval.providers.session import Session
from eco_eval.run.engine import Engine
from eco_eval.spec.models import JudgeConfig

pytestmark = pytest.mark.slow
SHOP = (
    "What is the refund policy?",
    [
        "Customers may return items within 30 days of delivery for a full refund. Shipping fees are not refundable.",
        "Express delivery costs $12.50 and takes two business days. Standard delivery costs $4 and takes five.",
    ],
)
ACME = (
    "Who founded Acme?",
    ["Acme was founded by Maria Lopez in Denver in 1998. John Smith joined in 2004. It employs 1,200 people."],
)
DRUG = (
    "Is the drug safe?",
    ["The drug is safe for children over 12. It was approved by the FDA in March 2019. The dose is 50 mg twice a day."],
)
TIENDA = (
    "¿Cuál es el plazo de devolución?",
    ["Los clientes pueden devolver los artículos en 30 días. La tienda fue fundada por Ana Ruiz en Sevilla."],
)
LADEN = (
    "Wie lange ist die Rückgabefrist?",
    ["Die Versandkosten werden nicht erstattet. Das Geschäft wurde 1998 von Anna Weber in Hamburg gegründet."],
)
STORE = ("退货政策是什么？", ["顾客可以在30天内退货。配送需要两天。公司由张伟于1998年在上海创立。"])
ORDER = (
    "Where is my order?",
    [
        '{"order_id": "A17", "status": "shipped", "total": 98.5, "shippedOn": "2024-05-20T17:30:00", "insured": false, '
        '"giftWrap": null, "refundable": true, "note": "Left at the caf\\u00e9"}'
    ],
)
PRINTED_ORDER = (ORDER[0], [f"The tool returned {json.loads(ORDER[1][0])}"])
HOURS = ("When is it open?", ["The office in Austin, TX is open from 9:00 to 17:30. The United Nations funds it."])


def local(model="local"):
    return open_judge(JudgeConfig(model=model), Session(Path.cwd()))


def claims_of(source, answer, model="local"):
    return local(model).support(source[0], answer, source[1])


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        (SHOP, "Items can be returned within thirty days."),
        (SHOP, "Sure! You have 30 days to return an item [1]. Let me know if you need anything else."),
        (SHOP, "Sure. Shipping fees are non-refundable."),
        (SHOP, "You may return items within 30 days, but the passages do not mention exchanges."),
        (ACME, "Maria Lopez"),
        (ACME, "Acme employs 1200 people."),
        (ACME, '{"year": 1998}'),
        (DRUG, "Yes."),
        (DRUG, "The dose is 50mg, twice daily."),
        (TIENDA, "Ana Ruiz fundó la tienda."),
        (LADEN, "Versandkosten werden nicht erstattet."),
        (STORE, "配送需要2天。"),
        (HOURS, "The office is open from 9 am to 5:30 p.m."),
        (HOURS, "The UN funds the office."),
        (("When does it close?", ["The shop closes at 5 p.m. on Fridays."]), "The shop closes at 5."),
    ],
)
def test_a_paraphrase_is_supported_with_evidence_from_the_contexts(source, answer):
    claims = claims_of(source, answer)
    assert claims and all(claim.supported for claim in claims)
    assert all(claim.evidence and claim.evidence in " ".join(source[1]) for claim in claims)


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        (SHOP, "You can return items within 60 days."),
        (SHOP, "You can return items within 30 weeks."),
        (SHOP, "Express delivery costs $4."),
        (SHOP, "Express delivery costs €12.50."),
        (SHOP, "Shipping fees are refundable."),
        (SHOP, "Customers may not return items within 30 days."),
        (SHOP, "Customers never get a refund."),
        (SHOP, "Items can be returned within 30 days and you also get a free voucher."),
        (ACME, "Acme was founded by Maria Garcia."),
        (ACME, "John Smith founded Acme."),
        (ACME, "Acme was founded in 2004."),
        (ACME, "Globex was founded by Maria Lopez in Denver."),
        (ACME, '{"year": 1950}'),
        (DRUG, "No."),
        (DRUG, "The drug is unsafe for children."),
        (DRUG, "The drug is safe for children under 12."),
        (DRUG, "It was approved by the FDA in May 2019."),
        (DRUG, "The dose is 50 g twice a day."),
        (SHOP, "Express delivery is free."),
        (HOURS, "The office is open from 9 am to 5:30 am."),
        (ORDER, "Your order is insured."),
        (PRINTED_ORDER, "Order A17 was shipped with gift wrap."),
        (ORDER, "The order is not refundable."),
        (ORDER, "Order A17 was shipped on June 20."),
        (ORDER, "The total is $89.50."),
        (TIENDA, "La tienda fue fundada por Ana Ruiz en Madrid."),
        (TIENDA, "Los clientes no pueden devolver los artículos."),
        (LADEN, "Die Versandkosten werden erstattet."),
        (LADEN, "Das Geschäft wurde 1998 von Peter Schulz in Hamburg gegründet."),
        (STORE, "配送需要五天。"),
        (STORE, "顾客不可以在30天内退货。"),
        (STORE, "公司由李娜于1998年在上海创立。"),
    ],
)
def test_a_changed_number_name_or_negation_is_caught(source, answer):
    (claim,) = claims_of(source, answer)
    assert not claim.supported and claim.confidence < 0.5
    assert claim.reason


@pytest.mark.parametrize("source", [ORDER, PRINTED_ORDER, (ORDER[0], [ORDER[1][0][:-1]])])
def test_text_written_from_a_record_is_supported(source):
    answer = (
        "Order A17 was shipped on May 20, 2024 at 5:30 PM. The total is $98.50. It is refundable. It is not insured. "
        "It was left at the café. Shall I look up another order? Feel free to ask!"
    )
    assert [claim.supported for claim in claims_of(source, answer)] == [True] * 5


def test_a_unit_sign_or_half_an_emoji_in_a_record_does_no_harm():
    source = "How warm is it?", ['{"city": "Paris", "temp_c": 18, "note": "\\ud83d"}']
    assert [claims_of(source, f"It is {n}°C in Paris.")[0].supported for n in (18, 28)] == [True, False]


@pytest.mark.parametrize(
    "contexts",
    [
        ["We ship to Norway. Parcels take ten days. Customs duties are paid by the customer."],
        ["Delivery to Norway takes ten days. Parcels arrive within ten days. Customs fees are paid by the customer."],
        ["We ship to Norway. Parcels take ten days. The customer pays customs.", "Delivery is free over 60 euros."],
    ],
)
def test_each_appended_invention_is_rejected(contexts):
    answer = (
        "Parcels take ten days. Delivery to Norway is always free. Parcels arrive by drone overnight. "
        "Customs fees are paid by the king."
    )
    claims = claims_of(("Do you ship to Norway?", contexts), answer)
    assert [claim.supported for claim in claims] == [True, False, False, False]


def test_padding_does_not_hide_an_invention():
    answer = f"{' '.join(SHOP[1])} " * 40 + "Robot butlers collect parcels overnight."
    assert not claims_of(("Summarize the article.", SHOP[1]), answer)[-1].supported


def test_only_the_invented_claim_of_an_answer_is_rejected():
    answer = "You can send items back within 30 days. Robot butlers collect parcels overnight. Standard delivery is $4."
    assert [claim.supported for claim in claims_of(SHOP, answer)] == [True, False, True]


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("Tuotteen voi palauttaa kolmenkymmenen päivän kuluessa siitä, kun se on toimitettu.", "not read Finnish"),
        ("ምርቱን በሰላሳ ቀናት ውስጥ መመለስ ይችላሉ።", "does not read Amharic"),
    ],
)
def test_what_it_cannot_read_is_declined_by_name(answer, named):
    with pytest.raises(CallFailed, match=named):
        claims_of(SHOP, answer)


@pytest.mark.parametrize("answer", ["Who founded Acme?", "They founded Acme.", "Sure, happy to help!"])
def test_an_answer_that_says_nothing_new_is_not_relevant(answer):
    assert local().relevance(ACME[0], answer, ACME[1]).evasive


def test_a_short_answer_is_read_in_its_sentence():
    right, other = (local().relevance(ACME[0], f"The answer is {x}.", ACME[1]).value for x in ("Lopez", "bananas"))
    assert right > 0.8 > 0.2 > other


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("退货免费。配送需要两天。", 2),
        ("वापसी मुफ़्त है। डिलीवरी दो दिन में होती है।", 2),
        ("Dr. J. Smith paid $3.50 in the U.S. last May. Did he? Yes", 3),
        ("1. Open it\n2. Close it\n\n---", 2),
    ],
)
def test_sentences_end_in_any_script(text, count):
    sentences = split_sentences(text)
    assert len(sentences) == count and all(sentence in text for sentence in sentences)


@pytest.mark.parametrize("language", ["en", "es", "de", "zh"])
def test_it_passes_the_planted_answer_check(public_data, language):
    rows = map(json.loads, (public_data / "xquad_passages.jsonl").read_bytes().splitlines())
    specimens = [Specimen(row["title"], contexts=[row["text"]]) for row in rows if row["lang"] == language]
    check = check_judge(local(), specimens, ["support", "correctness"])
    assert check.passed and all(probe.accepted == probe.good for probe in check.probes)


def test_the_shipped_weights_tell_real_answers_apart(public_data):
    examples = read_examples(str(public_data / "faithfulness_ragtruth_qa.jsonl"))
    brief = [each for each in examples if len(each.answer) < 500][::3]
    assert accuracy(judge_examples(brief, Engine(Session(Path.cwd())))).auc >= 0.75


def test_the_thorough_judge_has_the_large_model_read_claims(monkeypatch):
    asked, read = [], EntailmentModel.read
    monkeypatch.setattr(EntailmentModel, "read", lambda model, *pair: asked.append(model) or read(model, *pair))
    assert claims_of(SHOP, SHOP[1][0])[0].supported and not asked  # a copy needs no model
    assert claims_of(SHOP, "Postage charges are not paid back.", "local-nli")[0].supported
    assert set(asked) == {LARGE}


def test_without_a_reference_a_context_is_useful_if_it_addresses_the_question():
    found = local().retrieval(ACME[0], "", [SHOP[1][0], ACME[1][0], ""])
    assert found.useful == [False, True, False] and not found.facts


def test_an_answer_is_checked_against_contexts_in_another_language():
    answers = (f"Los clientes pueden devolver los artículos en un plazo de {days} días." for days in (30, 90))
    assert [claims_of(SHOP, answer)[0].supported for answer in answers] == [True, False]
