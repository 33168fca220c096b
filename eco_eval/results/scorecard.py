"""The figures of one evaluation, as they are stored and as `--json` prints them."""

from datetime import datetime
from typing import Literal

import msgspec

from eco_eval.messages import Message
from eco_eval.plan.candidate import Candidate
from eco_eval.providers.session import Usage
from eco_eval.run.records import JudgeStanding, SmokeResult, StoredScores

Verdict = Literal["pass", "within_noise", "inconclusive", "fail", "unmeasured"]


class Note(Message):
    """Something to know about how the figures came about."""

    kind: Literal["pooled", "changed", "self_graded", "redacted", "reused_outputs", "other"]


class Estimate(msgspec.Struct):
    """A score with its 95% interval."""

    value: float
    interval: tuple[float, float]


class Agreement(msgspec.Struct):
    """The judge against people's labels for these outputs."""

    labels: int
    """How many labels matched an output."""
    balanced_accuracy: float | None
    corrected: dict[str, Estimate] = {}
    """Each labelled metric, with the judge's bias taken out."""
    notes: list[str] = []


class Slice(msgspec.Struct):
    median: float
    band: float
    cases: int
    mean: float | None = None
    threshold: float | None = None
    verdict: Verdict | None = None


class ClassScore(msgspec.Struct):
    """One expected label of a classifier. Counts, here and for fields, are those of an average replicate."""

    precision: float | None
    """None when it was never answered."""
    recall: float
    f1: float
    cases: float


class FieldScore(msgspec.Struct):
    """One path of an extractor's output."""

    precision: float | None
    recall: float | None
    right: float
    wrong: float
    missed: float
    invented: float


class Metric(msgspec.Struct):
    """One metric over all cases and replicates."""

    median: float | None
    band: float
    threshold: float | None = None
    verdict: Verdict | None = None
    """It is None when the metric has no threshold."""
    scored: int = 0
    """Outputs (cases × replicates) that have a score, a target error's zero included."""
    errors: int = 0
    """Outputs that the judge or scorer failed on."""
    not_applicable: int = 0
    cases: int = 0
    """Cases with at least one score."""
    interval: tuple[float, float] | None = None
    """The 95% interval that comes from having only this many cases."""
    mean: float | None = None
    worst: float | None = None
    """The worst single score."""
    replicates: list[float] = []
    lower_is_better: bool = False
    first_error: str | None = None
    slices: dict[str, dict[str, Slice]] = {}
    pass_k: dict[str, float] = {}
    """For a metric that only passes or fails: by k, the chance that k replicates of a case all pass."""
    classes: dict[str, ClassScore] = {}
    macro_f1: float | None = None
    confusion: dict[str, dict[str, float]] = {}
    """Cases by their expected label, and then by the answer. Empty cells are left out."""
    fields: dict[str, FieldScore] = {}
    longer_won: float | None = None
    """For a preference: of the pairs that the judge decided, the share that the longer answer won."""

    @property
    def cautious(self) -> float | None:
        """The worse of median and mean. The median alone would hide one bad replicate in three."""
        known = [value for value in (self.median, self.mean) if value is not None]
        return (max if self.lower_is_better else min)(known, default=None)

    @property
    def error_rate(self) -> float:
        return self.errors / (self.errors + self.scored or 1)


class Scorecard(msgspec.Struct):
    """The figures of one evaluation. They are written once, and the verdicts are redone with the current thresholds."""

    ecosystem: str
    candidate: str
    evaluation: str
    created: datetime
    cases: int
    replicates: int
    preview: bool
    metrics: dict[str, Metric]
    resources: dict[str, Metric]
    """Latency and cost, and for an agent its steps, tool errors and repeated calls."""
    target_errors: int
    target_error_rate: float
    """The share of calls that failed over all the runs, or in the latest run if that is higher."""
    first_target_error: str | None
    wrong_builds: int
    always_pass: float
    """The share of cases that pass on every replicate (pass^R)."""
    flaky: list[str]
    miss_rate: dict[str, float]
    usage: dict[str, Usage]
    smoke: SmokeResult | None
    judge: JudgeStanding | None
    evaluated: Candidate = msgspec.field(name="lineage")
    """The candidate itself. `candidate` is its key, as in every other record."""
    runs: list[str]
    scores: list[StoredScores]
    notes: list[Note]
    agreement: Agreement | None = None
    example_misses: list[str] = []
    causes: dict[str, int] = {}
    """How many cases were missed for each cause, the commonest first."""
    case_causes: dict[str, str] = {}
    newest: dict[str, Metric] = {}
    """The metrics, latency and cost of the newest run alone, where earlier runs are counted too."""
    stopped_early: str | None = None
    """Why an `auto` run gave up before it had tried every case. Its scores are then those of a sample."""
    interpreter: str | None = None
    """The Python that ran the ecosystem's own functions."""
    commit: str | None = None
    calls_saved: int = 0
    """How many fewer calls of the target `auto` made than three replicates of every case would have."""
    newest_replicates: int | None = None
    sliced_by: list[str] = []
    """The labels that the metrics were broken down by."""
    marks: dict[str, float] | None = None
    """The thresholds that decided which cases missed."""
    called_at: datetime | None = None
    """When the target was last called, if the outputs are those of an earlier evaluation."""

    @property
    def measured_at(self) -> datetime:
        return self.called_at or self.created

    @property
    def reused_outputs(self) -> bool:
        """Whether some replicates are only copies of another's recorded output."""
        return any(note.kind == "reused_outputs" for note in self.notes)

    def measures_same_system(self, other: "Scorecard") -> bool:
        return self.evaluated.system == other.evaluated.system

    @property
    def judge_revision(self) -> str | None:
        return self.judge.revision if self.judge else None
