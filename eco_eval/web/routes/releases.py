"""Promotion, rollback and their history."""

from typing import Annotated, Literal

from fastapi import HTTPException, Response
from pydantic import Field

from eco_eval.api import registry
from eco_eval.errors import BadInput
from eco_eval.promotion.ledger import Move
from eco_eval.promotion.policy import Promotion
from eco_eval.web.failures import Problem
from eco_eval.web.jobs import run_promotion
from eco_eval.web.routes.contract import WHOLE, Body, answer, api_router, reply
from eco_eval.web.workspace import MLFLOW_TURN, Id, Planned, Served

router = api_router("Releases")


class Promote(Body):
    to: Literal["staging", "prod"] = "prod"
    override: str | None = Field(default=None, pattern=r"\S", max_length=2000)
    """The reason for waiving the champion comparison. It goes on the record."""
    candidate: str | None = None
    """The candidate that was reviewed. If another is current now, nothing is promoted."""


class Rollback(Body):
    to: Annotated[int, Field(ge=1), WHOLE] | None = None
    """A version that held prod. By default the champion before this one."""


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
    if asked.candidate is not None and asked.candidate != plan.candidate.key:
        reason = f"the current candidate is now {plan.candidate.key}. Review it first"
        return reply(Promotion(None, None, None, [reason], asked.candidate), 409)
    promotion = run_promotion(workspace, plan, asked.to, asked.override)
    return reply(promotion, 200 if promotion.reached else 409)


@router.post("/{id}/rollback", responses={200: answer(Move), 409: answer(Problem, "There is no such champion.")})
def rollback(workspace: Served, id: Id, asked: Rollback | None = None) -> Response:
    """Put an earlier champion back. It works while the ecosystem's config is broken."""
    workspace.find(id)
    try:
        with MLFLOW_TURN:
            return reply(registry.rollback(id, to=asked.to if asked else None))
    except BadInput as error:
        raise HTTPException(409, str(error)) from error


@router.get("/{id}/history", responses={200: answer(registry.PromotionHistory)})
def read_history(workspace: Served, id: Id) -> Response:
    """Every promotion, refusal and rollback, checked against MLflow."""
    workspace.find(id)
    with MLFLOW_TURN:
        return reply(registry.history(id))
