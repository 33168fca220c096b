"""A service that takes and returns JSON over HTTP."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import quote, urlsplit

import msgspec
from pydantic import Field, field_validator, model_validator

from eco_eval.errors import BadInput, CallFailed
from eco_eval.files.lookup import as_text
from eco_eval.golden.case import Case
from eco_eval.providers.pacer import Pacer
from eco_eval.providers.session import Session
from eco_eval.secrets import SECRET_NAME, expand, read_secret, read_variable
from eco_eval.spec.models import check_url
from eco_eval.targets.base import Call, Context, Target, Timed, short_form
from eco_eval.targets.exchange import Exchange, scope, settings_in
from eco_eval.targets.http_client import HttpClient, Request
from eco_eval.targets.template import fill_text, placeholders, variables

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Endpoint(Exchange):
    """Where to send each case, and how."""

    url: str
    """May hold `${VARIABLE}`, and `{name}` for an input after the host."""
    method: Literal["POST", "GET", "PUT", "PATCH"] = "POST"
    headers: dict[str, str] = {}
    """A secret is named by its environment variable: `Authorization: "Bearer ${TOKEN}"`."""
    requests_per_minute: float | None = Field(None, gt=0)

    @field_validator("method", mode="before")
    @classmethod
    def _in_capitals(cls, method: object) -> object:
        return method.upper() if isinstance(method, str) else method

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        if placeholders(urlsplit(url).netloc):
            raise ValueError("a case must not choose the host. Write it out, or use ${VARIABLE}")
        return url if variables(url) else check_url(url)

    @field_validator("headers")
    @classmethod
    def _hold_no_secret(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not HEADER_NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot be a header's name")
            is_secret = name.lower() in ("authorization", "cookie") or SECRET_NAME.search(name.replace("-", "_"))
            if is_secret and not (variables(value) or placeholders(value)):
                raise ValueError(f'{name} holds a secret. Name its environment variable, like "Bearer ${{TOKEN}}"')
        return headers

    @model_validator(mode="after")
    def _sends_the_case(self) -> Self:
        if self.method == "GET" and (self.body is not None or not placeholders(self.url)):
            raise ValueError('a GET has no body. Put the inputs in the url, like "https://host/ask?q={question}"')
        if self.body is not None and not placeholders([self.url, self.headers, self.body]):
            raise ValueError('every case would get the same request. Name an input in body, like "{question}"')
        return self

    def request(self, inputs: dict[str, Any], context: Context) -> Request:
        known = scope(inputs, context)
        headers = {"x-eco-eval-replicate": str(context.replicate), "x-eco-eval-run-mode": context.run_mode}
        headers |= {} if self.method == "GET" else {"content-type": "application/json"}
        headers |= {name.lower(): fill_text(value, known) for name, value in self.headers.items()}
        if broken := [name for name, value in headers.items() if CONTROL.search(value)]:
            raise CallFailed(f"would put a line break in the header {broken[0]}. Send that input in the body.")
        body = None if self.method == "GET" else msgspec.json.encode(self.payload(inputs, context))
        return Request(self.method, fill_text(self.url, known, _url_part), headers, body)


class HttpTarget(Target):
    """By default, POSTs `{inputs, context}` and takes the reply as the output."""

    http: Annotated[Endpoint, short_form("url", Endpoint)]

    is_remote: ClassVar[bool] = True

    def connect(self, session: Session) -> Call:
        endpoint = self.http
        for name in variables([endpoint.headers, endpoint.url.partition("?")[2]]):
            read_secret(name)
        for name in variables(endpoint.body):
            read_variable(name)
        try:
            url = check_url(expand(endpoint.url))
        except ValueError as error:
            raise BadInput(f"With its variables filled in, {endpoint.url} {error}.") from None
        client = HttpClient(url, session)
        pacer = Pacer(client.origin, session, "target", endpoint.requests_per_minute)

        def call(inputs: dict[str, Any], context: Context) -> Timed:
            request = endpoint.request(inputs, context)
            # Cookies last for one conversation, so that no case sees another's state.
            cookies = context.conversation.kept.setdefault("cookies", {}) if context.conversation else {}
            if cookies:
                written = [request.headers["cookie"]] if "cookie" in request.headers else []
                request.headers["cookie"] = "; ".join([*written, *cookies.values()])
            received, seconds = pacer.call(lambda: client.send(request))
            cookies.update({cookie.partition("=")[0]: cookie.partition(";")[0] for cookie in received.cookies})
            return endpoint.read(received, seconds)

        return call

    def identity(self, folder: Path) -> Any:
        endpoint = self.http
        written = endpoint.model_dump(exclude={"requests_per_minute"}, exclude_defaults=True)
        return ["http", written, settings_in([endpoint.url, endpoint.body])]

    def case_faults(self, case: Case, serving: dict[str, Any]) -> Iterator[str]:
        if placeholders([self.http.url, self.http.headers, self.http.body]):
            yield from self.http.faults(case, serving)


def _url_part(value: Any) -> str:
    text = quote(as_text(value), safe="")
    # A bare .. would climb out of the path.
    return text if text.strip(".") else text.replace(".", "%2E")
