import json
import os
import shutil
import socket
from pathlib import Path

import pytest
import yaml

from eco_eval.promotion.mlflow_access import open_mlflow
from eco_eval.store.project import Project
from eco_eval_tests.fakes.llm import llm  # noqa: F401
from eco_eval_tests.fakes.server import serve  # noqa: F401
from eco_eval_tests.toy import Toy

DATA = Path(os.environ.get("ECO_EVAL_DATA") or Path(__file__).parents[2] / "shared" / "data")
SETTINGS = (
    *("ECO_EVAL_", "DAGSTER_HOME", "MLFLOW_TRACKING_", "MLFLOW_REGISTRY_"),
    *("JUDGE_", "OPENAI_", "AWS_PROFILE", "AWS_SESSION"),
    *("ANTHROPIC_", "AZURE_", "GOOGLE_", "GEMINI_"),
)
SLOW_FIXTURES = {"registry", "s3_endpoint", "public_data"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Starting MLflow or an S3 server, or reading the public data, makes any test slow."""
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def _no_outside_world(closed_port):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(SETTINGS)]:
            patch.delenv(name)
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
        # With these, neither Google's nor Azure's SDK looks for a metadata server.
        patch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "no-such-file.json")
        patch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has an empty home, and runs in a folder of its own."""
    monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def store(home):
    return Project.here().store


@pytest.fixture(scope="session")
def public_data():
    if not DATA.is_dir():
        pytest.skip(f"the public data is not in {DATA}; set ECO_EVAL_DATA")
    return DATA


@pytest.fixture
def lay_out(tmp_path):
    """lay_out(config, {"app.py": text, "cases.jsonl": rows}) writes an ecosystem, and returns its folder."""

    def write(config, files=None):
        folder = tmp_path / "ecosystems" / config["name"]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        for name, content in (files or {}).items():
            text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder

    return write


@pytest.fixture
def toy(lay_out):
    return Toy(lay_out)


@pytest.fixture(scope="session")
def empty_mlflow_database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ECO_EVAL_HOME", str(folder))
        with open_mlflow(Project.here()):
            return folder / "mlflow.db"


@pytest.fixture
def registry(home, empty_mlflow_database):
    """Spares a test MLflow's migrations."""
    home.mkdir(exist_ok=True)
    shutil.copy(empty_mlflow_database, home)


@pytest.fixture(scope="session")
def closed_port():
    """A loopback port that is ours, and that nothing listens on."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
