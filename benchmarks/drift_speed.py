"""The drift statistics beside Evidently's reports, a day of a million records, and the recorder."""

import json
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median, quantiles

import numpy as np
import pandas as pd
from peers import peer, print_rows, row
from public_data import read
from runs import timed
from workloads import shifted_embeddings, shifted_numbers

from eco_eval.monitoring.drift.check import DayChecker
from eco_eval.monitoring.drift.topics import Embedded, find_gaps
from eco_eval.recorder import Recorder
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.stats.distributions import centroid_shift, psi
from eco_eval.store import open_store

CONFIG = "name: bench\nmonitoring: {traffic: traffic, reference: {from: 2026-11-01, to: 2026-11-14}}\n"


def seconds(work, times=5):
    """The median, after a first call that pays for imports, as the peer's figure leaves those out too."""
    taken = []
    for _ in range(times + 1):
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return median(taken[1:])


def against_evidently(work, ours, statistic, times):
    theirs = peer("evidently/drift", statistic=statistic, rows=1_000_000 if statistic == "psi" else 10_000).seconds
    target = f"at least {times}x as fast"
    return row(
        work, f"{ours:.3f} s ({theirs / ours:.0f}x)", f"Evidently {theirs:.2f} s", target, theirs >= times * ours
    )


def psi_seconds(rows=1_000_000):
    (reference, window), days = shifted_numbers(rows), np.zeros(rows, np.int32)
    return seconds(lambda: psi(reference, window, days, days))


def centroid_seconds(rows=10_000, width=384):
    """A tenth of the window is a new topic, so that there is something to explain."""
    rng, days = np.random.default_rng(0), np.zeros(rows, np.int32)
    reference, window = shifted_embeddings(rows, width)
    sample = pd.DataFrame({"query": [f"question {i}" for i in range(rows)], "retrieval_score": rng.random(rows)})

    def test_and_explain():
        sides = [side / np.linalg.norm(side, axis=1, keepdims=True) for side in (reference, window)]
        assert centroid_shift(*sides, days, days).p_value < 0.001
        assert find_gaps(*(Embedded(sample, side) for side in sides))

    return seconds(test_and_explain, 3)


def lay_out(folder, queries, rows):
    """A fortnight of 5,000 records a day, and then one day of `rows`. `queries` are texts by language."""
    chance = random.Random(0)
    (folder / "traffic").mkdir(parents=True)
    (folder / "ecosystem.yaml").write_text(CONFIG)
    for day in range(1, 16):
        with (folder / f"traffic/{day}.jsonl").open("w") as file:
            for number in range(rows if day == 15 else 5000):
                language = chance.choice(list(queries))
                record = {
                    "id": f"{day}-{number}",
                    "timestamp": f"2026-11-{day:02}T{number % 24:02}:{number % 60:02}:00Z",
                    "query": chance.choice(queries[language]),
                    "language": language,
                    "answer": "You can do that on the Accounts page, under Settings.",
                    "abstained": chance.random() < 0.05,
                    "retrieval_score": round(chance.gauss(0.7, 0.1), 4),
                    "confidence": round(chance.betavariate(6, 2), 4),
                    "feedback": chance.choice(["up", "up", "down", *[None] * 17]),
                }
                file.write(json.dumps(record) + "\n")
    return folder


def traffic_kinds():
    """English text under three labels takes the English model; XQuAD's translations take the multilingual one."""
    english, translated = [each["text"] for each in read("routing_clinc150")], read("xquad_questions")
    languages = ("en", "es", "de")
    yield "English", dict.fromkeys(languages, english)
    yield (
        "three languages",
        {one: [each["question"] for each in translated if each["lang"] == one] for one in languages},
    )


def whole_days():
    for kind, queries in traffic_kinds():
        with tempfile.TemporaryDirectory() as scratch:
            taken, memory = timed("drift", lay_out(Path(scratch), queries, 1_000_000), "--day", "2026-11-15")
        work = f"A day of 1M records in {kind}, from files to verdict, the reference included"
        yield row(work, f"{taken:.0f} s, {memory:.0f} MB", "", "under 60 s and 1 GB", taken < 60 and memory < 1024)


def daily_check_seconds(stored):
    """Yesterday's check, after `stored` days of 300 records each that were checked before."""
    rng, today = np.random.default_rng(0), datetime.now(UTC)
    with tempfile.TemporaryDirectory() as scratch:
        folder, home = Path(scratch, "bench"), Path(scratch, "home")
        (folder / "traffic").mkdir(parents=True)
        (folder / "ecosystem.yaml").write_text("name: bench\nmonitoring: {traffic: traffic}\n")
        for back in range(stored, 0, -1):
            record = {"timestamp": str(today - timedelta(back)), "query": "Hello"}
            rows = (record | {"id": n, "embedding": rng.normal(1, size=8).round(2).tolist()} for n in range(300))
            (folder / f"traffic/{back}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        checker = DayChecker(load_ecosystem(folder), open_store(str(home / "store")))
        checker.refresh()
        for day in checker.traffic.counts():
            checker.check(day)
        return median(timed("drift", folder, home=home)[0] for _ in range(3))


def stored_days_row():
    few, many = daily_check_seconds(30), daily_check_seconds(300)
    ours = f"{many:.1f} s, against {few:.1f} s with 30"
    return row("The daily check with 300 stored days", ours, "", "no slower", many < 1.1 * few)


def recorder_row():
    contexts, taken = [{"id": str(i), "text": "word " * 120, "score": 0.5} for i in range(5)], []
    with tempfile.TemporaryDirectory() as scratch:
        recorder = Recorder(scratch)
        for _ in range(5000):
            started = time.perf_counter()
            recorder.record("Where is my parcel?", answer="On its way.", contexts=contexts, confidence=0.9)
            taken.append(1000 * (time.perf_counter() - started))
    slow = quantiles(taken, n=100)[-1]
    return row("Recording a request", f"{median(taken):.3f} ms; 99% in {slow:.3f} ms", "", "under 1 ms", slow < 1)


def measure():
    return [
        against_evidently("PSI, 1M + 1M rows", psi_seconds(), "psi", 30),
        against_evidently("Centroid test and explanation, 10,000 × 384 a side", centroid_seconds(), "embedding", 30),
        *whole_days(),
        stored_days_row(),
        recorder_row(),
    ]


if __name__ == "__main__":
    print_rows(measure())
