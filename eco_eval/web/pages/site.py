"""The pages that belong to no ecosystem."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from starlette.responses import RedirectResponse

from eco_eval.web.glance import glances
from eco_eval.web.guards import COOKIE, matches, session_of
from eco_eval.web.rendering import page
from eco_eval.web.workspace import Served

router = APIRouter()


@router.get("/")
def overview(request: Request, workspace: Served) -> Response:
    return page(request, "overview.html", glances=glances(workspace), root=workspace.root)


@router.get("/docs")
def api_reference(request: Request) -> Response:
    return page(request, "reference.html", schema=request.app.openapi())


@router.get("/login")
def sign_in_form(request: Request) -> Response:
    return page(request, "login.html", wrong=False) if request.app.state.token else RedirectResponse("/", 303)


@router.post("/login")
def sign_in(request: Request, token: Annotated[str, Form()] = "", next: str = "/") -> Response:
    wanted = request.app.state.token
    if not (wanted and matches(token.strip(), wanted)):
        return page(request, "login.html", 401, wrong=True)
    response = RedirectResponse(next if re.match(r"/\w", next) else "/", 303)
    response.set_cookie(COOKIE, session_of(wanted), httponly=True, samesite="lax", secure=request.url.scheme == "https")
    return response
