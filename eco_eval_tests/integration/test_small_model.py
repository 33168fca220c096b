"""SmolLM2-1.7B-Instruct behind llama.cpp, in every role that a model can have.

It is a poor judge, and the point is that this must show. Each test prints its figures.
"""

import json
import os
import urllib.request
from pathlib import Path

import pytest

from benchmarks.services import HOST
from eco_eval import api
from eco_eval.golden.read import read_golden_set
from eco_eval_tests.integration.conftest import INSTALLED

ARTICLES = Path(__file__).parents[2] / "eco_eval/examples/support/articles.jsonl"
SLOWLY = {"concurrency": 5, "timeout": 3600, "replicates": 1}
NOTES = [
    ("How long do I have to return an order?", "Orders can be returned within {} days.", "30", "90"),
    ("What does express delivery cost?", "Express delivery costs {} euros.", "12", "4"),
    ("Where is the warehouse?", "The warehouse is in {}.", "Leeds", "Madrid"),
    ("On which day is the shop closed?", "The shop is closed on {}.", "Sunday", "Tuesday"),
    ("Who delivers the parcels?", "Parcels are delivered by {}.", "Hermes", "FedEx"),
]
REWORDED = ["You have {} days to send it back.", "It is {} euros for express.", "We ship from {}.", "We shut on {}."]
CASES = [
    {"name": f"c{n}", "inputs": {"question": question, "contexts": [note.format(fact)]}, "expected": {"answer": fact}}
    for n, (question, note, fact, _) in enumerate(NOTES)
]


@pytest.fixture(scope="module")
def model(services):
    options = ["--host", HOST, "--port", port := services.free_port(), "--ctx-size", 10240, "--parallel", 5, "--jinja"]
    threads = ["--threads", os.environ.get("OMP_NUM_THREADS", -1)]
    services.start("llama", "llama-server", "--model", INSTALLED / "model.gguf", *options, *threads)
    services.wait_for("llama", lambda: urllib.request.urlopen(f"http://{HOST}:{port}/health"))
    return {"model": "smollm2", "base_url": f"http://{HOST}:{port}/v1", "max_tokens": 200, "parameters": {"seed": 0}}


@pytest.fixture
def shop(lay_out, model):
    """The model answers from a note."""

    def write(cases=CASES, config=None, **settings):
        serving = {"model": "smollm2", "temperature": 0, "max_tokens": 40, "system": "Answer in one short sentence."}
        evaluation = {"golden_set": "cases.jsonl", "metrics": [{"scorer": "contains"}], **SLOWLY, **settings}
        whole = {
            "name": "shop",
            "target": {"chat": model["base_url"]},
            "serving": serving | {"prompt": "{contexts}\n\n{question}"},
            "evaluation": evaluation,
        }
        return lay_out(whole | (config or {}), {"cases.jsonl": cases})

    return write


def test_as_a_chat_target(shop):
    scorecard = api.run(shop()).scorecard
    print(f"\nChat target: {scorecard.metrics['contains'].median:.0%} of {len(CASES)} answers hold the fact.")
    assert scorecard.metrics["contains"].median >= 0.8 and scorecard.usage["target"].output_tokens > len(CASES)


def test_as_a_streaming_service(call, model):
    body = {"messages": "{messages}", "max_tokens": 12, "temperature": 0}
    url, asked = f"{model['base_url']}/chat/completions", [{"question": "What is the capital of France?"}]
    (whole,) = call({"http": {"url": url, "body": body, "response": "choices.0.message.content"}}, asked, **SLOWLY)
    body |= {"stream": True, "stream_options": {"include_usage": True}}
    (streamed,) = call({"http": {"url": url, "body": body}}, asked, **SLOWLY)
    assert "Paris" in streamed.output["answer"] and streamed.output["answer"] == whole.output["answer"]
    assert streamed.output_tokens == whole.output_tokens and 0 < streamed.first_token < streamed.latency


def test_as_a_simulated_user(lay_out, model, tmp_path):
    conversation = {"goal": "Find out when order 7 will arrive", "max_turns": 2}
    case = {"name": "a", "conversation": conversation, "expected": {"answer": "Friday"}}
    app = f"""
import json
def answer(inputs):
    open({str(tmp_path / "heard.jsonl")!r}, "a").write(json.dumps(inputs["question"]) + "\\n")
    return {{"answer": "Order 7 arrives on Friday."}}
"""
    evaluation = {"golden_set": "cases.jsonl", "metrics": [{"scorer": "contains"}], "simulator": model, **SLOWLY}
    config = {"name": "talk", "target": {"python": "app:answer"}, "evaluation": evaluation}
    scorecard = api.run(lay_out(config, {"app.py": app, "cases.jsonl": [case]})).scorecard
    heard = [json.loads(line) for line in (tmp_path / "heard.jsonl").read_text().splitlines()]
    print(f"\nSimulated user: {heard}")
    assert scorecard.metrics["contains"].median == 1 and 1 <= len(heard) <= 2 and "7" in heard[0]


def test_as_a_judge_it_fails_the_judge_check_and_cannot_promote(shop, model, registry):
    # One case with no reference keeps this to a dozen calls, most of them the check's.
    folder = shop([CASES[2] | {"expected": {}}], judge=model, metrics=[{"scorer": "ragas"}])
    result = api.run(folder)
    check = result.scorecard.judge
    scores = {name: (metric.median, metric.first_error) for name, metric in result.scorecard.metrics.items()}
    print(f"\nJudge check: {check.reason}")
    print(f"Scores: {scores}\n{result.headline}")
    assert not check.passed and api.promote(folder, override="It looks fine.").stage != "prod"


def test_calibrate_shows_how_poor_a_judge_it_is(shop, model, tmp_path):
    # The answers are reworded, so that a judge cannot pass by quoting each claim as its own evidence.
    rows = [
        {"question": question, "contexts": [note.format(fact)], "answer": other.format(said), "faithful": said == fact}
        for (question, note, fact, wrong), other in zip(NOTES, REWORDED, strict=False)
        for said in (fact, wrong)
    ]
    (tmp_path / "labelled.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = api.calibrate(tmp_path / "labelled.jsonl", ecosystem=shop(judge=model), min_agreement=0.8)
    print(f"\nCalibration: balanced accuracy {found.balanced_accuracy}, {found.missed} wrong answers passed,")
    print(f"{found.false_alarms} right ones failed, {found.errors} errors {found.error_reasons}")
    assert found.exit_code != 0 and found.rows == len(rows)


def test_as_a_proposer(lay_out, model, registry):
    words = [start + end for start in ("sun", "moon", "fire", "star") for end in ("light", "fish", "wood")]
    cases = [{"name": word, "inputs": {"word": word}, "expected": {"answer": word.upper()}} for word in words]
    app = """
def answer(inputs, context):
    shouts = any(hint in context.serving["prompt"].lower() for hint in ("upper", "capital"))
    return {"answer": inputs["word"].upper() if shouts else inputs["word"]}
"""
    metrics = [{"id": "loud", "scorer": "regex", "pattern": "^[A-Z]+$"}]
    config = {
        "name": "echo",
        "target": {"python": "app:answer"},
        "serving": {"prompt": "Repeat this word: {word}"},
        "evaluation": {"golden_set": "cases.jsonl", "metrics": metrics, **SLOWLY},
        "optimize": {"proposer": model, "rounds": 1, "proposals": 2},
    }
    proposal = api.optimize(lay_out(config, {"app.py": app, "cases.jsonl": cases}))
    print(f"\nProposer: {[(each.prompt, each.why) for each in proposal.attempts]}\n{proposal.headline}")
    assert len(proposal.attempts) == 2
    assert all("{word}" in each.prompt or each.why for each in proposal.attempts)


def test_cases_written_from_documents_quote_them(model):
    Path("docs").mkdir()
    for article in map(json.loads, ARTICLES.read_text(encoding="utf-8").splitlines()):
        if article["language"] == "en":
            Path(f"docs/{article['id'][3:]}.md").write_text(f"# {article['title']}\n\n{article['text']}\n")
    done = api.golden_generate(
        "docs", cases=3, model=model["model"], base_url=model["base_url"], concurrency=5, timeout=3600
    )
    print(f"golden generate kept {done.cases} of {done.tried}: {done.kinds}; dropped: {done.dropped}")
    assert done.dropped
    for case in read_golden_set(done.out).cases:
        for quote, document in zip(case.expected.get("contexts", []), case.labels["documents"], strict=False):
            assert " ".join(quote.split()) in " ".join(Path("docs", document).read_text().split())
