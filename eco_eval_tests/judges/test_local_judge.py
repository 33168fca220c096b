import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from eco_eval.calibration.accuracy import accuracy, judge_examples, read_examples
from eco_eval.errors import CallFailed, CannotMeasure
from eco_eval.judges import open_judge
from eco_eval.judges.check import Specimen, check_judge
from eco_eval.judges.local import nli
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.session import Session
from eco_eval.run.engine import Engine
from eco_eval.spec.models import JudgeConfig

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
        (SHOP, "Shipping fees are non-refundable."),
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
    ("source", "answer", "reason"),
    [
        (SHOP, "You can return items within 60 days.", "60"),
        (SHOP, "You can return items within 30 weeks.", "days, not weeks"),
        (SHOP, "Express delivery costs $4.", "12.50, not 4"),
        (SHOP, "Express delivery costs €12.50.", "$, not €"),
        (SHOP, "Shipping fees are refundable.", "opposite"),
        (SHOP, "Customers may not return items within 30 days.", "opposite"),
        (SHOP, "Customers never get a refund.", "do not deny"),
        (SHOP, "Items can be returned within 30 days and you also get a free voucher.", "free, voucher"),
        (ACME, "Acme was founded by Maria Garcia.", "Garcia"),
        (ACME, "John Smith founded Acme.", "Maria Lopez, not John Smith"),
        (ACME, "Acme was founded in 2004.", "1998, not 2004"),
        (ACME, "Globex was founded by Maria Lopez in Denver.", "Acme, not Globex"),
        (ACME, '{"year": 1950}', "1950"),
        (DRUG, "No.", "opposite"),
        (DRUG, "The drug is unsafe for children.", "safe, not unsafe"),
        (DRUG, "The drug is safe for children under 12.", "over, not under"),
        (DRUG, "It was approved by the FDA in May 2019.", "March, not May"),
        (DRUG, "The dose is 50 g twice a day.", "mg, not g"),
        (SHOP, "Express delivery is free.", "free"),
        (HOURS, "The office is open from 9 am to 5:30 am.", "17:30, not 5:30 am"),
        (ORDER, "Your order is insured.", "the record says: insured no"),
        (PRINTED_ORDER, "Order A17 was shipped with gift wrap.", "the record says: gift wrap no"),
        (ORDER, "The order is not refundable.", "the record says: refundable"),
        (ORDER, "Order A17 was shipped on June 20.", "May, not June"),
        (ORDER, "The total is $89.50.", "89.50"),
        (TIENDA, "La tienda fue fundada por Ana Ruiz en Madrid.", "Madrid"),
        (TIENDA, "Los clientes no pueden devolver los artículos.", "opposite"),
        (LADEN, "Die Versandkosten werden erstattet.", "opposite"),
        (LADEN, "Das Geschäft wurde 1998 von Peter Schulz in Hamburg gegründet.", "Peter Schulz"),
        (STORE, "配送需要五天。", "2, not 5"),
        (STORE, "顾客不可以在30天内退货。", "opposite"),
        (STORE, "公司由李娜于1998年在上海创立。", "张伟, not 李娜"),
    ],
)
def test_a_changed_number_name_or_negation_is_caught(source, answer, reason):
    (claim,) = claims_of(source, answer)
    assert not claim.supported and claim.confidence < 0.5
    assert reason in claim.reason


@pytest.mark.parametrize("source", [ORDER, PRINTED_ORDER, (ORDER[0], [ORDER[1][0][:-1]])])
def test_text_written_from_a_record_is_supported(source):
    answer = (
        "Order A17 was shipped on May 20, 2024 at 5:30 PM. The total is $98.50. It is refundable, but not insured. "
        "It was left at the café. Shall I look up another order? Feel free to ask!"
    )
    assert [claim.supported for claim in claims_of(source, answer)] == [True] * 4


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


@pytest.mark.parametrize(
    ("source", "answer", "named"),
    [
        (("Summarize the article.", ACME[1]), ACME[1][0], "summaries"),
        (ORDER, "Order A17 was shipped. The total is $98.50.", "JSON records"),
        (ACME, ACME[1][0], None),
    ],
)
def test_it_says_where_it_is_weak_and_what_to_do(source, answer, named):
    session = Session(Path.cwd())
    open_judge(JudgeConfig(), session).support(source[0], answer, source[1])
    notes = session.meter.usage["judge"].notes
    assert [named in note and "judge.model" in note for note in notes] == ([True] if named else [])


def test_only_the_invented_claim_of_an_answer_is_rejected():
    answer = "You can send items back within 30 days. Robot butlers collect parcels overnight. Standard delivery is $4."
    assert [claim.supported for claim in claims_of(SHOP, answer)] == [True, False, True]


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("Товар можно вернуть в течение тридцати дней после доставки.", "does not read Russian"),
        ("สามารถคืนสินค้าได้ภายในสามสิบวัน", "does not read Thai"),
        ("Los clientes pueden devolver los artículos en un plazo de 30 días.", "Spanish .* contexts in English"),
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


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("qa", 0.77), ("summary", 0.59), ("records", 0.71)])
def test_the_shipped_weights_keep_their_accuracy(public_data, name, least):
    examples = read_examples(str(public_data / f"faithfulness_ragtruth_{name}.jsonl"))
    assert accuracy(judge_examples(examples, Engine(Session(Path.cwd())))).balanced_accuracy >= least


def test_without_its_extra_the_nli_judge_does_not_fall_back(monkeypatch):
    monkeypatch.setattr(nli, "find_spec", lambda name: None)
    with pytest.raises(CannotMeasure, match="needs the nli extra"):
        local("local-nli")


@pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs the nli extra")
@pytest.mark.parametrize(
    ("answer", "supported"),
    [("Customers may return items after 30 days.", False), ("Postage charges are not paid back.", True)],
)
def test_the_nli_judge_sees_what_words_alone_do_not(answer, supported):
    assert claims_of(SHOP, answer, "local-nli")[0].supported == supported != claims_of(SHOP, answer)[0].supported
