"""The answers and verdicts here are model-written and model-labelled."""

from pathlib import Path

import pytest

from eco_eval.judges import open_judge
from eco_eval.providers import entailment
from eco_eval.providers.session import Session
from eco_eval.spec.models import JudgeConfig

pytestmark = pytest.mark.slow

RETURNS = "How long do I have to return an item?"
CAPITAL = "What is the capital of France?"
NORWAY = "Do you ship to Norway?"
TEAM = "Which team handles refunds?"
CARDS = "Which cards do you take?"
POLICY = "You can return any unused item within 30 days of delivery."
BOILING = "Why does water boil sooner on a mountain?"
EXPLANATION = (
    "Air pressure falls with altitude, because less atmosphere presses down from above. A liquid boils when its vapour "
    "pressure equals the pressure around it, so lower pressure means a lower boiling point. At 3,000 metres water "
    "boils at about 90 degrees instead of 100. Food therefore cooks more slowly, and climbers often carry a pressure "
    "cooker, which traps steam and raises the temperature again."
)

RIGHT = [
    (RETURNS, "30 days", "You have thirty days."),
    (RETURNS, "30 days", "There is a 30-day window."),
    (RETURNS, "two weeks", "14 days"),
    (RETURNS, POLICY, "30 days"),
    (RETURNS, POLICY, "You have 30 days from delivery to send it back, provided that it is unused."),
    (RETURNS, "30 days", "You have 30 days, and refunds take 5 days."),
    (RETURNS, "five working days", "5 days"),
    ("What is the salary?", "$174,000", "It is $174,000 per year."),
    ("How long is the film?", "90 minutes", "1.5 hours"),
    ("What was the revenue?", "$5.2 million", "$5.2M"),
    ("What was spent, in USD millions?", "$1577.00", "Spending came to $1.577 billion."),
    ("What is the quick ratio?", "0.96", "It is 5,308 / 5,542 = 0.9578."),
    ("When is it due?", "20 days", "No later than 20 days"),
    ("How far is it?", "1.5 km", "About 1500 m."),
    ("How far is it?", "10 miles", "16 kilometres"),
    ("What did it cost?", "$1.5 million", "1,500,000 dollars"),
    ("What is the discount?", "10%", "Ten percent."),
    ("When did it open?", "March 5, 2024", "2024-03-05"),
    ("When did it open?", "20 May 2024", "On 05/20/2024."),
    ("When do you close?", "7 pm", "At 19:00."),
    ("When was it built?", "1632–53", "Between 1632 and 1653."),
    ("Who found X-rays?", "Wilhelm Conrad Röntgen", "Wilhelm Rontgen"),
    ("Which war?", "World War II", "The Second World War"),
    ("Who wrote it?", "Jane Austen", "Austen"),
    ("Who won?", "United States", "The U.S. won."),
    ("Who sang it?", "The Who", "It was sung by The Who."),
    ("What is a sofa also called?", "a couch", "**Couch**"),
    ("What does he drive?", "an automobile", "a car"),
    (CAPITAL, "Paris", "It is Paris, not Lyon."),
    ("Where was he born?", "Lowville", "Lowville, New York, USA"),
    ("Which country is it?", "Myanmar", "Myanmar, also called Burma"),
    ("Is it Paris or Lyon?", "Paris", "Paris"),
    (NORWAY, "Yes", "Yes, we do."),
    (NORWAY, "Yes", "We ship to Norway and Sweden."),
    (NORWAY, "No", "We do not ship to Norway."),
    (NORWAY, "Yes, we ship to Norway for 12 euros.", "Yes."),
    ("Do gift cards expire?", "Gift cards never expire.", "No, they do not expire."),
    ("Do gift cards expire?", "Gift cards never expire.", "No."),
    (CARDS, "Visa, Mastercard and Amex", "We take Amex, Visa and Mastercard."),
    ("¿Cuánto tarda el envío?", "dos semanas", "El envío tarda 2 semanas."),
    ("Сколько идёт доставка?", "пять дней", "Доставка занимает пять дней."),
    ("Wie viel kostet der Versand?", "1,5 Millionen Euro", "Er kostet 1.500.000 €."),
    ("黑豹队的防守丢了多少分？", "308分", "黑豹队的防守只丢了308分。"),
    ("这座城市有多少人口？", "150万", "这座城市有1,500,000人。"),
    (
        BOILING,
        EXPLANATION,
        "High up there is less air above you, so the pressure is lower. Water boils once its vapour pressure matches "
        "the surrounding pressure, which happens at a lower temperature, near 90 degrees at 3,000 metres.",
    ),
]
WRONG = [
    ("What is the dose?", "5 mg", "5 g"),
    ("Which vaccine is needed?", "Hepatitis A", "Hepatitis B"),
    ("What is the postcode?", "10115", "The office is in 10117."),
    ("How many staff are there?", "12,000", "The firm employs 120,000 people."),
    (TEAM, "Billing", "Billing does not handle shoes"),
    (TEAM, "Billing", "Billing, Support and Legal"),
    (TEAM, "Billing", "Refunds: Billing | Bugs: Support | Contracts: Legal | Hiring: People"),
    ("Сколько идёт доставка?", "пять дней", "Доставка занимает десять дней."),
    (RETURNS, "30 days", "Within 130 days."),
    (RETURNS, "30 days", "30 weeks"),
    (RETURNS, "30 days", "14, 30 or 60 days"),
    (RETURNS, "30 days", RETURNS),
    (RETURNS, POLICY, POLICY.replace("30", "14")),
    (RETURNS, POLICY, "14 days"),
    (RETURNS, POLICY, POLICY.replace("can", "cannot")),
    (RETURNS, POLICY, "Returns are free when you use the prepaid label."),
    (RETURNS, POLICY, "You can return any unused item."),
    ("What did it cost?", "$1.5 million", "$1.5 billion"),
    ("What did it cost?", "12 euros", "12 dollars"),
    ("What did it cost?", "1500", "It cost 15000."),
    ("What is the rate?", "3.14", "314"),
    ("When did it end?", "5 September 1666", "It ended on September 6, 1666."),
    ("When did it end?", "5 September 1666", "5 October 1666"),
    ("When did it end?", "1945", "1944, 1945, 1946"),
    ("When did it end?", "1945", "In 1944 or 1945."),
    ("Who starred?", "John Smith", "Jane Smith"),
    ("Where is Vienna?", "Austria", "Australia"),
    ("Who was king?", "Henry VIII", "Henry VII"),
    ("Which war?", "World War II", "World War I"),
    ("What is it?", "legal", "illegal"),
    ("What rule was it?", "direct", "indirect"),
    ("What is it?", "hypertension", "hypotension"),
    ("Where do I write?", "help@shop.com", "To sales@shop.com."),
    ("When did it end?", "1945", "1943 1944 1945 1946"),
    (CAPITAL, "Paris", "The capital is Paris, London, Berlin, Madrid and Rome."),
    ("Where is Tehran?", "Iran", "Iraq"),
    ("Which country?", "South Korea", "North Korea"),
    ("Who sang it?", "The Who", "I wonder who the singer was."),
    (CAPITAL, "Paris", "It is not Paris."),
    (CAPITAL, "Paris", "It could be Lyon, Paris or Marseille."),
    (CAPITAL, "Paris", "Maybe Paris or Lyon."),
    (CAPITAL, "Paris", "Lyon, Paris, Marseille, Nice"),
    (CAPITAL, "Paris", "Possible answers:\n- Lyon\n- Paris\n- Marseille\n- Nice"),
    (CAPITAL, "The capital of France is Paris.", "The capital of France is Lyon."),
    (
        CAPITAL,
        "Paris, which lies on the Seine and has two million people.",
        "Lyon, which lies on the Seine and has two million people.",
    ),
    ("Is it Paris or Lyon?", "Paris", "Is it Paris or Lyon?"),
    ("Is it Paris or Lyon?", "Paris", "It is Lyon, not Paris."),
    (NORWAY, "Yes", "No, we do not."),
    (NORWAY, "Yes", NORWAY),
    (NORWAY, "No", "We ship to Norway."),
    (NORWAY, "Yes", "Gift cards are valid for two years."),
    (NORWAY, "Yes, for 12 euros.", "Yes, for 20 euros."),
    ("Do gift cards expire?", "Gift cards never expire.", "Gift cards expire after a year."),
    ("Do gift cards expire?", "Gift cards never expire.", "Yes."),
    ("What does the warranty leave out?", "It does not cover worn tyres.", "It covers worn tyres."),
    ("What happened to sales?", "They rose by 5%.", "They fell by 5%."),
    (CARDS, "Visa, Mastercard and Amex", "Visa"),
    ("¿Cuánto tarda el envío?", "dos semanas", "El envío tarda tres semanas."),
    ("Kann man Helme zurückgeben?", "Helme können nicht zurückgegeben werden.", "Helme können zurückgegeben werden."),
    ("黑豹队的防守丢了多少分？", "308分", "黑豹队的防守丢了290分。"),
    ("法国的首都是哪里？", "巴黎", "可能是里昂、巴黎或者马赛。"),
    (BOILING, EXPLANATION, "Mountain water is purer, since it comes from melted snow and holds few minerals or salts."),
    (BOILING, EXPLANATION, EXPLANATION.replace("90", "70")),
    (BOILING, EXPLANATION, EXPLANATION.replace("falls", "rises")),
]


def check_facts(question, answer, references):
    return open_judge(JudgeConfig(), Session(Path.cwd())).correctness(question, answer, references)


@pytest.mark.parametrize(("question", "reference", "answer"), RIGHT)
def test_other_words_formats_and_units_are_right(question, reference, answer):
    assert check_facts(question, answer, [reference]).value >= 0.5


@pytest.mark.parametrize(("question", "reference", "answer"), WRONG)
def test_contradictions_omissions_guesses_and_echoes_are_wrong(question, reference, answer):
    assert check_facts(question, answer, [reference]).value < 0.5


def test_part_of_a_list_gets_part_marks_and_a_wrong_answer_none():
    values = [check_facts(CARDS, answer, ["Visa, Mastercard and Amex"]).value for answer in ("Cash", "Visa and Amex")]
    assert values[0] == 0 < values[1] < 0.5


def test_any_acceptable_reference_will_do():
    assert check_facts("Who won?", "Britain", ["France", "the United Kingdom", "Britain"]).value == 1


def test_each_fact_is_kept_with_what_the_answer_made_of_it():
    answer = "Air pressure falls with altitude. At 3,000 metres water boils at about 70 degrees instead of 100."
    facts = check_facts(BOILING, answer, [EXPLANATION]).facts
    assert [fact.status for fact in facts[:3]] == ["found", "missing", "contradicted"]
    assert "70 degrees" in facts[2].evidence


def test_an_answer_buried_in_pages_of_other_text_is_wrong():
    pages = f"{EXPLANATION} " * 2
    assert check_facts(CAPITAL, f"{pages} The capital is Paris. {pages}", ["Paris"]).value < 0.5
    assert check_facts(CAPITAL, f"The capital is Paris. {pages}", ["Paris"]).value == 1


def test_a_huge_answer_is_read_only_once_or_twice_for_each_fact(monkeypatch):
    pairs = []
    monkeypatch.setattr(entailment, "_read", lambda *pair: pairs.append(pair) or entailment.Entailment(0.1, 0.1))
    answer = " ".join(f"Parcel {number} weighs {number + 7} grams." for number in range(400))
    check_facts(BOILING, answer, [answer[:6000].replace("Parcel", "Box")])
    assert 0 < len(pairs) <= 2 * answer[:6000].count("Parcel")
