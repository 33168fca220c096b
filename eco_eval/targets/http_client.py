"""Sends one request to a target, within a time limit and a size limit."""

import time
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import exceptions

from eco_eval.providers.failures import KEY_ADVICE, Dropped, TimedOut, Unreachable, excerpt, status_failure
from eco_eval.providers.session import Session
from eco_eval.targets.received import Received, receive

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
    """Sends requests to one host. Threads may share it, and its errors are those in `providers/failures.py`."""

    def __init__(self, url: str, session: Session, is_direct: bool = False) -> None:
        parts = urlsplit(url)
        self.origin = f"{parts.scheme}://{parts.netloc}"
        self._timeout = session.timeout
        self._pool = _open_pool(parts.scheme, parts.netloc, session.concurrency, is_direct)
        session.closing.callback(self._pool.clear)

    def send(self, request: Request) -> Received:
        started = time.monotonic()
        try:
            reply = self._pool.urlopen(
                request.method,
                request.url,
                body=request.body,
                # http.client writes Latin-1, so this puts UTF-8 on the wire.
                headers={name: value.encode().decode("latin-1") for name, value in request.headers.items()},
                timeout=urllib3.Timeout(total=self._timeout, connect=CONNECT_TIMEOUT),
                retries=False,
                redirect=False,
                preload_content=False,
            )
        except (exceptions.ConnectTimeoutError, exceptions.SSLError, exceptions.ProxyError) as error:
            raise Unreachable(excerpt(str(error.__cause__ or error))) from None
        except exceptions.ReadTimeoutError:
            raise TimedOut(self._timeout) from None
        except exceptions.HTTPError as error:
            raise Dropped(f"the connection broke: {excerpt(str(error))}") from None
        received = receive(reply, started, self._timeout)
        if reply.status >= 300:
            body = received.content.decode(errors="replace")
            raise status_failure(self.origin, reply.status, reply.headers, body, BUSY, ADVICE)
        return received


def _open_pool(scheme: str, host: str, size: int, is_direct: bool) -> urllib3.PoolManager:
    """Through the proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY ask for."""
    if is_direct or not (proxy := getproxies().get(scheme)) or proxy_bypass(host):
        return urllib3.PoolManager(maxsize=size)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=unquote(login)) if login else None
    return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=size)
