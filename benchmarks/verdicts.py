"""The calls, cost and time of one verdict on a RAG system, beside other tools making three repeats.

Each call of the system and of the judge takes a lognormal time, and each has 16 slots. No answer is ever given twice,
so no verdict on an answer can be reused. A fifth of the cases are coin flips between a good answer and an invented one.
Name `ours`, `peers` or `floor` to run only that table.
"""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from unittest.mock import patch

import yaml
from peers import peer
from stub_server import counts, step_seconds, stub
from workloads import MEDIAN_SECONDS, SPREAD, rag_sample

from eco_eval import api

CASES, AT_ONCE, UNCHANGED_RUNS = 200, 16, 5
INPUT_PRICE, OUTPUT_PRICE, CHARACTERS_A_TOKEN = 1 / 1e6, 4 / 1e6, 4
PEERS = {
    "DeepEval": ("deepeval", "deepeval/rag", {"replicates": 3, "correctness": True, "slow_system": True}),
    "Inspect, a rubric for each metric": ("inspect", "inspect/verdict", {}),
    "pydantic-evals, a rubric for each metric": ("pydantic", "pydantic-evals-judge/verdict", {}),
    "pydantic-evals, five questions in one call": ("pydantic", "pydantic-evals-judge/verdict", {"in_one_call": True}),
}
APP = """
import os, random, time
from workloads import rag_sample, uneven_seconds

def answer(inputs, context):
    number, serving = inputs["number"], context.serving
    seed = f"{serving['release']} {context.replicate}"
    if context.run_mode != "offline":
        time.sleep(seconds := uneven_seconds(f"{number} {seed}"))
        with open(serving["log"], "a") as log:
            print(seconds, file=log)
    sample = rag_sample(number, seed)
    is_unlucky = number % 10 < 2 and random.Random(f"{number} {seed}").random() < 0.5
    is_broken = number % 10 >= 10 - serving["broken"]
    invented = " ".join(rag_sample(number, f"{seed} {line}").claims[-1] for line in range(3))
    good = f"{sample.reference} {sample.claims[-1]}"
    return {"answer": invented if is_unlucky or is_broken else good, "contexts": sample.contexts}
"""


def release(url, folder, metric, name, replicates="auto", broken=0):
    """The gate's decision on a new release, and what it used. `broken` is in tenths."""
    evaluation = {
        "golden_set": "cases.jsonl",
        "smoke_set": "smoke.jsonl",
        "replicates": replicates,
        "concurrency": AT_ONCE,
        "judge": {"model": "stub", "base_url": f"{url}/eco_eval/v1"},
        "metrics": [metric, {"scorer": "contains"}],
    }
    config = {
        "name": "bench",
        "target": {"python": "app:answer"},
        "serving": {"release": name, "broken": broken, "log": str(log := folder.parent / f"{name}.log")},
        "evaluation": evaluation,
        "promotion": {"quality": "contains"},
    }
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config))
    before, started = counts(url), time.perf_counter()
    with step_seconds() as steps:
        decision = api.run(folder).gate.decision
    seconds, calls = time.perf_counter() - started, list(map(float, log.read_text().split()))
    used = (
        counts(url) - before + Counter(seconds=seconds, streaming=steps["Calling the target"], target_calls=len(calls))
    )
    return decision, used + Counter(least=max(sum(calls), used["busy_seconds"]) / AT_ONCE)


def releases(url, metric):
    """A first release, then some that are as good and one that is worse, all against that champion."""
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, ECO_EVAL_HOME=f"{scratch}/home"):
        (folder := Path(scratch, "system")).mkdir()
        cases = [
            {"name": f"item {n}", "inputs": {"question": s.question, "number": n}, "expected": {"answer": s.reference}}
            for n, s in enumerate(map(rag_sample, range(CASES)))
        ]
        (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
        (folder / "smoke.jsonl").write_text(json.dumps(cases[5] | {"expected": {"keyword": "Item5"}}))
        (folder / "app.py").write_text(APP)
        (folder / "workloads.py").write_text(Path(__file__).with_name("workloads.py").read_text())
        with patch.dict(os.environ, ECO_EVAL_HOME=f"{scratch}/warm"):
            release(url, folder, metric, "imports", broken=10)  # the peers' imports are not timed either
        yield "a first run with `replicates: 3`", release(url, folder, metric, "champion", 3)
        assert (promotion := api.promote(folder)).reached, promotion
        for attempt in range(UNCHANGED_RUNS):
            yield "a system as good as the champion", release(url, folder, metric, f"as good {attempt}")
        yield "30% of its answers broken", release(url, folder, metric, "worse", broken=3)


def print_row(who, used):
    cost = (used["prompt_chars"] * INPUT_PRICE + used["reply_chars"] * OUTPUT_PRICE) / CHARACTERS_A_TOKEN
    least = " / ".join(f"{used[part] / used['least']:.2f}x" for part in ("streaming", "seconds") if used["least"])
    figures = f"{used['target_calls']:,.0f} | {used['chat_calls']:,.0f} | ${cost:.2f} | {used['seconds']:.1f} s"
    print(f"| {who} | {figures} | {least} |", flush=True)


def print_ours(url, metric):
    for work, runs in groupby(releases(url, metric), key=itemgetter(0)):
        decisions, used = zip(*(outcome for _, outcome in runs), strict=True)
        mean = Counter({name: total / len(used) for name, total in sum(used, Counter()).items()})
        each = ", ".join(f"{decision} in {own['seconds']:.1f} s" for decision, own in zip(decisions, used, strict=True))
        print_row(f"eco_eval, {metric['scorer']}, {work} ({each})", mean)


def print_peers(url):
    for name, (tool, script, options) in PEERS.items():
        before = counts(url)
        measured = peer(script, url=f"{url}/{tool}/v1", samples=CASES, at_once=AT_ONCE, **options)
        assert measured.result == CASES * 3 * 5 or len(measured.result) == 5, measured.result
        print_row(name, counts(url) - before + Counter(seconds=measured.seconds, target_calls=CASES * 3))


if __name__ == "__main__":
    tables = {
        "peers": print_peers,
        "ours": lambda url: print_ours(url, {"scorer": "ragas"}),
        "floor": lambda url: print_ours(url, {"scorer": "rubric", "criteria": "It gives the reference's facts."}),
    }
    print("| Who, and for what | System's calls | Judge's calls | Cost | Time | Over the least: calls / whole run |")
    print("|---|---|---|---|---|---|")
    with stub(MEDIAN_SECONDS, AT_ONCE, SPREAD) as url:
        for name in sys.argv[1:] or tables:
            tables[name](url)
