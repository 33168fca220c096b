"""The pages that belong to no ecosystem."""

import re
import secrets
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from starlette.responses import RedirectResponse

from eco_eval.web.guards import COOKIE, matches
from eco_eval.web.overview import summaries
from eco_eval.web.rendering import ON_THE_PAGE, page
from eco_eval.web.workspace import Served

pages = APIRouter()


@pages.get("/")
def overview(request: Request, workspace: Served) -> Response:
    return page(request, "overview.html", summaries=summaries(workspace, ON_THE_PAGE), root=workspace.root)


@pages.get("/docs")
def api_reference(request: Request) -> Response:
    return page(request, "reference.html", schema=request.app.openapi())


@pages.get("/login")
def sign_in_form(request: Request) -> Response:
    return (
        page(request, "login.html", live=False, wrong=False) if request.app.state.token else RedirectResponse("/", 303)
    )


@pages.post("/login")
def sign_in(request: Request, token: Annotated[str, Form()] = "", next: str = "/") -> Response:
    wanted = request.app.state.token
    if not (wanted and matches(token.strip(), wanted)):
        return page(request, "login.html", 401, live=False, wrong=True)
    request.app.state.sessions.add(session := secrets.token_urlsafe())
    response = RedirectResponse(next if re.match(r"/\w", next) else "/", 303)
    response.set_cookie(COOKIE, session, httponly=True, samesite="lax", secure=request.url.scheme == "https")
    return response


@pages.post("/logout")
def sign_out(request: Request) -> Response:
    request.app.state.sessions.discard(request.cookies.get(COOKIE))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response
