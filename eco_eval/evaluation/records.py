"""What an evaluation stores and returns. These are the fields of the JSON output and of the store's files."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from eco_eval.providers.session import Usage

Verdict = Literal["pass", "within_noise", "inconclusive", "fail", "unmeasured"]
RESOURCE_METRICS = ("latency", "latency_p95", "cost")
"""Always reported, lower is better, and may take a ceiling in `thresholds`."""


class Candidate(msgspec.Struct):
    """One exact configuration of an ecosystem."""

    version: str
    hash: str
    system: str
    """The hash of the system alone (serving, target, code), without how it is measured."""
    parts: dict[str, str]
    """The hash of each part, to say which one changed."""
    serving: dict[str, Any]
    judge: str | None
    code: dict[str, str] = {}
    """The hash of each Python file."""

    @property
    def key(self) -> str:
        return f"{self.version}-{self.hash}"

    @property
    def golden(self) -> str:
        return self.parts["golden set"]

    def changed_since(self, other: "Candidate") -> list[str]:
        return [name for name in self.parts | other.parts if self.parts.get(name) != other.parts.get(name)]


class Run(msgspec.Struct):
    """One pass of the target over cases × replicates. It is finished once it has a scorecard."""

    id: str
    ecosystem: str
    candidate: Candidate
    started: datetime
    cases: int
    replicates: int
    preview: bool
    shards: int = 1
    earlier: list[str] = []
    """The runs of this candidate that its replicates are added to."""
    rescores: str | None = None
    """The evaluation whose outputs it copies, in place of calling the target."""


class Output(msgspec.Struct, omit_defaults=True, gc=False):
    """What one call of the target gave: an output, or an error."""

    case: str
    replicate: int
    output: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    latency: float = 0.0
    cost: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    model: str | None = None
    build: str | None = None
    redacted: bool = False
    """Whether a secret was struck out of it."""


class SmokeResult(msgspec.Struct):
    """The offline gate."""

    passed: bool
    score: float
    cases: int
    failures: dict[str, str]

    @property
    def reason(self) -> str:
        first = next((f" ({name}: {why})" for name, why in self.failures.items()), "")
        return f"{len(self.failures)} of {self.cases} smoke cases failed{first}"


class JudgeStanding(msgspec.Struct):
    """Who judged, and whether it told planted bad answers from good ones."""

    model: str
    revision: str | None
    """The model that actually replied."""
    passed: bool
    measured: bool
    reason: str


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


class Metric(msgspec.Struct):
    """One metric over all cases and replicates."""

    median: float | None
    band: float
    threshold: float | None = None
    verdict: Verdict | None = None
    """None without a threshold."""
    scored: int = 0
    """Outputs (cases × replicates) that have a score, a target error's zero included."""
    errors: int = 0
    """Outputs that the judge or scorer failed on."""
    not_applicable: int = 0
    cases: int = 0
    """Cases with at least one score."""
    interval: tuple[float, float] | None = None
    """95%, over cases."""
    mean: float | None = None
    worst: float | None = None
    """The worst single score."""
    replicates: list[float] = []
    lower_is_better: bool = False
    first_error: str | None = None
    slices: dict[str, dict[str, Slice]] = {}

    @property
    def error_rate(self) -> float:
        return self.errors / (self.errors + self.scored or 1)


class StoredScores(msgspec.Struct):
    """Where one scorer's scores are kept, and which metrics they hold."""

    key: str
    metrics: tuple[str, ...]


class Scorecard(msgspec.Struct):
    """An evaluation. It is written once; verdicts follow today's thresholds whenever it is read for a decision."""

    ecosystem: str
    candidate: str
    evaluation: str
    created: datetime
    cases: int
    replicates: int
    preview: bool
    metrics: dict[str, Metric]
    resources: dict[str, Metric]
    """Latency and cost."""
    target_errors: int
    target_error_rate: float
    """Over all the runs, or in the latest if that is higher."""
    first_target_error: str | None
    wrong_builds: int
    always_pass: float
    """The share of cases that pass on every replicate (pass^R)."""
    flaky: list[str]
    miss_rate: dict[str, float]
    usage: dict[str, Usage]
    smoke: SmokeResult | None
    judge: JudgeStanding | None
    lineage: Candidate
    runs: list[str]
    scores: list[StoredScores]
    notes: list[str]
    agreement: Agreement | None = None
    example_misses: list[str] = []

    @property
    def judge_revision(self) -> str | None:
        return self.judge.revision if self.judge else None


class Difference(msgspec.Struct):
    """One metric, challenger minus baseline, on the cases that both scored."""

    cases: int
    baseline: float
    challenger: float
    difference: float
    band: float
    interval: tuple[float, float] | None
    p_value: float
    """Two-sided."""
    p_better: float
    p_worse: float
    worst_case: float
    """With 95% confidence the challenger is no more than this much worse."""
    detectable: float
    improved: bool
    regressed: bool = False
    """Only a gated metric regresses, after the correction across them."""


class Comparison(msgspec.Struct):
    """A challenger against a baseline, usually the champion."""

    baseline: str
    challenger: str
    baseline_evaluation: str
    same_system: bool
    cases: int
    added: int = 0
    removed: list[str] = []
    edited: list[str] = []
    obstacle: str | None = None
    """Why there is no comparison."""
    metrics: dict[str, Difference] = {}
    unpaired: dict[str, str] = {}
    """Metrics that could not be compared, and why."""
    broken: list[str] = []
    fixed: list[str] = []

    @property
    def regressions(self) -> list[str]:
        return [name for name, difference in self.metrics.items() if difference.regressed]


FindingKind = Literal[
    "unmeasured", "no_evaluation", "smoke", "judge", "threshold", "regression", "no_comparison", "withdrawn"
]


class Finding(msgspec.Struct):
    """One reason not to ship."""

    kind: FindingKind
    text: str


class Gate(msgspec.Struct):
    mode: str
    decision: Literal["pass", "warn", "block", "unmeasured"]
    allow_deploy: bool
    reasons: list[str]
    findings: list[Finding]

    @property
    def exit_code(self) -> int:
        return 0 if self.allow_deploy else 3 if self.decision == "unmeasured" else 1


class Assessment(msgspec.Struct):
    """The answer to "may this ship?", with its evidence."""

    scorecard: Scorecard | None
    gate: Gate
    comparison: Comparison | None = None
    headline: str = ""
    """The verdict and its reason, in one sentence."""
