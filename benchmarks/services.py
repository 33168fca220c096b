"""Postgres, Redis, SeaweedFS and MLflow on loopback, for as long as a `with` block lasts."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

HOST = "127.0.0.1"
BUCKET = "eco-eval"
INSTALL = """{missing} is not on PATH. Install the servers, for example with
    micromamba create -p ~/eco-eval-services -c conda-forge postgresql redis-server seaweedfs
and add ~/eco-eval-services/bin to the end of PATH."""


class Services(ExitStack):
    """Each program runs in a process group of its own, which is killed on leaving."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self._ports: set[int] = set()

    def start(self, name: str, *command: object, stop: int = signal.SIGKILL, **options) -> subprocess.Popen:
        if not shutil.which(str(command[0])):
            sys.exit(INSTALL.format(missing=command[0]))
        log = self.enter_context((self.folder / f"{name}.log").open("ab"))
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, cwd=self.folder, start_new_session=True, **options
        )
        self.callback(kill, process, stop)
        return process

    def wait_for(self, name: str, ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(Exception):
                if ready():
                    return
            time.sleep(0.3)
        sys.exit(f"{name} did not start:\n{(self.folder / f'{name}.log').read_text()[-3000:]}")

    def postgres(self, *databases: str) -> str:
        import psycopg2

        port, data = self.free_port(), self.folder / "postgres"
        data.mkdir()
        user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
        if user:
            self.folder.chmod(0o711)
            shutil.chown(data, user)
        self.start("postgres", "initdb", "-D", data, "-U", "eco", "-A", "trust", "-E", "UTF8", "-N", user=user).wait()
        self.start("postgres", "postgres", "-D", data, "-h", HOST, "-p", port, "-k", "", user=user, stop=signal.SIGQUIT)
        url = f"postgresql://eco@{HOST}:{port}"
        self.wait_for("postgres", lambda: psycopg2.connect(f"{url}/postgres").close() is None)
        connection = psycopg2.connect(f"{url}/postgres")
        connection.autocommit = True
        for database in databases:
            connection.cursor().execute(f"CREATE DATABASE {database}")
        connection.close()
        return url.replace("postgresql:", "postgresql+psycopg2:")

    def redis(self) -> str:
        self.start("redis", "redis-server", "--bind", HOST, "--port", port := self.free_port(), "--save", "")
        self.wait_for("redis", lambda: socket.create_connection((HOST, port)).close() is None)
        return f"redis://{HOST}:{port}/0"

    def s3(self) -> dict[str, str]:
        """The variables that reach an empty `BUCKET`."""
        import boto3

        ports = {
            f"{part}.port{kind}": self.free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        keys = {"AWS_ACCESS_KEY_ID": "loopback-id", "AWS_SECRET_ACCESS_KEY": "loopback-only"}
        (data := self.folder / "s3").mkdir()
        self.start(
            "s3",
            *("weed", "server", "-s3", f"-dir={data}", f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false"),
            *("-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=32"),
            *(f"-{flag}={port}" for flag, port in ports.items()),
            env=os.environ | keys,
        )
        endpoint = f"http://{HOST}:{ports['s3.port']}"
        client = boto3.Session(*keys.values(), region_name="us-east-1").client("s3", endpoint_url=endpoint)
        self.wait_for("s3", lambda: client.create_bucket(Bucket=BUCKET))
        self.wait_for("s3", lambda: client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready"))
        return keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_DEFAULT_REGION": "us-east-1"}

    def mlflow(self, database: str, *options: str, artifacts: str = f"s3://{BUCKET}/mlflow") -> str:
        self.start(
            "mlflow",
            *(
                sys.executable,
                "-m",
                "mlflow",
                "server",
                "--host",
                HOST,
                "--port",
                port := self.free_port(),
                "--workers",
                1,
            ),
            *("--backend-store-uri", database, "--artifacts-destination", artifacts, *options),
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        )
        self.wait_for("mlflow", lambda: urllib.request.urlopen(f"http://{HOST}:{port}/health").status == 200)
        return f"http://{HOST}:{port}"

    def free_port(self) -> int:
        while True:
            with socket.create_server((HOST, 0)) as probe:
                if (port := probe.getsockname()[1]) not in self._ports:
                    self._ports.add(port)
                    return port


def kill(process: subprocess.Popen, how: int = signal.SIGKILL) -> None:
    """End the process and its children."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, how)
        process.wait()
