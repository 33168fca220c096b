"""`golden generate`, with a fake model. integration/test_small_model.py has the real one."""

import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from eco_eval import api
from eco_eval.cli.main import app
from eco_eval.errors import BadInput
from eco_eval.generation.documents import Document, read_documents
from eco_eval.generation.passages import Assigner, Corpus, SourcePassage, narrowed
from eco_eval.golden.read import read_golden_set
from eco_eval_tests.fakes.llm import FakeLlm, texts_of

pytestmark = pytest.mark.slow
FACTS = {
    "returns": ("Unused bicycles can be returned within 30 days.", "30 days"),
    "delivery": ("Express delivery of parcels costs 12 euros.", "12 euros"),
    "warranty": ("The warranty on steel frames lasts 5 years.", "5 years"),
    "workshop": ("The repair workshop is located in Leeds.", "Leeds"),
    "payment": ("Invoices must be paid by bank transfer.", "bank transfer"),
}
FACTUAL = {
    "returns": "Within how many days can unused bicycles be returned?",
    "delivery": "What does express delivery of parcels cost?",
    "warranty": "How long does the warranty on steel frames last?",
    "workshop": "Where is the repair workshop located?",
    "payment": "How must invoices be paid?",
}
REWORDED = {
    "returns": "I changed my mind about a bike, until when may it go back?",
    "delivery": "What would I pay for quick shipping?",
    "warranty": "For how long am I covered if my bike cracks?",
    "workshop": "Which town should I visit to get my bike fixed?",
    "payment": "Which way do I settle my bill?",
}


def topic_of(text):
    return next(topic for topic, (fact, _) in FACTS.items() if fact in text)


def good_writer(body):
    texts, task = texts_of(body), body["response_format"]["json_schema"]["schema"]["title"]
    if task == "confirm_answer":
        return {"supported": "yes", "needs_all": "yes"}
    if task == "answer_from_passages":
        return {"answer": "", "answerable": "no"}
    quote, answer = FACTS[topic := topic_of(texts["P1"])]
    if task == "unanswerable_question":
        return {"missing": "a name", "question": f"Who is the manager in charge of {topic}?"}
    if task == "two_passages_question":
        second, more = FACTS[other := topic_of(texts["P2"])]
        question = f"Tell me the rule on {topic} together with that on {other}."
        return {"first_quote": quote, "second_quote": second, "question": question, "answer": f"{answer} and {more}"}
    return {"quote": quote.lower(), "question": (REWORDED if "reworded" in task else FACTUAL)[topic], "answer": answer}


@pytest.fixture
def llm():
    Path("docs").mkdir()
    for topic, (fact, _) in FACTS.items():
        Path(f"docs/{topic}.md").write_text(f"# {topic}\n\n{fact} Ask our staff if you want to know more.\n")
    with FakeLlm() as server:
        server.reply = good_writer
        yield server


def generate(llm, **options):
    return api.golden_generate("docs", **{"model": "writer", "base_url": llm.base_url, "cases": 5} | options)


def test_four_kinds_are_spread_over_the_documents_with_their_own_quotes(llm):
    command = ["golden", "generate", "docs", "--cases", "5", "--out", "a.jsonl", "--base-url", llm.base_url]
    result = CliRunner().invoke(app, [*command, "--model", "writer"])
    assert result.exit_code == 0, result.output
    assert "take about 15 calls" in result.output and "Kept 5 of the 5" in result.output
    cases = read_golden_set("a.jsonl").cases
    assert {case.labels["kind"] for case in cases} == {"factual", "reworded", "two_passages", "unanswerable"}
    assert len({case.labels["documents"][0] for case in cases}) == 5
    for case in cases:
        assert case.labels["origin"] == "model-written"
        assert case.expected.get("should_abstain", False) == (case.labels["kind"] == "unanswerable")
        for quote, document in zip(case.expected.get("contexts", []), case.labels["documents"], strict=False):
            assert quote in Path("docs", document).read_text()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"quote": "Bicycles are delivered by trained parrots."}, "quote is not in the document"),
        ({"answer": "90 days"}, "does not support"),
        ({"answer": "Only with the written consent of the mayor"}, "does not support"),
        ({"supported": "no"}, "does not support"),
        ({"question": "What does the passage say?"}, "without its passage"),
        ({"answer": ""}, "answer is empty"),
    ],
)
def test_a_bad_case_is_never_kept(llm, change, reason):
    llm.reply = lambda body: good_writer(body) | change
    result = generate(llm, cases=1)
    assert (result.cases, result.tried) == (0, 4) and "Gave up" in result.stopped
    assert [reason in why for why in result.dropped] == [True]
    assert not Path("generated.jsonl").exists()


def test_a_case_must_be_of_the_kind_that_it_is_labelled(llm):
    def writer(body):
        reply = good_writer(body)
        if reply.get("question") in REWORDED.values():
            reply["question"] = FACTUAL[topic_of(texts_of(body)["P1"])]
        return reply | {"answerable": "yes", "needs_all": "no"}

    llm.reply = writer
    result = generate(llm)
    assert set(result.kinds) == {"factual"}
    assert all(any(why in reason for reason in result.dropped) for why in ("reworded", "unanswerable", "two passages"))


def test_a_question_is_not_asked_twice(llm):
    for name in ("delivery", "warranty", "workshop", "payment"):
        Path(f"docs/{name}.md").unlink()
    wordings = iter(f"{FACTUAL['returns'][:-1]}{ending}" for ending in ["?", ", please?", " to you?", " here?"] * 9)
    llm.reply = lambda body: good_writer(body) | {"question": next(wordings)}
    result = generate(llm, cases=2, concurrency=1)
    assert result.cases == 1 and result.dropped["it is nearly the same as another case"]


def test_a_stopped_run_goes_on_without_paying_twice(llm):
    first = generate(llm, max_calls=5, concurrency=1)
    assert (first.cases, len(llm.chats)) == (2, 5) and "max_calls" in first.stopped
    second = generate(llm)
    assert (second.cases, second.stopped, len(llm.chats)) == (5, None, 10)


def test_a_budget_needs_a_price_and_stops_the_calls(llm):
    with pytest.raises(BadInput, match="--price"):
        generate(llm, max_cost=1)
    planned = generate(llm, price=(1000, 1000), dry_run=True)
    assert planned.estimate.cost > 1 and not llm.chats
    assert "max_cost" in generate(llm, price=(1000, 1000), max_cost=0.5, concurrency=1).stopped
    assert 0 < len(llm.chats) < 5


def test_a_reviewed_file_is_not_replaced(llm):
    generate(llm, cases=1)
    with pytest.raises(BadInput, match="--overwrite"):
        api.golden_generate("docs/returns.md", model="writer", base_url=llm.base_url)
    Path("generated.jsonl").write_text(reviewed := Path("generated.jsonl").read_text().replace("?", ", please?"))
    with pytest.raises(BadInput, match="--overwrite"):
        generate(llm)
    assert Path("generated.jsonl").read_text() == reviewed


def test_a_model_that_cannot_write_json_ends_the_work_early(llm):
    llm.reply = lambda body: "Sure!"
    result = generate(llm)
    assert result.tried == 5 and "no JSON object" in result.stopped


def test_with_no_llm_it_says_what_to_set(llm):
    with pytest.raises(BadInput, match=r"--model NAME.*JUDGE_MODEL"):
        api.golden_generate("docs")


def test_cases_wait_for_review_and_join_the_golden_set_in_its_own_fields(llm, lay_out):
    metrics = [{"scorer": "correctness", "fields": {"question": "q", "reference": "gold"}}]
    evaluation = {"golden_set": "cases.jsonl", "metrics": metrics, "judge": llm.config("writer")}
    known = [{"name": topic, "inputs": {"q": FACTUAL[topic]}, "expected": {"gold": "x"}} for topic in list(FACTS)[:4]]
    config = {"name": "shop", "target": {"http": llm.url}, "evaluation": evaluation}
    folder = lay_out(config, {"cases.jsonl": known})
    with pytest.raises(BadInput, match="need review first"):
        api.golden_generate("docs", folder / "cases.jsonl", overwrite=True)
    result = api.golden_generate("docs", cases=2, ecosystem=folder)
    waiting = api.golden_proposed(folder)
    assert result.proposed == len(waiting) == result.cases > 0
    assert not {each.question for each in waiting} & {case["inputs"]["q"] for case in known}
    assert len(read_golden_set(str(folder / "cases.jsonl")).cases) == 4
    case, written = api.golden_accept(folder, waiting[0].id).written, waiting[0].generated
    assert (case.inputs, case.labels) == ({"q": waiting[0].question}, written.labels)
    assert case.expected == {"gold": written.expected["answer"], "contexts": written.expected["contexts"]}


def test_an_ecosystem_with_no_cases_yet_gets_the_file(llm, lay_out):
    evaluation = {"golden_set": "cases.jsonl", "metrics": [{"scorer": "ragas"}], "judge": llm.config("writer")}
    folder = lay_out({"name": "shop", "target": {"http": llm.url}, "evaluation": evaluation}, {"cases.jsonl": ""})
    result = api.golden_generate("docs", folder / "cases.jsonl", cases=5)
    assert (result.proposed, api.check(folder).cases) == (None, 5)


def pdf_of(text):
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def named(**items):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in items.items()})

    writer, content = PdfWriter(), StreamObject()
    page = writer.add_blank_page(600, 200)
    content.set_data(f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET".encode())
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page.update(named(Resources=named(Font=named(F1=font))))
    page.replace_contents(content)
    return writer


def test_each_format_gives_its_text_and_the_rest_is_named():
    Path("d/sub").mkdir(parents=True)
    Path("d/a.md").write_bytes(
        b"\xef\xbb\xbf---\r\ntitle: x\r\n---\r\n# Fees\r\n\r\nIt costs\r\n**5** euros.\r\n<!-- no -->"
    )
    Path("d/b.txt").write_text("Fees\n \nIt costs\n5 euros.")
    html = "<nav>Home</nav><h1>Fees</h1><p>It <b>co</b>sts<br>5&nbsp;euros.<script>x()</script>"
    Path("d/sub/c.HTML").write_text(html)
    pdf_of("It costs 5 euros.").write("d/d.pdf")
    pdf_of("").write("d/scan.pdf")
    Path("d/broken.pdf").write_text("no")
    Path("d/logo.png").write_text("no")
    documents, skipped = read_documents("d")
    assert {document.name: document.paragraphs for document in documents} == {
        "a.md": ["Fees", "It costs **5** euros."],
        "b.txt": ["Fees", "It costs 5 euros."],
        "sub/c.HTML": ["Fees", "It costs 5 euros."],
        "d.pdf": ["It costs 5 euros."],
    }
    assert re.search("cannot be read as a PDF.*not a Markdown.*OCR", json.dumps(skipped))
    with pytest.raises(BadInput, match="OCR"):
        read_documents("d/scan.pdf")


def test_struck_out_text_is_left_out_and_a_word_broken_by_a_line_is_mended():
    Path("a.html").write_text("<p>Within <del>90</del><ins>60</ins> days<sup>1</sup><table><tr><td>1<td>2<tr><td>3")
    assert read_documents("a.html")[0][0].paragraphs == ["Within 60 days^1", "1 2", "3"]
    lines = ["We need ex-", "plicit consent in Baden-", "Baden, by e-", "mail or e-mail."]
    pdf_of(") Tj 0 -14 Td (".join(lines)).write("a.pdf")
    assert read_documents("a.pdf")[0][0].paragraphs == ["We need explicit consent in Baden-Baden, by e-mail or e-mail."]
    lines = ["It is well-", "known, and known well, with-", "out doubt: with, out, without."]
    pdf_of(") Tj 0 -14 Td (".join(lines)).write("a.pdf")
    assert read_documents("a.pdf")[0][0].paragraphs[0].startswith("It is well-known, and known well, without doubt")


def test_a_quote_is_widened_to_its_sentence_and_cuts_no_number():
    passage = SourcePassage("a", "Hello. It is not true that **helmets** can be returned in 130 days. Bye.")
    assert passage.sentences_holding("Helmets can be returned") == passage.text[7:-5]
    assert passage.sentences_holding("can be returned in 30 days") is None
    assert (
        SourcePassage("a", "你好。退货期限为三十天。再见。").sentences_holding("期限为三十天") == "退货期限为三十天。"
    )


def test_a_quote_of_a_whole_passage_is_cut_to_what_the_case_is_about():
    quote = "The first service is free. A full service costs 75 euros. Punctures are mended at once."
    assert narrowed(quote, "What does a full service cost? 75 euros") == "A full service costs 75 euros."
    assert narrowed(quote, "Why?") == quote


def test_a_few_questions_cover_every_document_and_all_parts_of_a_long_one():
    long = Document("long", [f"Rule {number} says this. " * 30 for number in range(100)])
    corpus = Corpus(
        [long, Document("short", ["A short note about the opening hours of the shop in the winter months."])]
    )
    assert "".join(passage.text for passage in corpus.passages).count("says this") == 3000
    chosen = [each.passages[0] for each in Assigner(corpus).assign(["factual"] * 10)]
    assert "short" in {passage.document for passage in chosen}
    assert {int(passage.text.split()[1]) // 25 for passage in chosen if passage.document == "long"} == {0, 1, 2, 3}
