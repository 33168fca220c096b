"""Measures how far the judge agrees with people's labels on an evaluation, and corrects its score for the bias.

Samples for labelling are drawn and weighted from a small index of the evaluation's outputs.
"""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np

from eco_eval.plan.labels import LabelStore, SavedLabel, labellings, read_labels
from eco_eval.plan.plan import Plan
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Agreement, Estimate
from eco_eval.scorers.base import Sample
from eco_eval.scorers.labelling import Label, Labelling, text_hash
from eco_eval.spec.models import Lesson
from eco_eval.stats.agreement import PairedVerdicts, Stratum, corrected_mean
from eco_eval.store.digest import digest

PASSED = ""
"""The stratum of the outputs that the judge passed on every metric."""
LEAST_OF_EACH = 3
"""Balanced accuracy needs this many good outputs, and this many bad ones."""
LEAST_CASES = 10
MOST_SKIPPED = 0.25
"""People skip the hard outputs, so beyond this share the rest would flatter the judge."""
MOST_STALE = 0.1
"""The share of labelled answers that may have changed since. Beyond it, the rest are not a random sample."""


class JudgedOutput(msgspec.Struct, array_like=True, gc=False):
    """One trial's score on one metric. Its texts are hashes."""

    case: str
    score: float
    first: bool
    """Only a case's first trial is offered for labelling, so that the labelled outputs are independent."""
    key: str = ""
    """Identifies all that a person is shown. It is empty when the score was given by rule, without the judge."""
    question: str = ""
    answer: str = ""
    contexts: str = ""
    stratum: str = PASSED
    """The metric on which the judge failed it, or the rarest one of several."""
    lot: str = ""
    """Its place in the random order."""


def judged_outputs(results: Results, wanted: Sequence[Labelling]) -> dict[str, list[JudgedOutput]]:
    """Each metric's outputs. An output stays in the stratum where it was first drawn, even if the judge changes."""
    archive, scorecard = results.archive, results.scorecard
    name = f"judged/{digest([scorecard.created, scorecard.scores, [each.metric for each in wanted]])}"
    if (index := archive.note(scorecard.evaluation, name, dict[str, list[JudgedOutput]])) is None:
        archive.save_note(scorecard.evaluation, name, index := _index(results, wanted))
    strata = LabelStore(archive.store, archive.ecosystem).strata()
    for outputs in index.values() if strata else ():
        for output in outputs:
            output.stratum = strata.get(output.key, output.stratum)
    return index


def by_stratum(outputs: Iterable[JudgedOutput]) -> dict[str, list[JudgedOutput]]:
    """The outputs that can be offered, each stratum in a random order that depends on the cases' names alone."""
    offered = {output.case: output for output in outputs if output.first and output.key}
    strata: dict[str, list[JudgedOutput]] = {}
    for output in sorted(offered.values(), key=lambda output: output.lot):
        strata.setdefault(output.stratum, []).append(output)
    return strata


def in_drawing_order(outputs: Iterable[JudgedOutput]) -> list[JudgedOutput]:
    """The order to label in. Each stratum comes up about equally often, and the order hides the judge's verdict."""
    strata = by_stratum(outputs)
    lots, total = [], sum(map(len, strata.values()))
    for name, members in strata.items():
        rate, chance = max(1 / len(strata), min(len(members) / total, 0.5)), random.Random(name + members[0].case)
        lots += [((rank + 2 * chance.random()) / rate, rank, name) for rank in range(len(members))]
    queues = {name: iter(members) for name, members in strata.items()}
    return [next(queues[name]) for _, _, name in sorted(lots)]


def _index(results: Results, wanted: Sequence[Labelling]) -> dict[str, list[JudgedOutput]]:
    index: dict[str, list[JudgedOutput]] = {each.metric: [] for each in wanted}
    failures: list[tuple[list[str], list[JudgedOutput]]] = []
    for result in results:
        for number, attempt in enumerate(result.attempts):
            failed, judged = [], []
            for each in wanted:
                if (score := attempt.scores[each.metric].value) is None or not each.covers(result.case):
                    continue
                index[each.metric].append(output := JudgedOutput(result.case.name, score, first=number == 0))
                if attempt.output is not None and each.is_judged(attempt.output, attempt.scores):
                    _identify(output, each, Sample(result.case, attempt.output, None))
                    judged.append(output)
                    failed += [each.metric] if score < each.yes_from else []
            failures += [(failed, judged)] if failed else []
    counts = Counter(metric for failed, _ in failures for metric in failed)
    for failed, judged in failures:
        for output in judged:
            output.stratum = min(failed, key=counts.__getitem__)
    return index


def _identify(output: JudgedOutput, labelling: Labelling, sample: Sample) -> None:
    fields = labelling.fields
    output.key, output.lot = digest([output.case, labelling.exhibit(sample)]), digest(output.case)
    output.question, output.answer = text_hash(fields.question(sample.case)), text_hash(fields.answer(sample.output))
    output.contexts = text_hash(*(passage.text for passage in fields.contexts(sample.output)))


class LabelledOutput(NamedTuple):
    output: JudgedOutput
    people: float
    weight: float
    """How many outputs it stands for, since those that the judge failed are drawn more often."""


class LabelledMetric:
    """One metric's outputs, with the labels from the file and those that were saved one at a time."""

    def __init__(
        self,
        of: Labelling,
        outputs: list[JudgedOutput],
        from_file: Sequence[Label],
        saved: Sequence[SavedLabel],
        lesson: Lesson | None,
    ) -> None:
        self.of, self.outputs, self._lesson = of, outputs, lesson
        self.saved = [label for label in saved if label.metric == of.metric]
        self._answered = {label.key for label in self.saved}
        self.said: dict[str, dict[str, bool]] = {}
        """By the output's key, and by who said it. Where people disagree, their mean counts."""
        for label in self.saved:
            if label.said is not None:
                self.said.setdefault(label.key, {})[label.by] = bool(label.said)
        self._judged = [output for output in outputs if output.key]
        self._values: dict[str, float] = {}
        self._in_file = self._stale = 0
        self._match([label for label in from_file if of.metric in label.values])
        for members in by_stratum(outputs).values() if self.saved else ():
            drawn = members[
                : _sample_size([each.key in self._values or each.key in self._answered for each in members])
            ]
            self._values |= {each.key: fmean(said.values()) for each in drawn if (said := self.said.get(each.key))}

    @property
    def has_labels(self) -> bool:
        return bool(self._in_file or self.said)

    def waiting_for(self, by: str) -> list[JudgedOutput]:
        """In the order to label in, the outputs that nobody has labelled, and that this person has not skipped."""
        done = {*self._values, *self.said, *(label.key for label in self.saved if label.by == by)}
        return [output for output in in_drawing_order(self.outputs) if output.key not in done]

    @cached_property
    def labelled(self) -> list[LabelledOutput]:
        """Each labelled output once, however many replicates or rows repeat it."""
        found = {output.key: output for output in reversed(self._judged) if output.key in self._values}.values()
        sizes, drawn = (Counter(output.stratum for output in outputs) for outputs in (self._judged, found))
        return [
            LabelledOutput(each, self._values[each.key], sizes[each.stratum] / drawn[each.stratum]) for each in found
        ]

    @cached_property
    def verdicts(self) -> PairedVerdicts | None:
        """People's verdicts beside the judge's. It is None with too few labels of each kind, or too many skips."""
        if min(self.classes) < LEAST_OF_EACH or self._too_many_skips():
            return None
        people, judge, weights = np.array([(each.people, each.output.score, each.weight) for each in self.labelled]).T
        return PairedVerdicts(people == 1, judge >= self.of.yes_from, judge, weights)

    @property
    def classes(self) -> tuple[int, int]:
        """How many outputs people passed, and how many they failed."""
        good = sum(each.people == 1 for each in self.labelled)
        return good, len(self.labelled) - good

    def balanced_accuracy(self) -> float | None:
        if self.verdicts is None:
            return None
        measured = self.verdicts.statistics()["balanced_accuracy"]
        if self._lesson and not self._values.keys().isdisjoint(self._lesson.learned_from.split()):
            return min(measured, self._lesson.accuracy)
        return measured

    def corrected(self) -> Estimate | None:
        """The mean that people would give all the outputs."""
        if self._obstacle():
            return None
        strata = []
        for name, size in Counter(output.stratum for output in self._judged).items():
            own = [each for each in self.labelled if each.output.stratum == name]
            rest = {
                each.key: each.score for each in self._judged if each.stratum == name and each.key not in self._values
            }
            columns = [each.people for each in own], [each.output.score for each in own], list(rest.values())
            strata.append(Stratum(np.array(columns[0]), np.array(columns[1]), np.array(columns[2]), size))
        cases = len({output.case for output in self.outputs})
        return Estimate(*corrected_mean(strata, len(self.outputs) - len(self._judged), cases))

    def notes(self) -> Iterator[str]:
        good, bad = self.classes
        if min(good, bad) < LEAST_OF_EACH:
            yield (
                f"People passed {good} and failed {bad} of these outputs on {self.of.metric}; "
                f"balanced accuracy needs {LEAST_OF_EACH} of each."
            )
        if obstacle := self._obstacle():
            yield f"{self.of.metric} is not corrected: {obstacle}."

    def _too_many_skips(self) -> str | None:
        skipped = len({each.key for each in self._judged} & self._answered - self.said.keys() - self._values.keys())
        if skipped > MOST_SKIPPED * (shown := skipped + len(self.labelled)):
            return f"{skipped} of {shown} outputs were skipped, so the rest are no fair sample. Label more of them"
        return None

    def _obstacle(self) -> str | None:
        if skips := self._too_many_skips():
            return skips
        if self._stale > MOST_STALE * self._in_file:
            return f"{self._stale} of {self._in_file} labelled cases have other outputs now. Label a new sample"
        if (cases := len({each.output.case for each in self.labelled})) < LEAST_CASES:
            return f"it needs {LEAST_CASES} labelled cases, and has {cases}"
        return None

    def _match(self, labels: Sequence[Label]) -> None:
        """A label belongs to one answer, given with those contexts, to its case or else to its question."""
        by_subject: dict[str, list[tuple[str, str | None, float]]] = {}
        for label in labels:
            contexts = None if label.contexts is None else text_hash(*label.contexts)
            entry = text_hash(label.answer), contexts, label.values[self.of.metric]
            by_subject.setdefault(label.case or text_hash(label.question), []).append(entry)
        seen: set[str] = set()
        for output in self._judged if labels else ():
            fitting = [
                (subject, value)
                for subject in (output.case, output.question)
                for answer, contexts, value in by_subject.get(subject, ())
                if answer == output.answer and contexts in (None, output.contexts)
            ]
            if fitting:
                self._values[output.key] = fmean(value for _, value in fitting)
                seen.update(subject for subject, _ in fitting)
        self._in_file, self._stale = len(by_subject), len(by_subject) - len(seen)


def labelled_metrics(plan: Plan, results: Results) -> list[LabelledMetric]:
    """Every metric that people can label, whether or not they have."""
    judge, wanted = plan.ecosystem.judge, list(labellings(plan.scorers))
    from_file = read_labels(plan.ecosystem.locate(judge.labels), plan.scorers) if judge.labels else []
    saved, outputs = LabelStore(results.archive.store, plan.name).labels(), judged_outputs(results, wanted)
    return [LabelledMetric(of, outputs[of.metric], from_file, saved, judge.learned.get(of.metric)) for of in wanted]


def measure_agreement(plan: Plan, results: Results) -> Agreement | None:
    """The judge against the labels, or None without labels. With several metrics, the worst accuracy is given."""
    if not (metrics := [each for each in labelled_metrics(plan, results) if each.has_labels]):
        path, columns = plan.ecosystem.judge.labels, " or ".join(each.column for each in labellings(plan.scorers))
        return Agreement(0, None, notes=[f"{path} has no labels yet. Fill in its column {columns}."]) if path else None
    accuracies = [each.balanced_accuracy() for each in metrics]
    return Agreement(
        labels=len({(each.output.case, each.output.answer) for metric in metrics for each in metric.labelled}),
        balanced_accuracy=None if None in accuracies else min(each for each in accuracies if each is not None),
        corrected={each.of.metric: estimate for each in metrics if (estimate := each.corrected())},
        notes=[note for each in metrics for note in each.notes()],
    )


def _sample_size(answered: list[bool]) -> int:
    """How far down a stratum's order people have come.

    After a change to the system, the labels further down are those of the outputs that stayed the same, which are no
    random sample. They count again once the outputs before them are labelled.
    """
    totals = enumerate(accumulate(answered), 1)
    return max((size for size, done in totals if done >= (1 - MOST_STALE) * size), default=0)
