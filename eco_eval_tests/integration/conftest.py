"""Tests against real servers. `make integration` installs them under .integration/, and runs these."""

import os
import tempfile
import urllib.request
from pathlib import Path

import pytest

from benchmarks.services import HOST, Services
from eco_eval_tests.targets.conftest import call, system  # noqa: F401

INSTALLED = Path(__file__).parents[2] / ".integration"


@pytest.fixture(scope="module")
def services():
    # Not pytest's own folder, which the user that Postgres runs as may not enter.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.pathsep.join([*map(str, INSTALLED.glob("conda-*/bin")), os.environ["PATH"]]))
        with Services(Path(folder)) as running:
            yield running


@pytest.fixture(scope="module")
def start_app(services):
    """Starts one of servers/*.py, and gives its URL."""

    def start(name, *arguments):
        script, port = Path(__file__).parent / "servers" / f"{name}.py", services.free_port()
        quiet = {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}
        services.start(name, INSTALLED / "servers/bin/python", script, port, *arguments, env=os.environ | quiet)
        services.wait_for(name, lambda: urllib.request.urlopen(f"http://{HOST}:{port}/docs"))
        return f"http://{HOST}:{port}"

    return start
