"""The page on which people label outputs, one at a time."""

from fastapi import APIRouter, Request, Response

from eco_eval.calibration.desk import LabellingDesk, NothingToLabel
from eco_eval.calibration.learning import LEAST_LABELS, LEAST_OF_EACH, is_enough
from eco_eval.calibration.pairs import PairDesk
from eco_eval.plan.labels import labellings
from eco_eval.web.rendering import page
from eco_eval.web.workspace import Planned, Served

router = APIRouter(prefix="/ecosystems/{id}")


@router.get("/label")
def label_page(request: Request, workspace: Served, plan: Planned, metric: str = "") -> Response:
    # The page does not reload itself, or someone else's label could swap the output just before a key is pressed.
    metrics = [*(each.metric for each in labellings(plan.scorers)), *plan.preferences]
    try:
        if (metric := metric or next(iter(metrics), "")) in plan.preferences:
            pairs = PairDesk.open(plan, workspace.store, metric)
            return page(
                request,
                "label_pairs.html",
                live=False,
                metrics=metrics,
                pair=pairs.next_pair(),
                progress=pairs.progress(),
            )
        desk = LabellingDesk.open(plan, workspace.store)
    except NothingToLabel as nothing:
        return page(request, "label.html", nothing=str(nothing))
    progress = desk.progress(metric)
    return page(
        request,
        "label.html",
        live=False,
        metrics=metrics,
        task=desk.metric(metric).of.task,
        output=desk.next_output(metric),
        progress=progress,
        lesson=plan.ecosystem.judge.learned.get(progress.metric),
        can_learn=is_enough(progress.passed, progress.failed),
        least=(LEAST_LABELS, LEAST_OF_EACH),
    )
