"""People's labels on an evaluation's own outputs: how far the judge agrees, and the score without its bias."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from eco_eval.plan.labels import labellings, read_labels
from eco_eval.plan.plan import Plan
from eco_eval.results.results import CaseResult, Results
from eco_eval.results.scorecard import Agreement, Estimate
from eco_eval.scorers.labelling import Label, Labelling
from eco_eval.stats.agreement import PairedVerdicts
from eco_eval.stats.prediction_powered import corrected_mean

LEAST_OF_EACH = 3
"""Balanced accuracy needs this many good outputs, and this many bad ones."""
LEAST_CASES = 10
MOST_STALE = 0.1
"""The answers that stayed the same since they were labelled are no random sample, unless nearly all did."""


def measure_agreement(plan: Plan, results: Results) -> Agreement | None:
    """None without `judge.labels`. With several labelled metrics, the balanced accuracy is that of the worst."""
    if not (path := plan.ecosystem.judge.labels):
        return None
    labels = read_labels(plan.ecosystem.locate(path), plan.scorers)
    tallies = [_LabelledMetric(each, labels) for each in labellings(plan.scorers)]
    if not (tallies := [tally for tally in tallies if tally.labels]):
        columns = " or ".join(each.column for each in labellings(plan.scorers))
        return Agreement(0, None, notes=[f"{path} has no labels yet. Fill in its column {columns}."])
    for result in results:
        for tally in tallies:
            tally.add(result)
    accuracies = [tally.balanced_accuracy() for tally in tallies]
    return Agreement(
        labels=len({line for tally in tallies for line in tally.used}),
        balanced_accuracy=None if None in accuracies else min(each for each in accuracies if each is not None),
        corrected={tally.of.metric: tally.corrected() for tally in tallies if not tally.obstacle()},
        notes=[note for tally in tallies for note in tally.notes()],
    )


class _LabelledMetric:
    """One metric's scores and labels, gathered case by case."""

    def __init__(self, of: Labelling, labels: Sequence[Label]) -> None:
        self.of = of
        self.labels: dict[tuple[str, str], list[Label]] = {}
        for label in labels:
            if of.metric in label.values:
                subject = ("case", label.case) if label.case else ("question", " ".join(label.question.split()))
                self.labels.setdefault(subject, []).append(label)
        self.used: set[int] = set()
        """The lines of the labels that fit an output."""
        self._seen: set[tuple[str, str]] = set()
        self._labelled: list[tuple[float, float]] = []
        """People's and the judge's mean, for each labelled case."""
        self._outputs: list[tuple[float, float]] = []
        """The same for each labelled output, however many replicates or rows repeat it."""
        self._others: list[float] = []
        self._judged_shares: list[float] = []

    def add(self, result: CaseResult) -> None:
        metric, case = self.of.metric, result.case
        subjects = [("case", case.name), ("question", " ".join(self.of.fields.question(case).split()))]
        labels = [(subject, label) for subject in subjects for label in self.labels.get(subject, ())]
        scored = [attempt for attempt in result.attempts if attempt.scores[metric].value is not None]
        judged = [attempt for attempt in scored if self.of.is_judged(attempt.output, attempt.scores)]
        pairs = []
        for attempt in scored:
            fitting = [pair for pair in labels if self.of.fits(pair[1], attempt.output or {})]
            self._seen.update(subject for subject, _ in fitting)
            if attempt in judged and (fresh := [label for _, label in fitting if label.line not in self.used]):
                self.used.update(label.line for label in fresh)
                pairs.append((fmean(label.values[metric] for label in fresh), attempt.scores[metric].value or 0))
        self._judged_shares += [len(judged) / len(scored)] if scored else []
        self._outputs += pairs
        if pairs:
            self._labelled.append((fmean(people for people, _ in pairs), fmean(judge for _, judge in pairs)))
        elif judged:
            self._others.append(fmean(attempt.scores[metric].value or 0 for attempt in judged))

    def balanced_accuracy(self) -> float | None:
        if min(self._classes()) < LEAST_OF_EACH:
            return None
        people, judge = np.array(self._outputs).T
        return PairedVerdicts(people == 1, judge >= self.of.yes_from, judge).statistics()["balanced_accuracy"]

    def obstacle(self) -> str | None:
        """Why the score cannot be corrected."""
        if (stale := len(self.labels) - len(self._seen)) > MOST_STALE * len(self.labels):
            return f"{stale} of {len(self.labels)} labelled cases have other outputs now. Label a new sample"
        if len(self._labelled) < LEAST_CASES:
            return f"it needs {LEAST_CASES} labelled cases, and has {len(self._labelled)}"
        return None

    def corrected(self) -> Estimate:
        people, judge = np.array(self._labelled).T
        return Estimate(*corrected_mean(people, judge, np.array(self._others), fmean(self._judged_shares)))

    def notes(self) -> Iterator[str]:
        good, bad = self._classes()
        if min(good, bad) < LEAST_OF_EACH:
            yield (
                f"People passed {good} and failed {bad} of these outputs on {self.of.metric}; "
                f"balanced accuracy needs {LEAST_OF_EACH} of each."
            )
        if obstacle := self.obstacle():
            yield f"{self.of.metric} is not corrected: {obstacle}."

    def _classes(self) -> tuple[int, int]:
        good = sum(people == 1 for people, _ in self._outputs)
        return good, len(self._outputs) - good
