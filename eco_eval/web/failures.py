"""Errors as HTTP answers: JSON for the API, and a page for people."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.responses import Response

from eco_eval.errors import BadInput, Conflict, EcoEvalError, NotPromoted, NotStored
from eco_eval.messages import IN_THE_TERMINAL, Steps
from eco_eval.secrets import redact
from eco_eval.web import otlp

STATUSES = {Conflict: 409, NotPromoted: 409, BadInput: 422, NotStored: 404, EcoEvalError: 503}
_OTLP_PATH = re.compile(r"(?:/api/ecosystems/([^/]+))?/v1/(?:traces|logs)")


class Problem(msgspec.Struct):
    """What went wrong, and the likely fix."""

    detail: str
    fields: list[str] = []
    """The fields at fault, as dotted paths."""
    doubted: bool = False
    """Whether the same request would succeed with `despite_doubts`."""


def steps_for(request: Request) -> Steps:
    """How to word next steps for whoever asks. The dashboard's scripts say who they are in a header."""
    if is_api(request) and "x-eco-eval-page" not in request.headers:
        return IN_THE_TERMINAL
    from eco_eval.web.rendering import ON_THE_PAGE

    return ON_THE_PAGE


def is_api(request: Request) -> bool:
    """Without a workspace there are no pages."""
    return not request.app.state.workspace or request.scope["path"].startswith(("/api/", "/v1/", "/openapi.json"))


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def otlp_response(request: Request, reply: otlp.Reply, headers: Mapping[str, str] | None = None) -> Response:
    """It is in the request's own encoding."""
    kind = otlp.PROTOBUF if media_type(request) == otlp.PROTOBUF else otlp.JSON
    headers = {"Retry-After": "1"} if reply.status == 503 else headers
    return Response(reply.body(kind, request.scope["path"].rpartition("/")[2]), reply.status, headers, kind)


def failure_response(
    request: Request,
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    fields: list[str] | None = None,
    doubted: bool = False,
) -> Response:
    detail = redact(detail).encode(errors="replace").decode()
    # A browser names the page that sends a request, and no page is an exporter.
    is_from_a_program = request.method == "POST" and "origin" not in request.headers
    if is_from_a_program and (sent_to := _OTLP_PATH.fullmatch(request.scope["path"])):
        response = otlp_response(request, otlp.Reply(status, detail), headers)
        response.background = BackgroundTask(otlp.refuse, request.app.state.receiver, status, detail, sent_to[1])
        return response
    if is_api(request):
        return Response(
            msgspec.json.encode(Problem(detail, fields or [], doubted)), status, headers, "application/json"
        )
    from eco_eval.web.rendering import page

    restorable = status == 422 and request.app.state.workspace.can_be_mended(request.path_params.get("id"))
    return page(request, "error.html", status, status=status, detail=detail, restorable=restorable)


def answer_failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return failure_response(request, error.status_code, error.detail, _allowed(request) or error.headers)
    if isinstance(error, RequestValidationError):
        faults = [_field_and_problem(fault) for fault in error.errors()]
        detail = "\n".join(f"{field}: {problem}" for field, problem in faults)
        return failure_response(request, 422, detail, fields=[field for field, _ in faults])
    if not isinstance(error, EcoEvalError):
        return failure_response(
            request, 500, f"An unexpected {type(error).__name__}. The server's log has the details."
        )
    status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    fields = [*dict.fromkeys(each.fields["key"] for each in error.messages if each.fields.get("key"))]
    doubted = all(each.kind == "doubt" for each in error.messages)
    return failure_response(request, status, error.worded(steps_for(request)), None, fields, doubted)


def _field_and_problem(fault: Mapping[str, Any]) -> tuple[str, str]:
    """The value is never quoted: it may be a key pasted in by mistake."""
    if fault["type"] == "json_invalid":
        return "body", f"not valid JSON, at character {fault['loc'][-1]}."
    if isinstance(fault.get("input"), bytes):
        return "body", "send it as JSON, with the header `Content-Type: application/json`."
    return ".".join(map(str, fault["loc"][1:])) or "body", fault["msg"]


def _allowed(request: Request) -> dict[str, str]:
    """All the methods of this path. Starlette names only those of its first route."""
    operations = request.app.openapi()["paths"].get(getattr(request.scope.get("route"), "path", None))
    return {"Allow": ", ".join(operations).upper()} if operations else {}
