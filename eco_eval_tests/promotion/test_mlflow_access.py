import shutil

import pytest

from eco_eval.promotion.mlflow_access import glance_at_aliases, has_registry, open_mlflow
from eco_eval.store.project import Project


@pytest.mark.slow
def test_models_are_registered_where_the_registry_variable_says(registry, empty_mlflow_database, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{shutil.copy(empty_mlflow_database, tmp_path / 'models.db')}")
    with open_mlflow(Project.here()) as client:
        client.create_registered_model("eco")
        client.set_registered_model_alias("eco", "prod", client.create_model_version("eco", "s3://b/k").version)
    assert has_registry(Project.here()) and glance_at_aliases(Project.here(), "eco") == {"prod": 1}
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    assert glance_at_aliases("eco") == {}
