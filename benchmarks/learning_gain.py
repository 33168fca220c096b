"""What the local judge gains from 100 labels, measured on the answers that were not labelled.

    python benchmarks/learning_gain.py

SummEdits is by Laban et al. (2023), RAGTruth by Wu et al. (2024) and BEGIN by Dziri et al. All are read from
ECO_EVAL_DATA. The labels are drawn as the labelling page draws them: half from the answers that the judge fails.
"""

import random
from pathlib import Path
from statistics import fmean

import numpy as np
from judge_accuracy import labelled
from judge_data import faithfulness, remember_readings

from eco_eval.calibration.accuracy import LabelledAnswer, judge_examples
from eco_eval.calibration.learning import Teaching, learn, probe
from eco_eval.providers.session import Session
from eco_eval.run.engine import Engine
from eco_eval.scorers.labelling import Exhibit
from eco_eval.spec.models import JudgeConfig, Lesson
from eco_eval.stats.agreement import balanced

LABELS, DRAWS = 100, 40
SESSION, BLANK = Session(Path.cwd()), Lesson(judge="local", task="support")


def gain(answers: list[LabelledAnswer], confidence: np.ndarray, seed: int) -> tuple[bool, float, float]:
    """Whether a lesson was adopted, and the balanced accuracy on the other answers before and after."""
    chance, rows = random.Random(seed), {}
    for stratum in (np.flatnonzero(confidence < 0.5).tolist(), np.flatnonzero(confidence >= 0.5).tolist()):
        for index in chance.sample(stratum, LABELS // 2):
            each = answers[index]
            shown = Exhibit(each.question, each.answer, each.contexts)
            rows[index] = Teaching(each.id, shown, each.faithful, len(stratum))
    _, lesson = learn("faithfulness", BLANK, list(rows.values()), JudgeConfig(), SESSION)
    rest = [index for index in range(len(answers)) if index not in rows]
    people = np.array([answers[index].faithful for index in rest])
    shares = balanced(people, np.ones(len(rest)))
    before, after = (shares @ ((confidence[rest] >= each.cut_off) == people) for each in (BLANK, lesson or BLANK))
    return lesson is not None, before, after


if __name__ == "__main__":
    remember_readings()
    both = faithfulness(set_aside=False), faithfulness(set_aside=True)
    for name in ("summedits_sales", "ragtruth_records", "ragtruth_summary", "begin_wow"):
        answers = labelled(both[0][name] + both[1][name], "faithful")
        judged = judge_examples(answers, Engine(SESSION, judge_config=JudgeConfig().taught({"": probe(BLANK)})))
        confidence = np.array([entry.confidence if entry.good else 0 for entry in judged])
        adopted, before, after = zip(*(gain(answers, confidence, seed) for seed in range(DRAWS)), strict=True)
        people = np.array([each.faithful for each in answers])
        shares = balanced(people, np.ones(len(people)))
        best = max(shares @ ((confidence >= cut_off / 100) == people) for cut_off in range(1, 100))
        print(
            f"{name}: {fmean(before):.3f} before and {fmean(after):.3f} after; adopted in {sum(adopted)} of {DRAWS} "
            f"draws; the best cut-off in hindsight gives {best:.3f}"
        )
