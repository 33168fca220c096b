"""The gate on a real classifier with 150 classes: its figures against scikit-learn's, and its error rates.

    python benchmarks/classes.py [TRIALS]

CLINC150 is by Larson et al. (2019), and is read from ECO_EVAL_DATA. Two classifiers are fitted on different halves of
its training set. To make two systems that are exactly as good, each test case's two answers are dealt out by a coin.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml
from public_data import read, write
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, precision_recall_fscore_support
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from eco_eval.gate.baseline import with_regressions
from eco_eval.plan.compile import compile_plan
from eco_eval.promotion.policy import beats
from eco_eval.results.comparison import Comparison
from eco_eval.results.pairing import pair
from eco_eval.results.summary import metrics_of
from eco_eval.results.table import Calls, Column, Table
from eco_eval.scorers.base import Sample
from eco_eval.spec.ecosystem import load_ecosystem


def plan_of(rows):
    folder = Path(tempfile.mkdtemp(prefix="eco-eval-classes-"))
    cases = [{"name": f"c{n}", "inputs": {"n": n}, "expected": {"intent": row["intent"]}} for n, row in enumerate(rows)]
    write(folder / "cases.jsonl", cases)
    evaluation = {"golden_set": "cases.jsonl", "metrics": [{"id": "acc", "scorer": "categorical", "field": "intent"}]}
    config = {"name": "clinc", "target": {"python": "app:f"}, "evaluation": evaluation}
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config | {"promotion": {"quality": "acc.macro_f1"}}))
    return compile_plan(load_ecosystem(folder), verify=False)


def table_of(plan, answers):
    """Three replicates that agree, since a system without noise is the one that the gate is strictest with."""
    [scorer], cases, shape = plan.scorers, plan.golden.cases, (len(answers), 3)
    scores = [scorer.score(Sample(case, {"intent": each})) for case, each in zip(cases, answers.tolist(), strict=True)]
    column = Column.empty(shape)
    column.fill(slice(None), slice(None), [score for score in scores for _ in range(3)])
    return Table(cases, {"acc": column}, [Calls.empty(shape)])


def outcome(plan, champion, challenger):
    """Whether the challenger regresses, and whether it beats the champion."""
    comparison = Comparison("champion", "challenger", "1", False, 0)
    pair(plan, comparison, table_of(plan, champion), table_of(plan, challenger))
    regressed = bool(with_regressions(comparison, plan).regressions)
    return regressed, not regressed and beats(plan, comparison, 1)[0]


def largest_gap(plan, expected, answers):
    metric = metrics_of(plan, table_of(plan, answers))["acc"]
    ours = [[each.precision or 0, each.recall, each.f1, each.cases] for each in metric.classes.values()]
    theirs = precision_recall_fscore_support(expected, answers, labels=list(metric.classes), zero_division=0)
    macro_f1 = f1_score(expected, answers, labels=list(metric.classes), average="macro")
    return max(np.abs(np.transpose(ours) - theirs).max(), abs(metric.macro_f1 - macro_f1))


def main(trials):
    rows, rng = [row for row in read("routing_clinc150") if row["intent"] != "oos"], np.random.default_rng(0)
    train, test = ([row for row in rows if row["split"] == split] for split in ("train", "test"))
    models = [
        make_pipeline(TfidfVectorizer(), LinearSVC()).fit(
            [row["text"] for row in half], [row["intent"] for row in half]
        )
        for half in (train[::2], train[1::2])
    ]
    print("| Cases | Largest gap to scikit-learn | As good: refused | As good: takes prod | Loses a class: refused |")
    print("|---|---|---|---|---|")
    for size in (600, 1500, len(test)):
        chosen = [test[row] for row in rng.permutation(len(test))[:size]]
        plan, expected = plan_of(chosen), np.array([row["intent"] for row in chosen])
        one, other = (model.predict([row["text"] for row in chosen]) for model in models)
        equal, lost = [], []
        for _ in range(trials):
            heads = rng.random(size) < 0.5
            champion, challenger = np.where(heads, one, other), np.where(heads, other, one)
            equal.append(outcome(plan, champion, challenger))
            lost.append(outcome(plan, champion, np.where(challenger == rng.choice(expected), "?", challenger))[0])
        rates = (f"{rate:.1%} |" for rate in (*np.mean(equal, axis=0), np.mean(lost)))
        print(f"| {size:,} | {largest_gap(plan, expected, one):.0e} |", *rates, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
