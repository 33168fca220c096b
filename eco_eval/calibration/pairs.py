"""Offers the pairs of a `preference` metric for labelling. Nothing that a person sees says which answer is whose."""

import random
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

import msgspec

from eco_eval.calibration.desk import NothingToLabel, OutputGone
from eco_eval.judges.base import TIE
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.opponent import OPPONENT, against_evaluation
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Estimate
from eco_eval.scorers.base import Sample
from eco_eval.scorers.preference import Preference
from eco_eval.stats.intervals import wilson
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key, Lock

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


class _Pair(NamedTuple):
    shown: PairToLabel
    is_candidate_first: bool
    judged: float


@dataclass
class PairDesk:
    """The current candidate's answers beside its opponent's. A label belongs to the two texts, in their order."""

    scorer: Preference
    results: Results

    @classmethod
    def open(cls, plan: Plan, store: Store, metric: str) -> "PairDesk":
        if metric not in plan.preferences:
            raise NothingToLabel(f"{metric!r} is not a preference metric of {plan.name}.")
        archive = Archive(store, plan.name)
        if not (scorecard := archive.latest(plan)) or not (
            opponent := archive.note(scorecard.evaluation, OPPONENT, str)
        ):
            raise NothingToLabel(
                f"{plan.candidate.key} has no pairs yet. Use `eco-eval run`, with a champion or a baseline."
            )
        scorer = against_evaluation(plan, archive, opponent).scorer_of[metric]
        assert isinstance(scorer, Preference)
        return cls(scorer, Results(archive, scorecard, 1))

    def next_pair(self) -> PairToLabel | None:
        saved = self._saved()
        return next((pair.shown for key, pair in self._pairs.items() if key not in saved), None)

    def save(self, key: str, choice: Choice | None) -> None:
        """None takes a label back."""
        if key not in self._pairs:
            raise OutputGone("That pair is no longer in the current evaluation, so its label was not saved.")
        archive = self.results.archive
        with archive.store.lock(Lock.LABELS(archive.ecosystem)):
            others = {own: said for own, said in self._saved().items() if own != key}
            archive.store.save(self._key, others | {key: choice} if choice else others)

    def progress(self) -> PairProgress:
        saved = {key: choice for key, choice in self._saved().items() if key in self._pairs}
        labelled = [(self._pairs[key], choice) for key, choice in saved.items() if choice != "skip"]
        people = [
            TIE if choice == "tie" else float((choice == "first") == pair.is_candidate_first)
            for pair, choice in labelled
        ]
        judge = [pair.judged for pair, _ in labelled]
        decided = [ours == theirs for ours, theirs in zip(people, judge, strict=True) if TIE not in (ours, theirs)]
        return PairProgress(
            self.scorer.id,
            labelled=len(labelled),
            left=len(self._pairs) - len(saved),
            people=Estimate(fmean(people), wilson(fmean(people), len(people))) if people else None,
            judge=fmean(judge) if judge else None,
            agreed=sum(decided),
            disagreed=len(decided) - sum(decided),
            last=next(reversed(saved), None),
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
    def _key(self) -> str:
        return Key.PAIR_LABELS(self.results.archive.ecosystem)

    def _saved(self) -> dict[str, Choice]:
        return self.results.archive.store.find(self._key, dict[str, Choice]) or {}
