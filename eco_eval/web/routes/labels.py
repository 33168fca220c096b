"""People's labels on outputs, and teaching the judge from them: the page, and its API."""

from typing import Annotated
from urllib.parse import unquote

import msgspec
from fastapi import Depends, Query, Request, Response
from pydantic import Field

from eco_eval.api.labelling import learn_at
from eco_eval.calibration.labelling import LabellingProgress, LabelQueue, NothingToLabel, OutputToLabel
from eco_eval.calibration.learning import LEAST_LABELS, LEAST_OF_EACH, Learning, is_enough
from eco_eval.calibration.pairs import Choice, PairProgress, PairQueue, PairToLabel
from eco_eval.plan.labels import LabelStore, labellings
from eco_eval.web.failures import Problem
from eco_eval.web.rendering import page, page_router
from eco_eval.web.routes.contract import Body, answer, api_router, reply
from eco_eval.web.workspace import Planned, Served

router, pages = api_router("Labels"), page_router()
Labeller = Annotated[str, Field(max_length=80, description="The name of the person who labels.")]


class LabelBody(Body):
    metric: str
    key: str
    """As the next output gave it."""
    passes: bool | None = None
    """Null skips the output."""
    by: Labeller = ""


class PairBody(Body):
    metric: str
    key: str
    """As the next pair gave it."""
    choice: Choice | None = None
    """Null takes the label back."""
    by: Labeller = ""


class PairState(msgspec.Struct):
    """The next pair to label, and what the labels so far show."""

    next: PairToLabel | None
    progress: PairProgress


class LearnBody(Body):
    metric: str | None = None
    """By default, every metric that has labels."""


class LabellingState(msgspec.Struct):
    """The next output to label, and what the labels so far show."""

    next: OutputToLabel | None
    progress: LabellingProgress


def _queue(workspace: Served, plan: Planned) -> LabelQueue:
    return LabelQueue.open(plan, workspace.store, or_earlier=True)


Queue = Annotated[LabelQueue, Depends(_queue)]
NOTHING = answer(Problem, "The newest evaluation has no such output.")


@router.get("/{id}/labels", responses={200: answer(LabellingState), 409: NOTHING})
def read_labelling(
    queue: Queue, metric: Annotated[str | None, Query(description="By default the first.")] = None, by: Labeller = ""
) -> Response:
    """The next output, without the judge's verdict, and the judge's agreement with the labels so far."""
    return reply(LabellingState(queue.next_output(metric, by), queue.progress(metric, by)))


@router.put("/{id}/labels", responses={200: answer(dict[str, str]), 409: NOTHING})
def save_label(queue: Queue, label: LabelBody) -> Response:
    """Keep a person's verdict on an output. It replaces their own earlier one."""
    queue.save(label.metric, label.key, label.passes, label.by)
    return reply({"saved": label.key})


@router.post("/{id}/labels/withdraw", responses={200: answer(dict[str, str]), 409: NOTHING})
def withdraw_label(queue: Queue, label: LabelBody) -> Response:
    """Take a label back, so that its output is offered again."""
    queue.withdraw(label.metric, label.key, label.by)
    return reply({"withdrawn": label.key})


@router.get("/{id}/labels/pairs", responses={200: answer(PairState), 409: NOTHING})
def read_pairs(workspace: Served, plan: Planned, metric: str, by: Labeller = "") -> Response:
    """The next pair of a `preference` metric, with no sign of which answer is the candidate's."""
    queue = PairQueue.open(plan, workspace.store, metric)
    return reply(PairState(queue.next_pair(by), queue.progress(by)))


@router.put("/{id}/labels/pairs", responses={200: answer(dict[str, str]), 409: NOTHING})
def save_pair(workspace: Served, plan: Planned, label: PairBody) -> Response:
    """Keep a person's choice between two answers. It replaces their own earlier one."""
    PairQueue.open(plan, workspace.store, label.metric).save(label.key, label.choice, label.by)
    return reply({"saved": label.key})


@router.post("/{id}/labels/learn", responses={200: answer(list[Learning]), 409: NOTHING})
def teach_judge(queue: Queue, asked: LearnBody | None = None) -> Response:
    """Learn from the labels. A lesson that helps on held-out labels is written to the ecosystem's folder."""
    return reply(learn_at(queue, asked.metric if asked else None))


@pages.get("/label")
def label_page(request: Request, workspace: Served, plan: Planned, metric: str = "") -> Response:
    metrics = [*(each.metric for each in labellings(plan.scorers)), *plan.preferences]
    metric, by = metric or next(iter(metrics), ""), unquote(request.cookies.get("eco_eval_labeller", ""))
    try:
        if metric in plan.preferences:
            pairs = PairQueue.open(plan, workspace.store, metric)
            results, template = pairs.results, "label_pairs.html"
            shown: dict[str, object] = {"pair": pairs.next_pair(by), "progress": pairs.progress(by)}
        else:
            queue = _queue(workspace, plan)
            results, template, progress = queue.results, "label_outputs.html", queue.progress(metric, by)
            shown = {
                "task": queue.metric(metric).of.task,
                "output": queue.next_output(metric, by),
                "progress": progress,
                "lesson": plan.ecosystem.judge.learned.get(metric),
                "can_learn": is_enough(progress.passed, progress.failed),
                "least": (LEAST_LABELS, LEAST_OF_EACH),
            }
    except NothingToLabel as nothing:
        kept = sum(label.said is not None for label in LabelStore(workspace.store, plan.name).labels())
        return page(request, "label.html", nothing=nothing, kept=kept)
    current = results.archive.latest_run(plan)
    earlier = None if current and current.id == results.scorecard.evaluation else results.scorecard
    # The page does not reload itself, or someone else's label could swap the output just before a key is pressed.
    return page(request, template, live=False, metrics=metrics, by=by, earlier=earlier, **shown)
