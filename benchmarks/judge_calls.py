"""The four RAG metrics with a 200 ms judge, 16 calls at once, beside DeepEval on the same samples and server.

Our time includes the judge check and the local embeddings of answer relevance. Imports and loading the embedder are
left out, by a small run beforehand.
"""

from peers import peer, print_rows, row
from stub_server import stub, timed_run

SAMPLES, LATENCY, AT_ONCE = 100, 0.2, 16
SCORES = {"faithfulness": 0.667, "answer_relevance": 1, "context_precision": 0.833, "context_recall": 0.667}
# Each replicate words its answer differently, so only the retrieval verdicts can be shared.
APP = """
def answer(inputs, context):
    return {"answer": f"Take {context.replicate}: {inputs['says']}", "contexts": inputs["finds"]}
"""


def judged(url, samples, replicates):
    """The seconds spent judging, and the stub's counts."""
    from data import rag_sample

    cases = [
        {
            "name": sample["tag"],
            "inputs": {"question": sample["question"], "says": sample["answer"], "finds": sample["contexts"]},
            "expected": {"answer": sample["reference"]},
        }
        for sample in map(rag_sample, range(samples))
    ]
    evaluation = {
        "golden_set": "cases.jsonl",
        "replicates": replicates,
        "concurrency": AT_ONCE,
        "judge": {"model": "stub", "base_url": f"{url}/v1"},
        "metrics": [{"scorer": "ragas"}],
        "gate": "off",
    }
    config = {"name": "bench", "target": {"python": "app:answer"}, "evaluation": evaluation}
    scorecard, steps, counts = timed_run(url, config, cases, {"app.py": APP})
    assert {name: round(scorecard.metrics[name].median, 3) for name in SCORES} == SCORES
    return steps["Checking the judge"] + steps["Judging"], counts


def measure():
    from eco_eval.judges.check import PAIRS

    theirs = peer("b_deepeval", samples=SAMPLES, concurrency=AT_ONCE, latency_ms=1000 * LATENCY, slots=AT_ONCE)
    wall, each = theirs["run_wall_s"], theirs["per_sample"]
    with stub(LATENCY, AT_ONCE) as url:
        judged(url, 5, 1)
        once, counts = judged(url, SAMPLES, 1)
        thrice, _ = judged(url, SAMPLES, 3)
    floor = counts["chat_calls"] * LATENCY / AT_ONCE
    calls, characters = (counts["chat_calls"] - 2 * PAIRS) / SAMPLES, counts["prompt_chars"] / SAMPLES
    return [
        row(
            "Four RAG metrics, 100 samples, 200 ms judge, 16 at once",
            f"{once:.2f} s ({wall / once:.1f}x; floor {once / floor - 1:+.0%})",
            f"DeepEval {wall:.1f} s",
            "2.3x; within 15% of calls × latency / 16",
            wall / once >= 2.3 and once <= 1.15 * floor,
        ),
        row(
            "The same, 3 replicates that retrieve the same chunks",
            f"{thrice:.2f} s ({3 * wall / thrice:.1f}x)",
            f"DeepEval 3 × {wall:.1f} s",
            "3x",
            3 * wall / thrice >= 3,
        ),
        row(
            "Judge calls and prompt characters a sample",
            f"{calls:g} (and {2 * PAIRS} a run to check the judge); {characters:,.0f}",
            f"DeepEval {each['chat_calls']:g}; {each['prompt_chars']:,.0f}",
            "3; 11,000",
            calls <= 3 and characters <= 11_000,
        ),
    ]


if __name__ == "__main__":
    print_rows(measure())
