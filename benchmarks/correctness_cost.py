"""What correctness adds to the time of keyless `ragas`, in CPU seconds. It reads XQuAD and RAGChecker's long answers.

python benchmarks/correctness_cost.py
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from eco_eval.golden.case import Case
from eco_eval.judges import open_judge
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.session import Session
from eco_eval.scorers import ragas
from eco_eval.scorers.base import Sample
from eco_eval.spec.models import JudgeConfig

DATA = Path(os.environ.get("ECO_EVAL_DATA") or Path(__file__).parents[2] / "shared" / "data")


def read(name):
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_bytes().splitlines()]


def short_answers(language, count):
    """Three passages are retrieved, and the answer is a sentence of the right one: the right sentence, or the first."""
    passages = [row for row in read("xquad_passages") if row["lang"] == language]
    places = {row["id"]: place for place, row in enumerate(passages)}
    questions = [row for row in read("xquad_questions") if row["lang"] == language]
    for number, row in enumerate(questions[:: len(questions) // count][:count]):
        contexts = [passages[places[row["passage_id"]] - back]["text"] for back in range(3)]
        sentences = split_sentences(contexts[0])
        answer = next((each for each in sentences if number % 2 and row["answer"] in each), sentences[0])
        yield row["question"], row["answer"], answer, contexts


def long_answers():
    for row in read("correctness_long_pairs")[::2]:
        yield row["question"], row["reference"], row["answer_a"], [row["answer_b"], row["reference"]]


WORKLOADS = {
    "English sentences": lambda: short_answers("en", 300),
    "German sentences": lambda: short_answers("de", 80),
    "Long answers": long_answers,
}


def seconds(workload, scorer_name):
    """Loading the models is left out, which would otherwise hide most of the difference."""
    scorer, judge = getattr(ragas, scorer_name)(id="ragas"), open_judge(JudgeConfig(), Session(Path.cwd()))
    first, *samples = (
        Sample(Case("case", {"question": question}, {"answer": right}), {"answer": answer, "contexts": contexts}, judge)
        for question, right, answer, contexts in WORKLOADS[workload]()
    )
    scorer.scores(first)
    started = time.process_time()
    for sample in samples:
        scorer.scores(sample)
    return time.process_time() - started


def main():
    for workload in WORKLOADS:
        # Each is timed in a process of its own, so that neither finds the other's caches.
        without, with_it = (
            float(subprocess.check_output([sys.executable, __file__, workload, name]))
            for name in ("Ragas", "RagasWithCorrectness")
        )
        print(f"{workload}: {without:.2f} s without correctness, {with_it:.2f} s with it ({with_it / without:.2f}x)")


if __name__ == "__main__":
    print(seconds(*sys.argv[1:])) if sys.argv[1:] else main()
