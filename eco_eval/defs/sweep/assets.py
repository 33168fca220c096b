"""The sweep asset."""

import dagster as dg

from eco_eval.defs.evaluation.metadata import SHOWN, Metadata, table
from eco_eval.defs.progress import progress_in_store
from eco_eval.reports.plots import data_url
from eco_eval.reports.sweep import grid_rows, sweep_plots, variant_rows
from eco_eval.spec.ecosystem import Ecosystem, identifier
from eco_eval.store.keys import Key


def sweep_asset(ecosystem: Ecosystem) -> dg.AssetsDefinition:
    prefix = identifier(ecosystem.name)

    @dg.asset(key_prefix=prefix, group_name=f"{prefix}/improve", required_resource_keys={"eco_store", "eco_plans"})
    def sweep(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """Each variant's quality, cost and latency, and the cheapest that none beats."""
        from eco_eval.experiments.sweep.sweep import sweep as race

        store, run_id = context.resources.eco_store.open(ecosystem.project), context.run.run_id
        with progress_in_store(store, Key.JOB_PROGRESS(ecosystem.name, run_id)):
            found = race(context.resources.eco_plans.of(ecosystem.folder), store)
        store.save(Key.JOB_OUTCOME(ecosystem.name, run_id), Key.SWEEP(ecosystem.name, found.created))
        plots = "\n\n".join(f"![Quality against use]({data_url(plot)})" for plot in sweep_plots(found))
        shown: Metadata = {
            "verdict": found.headline,
            "variants": table(variant_rows(found)),
            "plots": dg.MetadataValue.md(plots),
        }
        shown |= {"most disputed cases": table(grid_rows(found, SHOWN)), "to adopt it": " ".join(found.adopt)}
        return dg.MaterializeResult(metadata=shown | {"calls": found.calls})

    return sweep
