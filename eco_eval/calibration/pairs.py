"""Offers the pairs of a `preference` metric for labelling. Nothing that a person sees says which answer is whose."""

import random
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

import msgspec

from eco_eval.calibration.labelling import NothingToLabel, evaluations_to_label
from eco_eval.errors import Conflict
from eco_eval.judges.base import TIE
from eco_eval.messages import Message
from eco_eval.plan.labels import LabelStore, SavedLabel
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.opponent import OPPONENT, against_evaluation
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Estimate
from eco_eval.scorers.base import Sample
from eco_eval.scorers.rubric import Preference
from eco_eval.stats.noise import wilson
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key

Choice = Literal["first", "second", "tie", "skip"]
MOST_CASES = 1000
"""Pairs are drawn from a random sample of the cases, of at most this size."""


class PairToLabel(msgspec.Struct):
    """Two answers to one case. The candidate's comes first in half of the pairs."""

    metric: str
    key: str
    """Names the pair when its label is saved."""
    question: str
    criteria: str
    references: list[str]
    first: str
    second: str


class PairProgress(msgspec.Struct):
    """What the labels show so far, on the pairs whose answers differ."""

    metric: str
    labelled: int
    left: int
    people: Estimate | None
    """The candidate's score by the labels. Above 0.5, people prefer it."""
    judge: float | None
    """The judge's score on the same pairs."""
    agreed: int
    disagreed: int
    """Pairs on which people and the judge each chose an answer, and not the same one."""
    last: str | None
    labellers: dict[str, int]


class _Pair(NamedTuple):
    shown: PairToLabel
    is_candidate_first: bool
    judged: float


@dataclass
class PairQueue:
    """The current candidate's answers beside its opponent's. A label belongs to the two texts, in their order."""

    scorer: Preference
    results: Results

    @classmethod
    def open(cls, plan: Plan, store: Store, metric: str) -> "PairQueue":
        if metric not in plan.preferences:
            raise NothingToLabel(f"{metric!r} is not a preference metric of {plan.name}.")
        archive = Archive(store, plan.name)
        scorecard = next(evaluations_to_label(plan, archive, or_earlier=True), None)
        if not (scorecard and (opponent := archive.note(scorecard.evaluation, OPPONENT, str))):
            problem = f"{plan.candidate.key} has no pairs yet. They come from a run beside a champion or a baseline."
            raise NothingToLabel(Message("", problem, "run"))
        scorer = against_evaluation(plan, archive, opponent).scorer_of[metric]
        assert isinstance(scorer, Preference)
        return cls(scorer, Results(archive, scorecard, 1))

    def next_pair(self, by: str = "") -> PairToLabel | None:
        answered = {label.key for label in self._store.labels()}
        key = self._store.take(self.scorer.id, [key for key in self._pairs if key not in answered], by)
        return self._pairs[key].shown if key else None

    def save(self, key: str, choice: Choice | None, by: str = "") -> None:
        """None takes a label back."""
        if key not in self._pairs:
            raise Conflict("That pair is no longer in the current evaluation, so its label was not saved.")
        # The key covers the criteria, so the label names no metric, and outlives a change of the metric's id.
        if choice:
            self._store.save(SavedLabel("", key, choice, by))
        else:
            self._store.withdraw("", key, by)

    def progress(self, by: str = "") -> PairProgress:
        everything = self._store.labels()
        saved = [label for label in everything if label.key in self._pairs]
        labelled: dict[str, list[float]] = {}
        for label in (label for label in saved if label.said != "skip"):
            is_ours = (label.said == "first") == self._pairs[label.key].is_candidate_first
            labelled.setdefault(label.key, []).append(TIE if label.said == "tie" else float(is_ours))
        people, judge = list(map(fmean, labelled.values())), [self._pairs[key].judged for key in labelled]
        decided = [
            (ours > TIE) == (theirs > TIE)
            for ours, theirs in zip(people, judge, strict=True)
            if TIE not in (ours, theirs)
        ]
        return PairProgress(
            self.scorer.id,
            labelled=len(labelled),
            left=len(self._pairs.keys() - {label.key for label in saved}),
            people=Estimate(fmean(people), wilson(fmean(people), len(people))) if people else None,
            judge=fmean(judge) if judge else None,
            agreed=sum(decided),
            disagreed=len(decided) - sum(decided),
            last=next((label.key for label in reversed(saved) if label.by == by), None),
            labellers=Counter(label.by for label in everything if label.said != "skip"),
        )

    @cached_property
    def _pairs(self) -> dict[str, _Pair]:
        cases, pairs = self.results.cases, {}
        for result in self.results.of(random.Random(0).sample(cases, min(len(cases), MOST_CASES))):
            trial = result.attempts[0]
            if trial.output is None or (judged := trial.scores[self.scorer.id].value) is None:
                continue
            ours, theirs = self.scorer.pair(Sample(result.case, trial.output))
            if theirs is not None and theirs.strip() != ours.answer.strip():
                # The order goes by the texts alone, so it stays the same when the candidate becomes the baseline.
                first, second = sorted((ours.answer, theirs), key=lambda text: digest([result.case.name, text]))
                key = digest([result.case.name, ours.question, ours.criteria, first, second])
                shown = PairToLabel(self.scorer.id, key, ours.question, ours.criteria, ours.references, first, second)
                pairs[key] = _Pair(shown, first == ours.answer, judged)
        return pairs

    @property
    def _store(self) -> LabelStore:
        return LabelStore(self.results.archive.store, self.results.archive.ecosystem, Key.PAIR_LABELS)
