"""How often the monitors trip with no drift, and catch a real one: all five, three languages, CLINC150's queries.

The queries are embedded once. Scores, feedback and the language labels are simulated. Every trial draws a new
reference of 14 days.
"""

import json
import sys
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
from peers import SCRATCH, print_rows, row
from public_data import DATA

from eco_eval.monitoring.drift.compare import compare
from eco_eval.monitoring.drift.side import REFERENCE_SAMPLES, Side
from eco_eval.monitoring.drift.vectors import Vectoriser
from eco_eval.monitoring.records import Span
from eco_eval.providers.local_embedder import LocalEmbedder
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.stats.intervals import wilson

SETTINGS = MonitoringConfig(traffic="simulated")
LANGUAGES, LANGUAGE_SHARES, USUAL_SCORES = np.array(["en", "es", "de"], object), [0.5, 0.3, 0.2], [0.72, 0.68, 0.62]
REFERENCE_DAYS, TOPICS_IN_REFERENCE = 14, 3


@cache
def clinc():
    """The queries with their vectors, and the rows of each topic."""
    queries = pd.DataFrame(map(json.loads, (DATA / "routing_clinc150.jsonl").read_text().splitlines()))
    if not (kept := SCRATCH / "clinc150.npy").exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        np.save(kept, LocalEmbedder().embed(queries["text"].tolist()))
    queries["vector"] = list(np.load(kept))
    topics = queries.groupby("domain").indices
    return queries, [rows for rows in topics.values() if len(rows) > 2000]


def one_day(rng, day, rows, topics, *, new=0.0, drop=0.0, drop_in=LANGUAGES, thumbs=0.2, uneven=False):
    """The last of `topics` is the new one. On `uneven` days the topics' mix, the scores and the rates all wander."""
    mix = rng.dirichlet([30] * (len(topics) - 1)) if uneven else np.full(len(topics) - 1, 1 / (len(topics) - 1))
    wander = rng.normal(size=4) * uneven
    counts = [*rng.multinomial(rows - round(new * rows), mix), round(new * rows)]
    asked = rng.permutation(np.concatenate([rng.choice(topic, n) for topic, n in zip(topics, counts, strict=True)]))
    language = rng.choice(3, rows, p=LANGUAGE_SHARES)
    mean_score = np.take(USUAL_SCORES, language) - drop * np.isin(LANGUAGES, drop_in)[language] + 0.02 * wander[0]
    refused = (rng.random(rows) < 0.06 * np.exp(0.2 * wander[2])).astype(float)
    return pd.DataFrame(
        {
            "day": day,
            "asked": asked,
            "language": LANGUAGES[language],
            "retrieval_score": rng.normal(mean_score, 0.1),
            "confidence": rng.beta(6 * np.exp(0.1 * wander[1]), 2, rows).round(2),
            "feedback": np.where(rng.random(rows) < 0.3, rng.random(rows) < thumbs * np.exp(0.2 * wander[3]), np.nan),
            "abstained": refused,
            "refused": refused,
        }
    )


def side(rng, frame, sample_size):
    sample, (queries, _) = frame.sample(min(sample_size, len(frame)), random_state=rng), clinc()
    text, vector = (queries[column].to_numpy()[sample["asked"]] for column in ("text", "vector"))
    return Side(frame, sample.assign(query=text, vector=vector, embedding_model=""), Span(rows=len(frame)))


def reports(trials, rows, seed, *, uneven=False, usual_topics=TOPICS_IN_REFERENCE, **change):
    rng, (_, every_topic) = np.random.default_rng(seed), clinc()
    for _ in range(trials):
        topics = [every_topic[index] for index in rng.permutation(len(every_topic))[: usual_topics + 1]]
        days = [one_day(rng, day, min(rows, 10_000), topics, uneven=uneven) for day in range(REFERENCE_DAYS)]
        reference = side(rng, pd.concat(days, ignore_index=True), REFERENCE_SAMPLES * SETTINGS.sample)
        window = side(rng, one_day(rng, REFERENCE_DAYS, rows, topics, uneven=uneven, **change), SETTINGS.sample)
        yield compare(reference, window, SETTINGS, Vectoriser(None, None, None, ""))


def share(work, outcomes, *, at_most=None, at_least=None):
    """A ceiling is met within sampling error; a floor, outright."""
    counts = Counter(outcomes)
    found, (low, high) = counts[True] / counts.total(), wilson(counts[True] / counts.total(), counts.total())
    ours = f"{found:.1%} of {counts.total()} ({low:.1%} to {high:.1%})"
    if at_least:
        return row(work, ours, "", f"at least {at_least:.0%}", found >= at_least)
    return row(work, ours, "", f"at most {at_most:.0%}" if at_most else "none set", low <= (at_most or 1))


def tripped(report):
    return {result.label for result in report.monitors if result.tripped}


def rows_of(trials):
    def alarms(count, rows, seed, **change):
        return (bool(tripped(report)) for report in reports(count, rows, seed, **change))

    def caught(rows, seed, **change):
        return ("query_centroid" in tripped(report) for report in reports(trials // 5, rows, seed, **change))

    for rows in (50, 200, 1000, 100_000):
        count = trials if rows < 100_000 else trials // 2
        yield share(f"Trips with no drift, {rows:,} rows", alarms(count, rows, rows), at_most=0.01)
    slight = {"new": 0.01, "drop": 0.01, "thumbs": 0.21}
    yield share("Trips on a slight shift, 100,000 rows", alarms(trials // 5, 100_000, 1, **slight), at_most=0.01)
    yield share("Trips when days differ, 1,000 rows", alarms(trials // 2, 1000, 2, uneven=True), at_most=0.01)
    yield share("Catches a new topic, 20% of 200", caught(200, 3, new=0.2), at_least=0.9)
    yield share("Catches a new topic, 10% of 1,000", caught(1000, 4, new=0.1), at_least=0.8)
    yield share("The same, beside nine usual topics", caught(1000, 5, new=0.1, usual_topics=9), at_least=0.8)
    yield share("Catches a new topic when days differ, 20% of 1,000", caught(1000, 6, new=0.2, uneven=True))
    dropped = reports(trials // 5, 1000, 7, drop=0.1, drop_in=["es"])
    alone = (tripped(report) == {"retrieval_score_psi (es)"} for report in dropped)
    yield share("Names Spanish alone when its retrieval drops by 0.1, 1,000 rows", alone, at_least=0.9)


def measure():
    return list(rows_of(300))


if __name__ == "__main__":
    print_rows(rows_of(int(sys.argv[1]) if sys.argv[1:] else 300))
