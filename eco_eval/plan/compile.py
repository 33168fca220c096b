"""From an ecosystem to a plan, finding every fault before any call is made."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.yaml_file import Location
from eco_eval.golden.case import GoldenSet
from eco_eval.golden.read import ReadCases, read_golden_set
from eco_eval.judges import CANNOT_BE_GUIDED, LOCAL_MODELS
from eco_eval.messages import Message
from eco_eval.plan.candidate import identify
from eco_eval.plan.case_faults import golden_faults, smoke_faults
from eco_eval.plan.plan import MACRO_F1, RESOURCE_METRICS, TOOL_METRICS, Plan, classes_of, default_thresholds
from eco_eval.scorers import scorer_named
from eco_eval.scorers.base import MOST_CLASSES, Scorer
from eco_eval.scorers.fields import Fields
from eco_eval.scorers.python import PythonScorer
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.validation import suggest, validate
from eco_eval.targets import TARGETS
from eco_eval.targets.base import Target


def compile_plan(
    ecosystem: Ecosystem, *, verify: bool = True, load_code: bool = True, read: ReadCases = read_golden_set
) -> Plan:
    """Check an ecosystem and make its plan. All faults are raised together in one `BadInput`.

    Without `verify`, no case is checked and no user code is loaded, which is enough to name the candidate but not to
    score. Without `load_code`, everything is checked except the user's own scorers.
    """
    settings = ecosystem.config.evaluation
    if settings is None:
        raise BadInput(
            ecosystem.source.fault([], "there is no `evaluation` block. Add one with a golden_set and metrics.")
        )
    compiler = _Compiler(ecosystem, settings)
    target, scorers = compiler.target(), compiler.scorers()
    golden = compiler.cases(settings.golden_set, read)
    smoke = compiler.cases(settings.smoke_set, read) if settings.smoke_set else None
    if golden:
        scorers += compiler.implied_scorers(scorers, golden)
    if len(scorers) >= len(settings.metrics):
        if golden and "ragas" in compiler.kinds.values():
            from eco_eval.scorers.ragas import with_correctness

            scorers = with_correctness(scorers, golden.parts)
        compiler.check_metric_names(scorers, golden)
        if golden:
            compiler.check_slice_thresholds(scorers, golden)
            compiler.check_slices(golden)
    if verify and golden:
        loadable = [scorer for scorer in scorers if load_code or not isinstance(scorer, PythonScorer)]
        with ecosystem.code:
            usable = compiler.prepare(loadable, golden)
        compiler.faults += golden_faults(ecosystem, golden, target, usable)
        compiler.faults += smoke_faults(ecosystem, smoke, target) if smoke else ()
        compiler.check_labels(scorers)
        compiler.check_label(["evaluation", "cluster_by"], settings.cluster_by, golden)
    if compiler.faults or not (target and golden):
        raise BadInput(compiler.faults)
    candidate = identify(ecosystem, settings, target, scorers, golden, smoke)
    defaults = default_thresholds(scorers, settings.thresholds, ecosystem.config.promotion)
    settings = settings.model_copy(update={"thresholds": settings.thresholds | defaults})
    return Plan(ecosystem, settings, target, scorers, golden, smoke, candidate, frozenset(defaults))


def compile_target(ecosystem: Ecosystem) -> Target:
    """The `target` block, validated by the kind of target that it names."""
    block = ecosystem.config.target or {}
    if not block:
        problem = 'is missing. Say how to call your system, as in `target: {python: "app:answer"}`.'
        raise BadInput(ecosystem.source.fault(["target"], problem))
    kinds = [kind for kind in block if kind in TARGETS]
    if len(kinds) != 1:
        hint = "Keep one." if kinds else suggest(next(iter(block), ""), TARGETS)
        raise BadInput(ecosystem.source.fault(["target"], f"should name exactly one kind of target. {hint}"))
    return validate(resolve_name(TARGETS[kinds[0]]), block, ecosystem.source, ["target"])


def scorer_kind(entry: dict[str, Any]) -> str:
    return str(entry.get("scorer", "python" if "python" in entry else ""))


def compile_scorer(ecosystem: Ecosystem, entry: dict[str, Any], location: Location) -> Scorer:
    """One entry of `metrics`, validated by the scorer that it names."""
    kind, options = scorer_kind(entry), {key: value for key, value in entry.items() if key != "scorer"}
    try:
        scorer, options = scorer_named(kind, options, ecosystem.code.interpreter)
    except BadInput as error:
        raise BadInput(ecosystem.source.fault([*location, "scorer"], str(error))) from None
    if "tolerance" in options.keys() - scorer.model_fields.keys():
        fix = f"Write it beside `thresholds`, as in `tolerance: {{{options.get('id', kind)}: 0.03}}`."
        raise BadInput(ecosystem.source.fault([*location, "tolerance"], f"is a key of `evaluation`. {fix}"))
    valid = validate(scorer, {"id": kind} | options, ecosystem.source, location)
    if isinstance(valid, PythonScorer) and (settings := ecosystem.config.evaluation):
        valid.runs_in(ecosystem.code.function(valid.python, settings.concurrency, settings.timeout, scoring=True))
    return valid


def conventional_fields(scorers: list[Scorer]) -> Fields:
    """Where this system keeps its answer and contexts, going by the first metric that says."""
    remapped = (getattr(scorer, "fields", None) for scorer in scorers)
    return next((fields for fields in remapped if fields and fields.model_fields_set), Fields())


def _unknown(metric: str, known: Collection[str]) -> str:
    if (source := metric.removesuffix(MACRO_F1)) in known:
        needs = f"a `categorical` metric of one field, whose cases share from 2 to {MOST_CLASSES:,} expected labels"
        return f"{source} has no classes. That takes {needs}."
    return f"unknown metric. {suggest(metric, known)}"


class _Compiler:
    """Collects faults and goes on, so that they can all be reported together."""

    def __init__(self, ecosystem: Ecosystem, settings: EvaluationConfig) -> None:
        self.ecosystem, self.settings = ecosystem, settings
        self.faults: list[Message] = []
        self.kinds: dict[str, str] = {}
        self.locations: dict[str, Location] = {}

    def target(self) -> Target | None:
        with self._collecting():
            return compile_target(self.ecosystem)
        return None

    def cases(self, path: str, read: ReadCases) -> GoldenSet | None:
        with self._collecting():
            return read(self.ecosystem.locate(path), self.ecosystem.config.inputs)
        return None

    def scorers(self) -> list[Scorer]:
        scorers = []
        for index, entry in enumerate(self.settings.metrics):
            with self._collecting():
                scorers.append(self._add(entry, ["evaluation", "metrics", index]))
        judge = self.ecosystem.judge
        if judge.guidance and judge.model in LOCAL_MODELS and any(scorer.judged for scorer in scorers):
            self._fault(["evaluation", "judge", "guidance"], CANNOT_BE_GUIDED)
        return scorers

    def implied_scorers(self, scorers: list[Scorer], golden: GoldenSet) -> list[Scorer]:
        kinds, implied = set(self.kinds.values()), []
        if self.settings.trajectory and "trajectory" not in kinds:
            implied.append(self._add({"scorer": "trajectory"}, ["evaluation", "trajectory"]))
        fields = conventional_fields(scorers)
        if "ragas" in kinds and "abstention" not in kinds and any(map(fields.should_abstain, golden.parts)):
            implied.append(self._add({"scorer": "abstention", "fields": fields}, ["evaluation", "metrics"]))
        return implied

    def check_metric_names(self, scorers: list[Scorer], golden: GoldenSet | None) -> None:
        owners: dict[str, Scorer] = {}
        for scorer in scorers:
            for metric in scorer.metric_ids:
                if metric in owners or metric in RESOURCE_METRICS:
                    self._fault(self.locations[scorer.id], f"the metric id {metric} is taken. Choose another.")
                owners[metric] = scorer
        promotion, by_case = self.ecosystem.config.promotion, list(owners)
        classifiers = classes_of(scorers, golden) if golden else list(owners)
        owners |= {name + MACRO_F1: owners[name] for name in classifiers}
        for metric, threshold in self.settings.thresholds.items():
            where = ["evaluation", "thresholds", metric]
            if metric not in (known := [*owners, *RESOURCE_METRICS, *TOOL_METRICS]):
                self._fault(where, _unknown(metric, known))
            elif metric in owners and threshold > 1:
                self._fault(where, f"scores run from 0 to 1. Did you mean {threshold / 100:g}?")
        for metric in self.settings.tolerance:
            if metric not in owners:
                self._fault(["evaluation", "tolerance", metric], _unknown(metric, owners))
        for metric, by_k in self.settings.pass_k_thresholds.items():
            where, replicates = ["evaluation", "pass_k_thresholds", metric], self.settings.replicates
            if metric not in by_case:
                self._fault(where, f"unknown metric. {suggest(metric, by_case)}")
            elif isinstance(replicates, int) and (k := max(by_k, default=1)) > replicates:
                self._fault(where, f"needs at least {k} replicates, and there are {replicates}. Raise `replicates`.")
        if "quality" in promotion.model_fields_set and promotion.quality not in owners:
            self._fault(["promotion", "quality"], _unknown(promotion.quality, owners))
        elif promotion.quality in owners and owners[promotion.quality].lower_is_better:
            self._fault(["promotion", "quality"], "should be a metric where higher is better.")

    def prepare(self, scorers: list[Scorer], golden: GoldenSet) -> list[Scorer]:
        usable = []
        for scorer in scorers:
            try:
                scorer.prepare(self.ecosystem.folder, golden.parts)
                usable.append(scorer)
            except BadInput as error:
                for fault in error.faults:
                    self._fault(self.locations[scorer.id], fault)
        return usable

    def check_labels(self, scorers: list[Scorer]) -> None:
        if path := self.settings.judge.labels:
            from eco_eval.plan.labels import read_labels

            with self._collecting():
                read_labels(self.ecosystem.locate(path), scorers)

    def check_label(self, location: Location, label: str | None, golden: GoldenSet) -> None:
        if label and not any(case.label_values(label) for case in golden.cases):
            known = sorted({name for case in golden.cases for name in case.labels} - {label})
            self._fault(location, f"no case has this label. {suggest(label, known)}")

    def check_slices(self, golden: GoldenSet) -> None:
        """A label may be listed before any case has it. A misspelt one would leave its slices unchecked."""
        if "slices" not in self.settings.model_fields_set:
            return
        known, listed = {name for case in golden.cases for name in case.labels}, self.settings.slices
        for index, label in enumerate(listed):
            if label not in known and get_close_matches(label.lower(), known - set(listed), cutoff=0.8):
                self.check_label(["evaluation", "slices", index], label, golden)

    def check_slice_thresholds(self, scorers: list[Scorer], golden: GoldenSet) -> None:
        metrics = [metric for scorer in scorers for metric in scorer.metric_ids]
        for metric, labels in self.settings.slice_thresholds.items():
            if metric not in metrics:
                self._fault(["evaluation", "slice_thresholds", metric], f"unknown metric. {suggest(metric, metrics)}")
            for label in labels:
                self.check_label(["evaluation", "slice_thresholds", metric, label], label, golden)

    def _add(self, entry: dict[str, Any], location: Location) -> Scorer:
        scorer = compile_scorer(self.ecosystem, entry, location)
        self.kinds[scorer.id], self.locations[scorer.id] = scorer_kind(entry), location
        if {"grade", "preference"} & set(scorer.judge_tasks) and self.ecosystem.judge.model in LOCAL_MODELS:
            self._fault(
                location,
                "the local judge cannot grade a rubric, a goal or a preference. Name an LLM in evaluation.judge.",
            )
        return scorer

    def _fault(self, location: Location, problem: str) -> None:
        self.faults.append(self.ecosystem.source.fault(location, problem))

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            self.faults += error.messages
