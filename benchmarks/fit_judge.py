"""Fits a local judge's weights, and measures them on source texts that they were not fitted on.

    python benchmarks/fit_judge.py [local | local-nli] [--write] [--bfloat16] [--cache FILE]

RAGTruth is by Wu et al. (2024), and SummEdits by Laban et al. (2023). Both are read from ECO_EVAL_DATA.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from eco_eval.cli.progress import show_progress
from eco_eval.evaluation.calibration import Example, Judged, accuracy, read_examples
from eco_eval.judges import LOCAL_MODELS
from eco_eval.judges.local import nli, verdicts
from eco_eval.judges.local.judge import weigh_answer
from eco_eval.judges.local.verdicts import Weighing, Weights
from eco_eval.progress import listening, track

DATA = Path(os.environ.get("ECO_EVAL_DATA") or Path(__file__).parents[2] / "shared" / "data")
FITTED_ON = {"local": {"ragtruth_qa": 1.0}, "local-nli": {"ragtruth_qa": 1.0, "summedits_sales": 0.3}}
"""What each data set counts for. Words alone can learn nothing from SummEdits' small edits."""
FOLDS = 5
CUT_OFFS = [words + 0.5 for words in range(12)]
Sample = tuple[str, Example, list[Weighing]]
"""The data set's name, an example of it, and what speaks against each of its claims."""


def examples(name: str) -> list[Example]:
    return read_examples(str(DATA / f"faithfulness_{name}.jsonl"))


def weigh_all(judge: str) -> list[Sample]:
    named = [(name, example) for name in FITTED_ON[judge] for example in examples(name)]
    samples = []
    with track("Reading", len(named)) as task:
        for name, each in named:
            samples.append(
                (name, each, weigh_answer(each.question, each.answer, each.contexts, "en", judge != "local"))
            )
            task.advance()
    return samples


def fit(samples: list[Sample], shares: dict[str, float]) -> Weights:
    """The slope is a logistic regression's, and the cut-off the one with the best balanced accuracy, rules included."""
    kinds = [(name, example.faithful) for name, example, _ in samples]
    counts = np.array([shares[kind[0]] / kinds.count(kind) for kind in kinds])
    unfaithful = np.array([not faithful for _, faithful in kinds])
    blames = np.array([max((claim.blame for claim in claims), default=0) for *_, claims in samples])
    ruled_out = np.array([any(claim.ruling for claim in claims) for *_, claims in samples])
    model = LogisticRegression().fit(np.log1p(blames)[:, None], unfaithful, sample_weight=counts / counts.mean())
    cut_off = max(CUT_OFFS, key=lambda words: counts @ ((ruled_out | (blames > words)) == unfaithful))
    return Weights(cut_off, round(float(model.coef_[0, 0]), 2))


def held_out(samples: list[Sample], shares: dict[str, float]) -> dict[str, list[Judged]]:
    """Every answer, judged with weights that were fitted without its source text."""
    folds = {group: index % FOLDS for index, group in enumerate(sorted({each.group for _, each, _ in samples}))}
    fits = [fit([sample for sample in samples if folds[sample[1].group] != fold], shares) for fold in range(FOLDS)]
    judged: dict[str, list[Judged]] = {name: [] for name in shares}
    for name, example, claims in samples:
        judged[name].append(Judged(example, [verdicts.verdict(claim, fits[folds[example.group]]) for claim in claims]))
    return judged


def figures(judged: list[Judged]) -> str:
    found = accuracy(judged)
    shown = (
        f"{name} {getattr(found, name):.3f} ({low:.2f} to {high:.2f})" for name, (low, high) in found.intervals.items()
    )
    return f"{found.rows} rows, {found.errors} declined; " + ", ".join(shown)


def parse_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The judge, and two ways to wait less for the NLI model."""
    parser.add_argument("judge", nargs="?", choices=LOCAL_MODELS, default="local")
    parser.add_argument("--bfloat16", action="store_true", help="quicker on recent CPUs; logits move by under 0.1")
    parser.add_argument("--cache", type=Path, help="a file that keeps the NLI model's logits between runs")
    options = parser.parse_args()
    if options.bfloat16:
        nli.model().bfloat16()
    if options.cache:
        keep_logits(options.cache)
    return options


def keep_logits(path: Path) -> None:
    path.touch()
    known, ask = {tuple(pair): row for pair, row in map(json.loads, path.read_text().splitlines())}, nli.logits

    def logits(pairs: list[tuple[str, str]]) -> list[list[float]]:
        if new := [pair for pair in pairs if pair not in known]:
            known.update(zip(new, ask(new), strict=True))
            with path.open("a") as file:
                file.writelines(json.dumps([pair, known[pair]]) + "\n" for pair in new)
        return [known[pair] for pair in pairs]

    nli.logits = logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", action="store_true", help="put the weights in the package's weights.json")
    options = parse_options(parser)
    with listening(show_progress):
        samples, shares = weigh_all(options.judge), FITTED_ON[options.judge]
    for name, judged in held_out(samples, shares).items():
        print(f"{name}, held out: {figures(judged)}")
    weights = verdicts.WEIGHTS | {options.judge: fit(samples, shares)}
    print(f"Fitted on all: {weights[options.judge]}")
    if options.write:
        Path(verdicts.__file__).with_name("weights.json").write_text(json.dumps(weights) + "\n")


if __name__ == "__main__":
    main()
