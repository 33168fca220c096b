"""What the gate and the promotion rule decide when one real model takes another's place, under default settings.

    python benchmarks/model_changes.py [qa] [summary] [records] [--judge MODEL] [--sources all|fitting|aside]

The answers and their labels are FaithJudge's (Tamber et al. 2025), read from ECO_EVAL_DATA. The labels are an LLM's.
Each answer is scored once by `ragas`, and its scores are kept until the judge changes. Every pair of models then goes
through the product's own comparison, rules and promotion policy.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations, product
from pathlib import Path
from statistics import fmean

import msgspec
import numpy as np
import yaml
from error_rates import findings_on
from judge_data import is_set_aside, remember_readings
from public_data import read, write

from eco_eval.gate.baseline import with_regressions
from eco_eval.judges import open_judge
from eco_eval.plan.compile import compile_plan
from eco_eval.promotion.policy import beats
from eco_eval.results.comparison import Comparison
from eco_eval.results.pairing import pair
from eco_eval.results.table import Calls, Column, Table
from eco_eval.scorers.base import Sample, Score
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.digest import digest
from eco_eval.store.local import LocalStore

GOOD_FROM, POOR_UP_TO = 0.925, 0.735
"""The share of a model's answers, on all the sources of a task, that are labelled faithful."""
CACHE = LocalStore(Path(tempfile.gettempdir(), "eco-eval-model-changes"))


def plan_of(rows, judge, tolerance):
    folder = Path(tempfile.mkdtemp(prefix="eco-eval-model-changes-"))
    write(folder / "cases.jsonl", [{"name": row["group"], "inputs": {"question": row["question"]}} for row in rows])
    evaluation = {"golden_set": "cases.jsonl", "metrics": [{"scorer": "ragas"}], "replicates": 1}
    evaluation |= {"judge": {"model": judge}, "tolerance": tolerance}
    config = {"name": "models", "target": {"python": "app:answer"}, "evaluation": evaluation}
    # A third of the sources is fewer than prod needs, and that alone must not be what stops a poor model.
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config | {"promotion": {"min_cases": 1}}))
    return compile_plan(load_ecosystem(folder), verify=False)


def tables_of(plan, rows, models):
    """Each model's scores, on the sources that it answered."""
    [scorer], cases = plan.scorers, {case.name: case for case in plan.golden.cases}
    journal = digest([plan.candidate.parts["judge"], plan.candidate.parts["metrics"]])
    known = dict(CACHE.replay(journal, tuple[str, tuple[Score, ...]]))
    with plan.session() as session, CACHE.journal(journal) as keep:
        judge = open_judge(plan.ecosystem.judge, session)

        def scored(row, answer):
            output = {"answer": answer["answer"], "contexts": row["contexts"]}
            if (key := digest([row["question"], output])) not in known:
                known[key] = scorer.scores(Sample(cases[row["group"]], output, judge))
                keep(msgspec.json.encode([key, known[key]]) + b"\n")
            return answer["system"], row["group"], known[key]

        asked = [(row, answer) for row in rows for answer in row["answers"] if answer["system"] in models]
        by_model = {model: {} for model in models}
        with ThreadPoolExecutor(judge.threads) as pool:
            for done, (model, name, scores) in enumerate(pool.map(scored, *zip(*asked, strict=True)), 1):
                by_model[model][name] = scores
                if done % 500 == 0:
                    print(f"Scored {done:,} of {len(asked):,} answers", flush=True)
    tables = {}
    for model, scores in by_model.items():
        columns = {name: Column.empty((len(scores), 1)) for name in scorer.metric_ids}
        for column, values in zip(columns.values(), zip(*scores.values(), strict=True), strict=True):
            column.fill(slice(None), slice(None), values)
        tables[model] = Table([cases[name] for name in scores], columns, [Calls.empty((len(scores), 1))])
    return tables


def faithful_shares(rows):
    labels = {}
    for answer in (answer for row in rows for answer in row["answers"]):
        labels.setdefault(answer["system"], []).append(answer["faithful"])
    return {model: fmean(each) for model, each in labels.items()}


def change(plan, champion, challenger):
    """Whether the gate refuses the challenger, whether it beats the champion, and the comparison."""
    comparison = Comparison("champion", "challenger", "1", False, 0)
    pair(plan, comparison, champion, challenger)
    comparison = with_regressions(comparison, plan)
    is_refused = bool(findings_on(plan, challenger, [comparison]))
    return is_refused, not is_refused and beats(plan, comparison, 1)[0], comparison


def report(task, options):
    rows = read(f"faithfulness_models_{task}")
    shares = faithful_shares(rows)
    good = [model for model, share in shares.items() if share >= GOOD_FROM]
    poor = [model for model, share in shares.items() if share <= POOR_UP_TO]
    if options.sources != "all":
        rows = [row for row in rows if is_set_aside(row["group"]) == (options.sources == "aside")]
    plan = plan_of(rows, options.judge, {name: float(value) for name, value in options.tolerance})
    tables, shares = tables_of(plan, rows, good + poor), faithful_shares(rows)
    swaps, falls, rises = (
        [change(plan, tables[champion], tables[challenger]) for champion, challenger in pairs]
        for pairs in (permutations(good, 2), product(good, poor), product(poor, good))
    )

    def counted(changes, which):
        count = sum(each[which] for each in changes)
        return f"{count} of {len(changes)} ({count / len(changes):.0%})"

    faithfulness = [tables[model].columns["faithfulness"].mean().value for model in good]
    print(f"\n| {task}: {len(rows)} sources, {len(good)} good models, {len(poor)} poor | Found | Aim |\n|---|---|---|")
    print(f"| A poor model beats a good champion | {counted(falls, 1)} | never |")
    print(f"| A good model in place of a poor one: refused | {counted(rises, 0)} | never |")
    print(f"| One good model for another: refused | {counted(swaps, 0)} | at most 5% |")
    print(f"| A poor model in place of a good one: refused | {counted(falls, 0)} | at least half |")
    print(f"| Good models' faithfulness | {min(faithfulness):.3f} to {max(faithfulness):.3f} | within 0.05 |")
    print("\n| Between good models | Median gap | 95% of gaps | Tolerance | Regressed |\n|---|---|---|---|---|")
    for name in swaps[0][2].metrics:
        found = [comparison.metrics[name] for *_, comparison in swaps]
        half, most = np.quantile([abs(each.difference) for each in found], [0.5, 0.95])
        print(
            f"| {name} | {half:.3f} | {most:.3f} | {found[0].tolerance:g} | {sum(each.regressed for each in found)} |"
        )
    seen = -fmean(comparison.metrics["faithfulness"].difference for *_, comparison in falls)
    real = fmean(shares[model] for model in good) - fmean(shares[model] for model in poor)
    print(
        f"\nFrom good to poor, {real:.0%} of answers become unfaithful, and faithfulness falls by {seen:.3f}.", end=" "
    )
    print(f"The judge's sight is {seen / real:.2f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=["qa"], help="qa (the default), summary or records")
    parser.add_argument("--judge", default="local")
    parser.add_argument("--sources", choices=("all", "fitting", "aside"), default="all")
    parser.add_argument("--tolerance", nargs=2, action="append", default=[], metavar=("METRIC", "VALUE"))
    arguments = parser.parse_args()
    remember_readings()
    for each in arguments.tasks:
        report(each, arguments)
