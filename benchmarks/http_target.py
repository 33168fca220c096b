"""An HTTP target of 100 ms, 64 calls at once, against the least time that its latency allows."""

from peers import print_rows, row
from stub_server import stub, timed_run

CALLS, LATENCY, AT_ONCE = 5000, 0.1, 64


def measure():
    cases = [
        {"name": f"q{n}", "inputs": {"text": f"question {n}"}, "expected": {"output": f"QUESTION {n}"}}
        for n in range(CALLS)
    ]
    metrics = [{"id": "exact", "field": "output", "scorer": "categorical"}]
    with stub(LATENCY, AT_ONCE) as url:
        config = {
            "name": "bench",
            "target": {"http": {"url": f"{url}/predict", "body": {"input": "{text}"}}},
            "evaluation": {"golden_set": "cases.jsonl", "replicates": 1, "concurrency": AT_ONCE, "metrics": metrics},
        }
        scorecard, steps, counts = timed_run(url, config, cases)
    assert (scorecard.metrics["exact"].median, counts["predict_calls"]) == (1, CALLS)
    seconds, floor = steps["Calling the target"], CALLS * LATENCY / AT_ONCE
    work = "HTTP target of 100 ms, 64 at once, 5,000 calls, start-up aside"
    ours = f"{seconds:.2f} s ({seconds / floor - 1:+.1%})"
    return [row(work, ours, f"floor {floor:.2f} s", "within 10%", seconds <= 1.1 * floor)]


if __name__ == "__main__":
    print_rows(measure())
