"""A compiled ecosystem: all it takes to evaluate it, with its default thresholds and its terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.lookup import as_text
from eco_eval.files.yaml_file import Location
from eco_eval.golden.case import GoldenSet
from eco_eval.judges import LOCAL_MODELS, default_tolerance, open_judge
from eco_eval.plan.candidate import Candidate, simulator_for
from eco_eval.providers.session import Meter, Session
from eco_eval.scorers.base import MOST_CLASSES, Floors, Scorer
from eco_eval.scorers.python import PythonScorer
from eco_eval.spec.config import EvaluationConfig, PromotionConfig
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.models import ModelConfig
from eco_eval.store import Store
from eco_eval.targets.base import Target

RESOURCE_METRICS = ("latency", "latency_p95", "time_to_first_token", "cost")
"""They need no scorer, lower is better, and each may take a ceiling in `thresholds`."""
PASS_MARK = 0.5
DAYS_FOR_A_REMOTE_TARGET = 7
MOST_VALUES_OF_A_SLICE = 20
TOOL_METRICS = ("steps", "tool_errors", "repeated_calls")
"""These are reported for a system that calls tools. Each may have a ceiling, unless a scorer uses its id."""
MACRO_F1 = ".macro_f1"
CLASSES_A_CASE = 0.8
RULES = {"gate", "replicates", "max_band", "max_error_rate", "max_age", "slices", "cluster_by", "run_mode"}


@dataclass(frozen=True)
class Plan:
    """An ecosystem's target, scorers and cases, checked and ready to run. `compile_plan` makes one."""

    ecosystem: Ecosystem
    settings: EvaluationConfig
    target: Target
    scorers: list[Scorer]
    golden: GoldenSet
    smoke: GoldenSet | None
    candidate: Candidate
    implied: frozenset[str] = frozenset()
    """The metrics whose threshold in `settings` is a default, and is not written in the config."""
    scoring_state: str | None = None
    """Keeps the Python scorers' new scores of an old run apart from those they gave before their files changed."""

    @property
    def store(self) -> Store:
        return self.ecosystem.project.store

    @property
    def name(self) -> str:
        return self.ecosystem.name

    @cached_property
    def scorer_of(self) -> dict[str, Scorer]:
        """The scorer behind each metric."""
        return {metric: scorer for scorer in self.scorers for metric in scorer.metric_ids}

    @cached_property
    def classes(self) -> dict[str, str]:
        """Each metric that classifies, with the label that gives a case's class."""
        return classes_of(self.scorers, self.golden)

    @cached_property
    def macro_f1s(self) -> dict[str, str]:
        """Each `ID.macro_f1` that the config names, with its ID. It is then a metric, though no case has a score."""
        named = [*self.settings.thresholds, *self.settings.tolerance, self.ecosystem.config.promotion.quality]
        return {name + MACRO_F1: name for name in self.classes if name + MACRO_F1 in named}

    @property
    def preferences(self) -> list[str]:
        """The metrics that compare an output with a baseline's."""
        return [scorer.id for scorer in self.scorers if scorer.needs_opponent]

    @property
    def quality(self) -> str:
        """The metric that must reach each stage's level. A preference has no level, so the next metric stands in."""
        name = self.ecosystem.config.promotion.quality
        others = (each.id for each in self.scorers if each.gated and not (each.needs_opponent or each.lower_is_better))
        return next(others, name) if name in self.preferences else name

    @property
    def gated(self) -> list[str]:
        """The metrics that may not regress."""
        gated = [metric for metric, scorer in self.scorer_of.items() if scorer.gated]
        return gated + [name for name, source in self.macro_f1s.items() if source in gated]

    @property
    def floors(self) -> dict[str, Floors]:
        return floors_of(self.scorers, self.ecosystem.config.promotion.quality)

    @cached_property
    def tolerances(self) -> dict[str, float]:
        tolerances = tolerances_of(self.scorers, self.settings.tolerance, self.ecosystem.judge.model)
        return dict.fromkeys(self.macro_f1s, 0.0) | tolerances

    @property
    def deciding(self) -> list[str]:
        """The metrics on which a challenger can beat the champion: the quality, those with a scorer's own
        threshold, and the preferences.
        """
        names = [self.ecosystem.config.promotion.quality, *(name for name, least in self.floors.items() if least.gate)]
        names += [name for name in self.preferences if name in self.gated]
        return [name for name in dict.fromkeys(names) if name in self.scorer_of or name in self.macro_f1s]

    def is_miss(self, metric: str, values: Any) -> Any:
        """Whether a score, or each of an array of scores, makes its case a miss.

        A scorer's further metrics, such as the parts of ragas, count only when they have a threshold.
        """
        scorer, threshold = self.scorer_of[metric], self.settings.thresholds.get(metric)
        threshold = None if scorer.needs_opponent else threshold  # only a loss is a miss
        never = scorer.lower_is_better and threshold == 0
        mark = 0.0 if never else (threshold or PASS_MARK) if scorer.graded else 1.0
        counts = metric == scorer.id or threshold is not None
        return (values > mark if scorer.lower_is_better else values < mark) & counts

    @property
    def slices(self) -> list[str]:
        """The labels that scores are broken down by."""
        with_threshold = (label for labels in self.settings.slice_thresholds.values() for label in labels)
        return list(dict.fromkeys([*self.settings.slices, *with_threshold, *self.classes.values()]))

    @cached_property
    def compared_slices(self) -> list[str]:
        """The labels whose values may not regress. Unless `slices` is set, any label with a few values is one."""
        if "slices" in self.settings.model_fields_set:
            return self.slices
        found = sorted(
            label for label, count in self.golden.label_counts.items() if 1 < count <= MOST_VALUES_OF_A_SLICE
        )
        return list(dict.fromkeys([*self.slices, *found]))

    @property
    def interpreter(self) -> str | None:
        """The Python that runs the ecosystem's own functions, if it has any."""
        code = self.ecosystem.code
        has_functions = code.modules or any(isinstance(scorer, PythonScorer) for scorer in self.scorers)
        return code.interpreter.name if has_functions and code.counts_project else None

    @property
    def is_opaque(self) -> bool:
        """Whether the system is remote and reports no build, so that it could be replaced without our noticing."""
        return self.target.is_remote and self.ecosystem.serving.get("build") is None

    @property
    def max_age(self) -> timedelta | None:
        """How long an evaluation stays valid. None means that it does not expire."""
        days = self.settings.max_age or (DAYS_FOR_A_REMOTE_TARGET if self.is_opaque else None)
        return timedelta(days=days) if days else None

    @property
    def simulator(self) -> ModelConfig | None:
        """The model that plays the user, if any conversation needs one."""
        return simulator_for(self.settings, self.target, self.golden, self.smoke)

    def check_target(self) -> None:
        """Raise `BadInput` if the target cannot be loaded or lacks a setting. It is not called."""
        try:
            with self.session() as session:
                self.target.connect(session)
        except BadInput as error:
            raise BadInput(self.ecosystem.source.fault(["target"], fault) for fault in error.faults) from error

    def check_judge(self) -> None:
        """Raise `BadInput` if an LLM judge or the simulator lacks its key or price, before any call is paid for."""
        if self.candidate.judge not in (None, *LOCAL_MODELS):
            self._check(["evaluation", "judge"], partial(open_judge, self.ecosystem.judge))
        if self.simulator:
            from eco_eval.providers.chat import Chat

            self._check(["evaluation", "simulator"], partial(Chat, self.simulator, role="simulator"))

    def _check(self, location: Location, open_model: Callable[[Session], object]) -> None:
        try:
            with self.session() as session:
                open_model(session)
        except BadInput as error:
            raise BadInput(self.ecosystem.source.fault(location, str(error))) from error

    def session(self, cache: Store | None = None) -> Session:
        """A session with the configured concurrency, timeout and budget."""
        settings = self.settings
        limits, meter = (settings.concurrency, settings.timeout), Meter(settings.max_cost)
        return Session(self.ecosystem.folder, cache, *limits, meter=meter, code=self.ecosystem.code)


def classes_of(scorers: Sequence[Scorer], golden: GoldenSet) -> dict[str, str]:
    """Each metric that classifies, with its class label. Where nearly every case has its own answer, none does."""

    def has_classes(label: str) -> bool:
        rows = golden.rows_with(label)
        return 1 < len(rows) <= min(MOST_CLASSES, CLASSES_A_CASE * len(set().union(*rows.values())))

    return {each.id: each.class_label for each in scorers if each.class_label and has_classes(each.class_label)}


def floors_of(scorers: Sequence[Scorer], quality: str) -> dict[str, Floors]:
    """The limits that the scorers bring, by metric."""
    return {name: least for each in scorers for name, least in each.floors(quality in each.metric_ids).items()}


def tolerances_of(scorers: Sequence[Scorer], configured: Mapping[str, float], judge: str) -> dict[str, float]:
    """For every metric, the largest difference between two systems that is neither a regression nor a win."""
    defaults = {
        name: default_tolerance(judge, scorer.measure(name)) if scorer.judged else 0.0
        for scorer in scorers
        for name in scorer.metric_ids
    }
    return defaults | dict(configured)


def default_thresholds(
    scorers: Sequence[Scorer], configured: Mapping[str, float], promotion: PromotionConfig
) -> dict[str, float]:
    """The thresholds to add to the configured ones, so that a yes always means that something was checked.

    The quality metric must reach `promotion.staging`. If there is no quality metric and no score has a threshold, every
    gated metric must.
    """
    scorers = [each for each in scorers if not each.needs_opponent]  # a preference has no level of its own
    metrics, defaults = {name for scorer in scorers for name in scorer.metric_ids}, {}
    if promotion.quality.removesuffix(MACRO_F1) in metrics or promotion.quality in metrics:
        defaults[promotion.quality] = promotion.staging
    elif not metrics & {*configured, *(name.removesuffix(MACRO_F1) for name in configured)}:
        for scorer in [each for each in scorers if each.gated] or scorers:
            defaults[scorer.id] = round(1 - promotion.staging, 12) if scorer.lower_is_better else promotion.staging
    brought = {name: floors.gate for name, floors in floors_of(scorers, promotion.quality).items() if floors.gate}
    return {name: least for name, least in (defaults | brought).items() if name not in configured}


def session_for(ecosystem: Ecosystem | None) -> Session:
    """For work without a plan. It has the limits and the budget of the ecosystem's evaluation block, if any."""
    if not (ecosystem and (settings := ecosystem.config.evaluation)):
        return Session(ecosystem.folder if ecosystem else Path.cwd())
    return Session(ecosystem.folder, None, settings.concurrency, settings.timeout, meter=Meter(settings.max_cost))


def terms_of(plan: Plan) -> dict[str, str]:
    """Every threshold, metric and rule, by its name in the config."""
    settings, terms = plan.settings, dict[str, Any]()
    terms |= {f"threshold of {name}": least for name, least in settings.thresholds.items()}
    terms |= {f"tolerance of {name}": most for name, most in settings.tolerance.items()}
    for name, labels in settings.slice_thresholds.items():
        terms |= {f"threshold of {name} for each {label}": least for label, least in labels.items()}
    for name, by_k in settings.pass_k_thresholds.items():
        terms |= {f"threshold of {name} passing {k} times running": least for k, least in by_k.items()}
    for scorer in plan.scorers:
        options = scorer.model_dump(mode="json", exclude={"id"}, exclude_defaults=True, by_alias=True)
        terms[f"metric {scorer.id}"] = {"scorer": type(scorer).__name__} | options
    terms |= settings.model_dump(mode="json", include=RULES) | {"judge": plan.candidate.judge}
    terms["simulator"] = plan.simulator.identity() if plan.simulator else None
    terms["ignore"] = plan.ecosystem.config.ignore or None
    terms["judge.min_agreement"] = plan.ecosystem.judge.min_agreement
    terms |= {f"promotion.{key}": value for key, value in plan.ecosystem.config.promotion.model_dump().items()}
    return {name: as_text(value) for name, value in terms.items() if value is not None}


def changed_terms(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """A sentence for each term that differs."""
    changes = []
    for name in before | now:
        if name not in now:
            changes.append(f"{name} was removed (it was {before[name]})")
        elif name not in before:
            changes.append(f"{name} was added: {now[name]}")
        elif before[name] != now[name]:
            changes.append(f"{name} changed from {before[name]} to {now[name]}")
    return changes
