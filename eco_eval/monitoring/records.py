"""What monitoring stores and returns. These are the fields of the JSON output and of the store's files."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, Literal

import msgspec

from eco_eval.golden.case import Case

Status = Literal["ok", "drift", "insufficient_data"]
MonitorStatus = Literal["ok", "drift", "insufficient_data", "too_few", "not_applicable"]
"""`too_few` is a sparse field or a thin language in a window that is otherwise large enough: it fails no run."""
DayStatus = Literal["ok", "drift", "insufficient_data", "unchecked"]
ProductionStatus = Literal["ok", "drift", "insufficient_data", "unchecked", "recovered"]
"""`recovered` means that the latest day is fine, but an earlier one was not and nobody has acknowledged that."""
OnlineStatus = Literal["ok", "degraded", "insufficient_data"]
ProposalStatus = Literal["pending", "accepted", "dismissed"]
POOLED = "other"
"""The language of a result that pools the thin ones."""


class Bin(msgspec.Struct):
    """The share of each side from `low` up to `high`. An open end is None."""

    low: float | None
    high: float | None
    reference: float
    current: float
    psi: float

    @property
    def label(self) -> str:
        if self.low is None or self.high is None:
            return f"< {self.high:.3g}" if self.high is not None else f"≥ {self.low:.3g}"
        return " to ".join(dict.fromkeys([f"{self.low:.3g}", f"{self.high:.3g}"]))


class MonitorResult(msgspec.Struct):
    """One monitor, for one language or (None) for all."""

    monitor: str
    language: str | None = None
    statistic: float | None = None
    """The centroids' distance, the PSI, or the window's rate, mean or count. None when it was not measured."""
    p_value: float | None = None
    tripped: bool = False
    status: MonitorStatus = "ok"
    adjusted_p_value: float | None = None
    """Allows for every other test of the run."""
    effect: float | None = None
    """The size of the change, which must reach `min_effect`."""
    reference_value: float | None = None
    """The mean score or the rate."""
    current_value: float | None = None
    reference_rows: int = 0
    current_rows: int = 0
    detail: str = ""
    """What moved, or why nothing was measured."""
    bins: list[Bin] = []
    vanished: str | None = None
    """The field that this monitor needs, if the records no longer have it."""

    @property
    def label(self) -> str:
        return f"{self.monitor} ({self.language})" if self.language else self.monitor

    @property
    def failed(self) -> bool:
        return self.status in ("drift", "insufficient_data")

    def __str__(self) -> str:
        return f"{self.label}: {self.detail}"


class Example(msgspec.Struct):
    """A masked query that is shown to illustrate a gap."""

    query: str
    retrieval_score: float | None


class Gap(msgspec.Struct):
    """A cluster of queries that grew."""

    terms: list[str]
    reference_share: float
    current_share: float
    queries: int
    """About how many of the window's."""
    retrieval_score: float | None
    """The mean over its queries in the window."""
    usual_retrieval_score: float | None
    """The mean over the whole reference."""
    examples: list[Example]

    @property
    def label(self) -> str:
        return ", ".join(self.terms) or self.examples[0].query[:40]


class Span(msgspec.Struct):
    """The days and the number of records on one side of a drift comparison."""

    first: date | None = None
    last: date | None = None
    rows: int = 0
    repeated: int = 0
    """Further copies of a record, which were counted once."""
    unreadable: int = 0
    """Records of these days that could not be read."""
    faults: list[str] = []
    """The first few of the unreadable, each as `file:line: problem`."""

    def __str__(self) -> str:
        days = " to ".join(str(day) for day in dict.fromkeys([self.first, self.last]) if day)
        records = "1 record" if self.rows == 1 else f"{self.rows:,} records"
        return f"{records} ({days})" if days else records


class ReleaseFigures(msgspec.Struct):
    """How one release did in a window. A figure is None where its records lack the field."""

    release: str
    records: int
    error_rate: float | None
    latency: float | None
    cost: float | None
    thumbs_down_rate: float | None
    refusal_rate: float | None
    retrieval_score: float | None


class DayState(msgspec.Struct):
    """What the drift check and online evaluation together say of one day."""

    day: date
    status: DayStatus
    headline: str
    acknowledged: bool = False


class ProductionState(msgspec.Struct):
    """Whether production is known to be well. Only `ok` is green: every day up to yesterday was checked and passed."""

    status: ProductionStatus
    since: date | None
    label: str
    """A few words, for a list of ecosystems."""
    headline: str
    reasons: list[str]
    """Whatever else went wrong or is missing."""
    days: list[DayState]
    """The latest days, oldest first and without gaps."""
    has_refusals: bool = False
    """Whether the trace receiver refused spans, and nobody has acknowledged that."""


class DriftReport(msgspec.Struct):
    """One window against the reference. `ecosystem` and `day` are None when two files were compared."""

    status: Status
    monitors: list[MonitorResult]
    checked: datetime
    reference: Span
    window: Span
    reasons: list[str] = []
    """Why the status is not ok."""
    gaps: list[Gap] = []
    """The likeliest gap in the content first."""
    notes: list[str] = []
    embedder: str | None = None
    ecosystem: str | None = None
    day: date | None = None
    releases: list[ReleaseFigures] = []
    reference_id: str = ""
    logged: int | None = None
    """How many readable lines the day had. When more arrive, the day is checked again."""
    caught_up: list[DayState] = []
    """When no day was named: each day that the command checked. The report is that of the worst."""
    production: ProductionState | None = None
    """When no day was named: the state that the command left."""

    @property
    def exit_code(self) -> int:
        if self.production and self.production.status == "drift":
            return 1
        return {"ok": 0, "drift": 1, "insufficient_data": 3}[self.status]

    @property
    def headline(self) -> str:
        tripped = ", ".join(result.label for result in self.monitors if result.tripped)
        verdict = {"ok": "No drift", "drift": f"Drift in {tripped}", "insufficient_data": "Could not measure"}
        return verdict[self.status] + (f" on {self.day}." if self.day else ".")


class Trend(msgspec.Struct):
    """One metric over a day's random sample."""

    mean: float | None
    interval: tuple[float, float] | None
    scored: int
    errors: int
    variance: float = 0
    """Of the single scores."""
    missing: int = 0
    """The sampled answers that could not be scored, since a field that the metric reads was not logged."""


class Shortfall(msgspec.Struct):
    """A metric that is really below its threshold, or really worse in a new release than in the one before."""

    metric: str
    mean: float
    expected: float
    """The threshold, or the earlier release's mean."""
    p_value: float
    detail: str
    release: str | None = None
    earlier_release: str | None = None
    rollback: str | None = None
    """The command that puts the earlier release back."""

    def __str__(self) -> str:
        return self.detail


def in_words(shortfalls: Sequence[Shortfall]) -> list[str]:
    """A sentence for each, and then how to roll back."""
    commands = dict.fromkeys(each.rollback for each in shortfalls if each.rollback)
    return [*(each.detail for each in shortfalls), *(f"To put the earlier release back: {each}" for each in commands)]


class ReleaseScores(msgspec.Struct):
    """One release's part of a day's random sample."""

    first_seen: float
    """The time of its earliest sampled record, in seconds since 1970."""
    metrics: dict[str, Trend]


class OnlineDay(msgspec.Struct):
    """One day of online evaluation."""

    day: date
    records: int
    sampled: int
    flagged: int
    metrics: dict[str, Trend]
    """From the random sample alone."""
    reasons: dict[str, int] = {}
    """How many records met each rule."""
    evaluated: int = 0
    """Sampled or flagged."""
    errors: int = 0
    """Records that a scorer or the screening judge failed on. The next run tries them again."""
    first_error: str | None = None
    unreadable: int = 0
    faults: list[str] = []
    fingerprint: str = ""
    """Of the files and settings that this was computed from."""
    proposed: bool = False
    """Whether the flagged records have become proposed cases yet."""
    releases: dict[str, ReleaseScores] = {}
    thresholds: dict[str, float] = {}
    shortfalls: list[Shortfall] = []
    unmeasured: list[str] = []
    """Why the day's answers could not be judged."""
    checked: datetime | None = None
    rules_id: str = ""
    """Stands for the settings that the day was judged by."""
    notes: list[str] = []
    alert_failed: bool = False

    @property
    def status(self) -> OnlineStatus:
        return "degraded" if self.shortfalls else "insufficient_data" if self.unmeasured else "ok"

    @property
    def findings(self) -> list[str]:
        return in_words(self.shortfalls) + self.unmeasured

    @property
    def headline(self) -> str:
        if below := [each.metric for each in self.shortfalls if each.release is None]:
            return f"Poor answers on {self.day}, by {', '.join(below)}."
        if self.shortfalls:
            metrics = ", ".join(dict.fromkeys(each.metric for each in self.shortfalls))
            return f"Release {self.shortfalls[0].release} is worse than the one before on {self.day}, by {metrics}."
        return f"The answers of {self.day} {'could not be judged' if self.unmeasured else 'raised no alarm'}."


class OnlineReport(msgspec.Struct):
    """What `online` found."""

    days: list[OnlineDay]
    proposed: int
    """How many cases this run added."""
    pending: int
    reasons: list[str]
    """Why it could not measure."""
    findings: list[str] = []
    """What is really below a threshold, or really worse than in the release before."""
    production: ProductionState | None = None

    @property
    def exit_code(self) -> int:
        return 1 if self.findings else 3 if self.reasons else 0


class Proposal(msgspec.Struct):
    """A flagged or generated question, for a person to accept into the golden set or dismiss."""

    id: str
    question: str
    output: str | None
    """What the system answered. It is not known to be right."""
    language: str | None
    reasons: list[str]
    seen: dict[date, int]
    """How often it was flagged, by day."""
    scores: dict[str, float] = {}
    retrieval_score: float | None = None
    abstained: bool = False
    inputs: dict[str, Any] = {}
    """The record's own `inputs`, if it has any."""
    status: ProposalStatus = "pending"
    case: str | None = None
    """Its name in the golden set, once accepted."""
    earlier_turns: list[str] = []
    """What the user said before the question, if it was part of a conversation."""
    outputs: dict[str, Any] = {}
    """What the system gave in the fields that the metrics compare, such as a lane or its tool calls."""
    generated: Case | None = None
    """For a question that a model wrote from documents, and no user asked: the case, with the answer that it wrote."""

    @property
    def case_name(self) -> str:
        return self.generated.name if self.generated else f"traffic-{self.id}"

    @property
    def count(self) -> int:
        return sum(self.seen.values())


class Accepted(msgspec.Struct):
    """The golden set after a proposal was accepted."""

    case: str
    golden_set: str
    version: str
    cases: int
    written: Case
