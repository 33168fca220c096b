"""`eco-eval up`: the web app, Dagster and MLflow on shared state, until a signal stops them."""

import os
import re
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import uvicorn

from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.progress import track
from eco_eval.promotion.mlflow_access import tracking_uri
from eco_eval.secrets import read_secret
from eco_eval.spec.ecosystem import shared_home
from eco_eval.web.app import create_app
from eco_eval.web.guards import TOKEN_VARIABLE, is_loopback
from eco_eval.web.services import LOOPBACK, Service, start_dagster, start_mlflow, stop_all
from eco_eval.web.workspace import Workspace

SHORTEST_TOKEN = 16
SECONDS_BETWEEN_LOOKS = 2
LOOKS_BETWEEN_REVIVALS = 5
MOST_REVIVALS = 3
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(root: Path, host: str, port: int, announce: Callable[[dict[str, str]], None]) -> None:
    """Run until a signal arrives. `announce` is given the links once every service answers."""
    if not root.is_dir():
        raise BadInput(f"{root} is not a folder. Name an ecosystem's folder, or a folder of them.")
    os.environ["ECO_EVAL_HOME"] = str(shared_home(root))
    token, remote_mlflow = _token(host), _remote_mlflow()
    stop, services = threading.Event(), list[Service]()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port, "the dashboard"))
        _listen(LOOPBACK, port + 1, "Dagster").close()
        if not remote_mlflow:
            _listen(LOOPBACK, port + 2, "MLflow").close()
        workspace = Workspace(root, _url(LOOPBACK, port + 1), remote_mlflow or _url(LOOPBACK, port + 2))
        stack.callback(stop_all, services)
        with track("Starting Dagster and MLflow"):
            services.append(start_dagster(root, port + 1))
            if not (remote_mlflow or stop.is_set()):
                services.append(start_mlflow(port + 2))
            workspace.warm_up()
            while not all([service.is_ready() for service in services]):  # noqa: C419 (each is checked for life)
                if stop.wait(0.5):
                    return
        web_app = _start_web_app(stack, uvicorn.Server(_settings(workspace, token)), listener)
        links = {"Dashboard": _url(host, port), "REST API": f"{_url(host, port)}/docs"}
        announce(links | {"Dagster": workspace.dagster.url, "MLflow": workspace.mlflow_url})
        faults: list[str] = []
        threading.Thread(target=_follow_ecosystems, args=(workspace, stop, faults), daemon=True).start()
        threading.Thread(target=_read_ahead, args=(workspace, stop), daemon=True).start()
        while not stop.wait(1):
            for service in services:
                service.require_alive()
            if not web_app.is_alive():
                raise CannotMeasure("The dashboard's server has stopped. Its error is above.")
            if len(faults) >= MOST_REVIVALS:
                raise CannotMeasure(f"Dagster's code server has stopped, and cannot be started again: {faults[-1]}")


def _follow_ecosystems(workspace: Workspace, stop: threading.Event, faults: list[str]) -> None:
    """`faults` holds the reasons of the revivals that have failed in a row."""
    for look in count(1):
        if stop.wait(SECONDS_BETWEEN_LOOKS):
            return
        with suppress(CannotMeasure):  # it is tried again, and a launch reports it
            workspace.dagster.catch_up()
        if look % LOOKS_BETWEEN_REVIVALS == 0:
            faults[:] = [*faults, fault] if (fault := workspace.dagster.revive()) else []


def _read_ahead(workspace: Workspace, stop: threading.Event) -> None:
    while not stop.wait(5 * SECONDS_BETWEEN_LOOKS):
        workspace.warm_up()


def _settings(workspace: Workspace, token: str | None) -> uvicorn.Config:
    return uvicorn.Config(create_app(workspace, token), log_level="warning", ws="none", timeout_graceful_shutdown=2)


def _start_web_app(stack: ExitStack, server: uvicorn.Server, listener: socket.socket) -> threading.Thread:
    # Off the main thread, uvicorn leaves the signals to us.
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    stack.callback(thread.join, 5)
    stack.callback(setattr, server, "should_exit", True)
    return thread


def _token(host: str) -> str | None:
    token = read_secret(TOKEN_VARIABLE) if os.environ.get(TOKEN_VARIABLE, "").strip() else None
    if (token or not is_loopback(host)) and len(token or "") < SHORTEST_TOKEN:
        why = f"{TOKEN_VARIABLE} is too short." if token else f"Other machines can reach {host}, so it needs a token."
        raise BadInput(
            f"{why} Set {TOKEN_VARIABLE} to {SHORTEST_TOKEN} or more random characters: `openssl rand -hex 24`."
        )
    return token


def _remote_mlflow() -> str | None:
    """A tracking server has a UI of its own."""
    return re.sub(r"//[^/]*@", "//", uri).rstrip("/") if (uri := tracking_uri()).startswith("http") else None


def _listen(host: str, port: int, purpose: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadInput(
            f"Cannot use port {port} on {host} for {purpose}: {str(error.strerror).partition(' (')[0].lower()}. "
            "Stop what is using it, or choose another with --port N; N+1 and N+2 must be free too."
        ) from error


def _url(host: str, port: int) -> str:
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
