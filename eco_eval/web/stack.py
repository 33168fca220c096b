"""`eco-eval up`: the web app, Dagster and MLflow on shared state, until a signal stops them."""

import re
import threading
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from eco_eval.errors import CannotMeasure
from eco_eval.progress import track
from eco_eval.promotion.mlflow_access import tracking_uri
from eco_eval.store.project import Project
from eco_eval.web.app import create_app
from eco_eval.web.server import Announce, listen, prepare, running, url_of
from eco_eval.web.services import LOOPBACK, Service, start_dagster, start_mlflow, stop_all
from eco_eval.web.workspace import Workspace

SECONDS_BETWEEN_LOOKS = 2
LOOKS_BETWEEN_REVIVALS = 5
MOST_REVIVALS = 3
NEXT_PORTS = "; N+1 and N+2 must be free too"


def serve(root: Path, host: str, port: int, announce: Announce) -> None:
    """Run until a signal arrives."""
    token, stop = prepare(root, host)
    remote_mlflow, services = _remote_mlflow(project := Project.of(root)), list[Service]()
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port, "the dashboard", NEXT_PORTS))
        listen(LOOPBACK, port + 1, "Dagster", NEXT_PORTS).close()
        if not remote_mlflow:
            listen(LOOPBACK, port + 2, "MLflow", NEXT_PORTS).close()
        workspace = Workspace(root, url_of(LOOPBACK, port + 1), remote_mlflow or url_of(LOOPBACK, port + 2))
        stack.callback(stop_all, services)
        with track("Starting Dagster and MLflow"):
            services.append(start_dagster(project, root, port + 1))
            if not (remote_mlflow or stop.is_set()):
                services.append(start_mlflow(project, port + 2))
            workspace.warm_up()
            while not all([service.is_ready() for service in services]):  # noqa: C419 (each is checked for life)
                if stop.wait(0.5):
                    return
        require_web_app = stack.enter_context(running(create_app(workspace, token), listener))
        links = {"Dashboard": url_of(host, port), "REST API": f"{url_of(host, port)}/docs"}
        announce(links | {"Dagster": workspace.dagster.url, "MLflow": workspace.mlflow_url})
        faults: list[str] = []
        threading.Thread(target=_follow_ecosystems, args=(workspace, stop, faults), daemon=True).start()
        threading.Thread(target=_read_ahead, args=(workspace, stop), daemon=True).start()
        while not stop.wait(1):
            for service in services:
                service.require_alive()
            require_web_app()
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


def _remote_mlflow(project: Project) -> str | None:
    """A tracking server has a UI of its own."""
    return re.sub(r"//[^/]*@", "//", uri).rstrip("/") if (uri := tracking_uri(project)).startswith("http") else None
