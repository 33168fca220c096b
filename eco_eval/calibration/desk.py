"""Offers an evaluation's outputs for labelling one at a time, and says what the labels show so far."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from eco_eval.errors import BadInput
from eco_eval.plan.labels import LabelStore, labellings
from eco_eval.plan.plan import Plan
from eco_eval.results.agreement import LabelledMetric, labelled_metrics
from eco_eval.results.archive import Archive
from eco_eval.results.judged_outputs import JudgedOutput, in_drawing_order
from eco_eval.results.results import Results, ScoredTrial
from eco_eval.results.scorecard import Estimate
from eco_eval.scorers.base import Sample
from eco_eval.scorers.labelling import Exhibit
from eco_eval.spec.validation import suggest
from eco_eval.store import Store
from eco_eval.store.digest import digest

DISPUTES_SHOWN = 10


class NothingToLabel(BadInput):
    """The ecosystem has no judged metric, or no current evaluation."""


class OutputGone(BadInput):
    """A label was sent for an output that the current evaluation does not have."""


class OutputToLabel(msgspec.Struct):
    """What a person is shown. The judge's verdict is not in it, so that it sways nobody."""

    metric: str
    key: str
    """Names the output when its label is saved."""
    case: str
    shown: Exhibit


class Dispute(msgspec.Struct):
    """An output on which people and the judge disagree."""

    key: str
    case: str
    people: bool
    question: str
    answer: str
    reason: str
    """The judge's."""


class LabellingProgress(msgspec.Struct):
    """The labels for one metric so far. The figures are weighted, so that they hold for all the outputs."""

    metric: str
    passed: int
    failed: int
    left: int
    balanced_accuracy: float | None
    interval: tuple[float, float] | None
    corrected: Estimate | None
    notes: list[str]
    disagreed: int
    disagreements: list[Dispute]
    """The newest ten."""
    last: str | None
    """The key of the output that was answered last."""


@dataclass
class LabellingDesk:
    """The current candidate's outputs, and the labels that they had when the desk was opened."""

    plan: Plan
    results: Results

    @classmethod
    def open(cls, plan: Plan, store: Store) -> "LabellingDesk":
        if not any(labellings(plan.scorers)):
            raise NothingToLabel(
                f"{plan.name} has no ragas, correctness or rubric metric, so there is nothing to label."
            )
        archive = Archive(store, plan.name)
        if (scorecard := archive.latest(plan)) is None:
            raise NothingToLabel(f"There is no evaluation of {plan.candidate.key}. Use `eco-eval run` first.")
        return cls(plan, Results(archive, scorecard))

    @cached_property
    def metrics(self) -> dict[str, LabelledMetric]:
        return {each.of.metric: each for each in labelled_metrics(self.plan, self.results)}

    def metric(self, name: str | None) -> LabelledMetric:
        """The metric with this name, or by default the first."""
        if name and name not in self.metrics:
            raise BadInput(f"{name!r} is not a metric that people can label. {suggest(name, self.metrics)}")
        return self.metrics[name or next(iter(self.metrics))]

    def next_output(self, name: str | None = None) -> OutputToLabel | None:
        """None when every output has been labelled or skipped."""
        metric = self.metric(name)
        if output := next((each for each in in_drawing_order(metric.outputs) if not metric.is_answered(each)), None):
            return OutputToLabel(metric.of.metric, output.key, output.case, self.read(metric, output)[0])
        return None

    def save(self, name: str | None, key: str, passes: bool | None) -> None:
        """None skips the output. A second label for an output replaces the first."""
        metric = self.metric(name)
        if not key or all(output.key != key for output in metric.outputs):
            raise OutputGone("That output is no longer in the current evaluation, so its label was not saved.")
        self.keep_strata()
        self._store.save(metric.of.metric, key, passes)

    def withdraw(self, name: str | None, key: str) -> None:
        """Remove a label, so that its output is offered again."""
        self._store.withdraw(self.metric(name).of.metric, key)

    def keep_strata(self) -> None:
        """Store how the sample was drawn. The weights depend on that, and a later judge would draw another way."""
        outputs = (output for metric in self.metrics.values() for output in metric.outputs if output.key)
        self._store.keep_strata({output.key: output.stratum for output in outputs})

    def progress(self, name: str | None = None) -> LabellingProgress:
        metric = self.metric(name)
        disputed = [each for each in metric.labelled if (each.people == 1) != (each.output.score >= metric.of.yes_from)]
        order = {key: place for place, key in enumerate(metric.saved)}
        disputed.sort(key=lambda each: -order.get(each.output.key, -1))
        current = {output.key for output in metric.outputs}
        intervals = metric.verdicts.intervals(np.arange(len(metric.labelled))) if metric.verdicts else {}
        return LabellingProgress(
            metric.of.metric,
            *metric.classes,
            left=sum(output.first and bool(output.key) and not metric.is_answered(output) for output in metric.outputs),
            balanced_accuracy=metric.balanced_accuracy(),
            interval=intervals.get("balanced_accuracy"),
            corrected=metric.corrected(),
            notes=list(metric.notes()),
            disagreed=len(disputed),
            disagreements=[self._dispute(metric, each.output, each.people == 1) for each in disputed[:DISPUTES_SHOWN]],
            last=next((key for key in reversed(metric.saved) if key in current), None),
        )

    def read(self, metric: LabelledMetric, output: JudgedOutput) -> tuple[Exhibit, ScoredTrial]:
        """The texts that the index has only as hashes."""
        result = self.results.find(output.case)
        assert result is not None
        shown = (
            (metric.of.exhibit(Sample(result.case, trial.output, None)), trial)
            for trial in result.attempts
            if trial.output is not None
        )
        return next(pair for pair in shown if digest([output.case, pair[0]]) == output.key)

    def _dispute(self, metric: LabelledMetric, output: JudgedOutput, people: bool) -> Dispute:
        shown, trial = self.read(metric, output)
        score = trial.scores[metric.of.metric]
        rejected = [claim for claim in (score.details or {}).get("claims", ()) if not claim["supported"]]
        reason = f"“{rejected[0]['text']}”: {rejected[0].get('reason', '')}" if rejected else score.reason
        return Dispute(output.key, output.case, people, shown.question, shown.answer, reason)

    @property
    def _store(self) -> LabelStore:
        return LabelStore(self.results.archive.store, self.plan.name)
