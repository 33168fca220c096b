"""The keys of ecosystem.yaml. Targets and scorers validate their own options, when the ecosystem is compiled."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PlainValidator, field_validator, model_validator

from eco_eval.spec.models import JudgeConfig, ModelConfig
from eco_eval.spec.monitoring import MonitoringConfig, OnlineConfig
from eco_eval.spec.validation import NAME, Options, Share
from eco_eval.workers import REFERENCE

LANE = "lane"


class RoutingConfig(Options):
    """The modes of a router, to be scored side by side."""

    modes: dict[str, dict[str, JsonValue] | None] = Field(min_length=1, max_length=32)
    """Each mode's overrides of `serving`, cheapest first."""
    golden_set: str | None = None
    """By default the evaluation's, or else cases.jsonl."""
    field: str = Field(LANE, min_length=1)
    """Where the lane is, in the output and in a case's expected."""


def lane_metric(field: str) -> dict[str, Any]:
    """The entry of `metrics` that scores a router."""
    return {"id": "accuracy", "scorer": "categorical", "field": field}


class ProposerConfig(ModelConfig):
    """What writes new prompts: a chat model, or a function of your own."""

    model: str = ""
    python: str | None = Field(None, pattern=REFERENCE)
    """module:function, which takes the request's text and returns a prompt."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.model) == bool(self.python):
            raise ValueError("should name either a `model` or a `python` function")
        return self


class OptimizeConfig(Options):
    """The search for a better prompt."""

    prompt: str | None = Field(None, min_length=1)
    """A dotted path in `serving`. By default `prompt`, or the only key with that word in it."""
    metric: str | None = None
    """By default the promotion's quality, or the only metric."""
    proposer: ProposerConfig | None = None
    """By default the judge, if that is an LLM."""
    rounds: int = Field(4, ge=1, le=100)
    proposals: int = Field(8, ge=1, le=64)
    """How many prompts are proposed in each round."""
    max_calls: int | None = Field(None, ge=1)
    """Stop when one command has called the target and the proposer this often. Running it again continues."""
    max_cost: float | None = Field(None, gt=0)
    """Stop when one command has spent this much. By default, the evaluation's `max_cost`."""


GateMode = Literal["block", "warn", "off"]
InputType = Literal["string", "number", "boolean", "list", "object"]
MAX_REPLICATES = 100
FULL_REPLICATES = 3
"""The most replicates that `auto` runs, and the number that a promotion needs under `auto`."""
_Replicates = Annotated[int, Field(ge=1, le=MAX_REPLICATES)] | Literal["auto"]
MAX_ERROR_RATE = 0.05
_UNITS_IN_A_DAY = {"d": 1, "h": 24, "m": 24 * 60, "s": 24 * 60 * 60}


def _replicates(value: object) -> object:
    if str(value).strip().lower() == "auto":
        return "auto"
    if type(value) is not int or not 1 <= value <= MAX_REPLICATES:
        raise ValueError(f"should be auto, or a whole number from 1 to {MAX_REPLICATES}")
    return value


def _in_days(age: object) -> object:
    written = re.fullmatch(r"([\d.]+) *(d|days?|h|hours?|m|min|minutes?|s|seconds?)", str(age).strip().lower())
    return float(written[1]) / _UNITS_IN_A_DAY[written[2][0]] if written else age


Age = Annotated[float, Field(gt=0, le=36_500), BeforeValidator(_in_days, json_schema_input_type=float | str)]


class SensorConfig(Options):
    """Limits on the evaluations that Dagster's sensor starts by itself."""

    settle: float = Field(30, ge=0)
    """Seconds without a further edit before a run starts."""
    max_cost: float = Field(5, gt=0)
    """The most that one evaluation may cost, over all its tries."""
    max_calls: int = Field(10_000, ge=1)
    """The most cases × replicates, and the most calls to models, of one evaluation."""
    tries: int = Field(3, ge=1, le=20)
    """How many times a run that does not finish is started."""
    runs_per_day: int = Field(20, ge=1)


class EvaluationConfig(Options):
    """How the system is measured, and what it must reach."""

    golden_set: str
    """A file of cases, or an s3:// URL."""
    smoke_set: str | None = None
    """A few cases that must all pass offline. Promotion needs one."""
    replicates: Annotated[int | Literal["auto"], PlainValidator(_replicates, json_schema_input_type=_Replicates)] = 3
    """How often each case is run. `auto` makes as few calls as the verdict needs."""
    run_mode: str = "headless"
    """Passed to the target. In `headless` mode, its own approval steps should warn and never wait."""
    trajectory: bool = False
    """Add a `trajectory` metric."""
    judge: JudgeConfig = Field(default_factory=JudgeConfig)
    simulator: ModelConfig | None = None
    """The model that plays the user in conversations that have a goal."""
    metrics: list[dict[str, Any]] = Field(min_length=1)
    thresholds: dict[str, Annotated[float, Field(ge=0, strict=True)]] = {}
    """The lowest score that each metric may have. For `latency` (in seconds) and `cost`, the most for one call."""
    pass_k_thresholds: dict[str, dict[Annotated[int, Field(ge=1, le=MAX_REPLICATES)], Share]] = {}
    """`{trajectory: {4: 0.6}}` requires that 60% of cases pass four times in a row."""
    slice_thresholds: dict[str, dict[str, Share]] = {}
    """`{accuracy: {language: 0.8}}` requires an accuracy of 0.8 for each language."""
    tolerance: dict[str, Annotated[float, Field(ge=0, le=0.5, strict=True)]] = {}
    """For each metric, the largest difference from a baseline that is neither a regression nor a win.

    By default it is 0 for exact scorers, and the judge's own error for judged ones.
    """
    gate: GateMode = "block"
    """What the gate does when a check fails: `block` the deploy, `warn` and allow it, or nothing (`off`)."""
    max_band: Share = 0.05
    """How far a score may miss its threshold and still pass as noise."""
    max_age: Age | None = None
    """How long an evaluation is valid, in days or like `12h`. By default, 7 days for a remote target with no build."""
    max_error_rate: Share = MAX_ERROR_RATE
    """If the target or the judge fails on more than this share of calls, the result is "not measured"."""
    slices: list[str] = ["language", "archetype"]
    """Labels to break the scores down by."""
    cluster_by: str | None = None
    """A label that names each case's source. Cases that share one count as one piece of evidence."""
    concurrency: int = Field(16, ge=1, le=1024)
    """The most calls at once, for each shard."""
    timeout: float = Field(60, gt=0)
    """Seconds that one call, or one turn of a conversation, may take."""
    max_cost: float | None = Field(None, gt=0)
    """Stop when one command has spent this much. Running it again continues."""
    shards: int = Field(1, ge=1, le=256)
    """Split the target's calls into this many Dagster steps, for workers to share."""
    sensor: SensorConfig = Field(default_factory=SensorConfig)
    online: OnlineConfig | None = None

    @property
    def files(self) -> list[str]:
        """Those that say how the system is measured: cases, labels and schemas."""
        schemas = [
            each.get("file") if isinstance(each := entry.get("schema"), dict) else each for entry in self.metrics
        ]
        names = (self.golden_set, self.smoke_set, self.judge.labels, self.judge.lessons, *schemas)
        return [name for name in names if name and isinstance(name, str)]

    @property
    def most_replicates(self) -> int:
        if self.replicates != "auto":
            return self.replicates
        return max([FULL_REPLICATES, *(k for by_k in self.pass_k_thresholds.values() for k in by_k)])

    @property
    def fewest_replicates(self) -> int:
        """The replicates that a full run needs. A run with fewer is only a preview."""
        return 1 if self.replicates == "auto" else self.replicates

    @model_validator(mode="after")
    def _auto_is_not_split(self) -> "EvaluationConfig":
        if self.replicates == "auto" and self.shards > 1:
            raise ValueError("`replicates: auto` decides batch by batch, so it cannot have shards. Give a number")
        return self

    @field_validator("metrics")
    @classmethod
    def _python_may_be_written_as_for_a_target(cls, metrics: list[dict[str, Any]]) -> list[dict[str, Any]]:
        def flattened(entry: dict[str, Any]) -> dict[str, Any]:
            nested = entry.get("scorer")
            return entry | nested | {"scorer": "python"} if isinstance(nested, dict) and "python" in nested else entry

        return [*map(flattened, metrics)]

    @field_validator("gate", mode="before")
    @classmethod
    def _false_is_off(cls, value: object) -> object:
        return "off" if value is False else value.lower() if isinstance(value, str) else value


class NotWorseThan(Options):
    not_worse_than: float = Field(gt=0, le=0.5)
    """Promote a challenger that is no better, if it is surely no more than this much worse than the champion."""


class PromotionConfig(Options):
    """What it takes to reach staging and production."""

    quality: str = "ragas"
    """The metric that is compared with `staging` and `production`, and with the champion's score."""
    staging: Share = 0.65
    production: Share = 0.78
    min_cases: int = Field(30, ge=1, strict=True)
    """The fewest scored cases that can reach production."""
    beat: NotWorseThan | None = None

    @model_validator(mode="after")
    def _in_order(self) -> "PromotionConfig":
        if self.staging > self.production:
            raise ValueError(f"staging ({self.staging}) must not be above production ({self.production})")
        return self


_Choices = Annotated[list[JsonValue], Field(min_length=1), BeforeValidator(lambda x: x if isinstance(x, list) else [x])]
_Overrides = Annotated[list[dict[str, JsonValue]], Field(min_length=1)]


class EcosystemConfig(Options):
    """One system under test."""

    name: str = Field(pattern=NAME)
    version: str = Field("v1", pattern=NAME)
    """A label for people. It is not part of the candidate's hash."""
    target: dict[str, Any] | None = None
    serving: dict[str, JsonValue] = {}
    """What is promoted: model, prompt, retrieval settings. `{file: PATH}` stands for that file's text."""
    inputs: dict[str, InputType] = {}
    """The inputs that every case must have."""
    watch: list[str] = []
    """Further files (as globs) and variables (as $NAME) whose change calls for a new evaluation."""
    ignore: list[str] = []
    """The project's files (as globs), and the variables and packages, that cannot change an answer."""
    setup: str | None = Field(None, min_length=1)
    """A shell command that builds what git does not hold, such as an index, in a git baseline's checkout."""
    shared: list[str] = []
    """Files (as globs) that git does not hold and that no change alters, so that a git baseline may borrow today's."""
    evaluation: EvaluationConfig | None = None
    promotion: PromotionConfig = Field(default_factory=PromotionConfig)
    variants: Annotated[dict[str, _Choices], Field(min_length=1)] | _Overrides | None = None
    """For `sweep`: the values to try for keys of `serving`, in every combination; or a list of overrides."""
    routing: RoutingConfig | None = None
    optimize: OptimizeConfig | None = None
    monitoring: MonitoringConfig | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_router_is_scored_on_its_lane(cls, data: Any) -> Any:
        match data:
            case {"routing": dict(routing), "evaluation": dict(evaluation)} if "metrics" not in evaluation:
                return data | {"evaluation": evaluation | {"metrics": [lane_metric(routing.get("field", LANE))]}}
        return data

    @model_validator(mode="before")
    @classmethod
    def _variants_may_stand_in_the_evaluation(cls, data: Any) -> Any:
        match data:
            case {"evaluation": {"variants": variants, **evaluation}} if "variants" not in data:
                return data | {"evaluation": evaluation, "variants": variants}
        return data
