"""The page on which the gate's mode, the replicates and the thresholds are set."""

from itertools import product

from fastapi import APIRouter, Request, Response

from eco_eval.files.yaml_file import dump_yaml
from eco_eval.plan.plan import RESOURCE_METRICS, Plan
from eco_eval.reports.figures import leading_metrics
from eco_eval.web.evaluation_block import read_block
from eco_eval.web.rendering import page
from eco_eval.web.workspace import Planned, Served

router = APIRouter(prefix="/ecosystems/{id}")


@router.get("/settings")
def settings(request: Request, workspace: Served, plan: Planned) -> Response:
    block = read_block(plan.ecosystem)
    typed = block.evaluation or {}
    scorecard = workspace.view(plan).scorecard
    thresholds = typed.get("thresholds") or {}
    resources = dict.fromkeys([*RESOURCE_METRICS, *(scorecard.resources if scorecard else ()), *thresholds])
    return page(
        request,
        "settings.html",
        plan=plan,
        block=block,
        replicates=typed.get("replicates", plan.settings.most_replicates),
        written=dump_yaml({"evaluation": typed}),
        ceilings=[name for name in resources if name not in plan.tolerances],
        thresholds=thresholds,
        sliceable=_sliceable(plan),
    )


def _sliceable(plan: Plan) -> list[tuple[str, str]]:
    """Each metric and label that has a slice threshold, or could usefully have one."""
    labels = [label for label in plan.slices if any(case.labels.get(label) is not None for case in plan.golden.cases)]
    set_already = [(metric, label) for metric, by_label in plan.settings.slice_thresholds.items() for label in by_label]
    return list(dict.fromkeys([*product(leading_metrics(plan), labels), *set_already]))
