"""What both forms of `eco-eval up` share, and the lighter of the two, which imports neither Dagster nor MLflow."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from eco_eval.errors import BadInput, CannotMeasure, EcoEvalError
from eco_eval.monitoring.traffic.traces.receiver import Receiver
from eco_eval.secrets import read_secret
from eco_eval.spec.ecosystem import shared_project
from eco_eval.store import Store
from eco_eval.store.project import Project
from eco_eval.web.failures import answer_failure
from eco_eval.web.guards import TOKEN_VARIABLE, Guards, bears, is_loopback
from eco_eval.web.otlp import GrpcDoor
from eco_eval.web.routes import applications

SHORTEST_TOKEN = 16
Announce = Callable[[dict[str, str]], None]
"""It is given the links, once they all answer."""


def serve_traces(root: Path, host: str, port: int, announce: Announce) -> None:
    """Receive traces and give out promoted configs, until a signal arrives."""
    token, stop = prepare(root, host)
    with listen(host, port, "traces") as listener:
        app = applications_app(root, Project.of(root).store, token, openapi_url=None)
        with running(app, listener) as require_alive:
            url = url_of(host, port)
            announce({"Traces": url, "Config": f"{url}/api/ecosystems/NAME/config"})
            while not stop.wait(1):
                require_alive()


def applications_app(root: Path, store: Store, token: str | None, **settings: Any) -> FastAPI:
    """The routes for applications in production, behind the guards. The dashboard adds its own to them."""
    # FastAPI's own pages load their scripts from another host.
    app = FastAPI(docs_url=None, redoc_url=None, **settings)
    app.state.store, app.state.receiver = store, Receiver(root, store)
    app.state.token, app.state.sessions, app.state.workspace = token, set(), None
    app.include_router(applications.router)
    app.include_router(applications.traces)
    for kind in (EcoEvalError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, answer_failure)
    app.add_middleware(Guards, token=token)
    return app


def prepare(root: Path, host: str) -> tuple[str | None, threading.Event]:
    """Choose the home. Gives the token, and an event that a signal to stop sets."""
    if not root.is_dir():
        raise BadInput(f"{root} is not a folder. Name an ecosystem's folder, or a folder of them.")
    os.environ["ECO_EVAL_HOME"] = str(shared_project(root).home)
    token, stop = _token(host), threading.Event()
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP"):
            signal.signal(number, lambda *_: stop.set())
    return token, stop


@contextmanager
def running(app: FastAPI, listener: socket.socket) -> Iterator[Callable[[], None]]:
    """Serve the app. Gives a function that raises if the server has stopped."""
    token = app.state.token
    grpc = GrpcDoor(app.state.receiver, lambda authorization: not token or bears(authorization, token))
    settings = uvicorn.Config(app, http=grpc.protocol(), ws="none", log_level="warning", timeout_graceful_shutdown=2)
    server = uvicorn.Server(settings)
    # Off the main thread, uvicorn leaves the signals to us.
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)

    def require_alive() -> None:
        if not thread.is_alive():
            raise CannotMeasure("The web server has stopped. Its error is above.")

    thread.start()
    try:
        yield require_alive
    finally:
        grpc.close()
        server.should_exit = True
        thread.join(5)


def listen(host: str, port: int, purpose: str, hint: str = "") -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadInput(
            f"Cannot use port {port} on {host} for {purpose}: {str(error.strerror).partition(' (')[0].lower()}. "
            f"Stop what is using it, or choose another with --port N{hint}."
        ) from error


def url_of(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _token(host: str) -> str | None:
    token = read_secret(TOKEN_VARIABLE) if os.environ.get(TOKEN_VARIABLE, "").strip() else None
    if (token or not is_loopback(host)) and len(token or "") < SHORTEST_TOKEN:
        why = f"{TOKEN_VARIABLE} is too short." if token else f"Other machines can reach {host}, so it needs a token."
        raise BadInput(
            f"{why} Set {TOKEN_VARIABLE} to {SHORTEST_TOKEN} or more random characters: `openssl rand -hex 24`."
        )
    return token
