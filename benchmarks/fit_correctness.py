"""Fits the keyless correctness check, and measures it on questions that it was not fitted on.

    python benchmarks/fit_correctness.py [--write]

The data is read from ECO_EVAL_DATA. People labelled the short answers for EVOUNA (Wang et al. 2023, on Natural
Questions), and rated the long pairs for RAGChecker's meta-evaluation (Ru et al. 2024).
"""

import argparse
import json
import os
import random
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from eco_eval.errors import CallFailed
from eco_eval.judges.base import RIGHT_FROM
from eco_eval.judges.correctness import weighing
from eco_eval.judges.correctness.attempt import AnswerAttempt
from eco_eval.judges.correctness.contradictions import contradiction
from eco_eval.judges.correctness.fact_check import check_facts
from eco_eval.judges.correctness.vocabulary import vocabulary
from eco_eval.judges.correctness.weighing import Coefficients

DATA = Path(os.environ.get("ECO_EVAL_DATA") or Path(__file__).parents[2] / "shared" / "data")
FOLDS = 5
TERSE_SYSTEM = "fid"
"""It answers in a word or two. It counts twice, because the four other systems all answer in sentences."""
TYPICAL_GOOD_ANSWER = 0.8
"""The score that the median of the long answers which people preferred is scaled to."""


def read(name):
    return [json.loads(line) for line in (DATA / f"correctness_{name}.jsonl").read_bytes().splitlines()]


def with_sentences_as_references(rows):
    """Many teams write references as sentences. Here a right answer stands in as one for the other systems' answers."""
    groups, chance = defaultdict(list), random.Random(0)
    for row in rows:
        groups[row["group"]].append(row)
    for group in groups.values():
        sentences = [row for row in group if row["correct"] and 6 <= len(row["answer"].split()) <= 25]
        if sentences and len(group[0]["reference"]) == 1:
            chosen = chance.choice(sentences)
            yield from (row | {"reference": [chosen["answer"]]} for row in group if row is not chosen)


def attempt_of(question, answer, reference):
    return AnswerAttempt(question, answer, reference, vocabulary("en"))


def add_signs(row):
    """The logistic model is not for long references, nor for answers that hold all of one or contradict it."""
    attempts = [attempt_of(row["question"], row["answer"], reference) for reference in row["reference"]]
    best = max(attempts, key=lambda attempt: attempt.recall + attempt.precision / 3)
    modelled = not any(map(weighing.is_complete, attempts)) and weighing.explanation_share(best) < 1
    contradicts = any(contradiction(best, fact, best.closest_sentence(fact)) for fact in best.facts)
    return row | {"signs": weighing.signs(best) if modelled and not contradicts else None}


def fit(rows, pairs):
    """Right and wrong answers weigh the same in all, so that the cut at one half serves balanced accuracy."""
    right = np.array([row["correct"] for row in rows])
    weight = np.array([2.0 if row["system"] == TERSE_SYSTEM else 1.0 for row in rows])
    weight[~right] *= weight[right].sum() / weight[~right].sum()
    used = np.array([row["signs"] is not None for row in rows])
    signs = [row["signs"] for row in rows if row["signs"]]
    model = LogisticRegression().fit([list(each.values()) for each in signs], right[used], weight[used])
    overlaps = [
        weighing.overlap(attempt_of(pair["question"], pair[side], pair["reference"]))
        for pair in pairs
        if (side := preferred(pair))
    ]
    return Coefficients(
        round(float(model.intercept_[0]), 2),
        dict(zip(signs[0], model.coef_[0].round(2).tolist(), strict=True)),
        round(float(np.log(1 - TYPICAL_GOOD_ANSWER) / np.log(1 - np.median(overlaps))), 2),
    )


def preferred(pair):
    """The answer that both people rated higher, if there is one."""
    ratings = [each["overall"] for each in pair["preferences"]]
    return "answer_b" if min(ratings) > 0 else "answer_a" if max(ratings) < 0 else None


def fold_of(row):
    return random.Random(str(row.get("group", row["id"]))).randrange(FOLDS)


def score(question, answer, references, weights):
    try:
        return check_facts(question, answer, references, weights).value
    except CallFailed:
        return 0


def report_short(title, rows, weights):
    verdicts = [score(row["question"], row["answer"], row["reference"], weights[fold_of(row)]) for row in rows]
    contains = [any(each.lower() in row["answer"].lower() for each in row["reference"]) for row in rows]
    labels = [row["correct"] for row in rows]
    ours, plain = (balanced_accuracy_score(labels, each) for each in (np.array(verdicts) >= RIGHT_FROM, contains))
    print(f"{title}: balanced accuracy {ours:.3f} on {len(rows):,} answers (substring match: {plain:.3f})")


def report_long(pairs, weights):
    for pair in pairs:
        pair["scores"] = {
            side: score(pair["question"], pair[side], [pair["reference"]], weights[fold_of(pair)])
            for side in ("answer_a", "answer_b")
        }
    rated = [(pair, each["overall"]) for pair in pairs for each in pair["preferences"]]
    ours = [pair["scores"]["answer_b"] - pair["scores"]["answer_a"] for pair, _ in rated]
    theirs = [pair["ragchecker_b_minus_a"] for pair, _ in rated]
    _, ours, theirs = np.corrcoef([[rating for _, rating in rated], ours, theirs])[0]
    print(f"Long answers: Pearson {ours:.3f} with people on {len(pairs)} pairs (RAGChecker: {theirs:.3f})")
    decided = [(pair["scores"], side) for pair in pairs if (side := preferred(pair))]
    kinds = {
        "preferred by both people": [scores[side] for scores, side in decided],
        "the other of those pairs": [sum(scores.values()) - scores[side] for scores, side in decided],
        "an answer to another question": [
            score(pair["question"], other["answer_a"], [pair["reference"]], weights[0])
            for pair, other in pairwise(pairs)
        ],
    }
    for kind, scores in kinds.items():
        deciles = " ".join(f"{each:.2f}" for each in np.quantile(scores, [0.1, 0.25, 0.5, 0.75, 0.9]))
        print(f"  {kind} ({len(scores)}): mean {np.mean(scores):.2f}; at 10, 25, 50, 75, 90%: {deciles}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="save the weights into the package")
    write = parser.parse_args().write
    short, pairs = [add_signs(row) for row in read("short_nq")], read("long_pairs")
    sentences = [add_signs(row) for row in with_sentences_as_references(short)]
    held_out = [
        fit(*([row for row in rows if fold_of(row) != fold] for rows in (short + sentences, pairs)))
        for fold in range(FOLDS)
    ]
    report_short("Short references", short, held_out)
    inexact = [row for row in short if row["answer"].lower() not in map(str.lower, row["reference"])]
    report_short("Terse answers, inexact", [row for row in inexact if row["system"] == TERSE_SYSTEM], held_out)
    report_short("Sentences as references", sentences, held_out)
    report_long(pairs, held_out)
    print(weights := fit(short + sentences, pairs))
    if write:
        Path(weighing.__file__).with_name("weights.json").write_text(
            json.dumps(msgspec.to_builtins(weights), indent=2) + "\n"
        )


if __name__ == "__main__":
    main()
