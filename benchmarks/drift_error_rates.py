"""How often monitoring raises a false alarm, and catches a real change: `drift_error_rates.py [TRIALS] [CORPUS...]`.

Every monitor runs, on real queries in three languages' names. The queries are embedded once. All else is simulated.
A trial is one day, and every fifth trial draws a new reference of 14 days.
"""

import sys
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
from peers import SCRATCH
from public_data import read
from scipy.cluster.vq import kmeans2

from eco_eval.monitoring.drift.compare import compare
from eco_eval.monitoring.drift.sides import REFERENCE_SAMPLES, Side
from eco_eval.monitoring.drift.topics import Vectoriser
from eco_eval.monitoring.drift.volume import volume_of
from eco_eval.monitoring.online.shortfalls import OnlineMetric, shortfalls
from eco_eval.monitoring.records import OnlineDay, ReleaseScores, Span, Trend
from eco_eval.promotion.ledger import Ledger
from eco_eval.providers.local_embedder import LocalEmbedder
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.stats.noise import wilson

SETTINGS = MonitoringConfig(traffic="simulated")
LANGUAGES, LANGUAGE_SHARES, USUAL_SCORES = np.array(["en", "es", "de"], object), [0.5, 0.3, 0.2], [0.72, 0.68, 0.62]
MONDAY, REFERENCE_DAYS, TRIALS_A_REFERENCE = date(2026, 11, 2), 14, 5


@cache
def corpus(name):
    """The queries with their vectors, and the rows of each topic."""
    if name == "clinc150":
        queries = pd.DataFrame(read("routing_clinc150")).rename(columns={"text": "query", "domain": "topic"})
    elif name == "shop":
        queries = pd.DataFrame(read("routing_shop")).rename(columns={"intended_lane": "topic"})
    else:
        queries = pd.DataFrame({"query": sorted({each["question"] for each in read("correctness_short_nq")})})
    if not (kept := SCRATCH / f"drift-{name}.npy").exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        np.save(kept, LocalEmbedder().embed(queries["query"].tolist()))
    queries["vector"] = list(vectors := np.load(kept))
    if "topic" not in queries:
        queries["topic"] = kmeans2(vectors, 6, minit="++", seed=0)[1]
    topics = queries.groupby("topic").indices
    return queries, [rows for name, rows in topics.items() if len(rows) > len(queries) / 40 and "oos" not in str(name)]


@dataclass(frozen=True)
class Traffic:
    rows: int
    wandering: bool = False
    """The mix of topics, the volume, and every score, rate and amount differ from day to day, and again at weekends."""
    topics: int = 3
    questions: int | None = None
    """How many distinct questions each topic has. By default, all of the corpus's."""


def one_day(rng, number, traffic, topics, *, new=0.0, drop=0.0, slower=1.0, errors=0.01, volume=1.0, grown=1.0):
    """The last of `topics` is the new one. `drop` lowers Spanish retrieval, and `grown` weighs the first topic up."""
    wander, weekend = rng.normal(size=8) * traffic.wandering, traffic.wandering and number % 7 >= 5
    rows = rng.poisson(traffic.rows * volume * np.exp(0.12 * wander[4]) * (0.4 if weekend else 1))
    mix = np.array([grown * (1.5 if weekend else 1), *np.ones(traffic.topics - 1)])
    mix = rng.dirichlet(90 * mix / mix.sum()) if traffic.wandering else mix / mix.sum()
    counts = [*rng.multinomial(rows - round(new * rows), mix), round(new * rows)]
    asked = rng.permutation(np.concatenate([rng.choice(topic, n) for topic, n in zip(topics, counts, strict=True)]))
    language = rng.choice(3, rows, p=LANGUAGE_SHARES)
    mean_score = np.take(USUAL_SCORES, language) - drop * (language == 1) + 0.02 * wander[0]
    refused = (rng.random(rows) < 0.06 * np.exp(0.2 * wander[2])).astype(float)
    confidence = rng.beta(6 * np.exp(0.1 * wander[1]), 2, rows).round(2)
    return pd.DataFrame(
        {
            "day": (MONDAY + timedelta(number)).toordinal(),
            "asked": asked,
            "language": LANGUAGES[language],
            "retrieval_score": rng.normal(mean_score, 0.1),
            "confidence": np.where(rng.random(rows) < 0.03 * np.exp(0.2 * wander[7]), np.nan, confidence),
            "feedback": np.where(rng.random(rows) < 0.3, rng.random(rows) < 0.2 * np.exp(0.2 * wander[3]), np.nan),
            "abstained": refused,
            "refused": refused,
            "release": "",
            "latency": slower * rng.lognormal(0.1 * wander[5] - 0.15 * weekend, 0.6, rows),
            "cost": rng.lognormal(0.05 * wander[5] - 6, 0.5, rows),
            "failed": (rng.random(rows) < errors * np.exp(0.3 * wander[6])).astype(float),
            "answer": 1.0,
            "contexts": 1.0,
        }
    )


def side(rng, frame, queries, sample_size):
    sample = frame.sample(min(sample_size, len(frame)), random_state=rng)
    text, vector = (queries[column].to_numpy()[sample["asked"]] for column in ("query", "vector"))
    return Side(frame, sample.assign(query=text, vector=vector, embedding_model=""), Span(rows=len(frame)))


def tripped(name, trials, traffic, **change):
    """For each trial, the monitors that tripped."""
    rng, (queries, every_topic) = np.random.default_rng(traffic.rows), corpus(name)
    for trial in range(trials):
        if trial % TRIALS_A_REFERENCE == 0:
            chosen = rng.permutation(len(every_topic))[: traffic.topics + 1]
            topics = [rng.permutation(every_topic[index])[: traffic.questions] for index in chosen]
            days = pd.concat([one_day(rng, day, traffic, topics) for day in range(REFERENCE_DAYS)], ignore_index=True)
            reference = side(rng, days, queries, REFERENCE_SAMPLES * SETTINGS.sample)
        number = REFERENCE_DAYS + trial % 7
        window = side(rng, one_day(rng, number, traffic, topics, **change), queries, SETTINGS.sample)
        volume = volume_of(MONDAY + timedelta(number), window.span.rows, reference, SETTINGS.reference)
        report = compare(reference, window, SETTINGS, Vectoriser(None, None, None, ""), volume)
        yield {result.label for result in report.monitors if result.failed}


def drift_rates(name, trials):
    """False alarms are any finding at all. A change is caught when its own monitor trips."""
    wandering, steady, few = Traffic(1000, wandering=True), Traffic(1000), Traffic(45, topics=2, questions=3)
    quiet = {"wandering days of 1,000": (wandering, 1), "steady days of 1,000": (steady, 4)}
    quiet |= {"steady days of 50": (Traffic(50), 2), "six questions, 45 a day": (few, 2)}
    for words, (traffic, fewer) in quiet.items():
        yield f"False alarm, {words}", map(bool, tripped(name, trials // fewer, traffic))
    changes = {
        "new topic in 20% of 1,000, wandering days": ("query_centroid", wandering, {"new": 0.2}),
        "new topic in 10% of 1,000, steady days": ("query_centroid", steady, {"new": 0.1}),
        "new topic in 20% of 200, steady days": ("query_centroid", Traffic(200), {"new": 0.2}),
        "new topic in a third of 45, six usual questions": ("query_centroid", few, {"new": 1 / 3}),
    }
    if name == "clinc150":
        changes |= {
            "new topic in 10% of 1,000, beside nine": ("query_centroid", Traffic(1000, topics=9), {"new": 0.1}),
            "a known topic grows from a third to 60%, steady days": ("query_centroid", steady, {"grown": 3}),
            "Spanish retrieval 0.1 lower, steady days": ("retrieval_score_psi (es)", steady, {"drop": 0.1}),
            "latency doubles, wandering days": ("latency", wandering, {"slower": 2}),
            "errors go from 1% to 10%, wandering days": ("error_rate", wandering, {"errors": 0.1}),
            "traffic falls to a third, wandering days": ("volume", wandering, {"volume": 1 / 3}),
        }
    for words, (monitor, traffic, change) in changes.items():
        yield f"Caught: {words}", (monitor in found for found in tripped(name, trials // 8, traffic, **change))


def online_alarms(trials, means, threshold, wander=0.0):
    """Each day has 100 sampled pass-or-fail scores around its mean. The last day is a new release's."""
    rng, metric = np.random.default_rng(0), OnlineMetric("score", False, threshold, True)
    for _ in range(trials):
        days = []
        for number, mean in enumerate(means):
            share = rng.binomial(100, min(mean + wander * rng.normal(), 1)) / 100
            scores = {"score": Trend(share, None, 100, 0, share * (1 - share))}
            release = {"2" if number == len(means) - 1 else "1": ReleaseScores(number, scores)}
            days.append(OnlineDay(MONDAY + timedelta(number), 1000, 100, 0, scores, releases=release))
        yield bool(shortfalls(days, [metric], Ledger("simulated"), SETTINGS.false_alarm_rate))


def online_rates(trials):
    yield "False alarm, a score exactly at its threshold of 0.8", online_alarms(trials, [0.8], 0.8)
    yield "False alarm, an equal release, days wandering by 0.03", online_alarms(trials, [0.85] * 8, None, 0.03)
    yield "Caught: 0.65 against a threshold of 0.8", online_alarms(trials, [0.65], 0.8)
    yield "Caught: a release falls from 0.85 to 0.65", online_alarms(trials, [0.85] * 7 + [0.65], None, 0.03)


def main(trials=400, *names):
    for name in names or ("clinc150", "nq", "shop", "online"):
        for words, outcomes in online_rates(10 * int(trials)) if name == "online" else drift_rates(name, int(trials)):
            found = list(outcomes)
            low, high = wilson(np.mean(found), len(found))
            print(f"{name}: {words}: {np.mean(found):.1%} of {len(found)} ({low:.1%} to {high:.1%})", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
