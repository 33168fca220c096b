"""The judge calls and cost of one verdict on a RAG system, beside DeepEval and ragas making three repeats.

All score the four RAG metrics and correctness on 200 cases. No answer is ever given twice, so no verdict on an answer
can be reused. In the usual system a fifth of the cases are coin flips between a good answer and an invented one.
"""

import json
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import yaml
from judge_calls import AT_ONCE, PEERS, theirs
from stub_server import counts, stub
from workloads import rag_sample

from eco_eval import api

CASES = 200
METRICS = ("ragas", "faithfulness", "answer_relevance", "context_precision", "context_recall", "correctness")
INPUT_PRICE, OUTPUT_PRICE, CHARACTERS_A_TOKEN = 1 / 1e6, 4 / 1e6, 4
APP = """
import random
from workloads import rag_sample

def answer(inputs, context):
    number, serving = inputs["number"], context.serving
    seed = f"{serving['release']} {context.replicate}"
    sample = rag_sample(number, seed)
    is_unlucky = number % 10 < serving["coin_flips"] and random.Random(f"{number} {seed}").random() < 0.5
    is_broken = number % 10 >= 10 - serving["broken"]
    invented = " ".join(rag_sample(number, f"{seed} {line}").claims[-1] for line in range(3))
    return {"answer": invented if is_unlucky or is_broken else sample.answer, "contexts": sample.contexts}
"""


def release(url, folder, name, replicates="auto", coin_flips=2, broken=0):
    """The gate's decision on a new release, and what the judge was sent. `coin_flips` and `broken` are tenths."""
    evaluation = {
        "golden_set": "cases.jsonl",
        "replicates": replicates,
        "concurrency": AT_ONCE,
        "judge": {"model": "stub", "base_url": f"{url}/eco_eval/v1"},
        "metrics": [{"scorer": "ragas"}],
        "thresholds": dict.fromkeys(METRICS, 0.3),  # the champion is what decides
    }
    config = {
        "name": "bench",
        "target": {"python": "app:answer"},
        "serving": {"release": name, "coin_flips": coin_flips, "broken": broken},
        "evaluation": evaluation,
    }
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config))
    before = counts(url)
    return api.run(folder).gate.decision, counts(url) - before


def releases(url, coin_flips):
    """A first release, then one that is as good and one that is worse, both against that champion."""
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, ECO_EVAL_HOME=f"{scratch}/.home"):
        folder, samples = Path(scratch), map(rag_sample, range(CASES))
        cases = [
            {"name": f"item {n}", "inputs": {"question": s.question, "number": n}, "expected": {"answer": s.reference}}
            for n, s in enumerate(samples)
        ]
        (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
        (folder / "app.py").write_text(APP)
        yield "the first run, with `replicates: 3`", release(url, folder, "champion", 3, coin_flips)
        api.promote(folder, override="A champion to compare with")
        for attempt in range(5):
            yield "an unchanged system", release(url, folder, f"as good {attempt}", coin_flips=coin_flips)
        yield "30% of the answers are broken", release(url, folder, "worse", coin_flips=coin_flips, broken=3)


def cost(sent):
    return (sent["prompt_chars"] * INPUT_PRICE + sent["reply_chars"] * OUTPUT_PRICE) / CHARACTERS_A_TOKEN


if __name__ == "__main__":
    print("| Who, and what for | Judge calls | Cost | Fewer calls |\n|---|---|---|---|")
    with stub(0, AT_ONCE) as url:
        peers = {name: theirs(url, tool, CASES, replicates=3, correctness=True)[1] for tool, name in PEERS.items()}
        fewest = min(sent["chat_calls"] for sent in peers.values())
        for name, sent in peers.items():
            print(f"| {name}, three repeats | {sent['chat_calls']:,} | ${cost(sent):.2f} | |", flush=True)
        for kind, coin_flips in (("noisy", 2), ("steady", 0)):
            for work, (decision, sent) in releases(url, coin_flips):
                figures = f"{sent['chat_calls']:,} | ${cost(sent):.2f} | {fewest / sent['chat_calls']:.1f}x"
                print(f"| eco_eval, {kind} system, {work} ({decision}) | {figures} |", flush=True)
