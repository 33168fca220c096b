"""The RAG metrics with a 200 ms judge, 16 calls at once, beside DeepEval and ragas on the same samples and server.

Our time includes the judge check and the local embeddings of answer relevance. Imports and loading the embedder are
left out, by a small run beforehand.
"""

from peers import peer, print_rows, row
from stub_server import counts, stub, timed_run
from workloads import rag_sample

SAMPLES, LATENCY, AT_ONCE = 100, 0.2, 16
PEERS = {"deepeval": "DeepEval", "ragas": "ragas"}
SCORES = {"faithfulness": 0.667, "context_precision": 0.833, "context_recall": 0.667}
APP = """
def answer(inputs, context):
    return {"answer": inputs["says"][context.replicate], "contexts": inputs["finds"]}
"""


def ours(url, samples, replicates):
    """The seconds spent judging, with the call that asks which model answers, and the stub's counts."""
    cases = [
        {
            "name": f"item {number}",
            "inputs": {
                "question": sample.question,
                "says": [rag_sample(number, replicate).answer for replicate in range(3)],
                "finds": sample.contexts,
            },
            "expected": {"answer": sample.reference},
        }
        for number, sample in enumerate(map(rag_sample, range(samples)))
    ]
    evaluation = {
        "golden_set": "cases.jsonl",
        "replicates": replicates,
        "concurrency": AT_ONCE,
        "judge": {"model": "stub", "base_url": f"{url}/eco_eval/v1"},
        "metrics": [{"scorer": "ragas"}],
        "gate": "off",
    }
    config = {"name": "bench", "target": {"python": "app:answer"}, "evaluation": evaluation}
    scorecard, steps, sent = timed_run(url, config, cases, {"app.py": APP})
    assert {name: round(scorecard.metrics[name].median, 3) for name in SCORES} == SCORES
    return steps["Calling the target"] + LATENCY, sent


def theirs(url, tool, samples, **options):
    """The same of a peer. Its options are `replicates` and `correctness`."""
    before = counts(url)
    measured = peer(f"{tool}/rag", url=f"{url}/{tool}/v1", samples=samples, at_once=AT_ONCE, **options)
    assert set(measured.result.values()) >= set(SCORES.values()), measured.result
    return measured.seconds, counts(url) - before


def measure():
    with stub(LATENCY, AT_ONCE) as url:
        ours(url, 5, 1)
        once, sent = ours(url, SAMPLES, 1)
        thrice, _ = ours(url, SAMPLES, 3)
        peers = {name: theirs(url, tool, SAMPLES, correctness=True) for tool, name in PEERS.items()}
    quickest = min(seconds for seconds, _ in peers.values())
    floor = sent["chat_calls"] * LATENCY / AT_ONCE
    yield row(
        "Four RAG metrics and correctness, 100 samples, 200 ms judge, 16 at once",
        f"{once:.2f} s ({quickest / once:.1f}x; floor {once / floor - 1:+.0%})",
        "; ".join(f"{name} {seconds:.1f} s" for name, (seconds, _) in peers.items()),
        "2.3x; within 15% of calls × latency / 16",
        quickest / once >= 2.3 and once <= 1.15 * floor,
    )
    yield row(
        "The same, 3 replicates that retrieve the same chunks",
        f"{thrice:.2f} s ({3 * quickest / thrice:.1f}x)",
        f"3 × {quickest:.1f} s",
        "3x",
        3 * quickest / thrice >= 3,
    )
    yield row(
        "Judge calls and prompt characters a sample, our check of the judge included",
        _for_each_sample(sent),
        "; ".join(f"{name} {_for_each_sample(asked)}" for name, (_, asked) in peers.items()),
        "at most half the calls",
        all(2 * sent["chat_calls"] <= asked["chat_calls"] for _, asked in peers.values()),
    )


def _for_each_sample(sent):
    return f"{sent['chat_calls'] / SAMPLES:g} and {sent['prompt_chars'] / SAMPLES:,.0f}"


if __name__ == "__main__":
    print_rows(measure())
