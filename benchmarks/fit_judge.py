"""Fits the local judge's weights, and measures them on source texts that they were not fitted on.

    python benchmarks/fit_judge.py [--write]

RAGTruth is by Wu et al. (2024), and is read from ECO_EVAL_DATA. support_claims.toml is model-written.
"""

import argparse
import json
import os
import random
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression

from eco_eval import examples as packaged
from eco_eval.calibration.accuracy import Judged, LabelledAnswer, accuracy, read_examples
from eco_eval.judges.local import verdicts
from eco_eval.judges.local.judge import read_answer
from eco_eval.judges.local.verdicts import Reading, Signs, Weights, blames, signs_of
from eco_eval.judges.sentences import split_sentences

DATA = Path(os.environ.get("ECO_EVAL_DATA") or Path(__file__).parents[2] / "shared" / "data")
SUPPORT_CLAIMS = tomllib.loads(Path(__file__).with_name("support_claims.toml").read_text())
RAGTRUTH = ("ragtruth_qa", "ragtruth_summary", "ragtruth_records")
FOLDS = 5
MISS_COST = 1.35
"""What passing an invented sentence costs, where rejecting a faithful answer costs 1."""
SHARPNESS = 10
"""Answers close to a limit count as partly on each side, so that a few of them cannot decide it."""


class Sample(NamedTuple):
    """In a `planted` answer, the last claim is known to be invented."""

    source: str
    example: LabelledAnswer
    reading: Reading
    planted: bool


def examples(name: str) -> list[LabelledAnswer]:
    return read_examples(str(DATA / f"faithfulness_{name}.jsonl"))


def sample(source: str, example: LabelledAnswer, invented: str = "", joint: str = "\n") -> Sample:
    if invented:
        example = msgspec.structs.replace(example, answer=example.answer + joint + invented, faithful=False)
    reading = read_answer(example.question, example.answer, tuple(example.contexts), "en", entails=False)
    return Sample(source, example, reading, bool(invented))


def ragtruth_samples(name: str) -> Iterator[Sample]:
    """Each answer as it is, and each faithful one again with two kinds of sentence that do not belong to it."""
    chance, answers = random.Random(0), examples(name)
    made_up = [line for topic in SUPPORT_CLAIMS.values() for line in topic["invented"].splitlines()]
    for example in answers:
        yield sample(name, example)
        if example.faithful:
            yield sample(f"{name}, a made-up sentence appended", example, chance.choice(made_up))
            other = chance.choice([other for other in answers if other.group != example.group])
            if sentences := [text for text in split_sentences(other.answer)[1:] if len(text.split()) > 5]:
                yield sample(f"{name}, a sentence of another answer appended", example, chance.choice(sentences))


def support_samples() -> Iterator[Sample]:
    """Each short claim alone, after copied sentences and joined to one, with few contexts and with many."""
    chance = random.Random(0)
    rows = map(json.loads, (Path(packaged.__file__).parent / "support" / "articles.jsonl").read_bytes().splitlines())
    articles = {row["id"].removeprefix("en/"): row["text"] for row in rows if row["language"] == "en"}
    for name, topic in SUPPORT_CLAIMS.items():
        others = [text for key, text in articles.items() if key != name]
        for copied, beside in [(0, 0), (0, 3), (1, len(others)), (3, 3)]:
            start = " ".join(chance.sample(split_sentences(articles[name]), copied))
            contexts = [articles[name], *chance.sample(others, beside)]
            example = LabelledAnswer("", topic["question"], start, contexts, True, group=name)
            for line in topic["faithful"].splitlines():
                yield sample("short answers", msgspec.structs.replace(example, answer=f"{start} {line}"))
            for line in topic["invented"].splitlines():
                yield sample("short answers", example, line)
                if copied == 1 and chance.random() < 0.3:
                    yield sample(
                        "short answers", msgspec.structs.replace(example, answer=start[:-1]), line.lower(), " and "
                    )
            if len(contexts) > 1:
                yield from (sample("short answers", example, spliced(contexts, chance)) for _ in range(3))


def spliced(contexts: list[str], chance: random.Random) -> str:
    """The start of a sentence of the first context, with the end of a sentence of another."""
    start, end = (chance.choice(split_sentences(text)).split() for text in (contexts[0], chance.choice(contexts[1:])))
    return " ".join([*start[:3], *end[-3:]])


def fit(samples: list[Sample]) -> Weights:
    brought_in = defaultdict(set)
    for each in samples:
        if each.source in RAGTRUTH and each.example.faithful:
            for finding in each.reading.findings:
                words = {key for key, text in finding.missing.items() if text.isalpha()}
                brought_in[each.example.group] |= words
    counts = Counter(key for keys in brought_in.values() for key in keys)
    # An answer is read without the words that its own source text taught, as a new one would be.
    known = {group: repeated(counts - Counter(brought_in[group])) for group in {each.example.group for each in samples}}
    allowed = fit_allowed_words([each for each in samples if each.source == "ragtruth_qa"])
    return Weights(fit_signs(samples, known), allowed, repeated(counts))


def repeated(counts: Counter[str]) -> dict[str, int]:
    return {key: count for key, count in sorted(counts.items()) if count > 1}


def fit_signs(samples: list[Sample], known: dict[str, dict[str, int]]) -> Signs:
    """A logistic regression of planted claims against the claims of faithful answers."""
    sizes = Counter((each.source, each.planted) for each in samples if each.planted or each.example.faithful)
    rows = []
    for each in samples:
        if size := sizes[each.source, each.planted] if each.planted or each.example.faithful else 0:
            signs = signs_of(each.reading, known[each.example.group])
            claims = list(zip(each.reading.findings, signs, strict=True))[-1 if each.planted else 0 :]
            # RAGTruth has two kinds of planted sentence for each set of faithful answers.
            cost = 1 if not each.planted else MISS_COST if each.source == "short answers" else MISS_COST / 2
            rows += [(signs, each.planted, cost / size) for finding, signs in claims if not finding.conflict]
    signs, planted, costs = zip(*rows, strict=True)
    model = LogisticRegression(C=100, fit_intercept=False, tol=1e-8, max_iter=1000).fit(signs, planted, costs)
    return Signs(*model.coef_[0].round(2).tolist())


def fit_allowed_words(samples: list[Sample]) -> float:
    """The number of new words that best parts faithful answers from unfaithful ones."""
    unfaithful = np.array([not each.example.faithful for each in samples])
    new_words = np.array([max(blames(each.reading), default=0) for each in samples])
    ruled_out = np.array([any(finding.conflict for finding in each.reading.findings) for each in samples])

    def agreement(allowed: float) -> float:
        rejected = np.maximum(ruled_out, expit(SHARPNESS * np.log((new_words + 1e-9) / allowed)))
        return rejected[unfaithful].mean() - rejected[~unfaithful].mean()

    return max((tenths / 10 for tenths in range(5, 120)), key=agreement)


def held_out(samples: list[Sample]) -> dict[str, list[Judged]]:
    """Every answer by its source, judged with weights that were fitted without its source text."""
    folds = {group: index % FOLDS for index, group in enumerate(sorted({each.example.group for each in samples}))}
    fits = [fit([each for each in samples if folds[each.example.group] != fold]) for fold in range(FOLDS)]
    judged = defaultdict(list)
    for each in samples:
        claims = verdicts.verdicts(each.reading, fits[folds[each.example.group]])
        judged[each.source].append(Judged(each.example, claims[-1:] if each.planted else claims))
    return judged


def figures(judged: list[Judged]) -> str:
    found = accuracy(judged)
    if not found.intervals:
        return f"caught {found.caught} of {found.rows} ({found.caught / found.rows:.0%})"
    low, high = found.intervals["balanced_accuracy"]
    return (
        f"balanced accuracy {found.balanced_accuracy:.3f} ({low:.2f} to {high:.2f}), AUC {found.auc:.3f}; rejects "
        f"{found.false_alarms} of {found.false_alarms + found.passed} faithful, "
        f"and {found.caught} of {found.caught + found.missed} unfaithful"
    )


def ranking(name: str, judged: list[Judged]) -> str:
    """Each system's mean faithfulness, against the share of its answers that people found faithful."""
    rows = map(json.loads, (DATA / f"faithfulness_{name}.jsonl").read_bytes().splitlines())
    systems = defaultdict(list)
    for row, entry in zip(rows, judged, strict=True):
        score = fmean([claim.supported for claim in entry.claims] or [1])
        systems[row.get("system") or row["model"]].append((score, row["faithful"]))
    means = {system: np.mean(pairs, axis=0) for system, pairs in sorted(systems.items())}
    shown = "".join(f"\n    {system}: {judge:.3f}, people {people:.2f}" for system, (judge, people) in means.items())
    return f"  Spearman's correlation over the systems: {spearmanr(list(means.values())).statistic:.2f}{shown}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", action="store_true", help="put the weights in the package's weights.json")
    write = parser.parse_args().write
    samples = [*(each for name in RAGTRUTH for each in ragtruth_samples(name)), *support_samples()]
    for source, judged in sorted(held_out(samples).items()):
        print(f"{source}: {figures(judged)}")
        if source in RAGTRUTH:
            print(ranking(source, judged))
    weights = fit(samples)
    print(f"Fitted on all: {weights.signs}, allowing {weights.allowed_words} new words")
    if write:
        Path(verdicts.__file__).with_name("weights.json").write_bytes(msgspec.json.encode(weights) + b"\n")


if __name__ == "__main__":
    main()
