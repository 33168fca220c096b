"""Checks an ecosystem's config and runs its smoke gate. Neither needs Dagster."""

from typing import Any

import msgspec

from eco_eval.experiments.compile import compile_goal, compile_modes, compile_variants
from eco_eval.plan.compile import compile_plan
from eco_eval.run.dependencies import running
from eco_eval.run.records import SmokeResult
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem


class Checked(msgspec.Struct):
    """What a valid ecosystem would be evaluated on."""

    ecosystem: str
    candidate: str | None = None
    """None when it has no evaluation block."""
    golden_version: str | None = None
    cases: int = 0
    smoke_cases: int = 0
    metrics: list[str] = []


def check(folder: EcosystemLike) -> Checked:
    """Validate the config, the cases and the target, without calling it. All faults are raised in one `BadInput`."""
    ecosystem = load_ecosystem(folder)
    with ecosystem.code:
        if ecosystem.config.routing:
            compile_modes(ecosystem)
        if ecosystem.config.evaluation is None:
            return Checked(ecosystem.name)
        with running(plan := compile_plan(ecosystem)):
            plan.check_target()
    if ecosystem.config.variants:
        compile_variants(plan)
    if ecosystem.config.optimize:
        compile_goal(plan, {})
    smoke_cases = len(plan.smoke.cases) if plan.smoke else 0
    return Checked(
        plan.name, plan.candidate.key, plan.golden.version, len(plan.golden.cases), smoke_cases, [*plan.scorer_of]
    )


def smoke(folder: EcosystemLike) -> SmokeResult:
    """Run the smoke cases offline. If one fails, the gate refuses until a full run passes."""
    from eco_eval.gate.setbacks import run_smoke_gate

    plan = compile_plan(load_ecosystem(folder))
    with plan.session() as session:
        return run_smoke_gate(plan, plan.store, session)


def schema() -> dict[str, Any]:
    """The JSON Schema of ecosystem.yaml."""
    from eco_eval.plan.schema import config_schema

    return config_schema()
