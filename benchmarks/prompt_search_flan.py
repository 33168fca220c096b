"""One real prompt search: flan-t5-base sorts CLINC150 queries into four domains, and proposes its own instructions.

    python benchmarks/prompt_search_flan.py FOLDER

It needs torch and transformers. CLINC150 is by Larson et al. (2019), and is read from ECO_EVAL_DATA.
"""

import json
import os
import random
import re
import sys
import zlib
from functools import cache
from pathlib import Path

import torch
import yaml
from router_accuracy import rows_of
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from eco_eval import api
from eco_eval.cli.output import show
from eco_eval.reports.experiments import proposal_blocks

MODEL = "google/flan-t5-base"
DOMAINS, CASES_EACH = ("banking", "travel", "work", "home"), 75
CONFIG = {
    "name": "clinc",
    "target": {"python": "prompt_search_flan:classify"},
    "serving": {"prompt": "Classify this message."},
    "evaluation": {
        "golden_set": "cases.jsonl",
        "concurrency": 1,
        "timeout": 900,
        "metrics": [{"id": "accuracy", "scorer": "categorical"}],
    },
    "optimize": {"proposer": {"python": "prompt_search_flan:propose"}, "rounds": 2, "proposals": 8},
}


@cache
def load():
    return AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL)


def generate(text, **settings):
    tokenizer, model = load()
    return tokenizer.decode(model.generate(**tokenizer(text, return_tensors="pt"), **settings)[0], True)


def classify(inputs, context):
    text = f"{context.serving['prompt']}\n{inputs['query']}\nOptions: {', '.join(DOMAINS)}"
    return {"answer": generate(text, max_new_tokens=4)}


def propose(request):
    """The model cannot follow the whole request, so it is asked only to reword the best prompt in it."""
    best = re.findall(r"<prompt .*>\n(.*)\n", request)[-1]
    torch.manual_seed(zlib.crc32(request.encode()))
    return generate(f"Say this in other words: {best}", do_sample=True, top_p=0.95, max_new_tokens=30)


if __name__ == "__main__":
    folder, rows = Path(sys.argv[1]), [row for row in rows_of("routing_clinc150.jsonl") if row["split"] == "test"]
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["ECO_EVAL_HOME"] = str(folder / ".eco_eval")
    with (folder / "cases.jsonl").open("w") as file:
        for domain in DOMAINS:
            queries = random.Random(0).sample([row["text"] for row in rows if row["domain"] == domain], CASES_EACH)
            for number, query in enumerate(queries):
                case = {"name": f"{domain}-{number}", "inputs": {"query": query}, "expected": {"answer": domain}}
                print(json.dumps(case), file=file)
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(CONFIG))
    show(proposal_blocks(api.optimize(folder)))
