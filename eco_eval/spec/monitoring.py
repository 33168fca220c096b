"""The `monitoring` and `evaluation.online` blocks."""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from eco_eval.spec.models import ModelConfig
from eco_eval.spec.validation import Options, Share, VariableName

EARLIEST_DAY, LATEST_DAY = date(1973, 1, 1), date(2200, 1, 1)
"""Dates outside these are what programs write for no date, such as 1970-01-01 and 9999-12-31."""
_CRON_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_CRON_PART = re.compile(r"(?:\*|(\d+|[a-z]{3})(?:-(\d+|[a-z]{3}))?)(?:/[1-9]\d*)?", re.IGNORECASE)
_LIMIT = re.compile(r"(.+)_(below|above)")


class Limit(Options):
    """A rule such as `confidence_below: 0.5`."""

    field: str
    side: Literal["below", "above"]
    value: float

    def crossed_by(self, number: float) -> bool:
        return number < self.value if self.side == "below" else number > self.value

    def __str__(self) -> str:
        return f"{self.field} {self.side} {self.value:g}"


class OnlineConfig(Options):
    """Scores a sample of production's answers, after they were served."""

    enabled: bool = True
    baseline_sample_rate: Share = 0.1
    """The share of records that is scored whatever happened. Trends come from these alone."""
    always_eval_when: list[str | dict[str, Annotated[float, Field(strict=True)]]] = []
    """Flags, and rules such as `{confidence_below: 0.5}`. A record that meets one is scored and proposed as a case."""
    metrics: list[str] | None = None
    """The ids of the metrics to use. By default all that need no expected value."""
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1, strict=True)]] | None = None
    """The least that each metric may score over a day. By default, the evaluation's thresholds for the same metrics."""

    @model_validator(mode="after")
    def _thresholds_need_a_sample(self) -> Self:
        if self.thresholds and not self.baseline_sample_rate:
            raise ValueError("thresholds are checked on the random sample. Set baseline_sample_rate above 0")
        return self

    @field_validator("always_eval_when", mode="before")
    @classmethod
    def _flags_or_limits(cls, rules: object) -> object:
        for rule in rules if isinstance(rules, list) else ():
            if isinstance(rule, dict):
                sound = all(_LIMIT.fullmatch(str(key)) and type(limit) in (int, float) for key, limit in rule.items())
            else:
                sound = isinstance(rule, str) and not _LIMIT.fullmatch(rule.partition(":")[0])
            if not sound:
                raise ValueError(f"{rule} should be a flag's name, {{FIELD_below: NUMBER}} or {{FIELD_above: NUMBER}}")
        return rules

    @property
    def flags(self) -> list[str]:
        return [rule for rule in self.always_eval_when if isinstance(rule, str)]

    @property
    def limits(self) -> list[Limit]:
        pairs = (pair for rule in self.always_eval_when if isinstance(rule, dict) for pair in rule.items())
        return [
            Limit.model_validate({"field": key.rpartition("_")[0], "side": key.rpartition("_")[2], "value": value})
            for key, value in pairs
        ]


class TrafficFields(Options):
    """Where each field is in your records: a column, a dotted path or a span attribute."""

    id: str = "id"
    timestamp: str = "timestamp"
    query: str = "query"
    language: str = "language"
    answer: str = "answer"
    contexts: str = "contexts"
    abstained: str = "abstained"
    retrieval_score: str = "retrieval_score"
    confidence: str = "confidence"
    feedback: str = "feedback"
    flags: str = "flags"
    embedding: str = "embedding"
    embedding_model: str = "embedding_model"
    messages: str = "messages"
    release: str = "release"
    latency: str = "latency"
    cost: str = "cost"
    error: str = "error"


class ReferenceConfig(Options):
    """The days that count as normal."""

    first: date | None = Field(None, alias="from")
    """By default the first day of traffic."""
    last: date | None = Field(None, alias="to")
    days: int = Field(7, ge=1, le=366)
    """Without `to`: how many days of traffic to take."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first and self.last and self.first > self.last:
            raise ValueError(f"from ({self.first}) must not be after to ({self.last})")
        if self.last and "days" in self.model_fields_set:
            raise ValueError("give `to` or `days`, not both")
        return self


class MonitorConfig(Options):
    """One monitor's settings."""

    enabled: bool = True
    min_effect: float | None = Field(None, ge=0)
    """The smallest change that matters."""
    cutoff: float | None = Field(None, ge=0)
    """Report drift whenever the statistic is above this, with no test. `false_alarm_rate` then does not apply."""


class Monitors(Options):
    query_centroid: MonitorConfig = Field(default_factory=MonitorConfig)
    retrieval_score_psi: MonitorConfig = Field(default_factory=MonitorConfig)
    confidence_psi: MonitorConfig = Field(default_factory=MonitorConfig)
    thumbs_down_rate: MonitorConfig = Field(default_factory=MonitorConfig)
    refusal_rate: MonitorConfig = Field(default_factory=MonitorConfig)
    latency: MonitorConfig = Field(default_factory=MonitorConfig)
    cost: MonitorConfig = Field(default_factory=MonitorConfig)
    error_rate: MonitorConfig = Field(default_factory=MonitorConfig)
    volume: MonitorConfig = Field(default_factory=MonitorConfig)
    missing_fields: MonitorConfig = Field(default_factory=MonitorConfig)

    @property
    def enabled(self) -> dict[str, MonitorConfig]:
        return {name: settings for name, settings in self if settings.enabled}

    @model_validator(mode="after")
    def _one_at_least(self) -> Self:
        if not self.enabled:
            raise ValueError("every monitor is off. Enable one, or remove the `monitoring` block")
        return self


class MonitoringConfig(Options):
    """Where production's records are, and how they are watched."""

    traffic: str = Field(min_length=1)
    """A folder, a file or an s3:// prefix."""
    fields: TrafficFields = Field(default_factory=TrafficFields)
    timezone: str = "UTC"
    """Where days begin, and the zone of timestamps that name none."""
    reference: ReferenceConfig = Field(default_factory=ReferenceConfig)
    schedule: str = "0 6 * * *"
    """When Dagster checks the day before, as cron."""
    start: date | None = None
    """The first daily partition. By default the reference's first day, or else about a year ago."""
    webhook_env: VariableName | None = None
    """The environment variable that holds a Slack-compatible webhook's URL."""
    embedder: ModelConfig | None = None
    """Embeds the queries. By default the records' own vectors are used, or else a local model."""
    monitors: Monitors = Field(default_factory=Monitors)
    false_alarm_rate: float = Field(0.01, ge=0.001, le=0.2)
    """The chance of a false alarm on one day, over all monitors and languages. Online scoring gets the same again."""
    bins: int | None = Field(None, ge=2, le=100)
    """The number of bins for PSI. By default 10, and fewer when there are few records."""
    min_rows: int = Field(30, ge=20)
    """The fewest records that a window or a reference may have."""
    max_window_days: int = Field(7, ge=1, le=90)
    """How many days may be checked together, where a usual day has fewer than `min_rows` records."""
    sample: int = Field(1000, ge=100, le=20_000)
    """How many of a window's queries are embedded. Three times as many are taken from the reference."""
    mask: bool = True
    """Mask names, addresses, birth dates, phone and card numbers in text that is kept. Secrets are always masked."""
    share_with_judge: bool = False
    """Let online scoring send records, as they were logged, to a judge on another machine."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("should be a time zone such as UTC or Europe/Berlin") from None
        return name

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, text: str) -> str:
        fields = text.split()
        if len(fields) != len(_CRON_RANGES) or not all(map(_fits_cron, fields, _CRON_RANGES)):
            raise ValueError('should be five cron fields, such as "0 6 * * *" for 06:00 every day')
        return " ".join(fields)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def today(self) -> date:
        return datetime.now(self.zone).date()

    def yesterday(self) -> date:
        return self.today() - timedelta(days=1)

    def first_day(self) -> date:
        """The first day that Dagster has a partition for."""
        today = self.today()
        return self.start or self.reference.first or date(today.year - 1, today.month, 1)


def _fits_cron(field: str, bounds: tuple[int, int]) -> bool:
    parts = [_CRON_PART.fullmatch(part) for part in field.split(",")]
    numbers = [int(end) for part in parts if part for end in part.groups("") if end.isdigit()]
    return all(parts) and all(bounds[0] <= number <= bounds[1] for number in numbers)
