"""Promotion, rollback and their history: the routes and the page."""

from typing import Annotated, Literal

from fastapi import HTTPException, Request, Response
from pydantic import Field

from eco_eval.api import releases
from eco_eval.errors import BadInput, EcoEvalError
from eco_eval.messages import Message
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import Move, read_ledger
from eco_eval.promotion.mirror import read_both
from eco_eval.promotion.policy import Promotion
from eco_eval.promotion.promote import outlook
from eco_eval.store.project import Project
from eco_eval.web.failures import Problem
from eco_eval.web.jobs import run_promotion
from eco_eval.web.rendering import page, page_router
from eco_eval.web.routes.contract import WHOLE, Body, answer, api_router, reply
from eco_eval.web.workspace import Id, Planned, Served, Workspace

router, pages = api_router("Releases"), page_router()
SeenChampion = Annotated[int, Field(ge=0), WHOLE] | None


class Promote(Body):
    to: Literal["staging", "prod"] = "prod"
    override: str | None = Field(default=None, pattern=r"\S", max_length=2000)
    """The reason for skipping the comparison with the champion. It is kept in the history."""
    candidate: str | None = None
    """The candidate that was reviewed. If another is current now, nothing is promoted."""
    evaluation: str | None = None
    """The evaluation that was reviewed. If the gate goes by another now, nothing is promoted."""
    champion: SeenChampion = None
    """The version that was seen in prod, or 0 for none. If that has changed, nothing is promoted."""


class Rollback(Body):
    to: Annotated[int, Field(ge=1), WHOLE] | None = None
    """A version that held prod. By default the champion before this one."""
    champion: SeenChampion = None
    """The version to withdraw. If another is the champion now, nothing is rolled back."""
    reason: str | None = Field(default=None, max_length=2000)
    """Why. It is kept in the history, and shown in MLflow."""


@router.post(
    "/{id}/promote",
    responses={
        200: answer(Promotion, "It reached the stage."),
        409: answer(Promotion, "It was refused, or stopped short."),
    },
)
def promote(workspace: Served, plan: Planned, asked: Promote | None = None) -> Response:
    """Run the promotion job on the current candidate, and wait for its outcome."""
    asked = asked or Promote()
    if changed := _changed_since_review(workspace, plan, asked):
        return reply(Promotion.not_as_reviewed(asked.candidate or plan.candidate.key, changed), 409)
    promotion = run_promotion(workspace, plan, asked.to, asked.override, asked.champion)
    return reply(promotion, 200 if promotion.reached else 409)


@router.post("/{id}/rollback", responses={200: answer(Move), 409: answer(Problem, "There is no such champion.")})
def rollback(workspace: Served, id: Id, asked: Rollback | None = None) -> Response:
    """Put an earlier champion back. It works while the ecosystem's config is broken, or MLflow is down."""
    workspace.find(id)
    asked = asked or Rollback()
    try:
        return reply(releases.rollback(id, to=asked.to, champion=asked.champion, reason=asked.reason))
    except BadInput as error:
        raise HTTPException(409, str(error)) from error


@router.post("/{id}/repair", responses={200: answer(Move), 409: answer(Problem, "Nothing has been promoted.")})
def repair(workspace: Served, id: Id) -> Response:
    """Rebuild MLflow's copy of the promotions from the store, and put its aliases back."""
    workspace.find(id)
    return reply(releases.repair(id))


@router.get("/{id}/history", responses={200: answer(releases.PromotionHistory)})
def read_history(workspace: Served, id: Id) -> Response:
    """Every promotion, refusal and rollback, checked against MLflow."""
    workspace.find(id)
    return reply(releases.history(id))


@pages.get("/releases")
def releases_page(request: Request, workspace: Served, id: Id) -> Response:
    """This page opens even when the config or MLflow is broken, since that is when a rollback is wanted."""
    found, ledger = workspace.find(id), read_ledger(workspace.store, id)
    differences, fault, review = list[Message](), None, {}
    try:
        ledger, differences = read_both(Project.named(id), workspace.store, id)
        if isinstance(found, BadInput):
            raise found
        if found.config.evaluation and not any(each.kind in ("another_champion", "no_model") for each in differences):
            run = workspace.view(workspace.plan(found))
            review = {"run": run, "outlook": outlook(run.plan, run.archive, run.today, "prod", None)}
    except EcoEvalError as error:
        fault = error
    return page(request, "releases.html", ledger=ledger, differences=differences, fault=fault, review=review)


def _changed_since_review(workspace: Workspace, plan: Plan, asked: Promote) -> str | None:
    if asked.candidate not in (None, plan.candidate.key):
        return f"the current candidate is now {plan.candidate.key}"
    if asked.evaluation and (now := workspace.gate(plan).scorecard) and now.evaluation != asked.evaluation:
        return "there is a newer evaluation"
    return read_ledger(workspace.store, plan.name).changed_champion(asked.champion)
