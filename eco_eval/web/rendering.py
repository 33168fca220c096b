"""Renders the dashboard's pages, with what all of them need."""

from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request
from jinja2 import Environment
from starlette.responses import HTMLResponse, Response

from eco_eval.defs.naming import job_name
from eco_eval.messages import Steps
from eco_eval.reports.html import templates
from eco_eval.store.digest import digest
from eco_eval.web.dagster_client import LOCATION

ON_THE_PAGE: Steps = {
    "run": "Press “Run evaluation” on the Scorecard",
    "rescore": "Press “Run evaluation” on the Scorecard",
    "run_anew": "Press “Run evaluation” on the Scorecard",
    "resume": "Press “Run evaluation” on the Scorecard to continue",
    "repeat": "Start it again to continue",
    "fix_and_run": "Once that is fixed, press “Run evaluation” on the Scorecard",
    "fix_or_run_in_full": "Fix it and run the evaluation again, or measure every case by setting Replicates to 3",
    "run_in_full": "A run with Replicates set to 3 would measure every case",
    "first_release": "A first release can be made with an override, on the Releases page",
    "fix_or_override": "Fix it, or promote it with an override on the Releases page",
    "override": "Only an override on the Releases page brings it back",
    "repair": "Press “Repair MLflow” on the Releases page",
    "start": "Ask whoever runs this dashboard to start it again",
    "write_cell": "Leave the cell blank, and fill it in on the case's own page after the upload",
    "add_simulator": "Write its turns instead, or ask whoever looks after the system to set one up",
}
"""A page names its own buttons. It leaves out the steps that need a terminal or an editor."""
_TAG = "\0tag\0"


def page_router() -> APIRouter:
    """For an ecosystem's pages. They only read: every change goes through the REST API."""
    return APIRouter(prefix="/ecosystems/{id}")


def page(request: Request, template: str, code: int = 200, /, *, live: bool = True, **context: Any) -> Response:
    """Render a template.

    A `live` page reloads when its HTML changes, so it must not show the time or anything random.
    """
    workspace, id = request.app.state.workspace, request.path_params.get("id")
    shared = {
        "id": id,
        "live": live,
        "tag": _TAG,
        "signed_in": bool(request.app.state.token),
        "here": page_of(id) if id else None,
        "api": f"/api{page_of(id)}" if id else None,
        "path": request.scope["path"],
        "query": request.query_params,
        "link": partial(_with_query, request),
        "page_of": page_of,
        "dagster_url": workspace.dagster.url,
        "job_url": lambda job: f"{workspace.dagster.url}/locations/{LOCATION}/jobs/{job_name(id or '', job)}",
        "mlflow_url": workspace.mlflow_url,
    }
    html = page_templates().get_template(template).render(shared | context)
    tag = digest(html.encode(errors="replace"))
    # A proxy that compresses puts W/ before the tag.
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304)
    return HTMLResponse(html.replace(_TAG, tag, 1), code, {"ETag": f'"{tag}"'})


@cache
def page_templates() -> Environment:
    environment = templates("eco_eval.web")
    environment.globals["steps"] = ON_THE_PAGE
    return environment


def page_of(id: str) -> str:
    return f"/ecosystems/{quote(id, safe='')}"


def _with_query(request: Request, **changes: object) -> str:
    """This page's query with some of it changed. None removes a key."""
    return "?" + urlencode({key: value for key, value in {**request.query_params, **changes}.items() if value})
