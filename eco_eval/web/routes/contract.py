"""How every route reads its body, answers, and tells OpenAPI what it answers."""

from typing import Any

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict

from eco_eval.errors import BadInput
from eco_eval.files.json_value import parse_json
from eco_eval.web.failures import Problem

FAILURES = {
    400: "The body cannot be read.",
    401: "The token is missing or wrong.",
    403: "The request came from another site, or by another host name.",
    404: "There is no such ecosystem or record.",
    413: "The request is too large.",
    422: "The request, or the ecosystem's own files, have a fault.",
    503: "Dagster, MLflow or the store cannot be used.",
}
RECORD_SCHEMAS: dict[str, Any] = {}
"""The schemas of the records that routes answer with. FastAPI knows only pydantic's."""
WHOLE = BeforeValidator(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value)
"""To JSON Schema, 3.0 is an integer."""


class Body(BaseModel):
    """The base of request bodies. It refuses unknown keys, and does not convert between types."""

    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


def api_router(tag: str) -> APIRouter:
    failures: dict[int | str, Any] = {status: answer(Problem, meaning) for status, meaning in FAILURES.items()}
    return APIRouter(prefix="/api/ecosystems", tags=[tag], responses=failures, dependencies=[Depends(_strict_json)])


def answer(kind: Any, meaning: str = "Done.") -> dict[str, Any]:
    """One entry of a route's `responses`."""
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    RECORD_SCHEMAS.update(components)
    return {"description": meaning, "content": {"application/json": {"schema": schema}}}


def reply(record: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(record), status, media_type="application/json")


async def _strict_json(request: Request) -> None:
    """Python's own parser lets NaN, repeated keys and broken Unicode through."""
    if "json" in request.headers.get("content-type", "").partition(";")[0].lower() and (body := await request.body()):
        try:
            parse_json(body)
        except ValueError as error:
            raise BadInput(f"body: {error}") from None
