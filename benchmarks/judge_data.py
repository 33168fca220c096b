"""The public data on which the local judge is fitted and measured, and a cache of what its models said of it.

A third of each set's sources is set aside: nothing is fitted or chosen on those.
"""

import hashlib
import json
import os
import random
import sqlite3
import threading
from functools import cache
from pathlib import Path

import numpy as np

from eco_eval.providers.entailment import Entailment, EntailmentModel
from eco_eval.providers.local_embedder import LocalEmbedder

DATA = Path(os.environ.get("ECO_EVAL_DATA") or Path(__file__).parents[2] / "shared" / "data")
CACHE = Path(os.environ.get("JUDGE_CACHE") or Path.home() / ".cache" / "eco-eval-benchmarks.sqlite")


def is_set_aside(source) -> bool:
    return hashlib.sha256(str(source).removeprefix("ragtruth-").encode()).digest()[0] % 3 == 0


def rows(name: str) -> list[dict]:
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_bytes().splitlines()]


def some(found: list, most: int | None, seed=0) -> list:
    """A larger sample holds every smaller one."""
    return random.Random(seed).sample(found, len(found))[:most]


def part(name: str, set_aside: bool, most: int | None = None) -> list[dict]:
    return some([row for row in rows(name) if is_set_aside(row.get("group", row.get("id"))) == set_aside], most)


def faithfulness(set_aside: bool) -> dict[str, list[dict]]:
    """Reading every answer would take hours, so the larger sets are sampled."""
    sets = {f"ragtruth_{task}": None for task in ("qa", "summary", "records")} | {
        "summedits_sales": 200,
        "begin_wow": 400,
    }
    found = {name: part(f"faithfulness_{name}", set_aside, most) for name, most in sets.items()}
    for task, most in {"qa": None, "summary": 5, "records": 5}.items():
        sources = part(f"faithfulness_models_{task}", set_aside)
        found[f"models_{task}"] = [row | each for row in sources for each in some(row["answers"], most, row["group"])]
    return found


def short_answers(set_aside: bool) -> list[dict]:
    """The model-written edits and rewordings. Each has the contexts of two other questions beside its own."""
    lines = Path(__file__).with_name("short_answers.txt").read_text("utf-8").splitlines()
    table = [line.split(" | ") for line in lines if line[0] != "#" and is_set_aside(line.split(" | ")[0]) == set_aside]
    return [
        {"group": question, "question": question, "reference": [reference], "answer": answer.lstrip("~")}
        | {"contexts": [table[place - 9][2], context, table[place - 17][2]], "correct": good}
        | ({} if answer[0] == "~" else {"faithful": good})
        for place, (question, reference, context, *answers) in enumerate(table)
        for good, listed in zip((True, False), answers, strict=True)
        for answer in listed.split(" // ")
    ]


def sentence_references(answers: list[dict]) -> list[dict]:
    """Some of the answers again, with another system's right sentence as the reference."""
    right = {row["group"]: row for row in answers if row["correct"] and row["system"] == "gpt35"}
    single = (row for row in answers if len(row["reference"]) == 1 and row["system"] != "gpt35")
    return [
        row | {"reference": [other["answer"]]}
        for row in single
        if (other := right.get(row["group"])) and 30 < len(other["answer"]) < 130
    ]


@cache
def remember_readings() -> None:
    """Keeps the models' outputs on disk, so that only a first run is slow."""
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    kept = sqlite3.connect(CACHE, timeout=60, isolation_level=None, check_same_thread=False)
    kept.executescript(
        "pragma journal_mode=wal; pragma synchronous=off;create table if not exists r (k primary key, v)"
    )
    read, embed, turn = EntailmentModel.read, LocalEmbedder.embed, threading.Lock()

    def remembered(inputs, compute):
        key = hashlib.sha256(json.dumps(inputs).encode()).digest()
        with turn:
            found = kept.execute("select v from r where k = ?", [key]).fetchone()
        if not found:
            found = [np.float32(compute()).tobytes()]
            with turn:
                kept.execute("insert or replace into r values (?, ?)", [key, *found])
        return np.frombuffer(found[0], np.float32)

    EntailmentModel.read = lambda model, *pair: Entailment(
        *remembered([model.hub, *pair], lambda: read(model, *pair)).tolist()
    )
    LocalEmbedder.embed = lambda model, texts: np.array(
        [remembered([model.name, text], lambda text=text: embed(model, [text])) for text in texts]
    )
