"""What monitoring stores and returns. These are the fields of the JSON output and of the store's files."""

from datetime import date, datetime
from typing import Any, Literal

import msgspec

Status = Literal["ok", "drift", "insufficient_data"]
MonitorStatus = Literal["ok", "drift", "insufficient_data", "too_few", "not_applicable"]
"""`too_few` is a sparse field or a thin language in a window that is otherwise large enough: it fails no run."""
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
    """The centroids' cosine distance, the PSI, or the window's rate. None when it was not measured."""
    p_value: float | None = None
    tripped: bool = False
    status: MonitorStatus = "ok"
    adjusted_p_value: float | None = None
    """Allows for every other test of the run."""
    effect: float | None = None
    """The size of the change, which `min_effect` is held against."""
    reference_value: float | None = None
    """The mean score or the rate."""
    current_value: float | None = None
    reference_rows: int = 0
    current_rows: int = 0
    detail: str = ""
    """What moved, or why nothing was measured."""
    bins: list[Bin] = []

    @property
    def label(self) -> str:
        return f"{self.monitor} ({self.language})" if self.language else self.monitor

    @property
    def failed(self) -> bool:
        return self.status in ("drift", "insufficient_data")

    def __str__(self) -> str:
        return f"{self.label}: {self.detail}"


class Example(msgspec.Struct):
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
    """One side of a comparison."""

    first: date | None = None
    last: date | None = None
    rows: int = 0
    repeated: int = 0
    """Further copies of a record, which were counted once."""
    unreadable: int = 0
    """In the files that hold these days."""
    faults: list[str] = []
    """The first few of the unreadable, each as `file:line: problem`."""

    def __str__(self) -> str:
        days = " to ".join(str(day) for day in dict.fromkeys([self.first, self.last]) if day)
        return f"{self.rows:,} records" + f" ({days})" * bool(days)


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

    @property
    def exit_code(self) -> int:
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


class OnlineReport(msgspec.Struct):
    """What `online` found."""

    days: list[OnlineDay]
    proposed: int
    """How many cases this run added."""
    pending: int
    reasons: list[str]
    """Why it could not measure."""

    @property
    def exit_code(self) -> int:
        return 3 if self.reasons else 0


class Proposal(msgspec.Struct):
    """A flagged question, for a person to accept into the golden set or dismiss."""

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

    @property
    def count(self) -> int:
        return sum(self.seen.values())


class Accepted(msgspec.Struct):
    """The golden set after a proposal was accepted."""

    case: str
    golden_set: str
    version: str
    cases: int
