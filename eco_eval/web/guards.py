"""Checks every request's token, host name, origin and size."""

import hmac
from ipaddress import ip_address
from urllib.parse import urlencode, urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eco_eval.web.failures import failure_response, is_api
from eco_eval.web.otlp import MAX_OTLP_BYTES

TOKEN_VARIABLE = "ECO_EVAL_TOKEN"
COOKIE = "eco_eval_session"
MAX_BODY_BYTES = 4 * 2**20
MAX_UPLOAD_BYTES = 64 * 2**20
LARGER_BODIES = {"/golden/upload": MAX_UPLOAD_BYTES, "/v1/traces": MAX_OTLP_BYTES, "/v1/logs": MAX_OTLP_BYTES}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # The back button must not bring back a verdict that no longer holds.
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def matches(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())


def bears(authorization: str, token: str) -> bool:
    scheme, _, given = authorization.partition(" ")
    return scheme.lower() == "bearer" and matches(given.strip(), token)


class Guards:
    """Middleware that refuses requests that are not allowed, and adds security headers to the responses.

    Without a token it answers only loopback host names, so that another site cannot point its own name at this server.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request, received = Request(scope), 0
        limit = next((limit for end, limit in LARGER_BODIES.items() if scope["path"].endswith(end)), MAX_BODY_BYTES)

        async def limited_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if max(received, int(request.headers.get("content-length", 0))) > limit:
                raise HTTPException(413, f"The request is over the limit of {limit // 2**20} MiB.")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await (self._refusal(request) or self.app)(scope, limited_receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not (self.token or is_loopback(_host_name(request))):
            why = f"Use localhost or 127.0.0.1. Another name needs {TOKEN_VARIABLE}."
            return failure_response(request, 403, why) if is_api(request) else Response(why, 403, None, "text/plain")
        if request.method not in ("GET", "HEAD") and _from_another_site(request):
            return failure_response(request, 403, "Another site's page cannot act here.")
        if not self.token or path == "/login" or path.startswith("/static/") or _signed_in(request, self.token):
            return None
        if is_api(request):
            detail = "Send the token, as `Authorization: Bearer TOKEN`."
            return failure_response(request, 401, detail, {"WWW-Authenticate": "Bearer"})
        return RedirectResponse("/login?" + urlencode({"next": f"{path}?{request.url.query}".rstrip("?")}), 303)


def _host_name(request: Request) -> str:
    host = request.headers.get("host", "")
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _from_another_site(request: Request) -> bool:
    """Browsers send these headers, and pages cannot forge them. Another port of this host is another site."""
    origin, host = request.headers.get("origin"), request.headers.get("host")
    foreign = origin is not None and origin not in (f"http://{host}", f"https://{host}")
    return foreign or request.headers.get("sec-fetch-site") in ("cross-site", "same-site")


def _signed_in(request: Request, token: str) -> bool:
    by_header = bears(request.headers.get("authorization", ""), token)
    return by_header or request.cookies.get(COOKIE) in request.app.state.sessions
