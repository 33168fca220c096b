"""Turns the `variants`, `routing` and `optimize` blocks of the config into what each experiment runs."""

from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.lookup import as_text, lookup
from eco_eval.golden.read import read_golden_set
from eco_eval.judges import LOCAL_MODELS
from eco_eval.messages import Message
from eco_eval.plan.candidate import identify
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.compile import compile_scorer, compile_target
from eco_eval.plan.plan import Plan
from eco_eval.scorers.base import Scorer
from eco_eval.spec.config import EvaluationConfig, OptimizeConfig, ProposerConfig, lane_metric
from eco_eval.spec.ecosystem import Ecosystem, overlay, overridden, resolve_serving
from eco_eval.spec.validation import suggest, validate_options
from eco_eval.store.digest import digest
from eco_eval.wording import told_apart

MOST_VARIANTS = 64
LONGEST_VALUE = 30
Serving = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    """The system with some keys of `serving` changed."""

    overrides: dict[str, Any]
    """As they are written in the config."""
    serving: dict[str, Any]
    name: str


def compile_variants(plan: Plan) -> list[Variant]:
    """Every variant once. All their faults are raised together, before any call."""
    ecosystem, written = plan.ecosystem, plan.ecosystem.config.variants
    if written is None:
        example = "Add one, such as `variants: {model: [small, large]}`, with keys of `serving`."
        raise BadInput(ecosystem.source.fault([], f"there is no `variants` block. {example}"))
    count = prod(map(len, written.values())) if isinstance(written, dict) else len(written)
    if count > MOST_VARIANTS:
        calls = count * len(plan.golden.cases) * plan.settings.most_replicates
        problem = f"these are {count:,} variants, which may take {calls:,} calls. A sweep takes up to {MOST_VARIANTS}."
        raise BadInput(ecosystem.source.fault(["variants"], f"{problem} Sweep one or two keys at a time."))
    rows = (
        [dict(zip(written, row, strict=True)) for row in product(*written.values())]
        if isinstance(written, dict)
        else written
    )
    variants, faults = dict[str, Variant](), list[str | Message]()
    for index, overrides in enumerate(rows):
        try:
            changed = overridden(
                ecosystem, overrides, ["variants"] if isinstance(written, dict) else ["variants", index]
            )
            faults += golden_faults(changed, plan.golden, plan.target, ())
            variants.setdefault(digest(changed.serving), Variant(overrides, changed.serving, _name(overrides, rows)))
        except BadInput as error:
            faults += error.messages
    if faults:
        raise BadInput(faults)
    return list(variants.values())


def _name(overrides: dict[str, Any], everyones: list[dict[str, Any]]) -> str:
    parts = []
    for key, value in overrides.items():
        labels = told_apart((_one_line(each[key]) for each in everyones if key in each), LONGEST_VALUE)
        parts.append(f"{key}={labels[_one_line(value)]}")
    return ", ".join(parts) or "as served"


def _one_line(value: Any) -> str:
    return " ".join(as_text(value["file"] if isinstance(value, dict) and [*value] == ["file"] else value).split())


def compile_modes(ecosystem: Ecosystem, *, load_code: bool = True) -> tuple[Plan, dict[str, Serving]]:
    """The plan's one scorer is the lane's. Replicates, slices and limits are the evaluation's, or the defaults."""
    config, source = ecosystem.config.routing, ecosystem.source
    if config is None:
        raise BadInput(source.fault([], "there is no `routing` block. Add `routing: {modes: {NAME: OVERRIDES}}`."))
    metric = lane_metric(config.field)
    settings = ecosystem.config.evaluation or EvaluationConfig(golden_set="cases.jsonl", metrics=[metric])
    target, scorer = compile_target(ecosystem), compile_scorer(ecosystem, metric, ["routing"])
    golden = read_golden_set(ecosystem.locate(config.golden_set or settings.golden_set), ecosystem.config.inputs)
    faults: list[Message] = []
    for index, case in enumerate(golden.cases):
        if not scorer.applies(case) or any(scorer.case_faults(case)):
            faults.append(golden.fault(index, f"needs expected.{config.field}: a lane, or a list of acceptable ones."))
    modes = {}
    for name, overrides in config.modes.items():
        resolved = {
            key: resolve_serving(value, ecosystem.folder, source, ["routing", "modes", name, key], faults)
            for key, value in (overrides or {}).items()
        }
        modes[name] = overlay(ecosystem.serving, resolved)
        faults += golden_faults(replace(ecosystem, serving=modes[name]), golden, target, ())
    if faults:
        raise BadInput(faults)
    candidate = identify(ecosystem, settings, target, [scorer], golden, None)
    plan = Plan(ecosystem, settings, target, [scorer], golden, None, candidate)
    if load_code:
        plan.check_target()
    return plan, modes


@dataclass(frozen=True)
class Goal:
    """The `optimize` block, with its defaults filled in."""

    plan: Plan
    options: OptimizeConfig
    key: str
    metric: str
    proposer: ProposerConfig
    repeat: int = 0
    """How many searches with this same goal were made before the system last changed."""

    @property
    def served(self) -> str:
        return lookup(self.plan.ecosystem.serving, self.key)

    @property
    def scorer(self) -> Scorer:
        return self.plan.scorer_of[self.metric]

    @property
    def question(self) -> str:
        """Names what the test split is asked. Searches that share it share one allowance for a false yes."""
        return digest([self.plan.ecosystem.serving, self.plan.golden.version, self.metric])

    @property
    def id(self) -> str:
        """The budget is left out, so that a search can go on under another."""
        proposer = self.proposer.python or self.proposer.identity()
        shape = [self.options.rounds, self.options.proposals, self.plan.settings.slices]
        return digest([self.plan.candidate.key, self.key, self.metric, proposer, shape, self.repeat])[:12]

    def serving_with(self, prompt: str) -> dict[str, Any]:
        serving = deepcopy(self.plan.ecosystem.serving)
        path, _, last = ("", "", self.key) if self.key in serving else self.key.rpartition(".")
        parent = lookup(serving, path or "*")
        parent[int(last) if isinstance(parent, list) else last] = prompt
        return serving

    def oriented(self, score: float) -> float:
        """Between the metric's own scale and the search's, on which higher is better."""
        return 1 - score if self.scorer.lower_is_better else score


def compile_goal(plan: Plan, overrides: dict[str, Any]) -> Goal:
    """`overrides` replace keys of the `optimize` block. All that is missing is raised in one `BadInput`."""
    options, faults = _options(plan, overrides), []
    serving, metrics = plan.ecosystem.serving, [name for name in plan.scorer_of if name not in plan.preferences]
    texts = [key for key, value in serving.items() if isinstance(value, str)]
    key = options.prompt or _default("prompt", [key for key in texts if "prompt" in key.lower()])
    if not isinstance(lookup(serving, key), str):
        fix = (
            f"Name its key in optimize.prompt. {suggest(key, texts)}" if texts else "Add `prompt: {file: prompt.txt}`."
        )
        faults.append(("prompt", f"serving.{key} is not a prompt that could be improved. {fix}"))
    metric = options.metric or _default(plan.ecosystem.config.promotion.quality, metrics)
    if metric not in metrics:
        faults.append(("metric", f"should name the metric to improve. {suggest(metric, metrics)}"))
    if not (proposer := options.proposer or _judge_as_proposer(plan)):
        fix = 'Add `optimize: {proposer: {model: NAME, base_url: URL}}`, or `{python: "module:function"}` in it.'
        faults.append(("proposer", f"is needed, since the local judge cannot write prompts. {fix}"))
    if faults or not proposer:
        raise BadInput(plan.ecosystem.source.fault(["optimize", name], problem) for name, problem in faults)
    settings = plan.settings.model_copy(update={"max_cost": options.max_cost or plan.settings.max_cost})
    return Goal(replace(plan, settings=settings), options, key, metric, proposer)


def _options(plan: Plan, overrides: dict[str, Any]) -> OptimizeConfig:
    given = {name: value for name, value in overrides.items() if value is not None}
    return validate_options(OptimizeConfig, dict(plan.ecosystem.config.optimize or {}) | given)


def _default(usual: str, known: list[str]) -> str:
    return known[0] if len(known) == 1 else usual


def _judge_as_proposer(plan: Plan) -> ProposerConfig | None:
    """The judge's temperature and reply limit suit verdicts, not writing."""
    judge = plan.ecosystem.judge
    shared = set(ProposerConfig.model_fields) - {"temperature", "max_tokens"}
    return None if judge.model in LOCAL_MODELS else ProposerConfig(**judge.model_dump(include=shared))
