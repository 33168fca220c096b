"""From the `routing` block to a plan, and to the serving config of each mode."""

from dataclasses import replace
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.golden.read import read_golden_set
from eco_eval.messages import Message
from eco_eval.plan.candidate import identify
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.compile import compile_scorer, compile_target
from eco_eval.plan.plan import Plan
from eco_eval.spec.config import EvaluationConfig, lane_metric
from eco_eval.spec.ecosystem import Ecosystem, resolve_serving
from eco_eval.spec.overrides import overlay

Serving = dict[str, Any]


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
