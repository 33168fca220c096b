"""How many answers have other words in one evaluation than in another."""

from collections import defaultdict

import msgspec

from eco_eval.files.as_read import folded
from eco_eval.plan.plan import Plan
from eco_eval.results.results import Results
from eco_eval.scorers.correctness import AnswerScorer


def reworded_share(plan: Plan, before: Results, after: Results) -> float:
    """The share of the cases on both sides that now have an answer which they never had before."""
    old, new = _answers(plan, before), _answers(plan, after)
    shared = old.keys() & new.keys()
    return sum(not new[name] <= old[name] for name in shared) / max(len(shared), 1)


def _answers(plan: Plan, results: Results) -> dict[str, set[int]]:
    readers, answers = [each.reader for each in plan.scorers if isinstance(each, AnswerScorer)], defaultdict(set)
    for trial in results.all_trials():
        output = msgspec.json.decode(trial.output) or {}
        answers[trial.case].add(hash(folded(" ".join(reader.answer(output) for reader in readers))))
    return answers
