"""Where MLflow may be. Databricks and SageMaker are loopback fakes under their real clients."""

import shutil
from importlib.util import find_spec

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval_tests.fakes.hosted_mlflow import HostedMlflow
from eco_eval_tests.promotion.registry import aliases
from eco_eval_tests.toy import eco_eval

pytestmark = pytest.mark.usefixtures("registry")
ARN = "arn:aws:sagemaker:us-east-1:123456789012:mlflow-tracking-server/team"


@pytest.fixture
def database(empty_mlflow_database, tmp_path):
    return shutil.copy(empty_mlflow_database, tmp_path / "other.db")


def test_models_are_registered_where_the_registry_variable_says(toy, database, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{database}")
    assert toy.release(upto=90).stage == "prod" and aliases()["prod"] == 1 and api.history("toy").warnings == []
    without_mlflow = "import sys; sys.modules['mlflow'] = None"
    assert eco_eval("gate", toy.folder, before=without_mlflow).returncode == 0
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    assert "has no model toy" in api.history("toy").warnings[0]


def test_on_databricks_versions_go_to_unity_catalog(toy, database, serve, monkeypatch):
    server = serve(fake := HostedMlflow(database, monkeypatch, is_databricks=True))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    for name, value in {"HOST": server.url, "TOKEN": "testing", "AUTH_TYPE": "pat", "CONFIG_FILE": "none"}.items():
        monkeypatch.setenv(f"DATABRICKS_{name}", value)
    toy.serve(upto=80).evaluate()
    for name, value in {"ECO_EVAL_UC_SCHEMA": "main.risk", "MLFLOW_EXPERIMENT_NAME": "/Shared/promotions"}.items():
        with pytest.raises(BadInput, match=name):
            toy.promote()
        monkeypatch.setenv(name, value)

    assert api.promote(toy.folder).version == 1 and toy.release(upto=95).version == 2
    assert api.rollback("toy").warnings == [] and api.history("toy").warnings == []

    model = fake.models["main.risk.toy"]
    assert model["aliases"] == dict.fromkeys(["dev", "staging", "prod"], "1")
    assert model["versions"]["2"]["tags"]["verdict"] == "withdrawn"
    assert "15 fixed" in model["versions"]["2"]["description"]
    assert b'"upto": 95' in fake.files["/Models/main/risk/toy/2/config.json"]


@pytest.mark.skipif(bool(find_spec("sagemaker_mlflow")), reason="the plugin is installed")
def test_sagemaker_asks_for_its_plugin(toy, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ARN)
    with pytest.raises(BadInput, match="sagemaker-mlflow"):
        api.gate(toy.folder)


@pytest.mark.skipif(
    not find_spec("sagemaker_mlflow"), reason="its plugin changes all of MLflow, so it is not installed"
)
def test_on_sagemaker_each_request_is_signed_and_the_server_places_the_files(toy, database, serve, monkeypatch, home):
    server = serve(HostedMlflow(database, monkeypatch, is_databricks=False))
    monkeypatch.setenv("SAGEMAKER_MLFLOW_CUSTOM_ENDPOINT", server.url)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ARN)
    toy.serve(upto=80).evaluate()
    assert api.promote(toy.folder).version == 1 and toy.release(upto=95).version == 2
    assert api.rollback("toy").warnings == [] and aliases()["prod"] == 1
    assert all(request.headers["authorization"].startswith("AWS4-HMAC-SHA256") for request in server.requests)
    assert not (home / "mlflow-artifacts").exists()
