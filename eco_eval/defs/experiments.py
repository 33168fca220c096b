"""The assets and jobs that give advice when a person asks: sweeps, a router's modes, and prompt search."""

import dagster as dg

from eco_eval.defs.steps import ROWS_SHOWN, Metadata, Result, Step, ecosystem_asset, job_of, pictures, table
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem, overridden
from eco_eval.store.keys import Key


def sweep_definitions(ecosystem: Ecosystem) -> dg.Definitions:
    @ecosystem_asset(ecosystem, "improve", resources=["eco_plans"])
    def sweep(step: Step) -> Result:
        """Each variant's quality, cost and latency, and the cheapest that none beats."""
        from eco_eval.experiments.sweep import sweep as race
        from eco_eval.reports.experiments import grid_rows, sweep_plots, variant_rows

        found = race(step.context.resources.eco_plans.of(ecosystem.folder), step.store)
        step.store.save(step.outcome_key, Key.SWEEP(ecosystem.name, found.created))
        shown = {
            "verdict": found.headline,
            "variants": table(variant_rows(found)),
            "plots": pictures("Quality against use", sweep_plots(found)),
            "most disputed cases": table(grid_rows(found, ROWS_SHOWN)),
            "to adopt it": " ".join(found.adopt),
            "calls": found.calls,
        }
        return Result(shown)

    description = "Race the variants on the same cases, and recommend the cheapest that none beats."
    return dg.Definitions(assets=[sweep], jobs=[job_of(ecosystem, "sweep", [sweep], description)])


def routing_definitions(ecosystem: Ecosystem) -> dg.Definitions:
    @ecosystem_asset(ecosystem, "improve")
    def routing_eval(step: Step) -> Result:
        """Each mode's accuracy, cost and confusion, and the cheapest mode that no other beats."""
        from eco_eval.experiments.compile import compile_modes
        from eco_eval.experiments.routing import evaluate_modes
        from eco_eval.reports.experiments import lane_rows, mode_rows, pair_rows, slice_rows
        from eco_eval.reports.plots import confusion_svg

        current = overridden(load_ecosystem(ecosystem.folder), ecosystem.overrides)
        report = evaluate_modes(*compile_modes(current), step.store)
        step.store.save(step.outcome_key, report)
        shown: Metadata = {
            "verdict": report.headline,
            "modes": table(mode_rows(report)),
            "pairs": table(pair_rows(report)),
            "slices": table(slice_rows(report)),
            "notes": " ".join(report.notes) or "none",
        }
        for name, mode in report.modes.items():
            shown[f"accuracy of {name}"] = mode.accuracy
            shown[f"lanes of {name}"] = table(lane_rows(mode))
            shown[f"confusion of {name}"] = pictures("Confusion matrix", [confusion_svg(mode.confusion)])
        return Result(shown)

    description = "Score the router in each mode, and recommend one."
    return dg.Definitions(assets=[routing_eval], jobs=[job_of(ecosystem, "routing", [routing_eval], description)])


def optimize_definitions(ecosystem: Ecosystem) -> dg.Definitions:
    @ecosystem_asset(ecosystem, "improve", resources=["eco_plans", "eco_optimize_options"])
    def prompt_proposal(step: Step) -> Result:
        """A prompt that beats the served one on unseen cases, or the finding that none did. It serves nothing."""
        from eco_eval.experiments.compile import compile_goal
        from eco_eval.experiments.tuning.optimize import optimize
        from eco_eval.reports.experiments import attempt_rows

        resources = step.context.resources
        goal = compile_goal(resources.eco_plans.of(ecosystem.folder), resources.eco_optimize_options.model_dump())
        proposal = optimize(goal, step.store)
        step.store.save(step.outcome_key, proposal)
        shown: Metadata = {
            "verdict": proposal.headline,
            "attempts": table(attempt_rows(proposal)),
            "target calls": proposal.usage["target"].calls,
            "in MLflow": proposal.uri or "no",
        }
        if lift := proposal.lift:
            shown |= {"lift": lift.gain, "95% interval": lift.interval_text, "diff": proposal.diff}
            shown |= {"fixed": lift.fixed, "broken": lift.broken}
        return Result(shown, proposal.id)

    description = "Search for a better prompt. It proposes one, and changes nothing that is served."
    job = job_of(ecosystem, "optimize", [prompt_proposal], description)
    return dg.Definitions(assets=[prompt_proposal], jobs=[job])
