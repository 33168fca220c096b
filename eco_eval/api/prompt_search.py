"""Search for a better prompt."""

from eco_eval.experiments.compile import compile_goal
from eco_eval.experiments.records import PromptProposal
from eco_eval.plan.compile import compile_plan
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem


def optimize(
    folder: EcosystemLike,
    *,
    prompt: str | None = None,
    metric: str | None = None,
    rounds: int | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> PromptProposal:
    """Search for a better prompt, without changing the one that is served.

    The options replace those of the `optimize` block. When the budget is spent, it raises `CannotMeasure`.
    """
    overrides = {"prompt": prompt, "metric": metric, "rounds": rounds, "max_calls": max_calls, "max_cost": max_cost}
    plan = compile_plan(load_ecosystem(folder))
    compile_goal(plan, overrides)  # a fault should not wait for Dagster to start
    plan.check_target()
    from eco_eval.defs.launch import execute

    outcome = execute(plan.ecosystem, "optimize", overrides, plan)
    return plan.store.load(outcome, PromptProposal)
