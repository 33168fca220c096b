"""What a search is to improve, by which measure, and with whose proposals."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.lookup import lookup
from eco_eval.judges import LOCAL_MODELS
from eco_eval.plan.plan import Plan
from eco_eval.scorers.base import Scorer
from eco_eval.spec.config import OptimizeConfig, ProposerConfig
from eco_eval.spec.validation import suggest, validate_options
from eco_eval.store.digest import digest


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
