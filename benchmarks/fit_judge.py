"""Fits the local judge's two networks, and cross-validates them by source. It never reads the set-aside sources.

    python benchmarks/fit_judge.py [--write]

The first run takes about half an hour of CPU. judge_accuracy.py gives the figures that the docs publish.
"""

import argparse
import json
import random
import re
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import judge_data as data
import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from eco_eval import examples
from eco_eval.judges import local
from eco_eval.judges.local.correctness import Attempt, lists_guesses, short_signs
from eco_eval.judges.local.support import Network, Weights, oddness, read_claims
from eco_eval.judges.local.words import source_of
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.entailment import LARGE, SMALL

FOLDS, UNITS, DECAY = 4, 8, 6e-4
STRICTER = 0.4
"""In log odds. Any stricter, and over 5% of changes from one good model to another are refused."""
FOR = (
    "entailed in_premise in_one_sentence same_pairs small_talk announces "
    "part recall loose_recall complete precision given on_subject"
)
AGAINST = (
    "contradicted new new_share rarest_new new_run new_names new_figures stray_figures never_together odd oddest "
    "against_field lost_figures other_figure lost_names other_name lost_asked_figure denial"
)
WEIGHTS = {"short": 1.5, "invented": 1.5, "edited": 0.5, "nq": 0.4, "sentences": 0.4, "begin_wow": 0.5}
"""What an answer of each set counts for, where it is not 1."""
BAD_WEIGHTS = {"nq": 1.5, "sentences": 1.5}
"""These sets have few wrong answers, and passing one is the worse mistake."""
SHIFTS = {"ragtruth_qa": -1, "ragtruth_summary": -0.3, "ragtruth_records": -0.8, "begin_wow": -1}
"""In log odds. The older models in these sets invent more often, which the network must not learn from their style."""


class Example(NamedTuple):
    """An answer is good when all its claims are."""

    set: str
    group: str
    good: bool
    claims: list[dict[str, float]]


def support_examples() -> tuple[list[Example], dict[str, int]]:
    """Also counts the words that faithful answers bring in. An answer's own source is left out of its signs."""
    short = [row for row in data.short_answers(set_aside=False) if "faithful" in row]
    made = {"short": short, "invented": invented(), "edited": edited()}
    answers, sources = [], defaultdict(set)
    for name, rows in (data.faithfulness(set_aside=False) | made).items():
        for row in rows:
            claims = read_claims(row["question"], row["answer"], source_of(tuple(row["contexts"]), "en"), "en", SMALL)
            readings, group = [each for each in claims if each.signs], row["group"].removeprefix("ragtruth-")
            answers.append((name, group, row["faithful"], readings))
            for word in (word for each in readings for word in each.missing if row["faithful"]):
                sources[word.key].add(group)

    def counts(keys, without=None):
        return {key: count for key in keys if key.isalpha() and (count := len(sources[key] - {without})) > 1}

    def signs(reading, group):
        return reading.signs | oddness(reading.missing, counts((word.key for word in reading.missing), group))

    found = [Example(*head, [signs(each, head[1]) for each in readings]) for *head, readings in answers]
    return found, counts(sorted(sources))


def invented() -> Iterator[dict]:
    """The model-written claims about the support example's articles, with few contexts and with many."""
    lines = (Path(examples.__file__).parent / "support" / "articles.jsonl").read_bytes().splitlines()
    articles = {row["id"]: row["text"] for row in map(json.loads, lines) if row["language"] == "en"}
    for name, topic in tomllib.loads(Path(__file__).with_name("support_claims.toml").read_text()).items():
        for contexts in ([articles[f"en/{name}"]], list(articles.values())):
            for kind in ("faithful", "invented"):
                row = {"group": name, "question": topic["question"], "contexts": contexts}
                yield from (row | {"answer": line, "faithful": kind == "faithful"} for line in topic[kind].splitlines())


def edited() -> Iterator[dict]:
    """Sentences of faithful answers, with a changed figure or an added negation, or set among other contexts."""
    chance, sets = random.Random(0), data.faithfulness(set_aside=False)
    for name in ("models_qa", "models_summary", "models_records"):
        for row in data.some([row for row in sets[name] if row["faithful"]], 100):
            sentences = [text for text in split_sentences(row["answer"]) if len(text) > 50 and text[-1] == "."]
            for text in data.some(sentences, 1):
                figure = re.sub(r"(?<= )\d{2,4}(?= )", lambda found: str(int(found[0]) + 7), text, count=1)
                negated = re.sub(r"\b(is|are|was|were|can)\b(?! not?\b)", r"\1 not", text, count=1)
                yield from (row | {"answer": each, "faithful": False} for each in (figure, negated) if each != text)
                other = chance.choice(sets["models_summary" if name == "models_qa" else "models_qa"])
                yield other | {"answer": text, "faithful": False}


def correctness_examples() -> Iterator[Example]:
    answers = data.part("correctness_short_nq", set_aside=False)
    sets = {
        "short": data.short_answers(False),
        "nq": answers[:2400],
        "sentences": data.sentence_references(answers)[:350],
    }
    # Answers to other questions. A bare "Yes" has no word to miss, so it needs the most.
    short = sets["short"]
    sets["unrelated"] = [
        row | {"answer": short[place - 41]["contexts"][1], "correct": False}
        for place, row in enumerate(short)
        if place % 8 == 0 or len(row["reference"][0]) < 5
    ]
    for name, rows in sets.items():
        for row in rows:
            attempts = (Attempt.of(row["question"], row["answer"], each, "en") for each in row["reference"])
            attempt = max(attempts, key=lambda attempt: attempt.recall)
            claims = [] if attempt.is_copy else [short_signs(attempt, (SMALL, LARGE))]
            if not lists_guesses(row["answer"], attempt.question, attempt.reference, attempt.reference, "en"):
                yield Example(name, row["group"], row["correct"], claims)


def fit(found: list[Example]) -> Network:
    found = [each for each in found if each.claims]
    names = [name for name in found[0].claims[0] if name not in ("other_unit", "asks")]  # too rare to fit
    signs = np.array([[claim[name] for name in names] for each in found for claim in each.claims], float)
    owners = np.repeat(np.arange(len(found)), [len(each.claims) for each in found])
    good, weights = np.array([each.good for each in found]), np.array([WEIGHTS.get(each.set, 1.0) for each in found])
    weights *= [1 if each.good else BAD_WEIGHTS.get(each.set, 1) for each in found]
    mean, spread, weights = signs.mean(0), signs.std(0) + 0.1, weights / weights.sum()
    inputs = np.c_[(signs - mean) / spread, np.ones(len(signs))]

    shifts = np.array([SHIFTS.get(each.set, 0) for each in found])[owners]

    def loss(flat):
        hidden, outputs = flat[: -UNITS - 1].reshape(-1, UNITS), flat[-UNITS - 1 : -1]
        units = np.tanh(inputs @ hidden)
        odds = units @ outputs + flat[-1] + shifts
        doubt = np.bincount(owners, np.logaddexp(0, -odds)) + 1e-9
        slope = -(weights * np.where(good, 1, -1 / np.expm1(doubt)))[owners] * expit(-odds)
        gradient = np.r_[(inputs.T @ (slope[:, None] * outputs * (1 - units**2))).ravel(), slope @ units, slope.sum()]
        value = weights @ np.where(good, doubt, -np.log(-np.expm1(-doubt)))
        return value + DECAY * flat[:-1] @ flat[:-1], gradient + 2 * DECAY * np.r_[flat[:-1], 0]

    limits = dict.fromkeys(FOR.split(), (0, None)) | dict.fromkeys(AGAINST.split(), (None, 0))
    bounds = [limits.get(name, (None, None)) for name in [*names, "bias"] for _ in range(UNITS)]
    start = np.r_[np.random.default_rng(0).normal(0, 0.3, len(bounds)), np.full(UNITS, 0.5), 1]
    bounds += [(0, None)] * UNITS + [(None, None)]
    flat = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 150}).x
    *hidden, biases, outputs = flat[:-1].reshape(-1, UNITS)
    hidden = np.array(hidden) / spread[:, None]
    rounded = (part.round(3).tolist() for part in (biases - mean @ hidden, outputs, flat[-1]))
    return Network(dict(zip(names, hidden.round(3).tolist(), strict=True)), *rounded)


def cross_validate(found: list[Example]) -> np.ndarray:
    """For each answer, the chance of its weakest claim, from a network that did not see its source."""
    folds = [zlib.crc32(each.group.encode()) % FOLDS for each in found]
    pairs = list(zip(found, folds, strict=True))
    networks = [fit([each for each, own in pairs if own != fold]) for fold in range(FOLDS)]
    return np.array([min(map(networks[fold].chance, each.claims), default=1) for each, fold in pairs])


def report(found: list[Example], chances: np.ndarray) -> None:
    good, sets = np.array([each.good for each in found]), np.array([each.set for each in found])
    for name in dict.fromkeys(sets):
        labels, own = good[sets == name], chances[sets == name]
        auc = (
            f"AUC {roc_auc_score(labels, own):.3f}, good rejected {np.mean(own[labels] < 0.5):.1%}, "
            if labels.any()
            else ""
        )
        print(f"{name:18} {auc}bad caught {np.mean(own[~labels] < 0.5):.1%} ({len(own)} answers)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", action="store_true", help="replace the judge's weights")
    write = parser.parse_args().write
    data.remember_readings()
    support, paraphrases = support_examples()
    tasks = [support, list(correctness_examples())]
    for found in tasks:
        report(found, cross_validate(found))
    if write:
        weights = Weights(*map(fit, tasks), paraphrases)
        weights.support.intercept -= STRICTER
        Path(local.__file__).with_name("weights.json").write_bytes(msgspec.json.encode(weights) + b"\n")
