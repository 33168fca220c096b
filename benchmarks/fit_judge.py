"""Fits a local judge's two weights on RAGTruth QA, and measures them on source texts that they were not fitted on.

    python benchmarks/fit_judge.py [local | local-nli] [--write] [--bfloat16] [--cache FILE]

RAGTruth is by Wu et al. (2024). It is read from ECO_EVAL_DATA.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from eco_eval.calibration.accuracy import Judged, LabelledAnswer, accuracy, read_examples
from eco_eval.cli.progress import show_progress
from eco_eval.judges import LOCAL_MODELS
from eco_eval.judges.local import nli, verdicts
from eco_eval.judges.local.judge import weigh_answer
from eco_eval.judges.local.verdicts import Weighing, Weights
from eco_eval.progress import listening, track

DATA = Path(os.environ.get("ECO_EVAL_DATA") or Path(__file__).parents[2] / "shared" / "data")
FOLDS = 5
CUT_OFFS = [tenths / 10 for tenths in range(5, 120)]
SHARPNESS = 10
"""Answers close to a cut-off count as partly on each side, so that a few of them cannot decide it."""
Sample = tuple[LabelledAnswer, list[Weighing]]


def examples(name: str) -> list[LabelledAnswer]:
    return read_examples(str(DATA / f"faithfulness_{name}.jsonl"))


def weigh_all(labelled: list[LabelledAnswer], judge: str) -> list[Sample]:
    samples = []
    with track("Reading", len(labelled)) as task:
        for each in labelled:
            samples.append((each, weigh_answer(each.question, each.answer, each.contexts, "en", judge != "local")))
            task.advance()
    return samples


def fit(samples: list[Sample]) -> Weights:
    """The slope is a logistic regression's, and the cut-off the one with the best balanced accuracy, rules included."""
    unfaithful = np.array([not example.faithful for example, _ in samples])
    blames = np.array([max((claim.blame for claim in claims), default=0) for _, claims in samples])
    ruled_out = np.array([any(claim.ruling for claim in claims) for _, claims in samples])
    model = LogisticRegression(class_weight="balanced").fit(np.log1p(blames)[:, None], unfaithful)

    def agreement(cut_off: float) -> float:
        rejected = np.maximum(ruled_out, expit(SHARPNESS * np.log((1 + blames) / (1 + cut_off))))
        return rejected[unfaithful].mean() - rejected[~unfaithful].mean()

    return Weights(max(CUT_OFFS, key=agreement), round(float(model.coef_[0, 0]), 2))


def held_out(samples: list[Sample]) -> list[Judged]:
    """Every answer, judged with weights that were fitted without its source text."""
    folds = {group: index % FOLDS for index, group in enumerate(sorted({example.group for example, _ in samples}))}
    fits = [fit([sample for sample in samples if folds[sample[0].group] != fold]) for fold in range(FOLDS)]
    return [
        Judged(example, [verdicts.verdict(claim, fits[folds[example.group]]) for claim in claims])
        for example, claims in samples
    ]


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
        samples = weigh_all(examples("ragtruth_qa"), options.judge)
    print(f"Held out: {figures(held_out(samples))}")
    weights = verdicts.WEIGHTS | {options.judge: fit(samples)}
    print(f"Fitted on all: {weights[options.judge]}")
    if options.write:
        Path(verdicts.__file__).with_name("weights.json").write_text(json.dumps(weights) + "\n")


if __name__ == "__main__":
    main()
