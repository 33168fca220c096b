"""Offers an evaluation's outputs for labelling, one at a time or in a file, and says what the labels show so far."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import msgspec
import numpy as np

from eco_eval.errors import BadInput, Conflict
from eco_eval.golden.columns import write_column
from eco_eval.messages import Message
from eco_eval.plan.labels import LabelStore, SavedLabel, labellings
from eco_eval.plan.plan import Plan
from eco_eval.results.agreement import JudgedOutput, LabelledMetric, in_drawing_order, labelled_metrics
from eco_eval.results.archive import Archive
from eco_eval.results.results import Results, ScoredTrial
from eco_eval.results.scorecard import Estimate, Scorecard
from eco_eval.scorers.base import Sample
from eco_eval.scorers.labelling import Exhibit
from eco_eval.spec.validation import suggest
from eco_eval.store import Store
from eco_eval.store.digest import digest

DISPUTES_SHOWN = 10
Row = dict[str, Any]


class NothingToLabel(Conflict):
    """The ecosystem has no judged metric, or no current evaluation."""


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
    said: dict[str, bool]
    """Each person's label, by name. Those in a file of labels are not listed."""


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
    """The key of the output that this labeller answered last."""
    labellers: dict[str, int]
    """How many labels each person has given, on this evaluation's outputs and on earlier ones."""
    waiting: int
    """The labelled outputs that count only once those before them in the order are labelled."""


def evaluations_to_label(plan: Plan, archive: Archive, or_earlier: bool) -> Iterator[Scorecard]:
    """The current candidate's evaluation. `or_earlier` adds those with the same metrics, the newest first."""
    yield from filter(None, [archive.latest(plan)])
    for run in archive.full_evaluations() if or_earlier else ():
        if run.candidate.parts["metrics"] == plan.candidate.parts["metrics"]:
            yield archive.scorecard(run.id)


@dataclass
class LabelQueue:
    """An evaluation's outputs, with the labels that they had when it was opened. `by` is a labeller's name."""

    plan: Plan
    results: Results

    @classmethod
    def open(cls, plan: Plan, store: Store, *, or_earlier: bool = False) -> "LabelQueue":
        if not any(labellings(plan.scorers)):
            raise NothingToLabel(
                f"{plan.name} has no ragas, correctness or rubric metric, so there is nothing to label."
            )
        archive = Archive(store, plan.name)
        if (scorecard := next(evaluations_to_label(plan, archive, or_earlier), None)) is None:
            raise NothingToLabel(Message("", f"There is no evaluation of {plan.candidate.key}.", "run"))
        return cls(plan, Results(archive, scorecard))

    @cached_property
    def metrics(self) -> dict[str, LabelledMetric]:
        return {each.of.metric: each for each in labelled_metrics(self.plan, self.results)}

    def metric(self, name: str | None) -> LabelledMetric:
        """The metric with this name, or by default the first."""
        if name and name not in self.metrics:
            raise BadInput(f"{name!r} is not a metric that people can label. {suggest(name, self.metrics)}")
        return self.metrics[name or next(iter(self.metrics))]

    def next_output(self, name: str | None = None, by: str = "") -> OutputToLabel | None:
        """None when every output has been labelled or skipped. People who label at once get different ones."""
        metric = self.metric(name)
        waiting = {each.key: each for each in metric.waiting_for(by)}
        if key := self._store.take(metric.of.metric, list(waiting), by):
            return OutputToLabel(metric.of.metric, key, waiting[key].case, self.read(metric, waiting[key])[0])
        return None

    def save(self, name: str | None, key: str, passes: bool | None, by: str = "") -> None:
        """None skips the output. A person's second label for an output replaces their first."""
        metric = self.metric(name)
        if not key or all(output.key != key for output in metric.outputs):
            raise Conflict("That output is no longer in the current evaluation, so its label was not saved.")
        self.keep_strata()
        self._store.save(SavedLabel(metric.of.metric, key, passes, by))

    def withdraw(self, name: str | None, key: str, by: str = "") -> None:
        """Remove a label, so that its output is offered again."""
        self._store.withdraw(self.metric(name).of.metric, key, by)

    def keep_strata(self) -> None:
        """Store how the sample was drawn. The weights depend on that, and a later judge would draw another way."""
        outputs = (output for metric in self.metrics.values() for output in metric.outputs if output.key)
        self._store.keep_strata({output.key: output.stratum for output in outputs})

    def progress(self, name: str | None = None, by: str = "") -> LabellingProgress:
        metric = self.metric(name)
        disputed = [each for each in metric.labelled if (each.people == 1) != (each.output.score >= metric.of.yes_from)]
        order = {label.key: place for place, label in enumerate(metric.saved)}
        disputed.sort(key=lambda each: -order.get(each.output.key, -1))
        current = {output.key for output in metric.outputs}
        intervals = metric.verdicts.intervals(np.arange(len(metric.labelled))) if metric.verdicts else {}
        return LabellingProgress(
            metric.of.metric,
            *metric.classes,
            left=len(metric.waiting_for(by)),
            balanced_accuracy=metric.balanced_accuracy(),
            interval=intervals.get("balanced_accuracy"),
            corrected=metric.corrected(),
            notes=list(metric.notes()),
            disagreed=len(disputed),
            disagreements=[self._dispute(metric, each.output, each.people == 1) for each in disputed[:DISPUTES_SHOWN]],
            last=next((each.key for each in reversed(metric.saved) if each.key in current and each.by == by), None),
            labellers=Counter(who for said in metric.said.values() for who in said),
            waiting=len((metric.said.keys() & current) - {each.output.key for each in metric.labelled}),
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
        return Dispute(
            output.key, output.case, people, shown.question, shown.answer, reason, metric.said.get(output.key, {})
        )

    @property
    def _store(self) -> LabelStore:
        return LabelStore(self.results.archive.store, self.plan.name)


def draw_sample(queue: LabelQueue, count: int) -> tuple[list[Row], list[str]]:
    """One output each of `count` cases, and the columns to fill in. A larger sample extends a smaller one."""
    fields = queue.metric(None).of.fields
    metrics = [each for each in queue.metrics.values() if each.of.fields.answer_path == fields.answer_path]
    drawn = in_drawing_order(output for metric in metrics for output in metric.outputs)[:count]
    keys = [{output.case: output.key for output in metric.outputs if output.first} for metric in metrics]
    rows = []
    for result in filter(None, (queue.results.find(output.case) for output in drawn)):
        sample = Sample(result.case, result.attempts[0].output or {}, None)
        row: Row = {
            "case": result.case.name,
            "question": fields.question(result.case),
            "answer": fields.answer(sample.output),
            "contexts": [passage.text for passage in fields.contexts(sample.output)],
        }
        for metric in metrics:
            shown = metric.of.exhibit(sample)
            row |= {"reference": " OR ".join(shown.references)} if shown.references else {}
            row |= {"transcript": shown.answer} if shown.answer != row["answer"] else {}
        # The labels that were given in the dashboard are filled in already.
        said = {
            metric.of.column: metric.said.get(own.get(result.case.name, ""), {})
            for metric, own in zip(metrics, keys, strict=True)
        }
        row |= {column: _agreed(list(by_name.values())) for column, by_name in said.items()}
        names = ", ".join(sorted({name for by_name in said.values() for name in by_name if name}))
        rows.append(row | {"labelled_by": names} if names else row)
    return rows, [metric.of.column for metric in metrics]


def _agreed(labels: list[bool]) -> bool | float | None:
    """The share of yeses, where people disagree."""
    return fmean(labels) if len(set(labels)) > 1 else next(iter(labels), None)


def as_file(rows: Sequence[Row], table: bool) -> bytes:
    """CSV in which no cell is a formula, or JSON Lines."""
    if not table:
        return msgspec.json.Encoder().encode_lines(rows)
    text = io.StringIO()
    columns = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    # Without the mark, Excel does not read it as UTF-8.
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2f}"
    return write_column([value], [None], "list" if isinstance(value, list) else "string", False)[0] if value else ""
