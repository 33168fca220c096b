"""The routes that an application in production uses. `up --only traces` serves these alone."""

import re
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Path, Request, Response
from starlette.concurrency import run_in_threadpool

from eco_eval.errors import NotPromoted, NotStored
from eco_eval.promotion.ledger import Stage, read_ledger
from eco_eval.spec.validation import NAME
from eco_eval.web import otlp
from eco_eval.web.failures import Problem, media_type, otlp_response
from eco_eval.web.routes.contract import answer, api_router, reply

router, traces = api_router("Applications"), APIRouter(include_in_schema=False)


class PromotedConfig(msgspec.Struct):
    """What an application should serve now."""

    release: str
    """The model version. Put it on each trace as the attribute `release`, to compare releases."""
    serving: dict[str, Any]


@router.get("/{id}/config", responses={200: answer(PromotedConfig), 409: answer(Problem, "Nothing is in that stage.")})
def read_promoted_config(
    request: Request, id: Annotated[str, Path(description="The ecosystem's name.")], stage: Stage = "prod"
) -> Response:
    """The serving config of the version in a stage. It needs only the store, so it works while the config is broken."""
    if not re.fullmatch(NAME, id):
        raise NotStored(f"There is no ecosystem {id!r}.")
    if not (release := read_ledger(request.app.state.store, id).holder(stage)):
        if id not in request.app.state.receiver.destinations():
            raise NotStored(f"There is no ecosystem {id!r}, here or in the store.")
        raise NotPromoted(f"{id} has nothing in {stage} yet. Promote a candidate first.")
    return reply(PromotedConfig(str(release.version), release.serving))


@traces.post("/v1/{signal}")
@traces.post("/api/ecosystems/{id}/v1/{signal}")
async def receive(request: Request, signal: otlp.Signal) -> Response:
    sent = await request.body(), media_type(request), request.headers.get("content-encoding", "").lower()
    named = request.path_params.get("id")
    return otlp_response(
        request, await run_in_threadpool(otlp.export, request.app.state.receiver, signal, *sent, named)
    )
