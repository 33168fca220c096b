"""Quick questions, which need neither Dagster nor the store."""

from pathlib import Path
from typing import Any

import msgspec

from eco_eval.experiments.routing.modes import compile_modes
from eco_eval.experiments.tuning.goal import compile_goal
from eco_eval.plan.compile import compile_plan
from eco_eval.run.records import SmokeResult
from eco_eval.spec.ecosystem import load_ecosystem


class Checked(msgspec.Struct):
    """What a valid ecosystem would be evaluated on."""

    ecosystem: str
    candidate: str | None = None
    """None when it has no evaluation block."""
    golden_version: str | None = None
    cases: int = 0
    smoke_cases: int = 0
    metrics: list[str] = []


def check(folder: str | Path) -> Checked:
    """Validate the config, the cases and the target, without calling it. All faults are raised in one `BadInput`."""
    ecosystem = load_ecosystem(folder)
    if ecosystem.config.routing:
        compile_modes(ecosystem)
    if ecosystem.config.evaluation is None:
        return Checked(ecosystem.name)
    plan = compile_plan(ecosystem)
    plan.check_target()
    if ecosystem.config.optimize:
        compile_goal(plan, {})
    smoke_cases = len(plan.smoke.cases) if plan.smoke else 0
    return Checked(
        plan.name, plan.candidate.key, plan.golden.version, len(plan.golden.cases), smoke_cases, [*plan.scorer_of]
    )


def smoke(folder: str | Path) -> SmokeResult:
    """Run the offline gate."""
    from eco_eval.run.smoke import run_smoke

    plan = compile_plan(load_ecosystem(folder))
    with plan.session() as session:
        return run_smoke(plan, session)


def schema() -> dict[str, Any]:
    """The JSON Schema of ecosystem.yaml."""
    from eco_eval.plan.schema import config_schema

    return config_schema()
