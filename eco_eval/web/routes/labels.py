"""People's labels on outputs, and teaching the judge from them."""

from typing import Annotated

import msgspec
from fastapi import Depends, HTTPException, Query, Response

from eco_eval.api.labelling import learn_at
from eco_eval.calibration.desk import LabellingDesk, LabellingProgress, NothingToLabel, OutputGone, OutputToLabel
from eco_eval.calibration.learning import Learning
from eco_eval.calibration.pairs import Choice, PairDesk, PairProgress, PairToLabel
from eco_eval.web.failures import Problem
from eco_eval.web.routes.contract import Body, answer, api_router, reply
from eco_eval.web.workspace import Planned, Served

router = api_router("Labels")


class LabelBody(Body):
    metric: str
    key: str
    """As the next output gave it."""
    passes: bool | None = None
    """Null skips the output."""


class PairBody(Body):
    metric: str
    key: str
    """As the next pair gave it."""
    choice: Choice | None = None
    """Null takes the label back."""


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


def _desk(workspace: Served, plan: Planned) -> LabellingDesk:
    try:
        return LabellingDesk.open(plan, workspace.store)
    except NothingToLabel as error:
        raise HTTPException(409, str(error)) from error


Desk = Annotated[LabellingDesk, Depends(_desk)]
NOTHING = answer(Problem, "The current candidate has no evaluation with such an output.")


@router.get("/{id}/labels", responses={200: answer(LabellingState), 409: NOTHING})
def read_labelling(
    desk: Desk, metric: Annotated[str | None, Query(description="By default the first.")] = None
) -> Response:
    """The next output, without the judge's verdict, and the judge's agreement with the labels so far."""
    return reply(LabellingState(desk.next_output(metric), desk.progress(metric)))


@router.put("/{id}/labels", responses={200: answer(dict[str, str]), 409: NOTHING})
def save_label(desk: Desk, label: LabelBody) -> Response:
    """Keep a person's verdict on an output. It replaces an earlier one."""
    try:
        desk.save(label.metric, label.key, label.passes)
    except OutputGone as error:
        raise HTTPException(409, str(error)) from error
    return reply({"saved": label.key})


@router.post("/{id}/labels/withdraw", responses={200: answer(dict[str, str]), 409: NOTHING})
def withdraw_label(desk: Desk, label: LabelBody) -> Response:
    """Take a label back, so that its output is offered again."""
    desk.withdraw(label.metric, label.key)
    return reply({"withdrawn": label.key})


@router.get("/{id}/labels/pairs", responses={200: answer(PairState), 409: NOTHING})
def read_pairs(workspace: Served, plan: Planned, metric: str) -> Response:
    """The next pair of a `preference` metric, with no sign of which answer is the candidate's."""
    try:
        desk = PairDesk.open(plan, workspace.store, metric)
    except NothingToLabel as error:
        raise HTTPException(409, str(error)) from error
    return reply(PairState(desk.next_pair(), desk.progress()))


@router.put("/{id}/labels/pairs", responses={200: answer(dict[str, str]), 409: NOTHING})
def save_pair(workspace: Served, plan: Planned, label: PairBody) -> Response:
    """Keep a person's choice between two answers. It replaces an earlier one."""
    try:
        PairDesk.open(plan, workspace.store, label.metric).save(label.key, label.choice)
    except (NothingToLabel, OutputGone) as error:
        raise HTTPException(409, str(error)) from error
    return reply({"saved": label.key})


@router.post("/{id}/labels/learn", responses={200: answer(list[Learning]), 409: NOTHING})
def teach_judge(desk: Desk, asked: LearnBody | None = None) -> Response:
    """Learn from the labels. A lesson that helps on held-out labels is written to the ecosystem's folder."""
    return reply(learn_at(desk, asked.metric if asked else None))
