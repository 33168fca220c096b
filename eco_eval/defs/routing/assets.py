"""The routing asset."""

from typing import Any

import dagster as dg

from eco_eval.defs.evaluation.metadata import table
from eco_eval.defs.progress import progress_in_store
from eco_eval.experiments.routing.evaluate import evaluate_modes
from eco_eval.experiments.routing.modes import compile_modes
from eco_eval.experiments.routing.records import RoutingReport
from eco_eval.reports.confusion import confusion_svg
from eco_eval.reports.plots import data_url
from eco_eval.reports.routing import lane_rows, mode_rows, pair_rows, slice_rows
from eco_eval.spec.ecosystem import Ecosystem, identifier, load_ecosystem
from eco_eval.spec.overrides import overridden
from eco_eval.store.keys import Key


def routing_asset(ecosystem: Ecosystem) -> dg.AssetsDefinition:
    prefix = identifier(ecosystem.name)

    @dg.asset(key_prefix=prefix, group_name=f"{prefix}/improve", required_resource_keys={"eco_store"})
    def routing_eval(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """Each mode's accuracy, cost and confusion, and the cheapest mode that no other beats."""
        store, run_id = context.resources.eco_store.open(ecosystem.project), context.run.run_id
        with progress_in_store(store, Key.JOB_PROGRESS(ecosystem.name, run_id)):
            report = evaluate_modes(
                *compile_modes(overridden(load_ecosystem(ecosystem.folder), ecosystem.overrides)), store
            )
        store.save(Key.JOB_OUTCOME(ecosystem.name, run_id), report)
        return dg.MaterializeResult(metadata=_metadata(report))

    return routing_eval


def _metadata(report: RoutingReport) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "verdict": report.headline,
        "modes": table(mode_rows(report)),
        "pairs": table(pair_rows(report)),
        "slices": table(slice_rows(report)),
        "notes": " ".join(report.notes) or "none",
    }
    for name, mode in report.modes.items():
        picture = data_url(confusion_svg(mode.confusion))
        metadata |= {
            f"accuracy of {name}": mode.accuracy,
            f"lanes of {name}": table(lane_rows(mode)),
            f"confusion of {name}": dg.MetadataValue.md(f"![Confusion matrix]({picture})"),
        }
    return metadata
