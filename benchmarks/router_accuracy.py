"""The router example's accuracy on public data, measured by `routing` itself.

    python benchmarks/router_accuracy.py [shop] [clinc150]

The shop turns are from hoomanesteki/agentic-rag-knowledge-ai-platform, and CLINC150 is by Larson et al. (2019).
Both are read from ECO_EVAL_DATA.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import yaml
from public_data import DATA

from eco_eval import api

OUT_OF_SCOPE = "oos"


def rows_of(name):
    return [json.loads(line) for line in (DATA / name).read_text(encoding="utf-8").splitlines()]


def route(folder, cases, modes):
    """Score the example in `folder` on other cases, once each: it is deterministic."""
    config = yaml.safe_load((folder / "ecosystem.yaml").read_text())
    config["evaluation"] |= {"replicates": 1, "slices": ["part"]}
    config["routing"] = {"modes": modes}
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    return api.routing(folder)


def shop(folder):
    """The example as shipped. Every third turn was read while it was written, to learn what the lanes mean."""
    cases = []
    for row in rows_of("routing_shop.jsonl"):
        lanes = [row["intended_lane"], *(row["tags"][1:] if "multitask" in row["tags"] else ())]
        cases.append({"name": row["id"], "inputs": {"query": row["query"]}, "expected": {"lane": lanes}})
    for part, chosen in (("unseen", [case for row, case in enumerate(cases) if row % 3]), ("read", cases[::3])):
        for name, mode in route(folder, chosen, {"words": {"embeddings": None}, "embeddings": {}}).modes.items():
            escalation = mode.lanes["escalation"]
            yield (
                f"shop, {len(chosen)} {part} turns, {name}: {mode.accuracy:.1%} ({mode.interval[0]:.1%} to "
                f"{mode.interval[1]:.1%}), strictly {mode.strict_accuracy:.1%}; escalation precision "
                f"{escalation.precision:.1%} of {escalation.routed:g}, recall {escalation.recall:.1%}"
            )


def clinc150(folder):
    """The same code, fitted on the training split, with no rules. The cut-off was chosen on the validation split."""
    turns, cases = {}, []
    for number, row in enumerate(rows_of("routing_clinc150.jsonl")):
        if row["split"] == "train":
            turns.setdefault(row["domain"], []).append(row["text"])
        elif row["split"] == "test":
            part = OUT_OF_SCOPE if row["domain"] == OUT_OF_SCOPE else "domains"
            case = {"name": str(number), "inputs": {"query": row["text"]}, "expected": {"lane": row["domain"]}}
            cases.append(case | {"labels": {"part": part}})
    (folder / "turns.yaml").write_text(yaml.safe_dump(turns))
    (folder / "rules.yaml").write_text("")
    mode = {"embeddings": "english", "fallback": OUT_OF_SCOPE, "min_confidence": 0.5}
    parts = route(folder, cases, {"embeddings": mode}).modes["embeddings"].slices["part"]
    yield (
        f"CLINC150, test split: {parts['domains'].median:.1%} on {parts['domains'].cases:,} turns of the ten domains; "
        f"out-of-scope recall {parts[OUT_OF_SCOPE].median:.1%} on {parts[OUT_OF_SCOPE].cases:,}"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["shop", "clinc150"]:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["ECO_EVAL_HOME"] = f"{scratch}/home"
            api.init(folder := Path(scratch, "router"), example="router")
            print(*{"shop": shop, "clinc150": clinc150}[name](folder), sep="\n", flush=True)
