"""A service that takes and returns JSON over HTTP."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import quote, urlsplit

import msgspec
from pydantic import Field, field_validator, model_validator

from eco_eval.errors import BadInput, CallFailed
from eco_eval.files.lookup import as_text
from eco_eval.golden.case import Case
from eco_eval.providers.failures import KEY_ADVICE, Dropped, TimedOut, Unreachable, excerpt, status_failure
from eco_eval.providers.pacer import Pacer
from eco_eval.providers.session import Session
from eco_eval.secrets import SECRET_NAME, expand, read_secret, read_variable
from eco_eval.spec.models import check_url
from eco_eval.targets.base import Call, Context, Target, Timed, short_form
from eco_eval.targets.exchange import Exchange, scope, settings_in, unsent_faults
from eco_eval.targets.reply import Received, receive
from eco_eval.targets.template import fill_text, placeholders, variables
from eco_eval.workers.service import Service

PORT = ":{port}"
STARTED = re.compile(r"https?://(127\.0\.0\.1|localhost|\[::1\]):\{port\}")
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
USUAL_HEADERS = {"user-agent": "eco-eval", "accept-encoding": "identity"}
CONNECT_TIMEOUT = 10
BUSY = (429, 503)
"""Any other status is the target's own failure, which another try would hide."""
ADVICE = {
    401: KEY_ADVICE,
    405: "Check the target's url and method.",
    **dict.fromkeys((301, 302, 303, 307, 308), "Redirects are not followed: write the final URL in the target's url."),
}


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


class HttpClient:
    """Sends requests to one host. Threads may share it, and its errors are those in `providers/failures.py`.

    It uses httpx2's transports. Its client would log each URL, which may hold a secret, and costs twice the time.
    """

    def __init__(self, url: str, session: Session, is_direct: bool = False) -> None:
        from urllib.request import getproxies, proxy_bypass

        import httpx2

        parts = urlsplit(url)
        self.origin = f"{parts.scheme}://{parts.netloc}"
        self._timeout, self._closing = session.timeout, session.closing
        proxy = None if is_direct or proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
        proxy = proxy and (proxy if "://" in proxy else f"http://{proxy}")
        self._open = partial(httpx2.HTTPTransport, verify=httpx2.create_ssl_context(), proxy=proxy or None)
        # One for each call under way, since a shared one looks at all its connections on every call.
        self._idle = [self._closing.enter_context(self._open())]

    def send(self, request: Request) -> Received:
        import httpx2

        try:
            transport = self._idle.pop()
        except IndexError:
            transport = self._closing.enter_context(self._open())
        started = time.monotonic()
        headers = {name.encode(): value.strip().encode() for name, value in (USUAL_HEADERS | request.headers).items()}
        limits = {"timeout": httpx2.Timeout(self._timeout, connect=min(self._timeout, CONNECT_TIMEOUT)).as_dict()}
        try:
            sent = httpx2.Request(request.method, request.url, headers=headers, content=request.body, extensions=limits)
            with closing(transport.handle_request(sent)) as reply:
                received = receive(reply.headers, reply.iter_bytes(), started, self._timeout)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise Unreachable(excerpt(str(error))) from None
        except httpx2.TimeoutException:
            raise TimedOut(self._timeout) from None
        except (httpx2.InvalidURL, httpx2.LocalProtocolError) as error:
            raise CallFailed(f"the request cannot be sent: {excerpt(str(error))}") from None
        except httpx2.TransportError as error:
            raise Dropped(f"the connection broke: {excerpt(str(error))}") from None
        finally:
            self._idle.append(transport)
        if reply.status_code >= 300:
            body = received.content.decode(errors="replace")
            raise status_failure(self.origin, reply.status_code, reply.headers, body, BUSY, ADVICE)
        received.cookies = reply.headers.get_list("set-cookie")
        return received


class Endpoint(Exchange):
    """Where to send each case, and how."""

    url: str
    """May hold `${VARIABLE}`, and `{name}` for an input after the host."""
    method: Literal["POST", "GET", "PUT", "PATCH"] = "POST"
    headers: dict[str, str] = {}
    """A secret is named by its environment variable: `Authorization: "Bearer ${TOKEN}"`."""
    requests_per_minute: float | None = Field(None, gt=0)
    start: str | None = Field(None, min_length=1)
    """A shell command that runs the service for the length of the run, on the port that `{port}` or PORT gives it."""
    start_timeout: float = Field(120, gt=0)
    """The seconds that it may take to come up."""

    @field_validator("method", mode="before")
    @classmethod
    def _in_capitals(cls, method: object) -> object:
        return method.upper() if isinstance(method, str) else method

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        plain = url.replace(PORT, ":1", 1)
        if placeholders(urlsplit(plain).netloc):
            raise ValueError("a case must not choose the host. Write it out, or use ${VARIABLE}")
        return url if variables(url) else check_url(plain).replace(":1", PORT, PORT in url)

    @field_validator("headers")
    @classmethod
    def _hold_no_secret(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not HEADER_NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot be a header's name")
            if _is_credential(name) and not (variables(value) or placeholders(value)):
                raise ValueError(f'{name} holds a secret. Name its environment variable, like "Bearer ${{TOKEN}}"')
        return headers

    @model_validator(mode="after")
    def _is_started_where_it_is_called(self) -> Self:
        """On a fixed port, a server left over from yesterday would answer in its place."""
        if bool(self.start) != bool(STARTED.match(self.url)) or (PORT in self.url and not self.start):
            raise ValueError('`start` and a url such as "http://127.0.0.1:{port}/ask" go together. Write both')
        return self

    @model_validator(mode="after")
    def _sends_the_case(self) -> Self:
        url = self.at(1).url
        if self.method == "GET" and (self.body is not None or not placeholders(url)):
            raise ValueError('a GET has no body. Put the inputs in the url, like "https://host/ask?q={question}"')
        if self.body is not None and not placeholders([url, self.headers, self.body]):
            raise ValueError('every case would get the same request. Name an input in body, like "{question}"')
        return self

    def at(self, port: int) -> Self:
        return self.model_copy(update={"url": self.url.replace(PORT, f":{port}", 1)}) if self.start else self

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

    @property
    def is_remote(self) -> bool:
        return not self.http.start

    @property
    def is_local(self) -> bool:
        return bool(self.http.start)

    def start(self, session: Session) -> None:
        self._service(session)

    def connect(self, session: Session) -> Call:
        service = self._service(session)
        endpoint = self.http.at(service.port if service else 0)
        for name in variables([endpoint.headers, endpoint.url.partition("?")[2]]):
            read_secret(name)
        for name in variables(endpoint.body):
            read_variable(name)
        try:
            url = check_url(expand(endpoint.url))
        except ValueError as error:
            raise BadInput(f"With its variables filled in, {endpoint.url} {error}.") from None
        try:
            client = HttpClient(url, session, is_direct=bool(service))
        except (ValueError, OSError) as error:
            raise BadInput(f"Cannot use the environment's proxy or certificates: {excerpt(str(error))}") from None
        send = partial(_send_to_own, service, client) if service and service.ready() else client.send
        pacer = Pacer(client.origin, session, "target", endpoint.requests_per_minute)

        def call(inputs: dict[str, Any], context: Context) -> Timed:
            request = endpoint.request(inputs, context)
            # Cookies last for one conversation, so that no case sees another's state.
            cookies = context.conversation.kept.setdefault("cookies", {}) if context.conversation else {}
            if cookies:
                written = [request.headers["cookie"]] if "cookie" in request.headers else []
                request.headers["cookie"] = "; ".join([*written, *cookies.values()])
            received, seconds = pacer.call(lambda: send(request))
            cookies.update({cookie.partition("=")[0]: cookie.partition(";")[0] for cookie in received.cookies})
            return endpoint.read(received, seconds, pacer.note)

        return call

    def identity(self, folder: Path) -> Any:
        endpoint = self.http
        written = endpoint.model_dump(exclude={"requests_per_minute", "start_timeout"}, exclude_defaults=True)
        # A header may choose the tenant or the model that answers.
        choices = [value for name, value in endpoint.headers.items() if not _is_credential(name)]
        return ["http", written, settings_in([endpoint.url, endpoint.body, choices])]

    def serving_faults(self, serving: dict[str, Any]) -> Iterator[str]:
        endpoint = self.http
        body = "{context}" if endpoint.body is None and endpoint.method != "GET" else endpoint.body
        return unsent_faults(serving, [endpoint.url, endpoint.headers, body], self.unsent)

    def case_faults(self, case: Case, serving: dict[str, Any]) -> Iterator[str]:
        endpoint = self.http.at(1)
        if placeholders([endpoint.url, endpoint.headers, endpoint.body]):
            yield from endpoint.faults(case, serving)

    def _service(self, session: Session) -> Service | None:
        return session.user_code.service(self.http.start, self.http.start_timeout) if self.http.start else None


def _send_to_own(service: Service, client: HttpClient, request: Request) -> Received:
    """Which call brought a service down cannot be told, so all that were under way count as wrong."""
    running = service.ready()
    try:
        return client.send(request)
    except (Dropped, Unreachable):
        if how := service.has_ended(running):
            raise CallFailed(f"the service ended with {how} during this call. Its log is {running.log}") from None
        raise


def _is_credential(header: str) -> bool:
    return header.lower().endswith(("authorization", "cookie")) or bool(SECRET_NAME.search(header.replace("-", "_")))


def _url_part(value: Any) -> str:
    text = quote(as_text(value), safe="")
    # A bare .. would climb out of the path.
    return text if text.strip(".") else text.replace(".", "%2E")
