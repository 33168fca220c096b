"""Renders the dashboard's pages, with what all of them need."""

import re
from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from jinja2 import Environment
from starlette.responses import HTMLResponse, Response

from eco_eval.defs.naming import job_name
from eco_eval.reports.html import quoted, templates
from eco_eval.store.digest import digest
from eco_eval.web.dagster_client import LOCATION

PAGE_WORDS = {
    r"`eco-eval run( --rescore)?`": "“Run evaluation”",
    r"`eco-eval run --replicates 3`": "a run with Replicates set to 3",
    r"`eco-eval promote --override[^`]*`": "an override on the Releases page",
    r"`eco-eval rollback \S+ --to \d+` puts": "“Repair aliases” on the Releases page puts",
}
"""Messages are written for the command line. A page names its own button instead."""
_TAG = "\0tag\0"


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
    environment.filters["quoted"] = lambda message: quoted(_in_page_words(message))
    return environment


def _in_page_words(message: str) -> str:
    for command, words in PAGE_WORDS.items():
        message = re.sub(command, words, message)
    return message


def page_of(id: str) -> str:
    return f"/ecosystems/{quote(id, safe='')}"


def _with_query(request: Request, **changes: object) -> str:
    """This page's query with some of it changed. None removes a key."""
    return "?" + urlencode({key: value for key, value in {**request.query_params, **changes}.items() if value})
