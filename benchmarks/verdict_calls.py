"""The judge calls and cost of one verdict on a RAG system, beside DeepEval and ragas making three repeats.

All score the four RAG metrics and correctness on 200 cases. No answer is ever given twice, so no verdict on an answer
can be reused. A fifth of the cases are coin flips between a good answer and an invented one.
"""

import json
import os
import tempfile
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import yaml
from judge_calls import AT_ONCE, PEERS, theirs
from stub_server import counts, stub
from workloads import rag_sample

from eco_eval import api

CASES, UNCHANGED_RUNS = 200, 5
INPUT_PRICE, OUTPUT_PRICE, CHARACTERS_A_TOKEN = 1 / 1e6, 4 / 1e6, 4
APP = """
import random
from workloads import rag_sample

def answer(inputs, context):
    number, serving = inputs["number"], context.serving
    seed = f"{serving['release']} {context.replicate}"
    sample = rag_sample(number, seed)
    is_unlucky = number % 10 < 2 and random.Random(f"{number} {seed}").random() < 0.5
    is_broken = number % 10 >= 10 - serving["broken"]
    invented = " ".join(rag_sample(number, f"{seed} {line}").claims[-1] for line in range(3))
    good = f"{sample.reference} {sample.claims[-1]}"
    return {"answer": invented if is_unlucky or is_broken else good, "contexts": sample.contexts}
"""


def release(url, folder, name, replicates="auto", broken=0):
    """The gate's decision on a new release, and what the judge was sent. `broken` is in tenths."""
    evaluation = {
        "golden_set": "cases.jsonl",
        "smoke_set": "smoke.jsonl",
        "replicates": replicates,
        "concurrency": AT_ONCE,
        "judge": {"model": "stub", "base_url": f"{url}/eco_eval/v1"},
        "metrics": [{"scorer": "ragas"}, {"scorer": "contains"}],
    }
    config = {
        "name": "bench",
        "target": {"python": "app:answer"},
        "serving": {"release": name, "broken": broken},
        "evaluation": evaluation,
        "promotion": {"quality": "contains"},
    }
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config))
    before = counts(url)
    return api.run(folder).gate.decision, counts(url) - before


def releases(url):
    """A first release, then one that is as good and one that is worse, both against that champion."""
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, ECO_EVAL_HOME=f"{scratch}/.home"):
        folder, samples = Path(scratch), map(rag_sample, range(CASES))
        cases = [
            {"name": f"item {n}", "inputs": {"question": s.question, "number": n}, "expected": {"answer": s.reference}}
            for n, s in enumerate(samples)
        ]
        (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
        (folder / "smoke.jsonl").write_text(json.dumps(cases[5] | {"expected": {"keyword": "Item5"}}))
        (folder / "app.py").write_text(APP)
        yield "the first run, with `replicates: 3`", release(url, folder, "champion", 3)
        assert (promotion := api.promote(folder)).reached, promotion
        for attempt in range(UNCHANGED_RUNS):
            yield "an unchanged system", release(url, folder, f"as good {attempt}")
        yield "30% of the answers are broken", release(url, folder, "worse", broken=3)


def cost(sent):
    return (sent["prompt_chars"] * INPUT_PRICE + sent["reply_chars"] * OUTPUT_PRICE) / CHARACTERS_A_TOKEN


if __name__ == "__main__":
    print("| Who, and what for | Judge calls | Cost | Fewer calls |\n|---|---|---|---|")
    with stub(0, AT_ONCE) as url:
        peers = {name: theirs(url, tool, CASES, replicates=3, correctness=True)[1] for tool, name in PEERS.items()}
        fewest = min(sent["chat_calls"] for sent in peers.values())
        for name, sent in peers.items():
            print(f"| {name}, three repeats | {sent['chat_calls']:,} | ${cost(sent):.2f} | |", flush=True)
        for work, runs in groupby(releases(url), key=itemgetter(0)):
            decisions, sent = zip(*(outcome for _, outcome in runs), strict=True)
            calls = [each["chat_calls"] for each in sent]
            figures = f"{mean(calls):,.0f} {calls} | ${mean(map(cost, sent)):.2f} | {fewest / mean(calls):.1f}x"
            print(f"| eco_eval, {work} ({', '.join(decisions)}) | {figures} |", flush=True)
