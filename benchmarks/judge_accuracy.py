"""How often a local judge is right, on the third of each data set that was set aside, and how fast it is.

    python benchmarks/judge_accuracy.py [faithfulness] [correctness] [long] [languages] [speed] [--judge local-nli]

The data is read from ECO_EVAL_DATA, and docs/accuracy.md credits it. The first run takes about half an hour of CPU.
`speed` takes a minute, and needs a quiet machine.
"""

import argparse
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import judge_data as data
import numpy as np

from eco_eval.calibration.accuracy import LabelledAnswer, accuracy, judge_examples
from eco_eval.golden.case import Case
from eco_eval.judges import LOCAL_MODELS, open_judge
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.session import Session
from eco_eval.run.engine import Engine
from eco_eval.scorers.base import Sample
from eco_eval.scorers.correctness import Correctness
from eco_eval.scorers.ragas import RagasWithCorrectness
from eco_eval.spec.models import JudgeConfig

CASES, MOST_SECONDS = 200, 30
SESSION = Session(Path.cwd())


def labelled(rows: list[dict], label: str) -> list[LabelledAnswer]:
    return [
        LabelledAnswer(
            str(number),
            row["question"],
            row["answer"],
            row.get("contexts", []),
            row["faithful"] if label == "faithful" else None,
            group=row["group"],
            references=row.get("reference", []),
            correct=row.get("correct"),
        )
        for number, row in enumerate(rows)
        if label in row
    ]


def figures(name: str, rows: list[dict], label: str, config: JudgeConfig) -> str:
    found = accuracy(judge_examples(labelled(rows, label), Engine(SESSION, judge_config=config)))
    low, high = found.intervals["auc" if label == "faithful" else "balanced_accuracy"]
    auc = f"AUC {found.auc:.3f} ({low:.2f} to {high:.2f}), " if label == "faithful" else ""
    return (
        f"{name}, {label}: {auc}balanced accuracy {found.balanced_accuracy:.3f}"
        f"{'' if auc else f' ({low:.2f} to {high:.2f})'}; "
        f"{found.false_alarms} of {found.false_alarms + found.passed} good answers rejected, "
        f"{found.caught} of {found.caught + found.missed} bad ones caught, {found.errors} errors"
    )


def faithfulness(config: JudgeConfig, set_aside: bool) -> Iterator[str]:
    for name, rows in (data.faithfulness(set_aside) | {"short answers": data.short_answers(set_aside)}).items():
        if name not in ("models_summary", "models_records"):  # five answers a source are too few to measure on
            yield figures(name, rows, "faithful", config)


def correctness(config: JudgeConfig, set_aside: bool) -> Iterator[str]:
    answers = data.part("correctness_short_nq", set_aside)
    yield figures("short answers", data.short_answers(set_aside), "correct", config)
    yield figures("Natural Questions", answers[:700], "correct", config)
    judged = judge_examples(labelled(answers[:700], "correct"), Engine(SESSION, judge_config=config))
    errors = {}
    for row, each in zip(answers, judged, strict=False):
        errors.setdefault(row["system"], []).append(each.confidence - row["correct"])
    yield "The judge's mean less people's: " + ", ".join(f"{name} {fmean(own):+.3f}" for name, own in errors.items())
    yield figures("with a sentence as the reference", data.sentence_references(answers)[:100], "correct", config)


def long(config: JudgeConfig, set_aside: bool) -> Iterator[str]:
    pairs, judge = data.part("correctness_long_pairs", set_aside), open_judge(config, SESSION)

    def score(pair, side):
        case = Case("", {"question": pair["question"]}, {"answer": pair["reference"]})
        return Correctness(id="correctness").score(Sample(case, {"answer": pair[f"answer_{side}"]}, judge)).value

    scores = np.array([[score(pair, side) for side in "ab"] for pair in pairs])
    rated = [
        (rating["overall"], b - a, pair["ragchecker_b_minus_a"])
        for pair, (a, b) in zip(pairs, scores, strict=True)
        for rating in pair["preferences"]
    ]
    _, ours, theirs = np.corrcoef(np.transpose(rated))[0]
    yield f"{len(pairs)} long pairs: Pearson {ours:.3f}, and {theirs:.3f} for RAGChecker"
    leads = [fmean(rating["overall"] for rating in pair["preferences"]) for pair in pairs]
    better, worse = np.transpose(
        [row[:: -1 if lead > 0 else 1] for row, lead in zip(scores, leads, strict=True) if lead]
    )
    yield f"The preferred answers score {better.mean():.2f} on average, and the others {worse.mean():.2f}"


def xquad(language: str, set_aside: bool) -> list[dict]:
    """Questions with their passage, and the sentence of it that holds the answer. An article is one source."""
    passages = {row["id"]: row for row in data.rows("xquad_passages")}
    titles = {key[3:]: row["title"] for key, row in passages.items() if row["lang"] == "en"}
    found = []
    for row in data.rows("xquad_questions"):
        if row["lang"] == language and data.is_set_aside(title := titles[row["passage_id"][3:]]) == set_aside:
            text = passages[row["passage_id"]]["text"]
            holders = (each for each in split_sentences(text, language == "de") if row["answer"] in each)
            found.append(row | {"group": title, "passage": text, "sentence": next(holders, row["answer"])})
    return data.some(found, None)


def shortened(sentence: str) -> str:
    """No longer a copy, which would skip the model: it loses its last third, and one word."""
    words = sentence.split() if sentence.count(" ") > 5 else list(sentence)
    return (" " if sentence.count(" ") > 5 else "").join(words[:2] + words[3 : max(len(words) * 2 // 3, 6)])


def languages(config: JudgeConfig, set_aside: bool) -> Iterator[str]:
    """The right sentence, and another question's. For faithfulness, both are shortened."""
    for language in ("en", "es", "de", "zh"):
        questions, rows = xquad(language, set_aside), {"correct": [], "faithful": []}
        for own in questions[:20]:
            others = [
                each for each in questions if each["group"] == own["group"] and own["answer"] not in each["sentence"]
            ]
            near = [each for each in others if each["passage"] == own["passage"]]
            far = [each for each in others if each["passage"] != own["passage"]]
            row = own | {"contexts": [own["passage"]], "reference": [own["answer"]]}
            for label, wrong in (("correct", near or others), ("faithful", far)):
                for source in (own, random.Random(own["id"]).choice(wrong)):
                    text = source["sentence"]
                    answer = text if label == "correct" else shortened(text)
                    rows[label].append(row | {"answer": answer, label: source is own})
        yield from (figures(f"XQuAD {language}", found, label, config) for label, found in rows.items())


def speed(config: JudgeConfig, set_aside: bool = False) -> Iterator[str]:
    yield from (f"{row['work']}: {row['ours']}" for row in measure(config))


def measure(config: JudgeConfig | None = None) -> list[dict]:
    """Call it once a process, since verdicts are remembered. No answer is a copy, which would skip the model."""
    questions = xquad("en", set_aside=False)
    short = [
        (row["question"], row["answer"], f"The answer is {row['answer']}, as the article explains.", passages)
        for place, row in enumerate(questions[:CASES])
        for passages in [[each["passage"] for each in questions[place : place + 3]]]
    ]
    real = [(row["question"], None, row["answer"], row["contexts"]) for row in data.faithfulness(False)["models_qa"]]
    works = {"one-sentence answers with references": short, "real models' long answers": data.some(real, CASES)}
    judge, scorer, found = open_judge(config or JudgeConfig(), SESSION), RagasWithCorrectness(id="ragas"), []
    for name, rows in works.items():
        samples = [
            Sample(
                Case("", {"question": question}, {"answer": reference}), {"answer": answer, "contexts": texts}, judge
            )
            for question, reference, answer, texts in rows
        ]
        start, used = time.perf_counter(), time.process_time()
        with ThreadPoolExecutor(judge.threads) as pool:
            list(pool.map(scorer.scores, samples))
        seconds, used = time.perf_counter() - start, time.process_time() - used
        work, ours = f"Keyless `ragas` on {CASES} {name}", f"{seconds:.0f} s ({used:.0f} s of CPU)"
        found.append(
            {"work": work, "ours": ours, "peer": "", "target": f"{MOST_SECONDS} s", "met": seconds < MOST_SECONDS}
        )
    return found


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, faithfulness, correctness, long, languages)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--judge", choices=LOCAL_MODELS, default="local")
    parser.add_argument("--fitting", action="store_true", help="use the other two thirds, as when changing the judge")
    options = parser.parse_args()
    for name in sorted(options.parts, key=list(parts).index):
        if name != "speed":
            data.remember_readings()
        for line in parts[name](JudgeConfig(model=options.judge), not options.fitting):
            print(line, flush=True)
