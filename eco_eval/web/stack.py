"""`eco-eval up`: the web app, with Dagster and MLflow as child processes on loopback, until a signal stops them."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import httpx2
from filelock import FileLock

from eco_eval.defs.instance import open_instance
from eco_eval.errors import CannotMeasure
from eco_eval.files.yaml_file import dump_yaml
from eco_eval.progress import track
from eco_eval.promotion.mlflow_access import is_served, open_mlflow, tracking_uri
from eco_eval.secrets import redact
from eco_eval.store.local import write_atomically
from eco_eval.store.project import Project
from eco_eval.web.app import create_app
from eco_eval.web.dagster_client import LOCATION
from eco_eval.web.guards import TOKEN_VARIABLE
from eco_eval.web.server import Announce, listen, prepare, running, url_of
from eco_eval.web.workspace import Workspace
from eco_eval.workers import processes

LOOPBACK = "127.0.0.1"
SECONDS_TO_STOP = 8
"""Container runtimes wait ten."""

SECONDS_BETWEEN_LOOKS = 2
LOOKS_BETWEEN_REVIVALS = 5
MOST_REVIVALS = 3
NEXT_PORTS = "; N+1 and N+2 must be free too"


class Service:
    """A Python module, run in a process group of its own so that all it starts can be stopped."""

    def __init__(
        self, project: Project, name: str, health_url: str, arguments: Sequence[str], settings: Mapping[str, str]
    ) -> None:
        self.name, self.health_url, self.log = name, health_url, project.log(name.lower())
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            self._process = processes.start(
                [sys.executable, "-P", "-m", *arguments],
                env={key: value for key, value in os.environ.items() if key != TOKEN_VARIABLE} | dict(settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def is_ready(self) -> bool:
        self.require_alive()
        try:
            return httpx2.get(self.health_url, trust_env=False).is_success
        except httpx2.HTTPError:
            return False

    def require_alive(self) -> None:
        if self._process.poll() is not None:
            ending = "\n".join(self.log.read_text(errors="replace").splitlines()[-12:])
            raise CannotMeasure(f"{self.name} has stopped. The end of {self.log}:\n{redact(ending)}")

    def stop(self) -> None:
        processes.end(self._process, SECONDS_TO_STOP)


def stop_all(services: Sequence[Service]) -> None:
    for stopping in (threads := [threading.Thread(target=service.stop) for service in services]):
        stopping.start()
    for stopping in threads:
        stopping.join()


def start_dagster(project: Project, root: Path, port: int) -> Service:
    """The web server, the daemon, and the code location that both use."""
    open_instance(project.dagster_home).dispose()
    workspace = project.home / "workspace.yaml"
    module = {"module_name": "eco_eval.definitions", "location_name": LOCATION, "working_directory": str(project.home)}
    write_atomically(workspace, dump_yaml({"load_from": [{"python_module": module}]}).encode())
    return Service(
        project,
        "Dagster",
        f"http://{LOOPBACK}:{port}/server_info",
        ["dagster", "dev", "--host", LOOPBACK, "--port", str(port), "--workspace", str(workspace)],
        {
            "DAGSTER_HOME": str(project.dagster_home),
            "ECO_EVAL_HOME": str(project.home),
            "ECO_EVAL_ECOSYSTEMS": str(root),
        },
    )


def start_mlflow(project: Project, port: int) -> Service:
    with open_mlflow(project):  # creates the database, which two processes must not do at once
        pass
    return Service(
        project,
        "MLflow",
        f"http://{LOOPBACK}:{port}/health",
        [
            *("mlflow", "server", "--host", LOOPBACK, "--port", str(port), "--workers", "1"),
            *("--no-serve-artifacts", "--default-artifact-root", (project.home / "mlflow-artifacts").as_uri()),
        ],
        # The URI may hold a password, which a command line would show to every user of the machine.
        {"MLFLOW_BACKEND_STORE_URI": tracking_uri(project), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
    )


def serve(root: Path, host: str, port: int, announce: Announce) -> None:
    """Run until a signal arrives."""
    token, stop = prepare(root, host)
    remote_mlflow, services = is_served(project := Project.of(root)), list[Service]()
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port, "the dashboard", NEXT_PORTS))
        listen(LOOPBACK, port + 1, "Dagster", NEXT_PORTS).close()
        if not remote_mlflow:
            listen(LOOPBACK, port + 2, "MLflow", NEXT_PORTS).close()
        mlflow_url = _remote_mlflow(project) if remote_mlflow else url_of(LOOPBACK, port + 2)
        workspace = Workspace(root, url_of(LOOPBACK, port + 1), mlflow_url)
        stack.enter_context(FileLock(project.home / f".up-{port}.lock"))  # so that `demo` can tell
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
        announce(links | {"Dagster": workspace.dagster.url} | ({"MLflow": mlflow_url} if mlflow_url else {}))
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


def _remote_mlflow(project: Project) -> str:
    """A tracking server has a UI of its own. The address of Databricks' or SageMaker's is not known."""
    return re.sub(r"//[^/]*@", "//", uri).rstrip("/") if (uri := tracking_uri(project)).startswith("http") else ""
