"""How often a local judge is right on public data, and how fast it is.

    python benchmarks/judge_accuracy.py [local | local-nli] [--bfloat16] [--questions N]

RAGTruth is by Wu et al. (2024), SummEdits by Laban et al. (2023), BEGIN by Dziri et al. and XQuAD by Artetxe et al.
(2019). All are read from ECO_EVAL_DATA. The weights were fitted on RAGTruth: fit_judge.py gives its held-out figure.
"""

import argparse
import json
import random
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fit_judge import DATA, RAGTRUTH, examples, figures

from eco_eval.calibration.accuracy import LabelledAnswer, accuracy, judge_examples
from eco_eval.cli.progress import show_progress
from eco_eval.judges import LOCAL_MODELS
from eco_eval.judges.local import nli
from eco_eval.judges.sentences import split_sentences
from eco_eval.progress import listening
from eco_eval.providers.session import Session
from eco_eval.run.engine import Engine
from eco_eval.spec.models import JudgeConfig

LANGUAGES = ("en", "es", "de", "zh")
LEAST_A_SECOND = 50
EDITS = {
    "a changed number": (r"(?<![\d.,])\d{2,4}(?![\d.,])", lambda found, _: str(int(found[0]) + 7)),
    "a changed name": (r"(?<=[a-z] )[A-Z][a-z]{3,}", lambda _, chance: chance.choice(["Okafor", "Lisbon", "Siemens"])),
    "an added negation": (r"\b(is|are|was|were|can|has|had)\b(?! not?\b)", lambda found, _: f"{found[0]} not"),
    "a dropped negation": (r" (not|never)\b(?! only)", lambda *_: ""),
}


class Question(NamedTuple):
    """`sentence` is the one of the passage that holds the answer."""

    text: str
    answer: str
    sentence: str
    passage: str
    article: str


def xquad(language: str, count: int) -> list[Question]:
    passages = {row["id"]: row for row in map(json.loads, (DATA / "xquad_passages.jsonl").read_bytes().splitlines())}
    questions = []
    for row in map(json.loads, (DATA / "xquad_questions.jsonl").read_bytes().splitlines()):
        if row["lang"] == language:
            passage = passages[row["passage_id"]]
            holders = (text for text in split_sentences(passage["text"], language == "de") if row["answer"] in text)
            sentence = next(holders, row["answer"])
            questions.append(Question(row["question"], row["answer"], sentence, passage["text"], passage["title"]))
    return random.Random(0).sample(questions, min(count, len(questions)))


def swapped(questions: list[Question], form: str) -> Iterator[LabelledAnswer]:
    """Each right answer, and then the answer to a question on another passage of the same article."""
    chance = random.Random(0)
    for own in questions:
        others = [other for other in questions if other.passage != own.passage and other.answer not in own.passage]
        other = chance.choice([other for other in others if other.article == own.article] or others)
        for source in (own, other):
            yield LabelledAnswer("", own.text, getattr(source, form), [own.passage], source is own, group=own.article)


def edited(questions: list[Question], edit: str) -> Iterator[LabelledAnswer]:
    pattern, replace = EDITS[edit]
    chance = random.Random(0)
    for own in {question.sentence: question for question in questions}.values():
        if (text := re.sub(pattern, lambda found: replace(found, chance), own.sentence, count=1)) != own.sentence:
            yield LabelledAnswer("", own.text, text, [own.passage], False)


def open_local(model: str) -> Engine:
    return Engine(Session(Path.cwd()), judge_config=JudgeConfig(model=model))


def measure() -> list[dict]:
    """RAGTruth's answers have about six claims each. Call it once a process: verdicts are remembered."""
    judge, answers = open_local("local"), examples("ragtruth_qa")
    start = time.perf_counter()
    judge_examples(answers, judge)
    rate = len(answers) / (time.perf_counter() - start)
    work = "The local judge's faithfulness verdicts on RAGTruth QA, loading included"
    target = f"at least {LEAST_A_SECOND} a second"
    return [{"work": work, "ours": f"{rate:.0f} a second", "peer": "", "target": target, "met": rate >= LEAST_A_SECOND}]


def report(model: str, count: int) -> Iterator[str]:
    judge = open_local(model)
    if model == "local":
        yield from (f"{row['work']}: {row['ours']}" for row in measure())
    for name in ["summedits_sales", *([*RAGTRUTH, "begin_wow"] if model == "local" else ["ragtruth_qa"])]:
        yield f"{name}: {figures(judge_examples(examples(name), judge))}"
    for language in LANGUAGES:
        for form in ("sentence", "answer"):
            found = accuracy(judge_examples(list(swapped(xquad(language, count), form)), judge))
            yield (
                f"XQuAD {language}, right or swapped {form}: AUC {found.auc:.3f}, balanced accuracy "
                f"{found.balanced_accuracy:.3f}, {found.errors} of {found.rows} declined"
            )
    for edit in EDITS:
        found = accuracy(judge_examples(list(edited(xquad("en", count), edit)), judge))
        yield f"XQuAD en, a copied sentence with {edit}: caught {found.caught} of {found.rows}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--questions", type=int, default=1190, help="how many of XQuAD's to use in each language")
    parser.add_argument("judge", nargs="?", choices=LOCAL_MODELS, default="local")
    parser.add_argument("--bfloat16", action="store_true", help="makes local-nli quicker on recent CPUs")
    options = parser.parse_args()
    if options.bfloat16:
        nli.model().bfloat16()
    with listening(show_progress):
        for line in report(options.judge, options.questions):
            print(line, flush=True)
