"""Opens MLflow: where MLFLOW_TRACKING_URI and MLFLOW_REGISTRY_URI say, or a SQLite file in the home folder."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from eco_eval.errors import BadInput, EcoEvalError, RegistryError
from eco_eval.secrets import redact
from eco_eval.store.project import Project

# MLflow's own defaults retry a dead server for minutes, and log every call.
DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
UNITY_CATALOG = "databricks-uc"
_TURN = threading.RLock()
"""MLflow's state is global, so threads take turns with it."""


def tracking_uri(project: Project) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _local_uri(project)


def registry_uri(project: Project) -> str:
    """As in MLflow itself, the default is the tracking server, and on Databricks its Unity Catalog."""
    default = re.sub(r"^databricks(?=$|://)", UNITY_CATALOG, tracking_uri(project))
    return os.environ.get("MLFLOW_REGISTRY_URI") or default


def has_registry(project: Project) -> bool:
    """False when nothing can have been registered, which spares importing MLflow."""
    return registry_uri(project) != _local_uri(project) or _local_database(project).exists()


def is_served(project: Project) -> bool:
    """Whether a service keeps the runs and their files: an MLflow server, Databricks or SageMaker."""
    return tracking_uri(project).startswith(("http", "databricks", "arn:"))


def model_name(project: Project, name: str) -> str:
    """Unity Catalog's names have three levels, and each is best kept to letters, digits and underscores."""
    if not registry_uri(project).startswith(UNITY_CATALOG):
        return name
    if not re.fullmatch(r"[^.\s']+\.[^.\s']+", schema := os.environ.get("ECO_EVAL_UC_SCHEMA", "")):
        raise BadInput("Set ECO_EVAL_UC_SCHEMA to the place in Unity Catalog for the models, as CATALOG.SCHEMA.")
    return f"{schema}.{re.sub(r'[.-]', '_', name)}"


@contextmanager
def open_mlflow(project: Project) -> Iterator[Any]:
    """An `MlflowClient`.

    Inside the block MLflow's global functions use the same server, and any failure of MLflow is a `RegistryError`.
    """
    with _TURN, _settings(), explained(project):
        import mlflow

        uri, registry = tracking_uri(project), registry_uri(project)
        # The plugin imports the second package without asking for it.
        if uri.startswith("arn:") and not (find_spec("sagemaker_mlflow") and find_spec("importlib_metadata")):
            raise BadInput("For SageMaker, install sagemaker-mlflow and importlib-metadata beside eco_eval.")
        logging.getLogger("alembic").setLevel(logging.ERROR)
        if _local_uri(project) in (uri, registry) and not _local_database(project).exists():
            _create_local_database(project)
        previous = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
        mlflow.set_tracking_uri(uri)  # SageMaker's plugin signs its requests for this one
        try:
            yield mlflow.MlflowClient(uri, registry)
        finally:
            mlflow.set_tracking_uri(previous)


def experiment_of(project: Project, client: Any, name: str) -> Any:
    """The ecosystem's experiment, which is created or restored if need be."""
    if tracking_uri(project).startswith("databricks"):
        # Its name is a path in the workspace. That decides who may read the cases, so there is no default.
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "")
        if not name.startswith("/"):
            raise BadInput("On Databricks, set MLFLOW_EXPERIMENT_NAME to a path such as /Users/YOU/promotions.")
    if not (experiment := client.get_experiment_by_name(name)):
        artifacts = None if is_served(project) else (project.home / "mlflow-artifacts" / name).as_uri()
        return client.get_experiment(client.create_experiment(name, artifacts))
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment


def unless_missing(get: Callable[[Any], Any], name: object) -> Any:
    """None if MLflow has no such thing. No other failure is taken for that."""
    from mlflow.exceptions import MlflowException

    try:
        return get(name)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND"):
            return None
        raise


@contextmanager
def _settings() -> Iterator[None]:
    """MLflow copies its settings into the environment, where they would also apply to another project."""
    users_own = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW_")}
    os.environ.update(DEFAULTS | users_own)
    try:
        yield
    finally:
        for name in [name for name in os.environ if name.startswith("MLFLOW_") and name not in users_own]:
            del os.environ[name]
        os.environ.update(users_own)


@contextmanager
def explained(project: Project) -> Iterator[None]:
    """Turns a failure of MLflow into a `RegistryError`."""
    uri, registry = tracking_uri(project), registry_uri(project)
    try:
        yield
    except EcoEvalError:
        raise
    except Exception as error:
        where = uri if registry == uri else f"{uri}, with its registry at {registry},"
        without_passwords = re.sub(r"//[^/@\s]*@", "//", f"MLflow at {where} failed: {error}")
        raise RegistryError(redact(without_passwords)[:600]) from None


def _local_database(project: Project) -> Path:
    return project.home / "mlflow.db"


def _local_uri(project: Project) -> str:
    return f"sqlite:///{_local_database(project)}"


def _create_local_database(project: Project) -> None:
    """Under a lock and a draft name: MLflow's migrations survive neither a second process nor being killed."""
    import mlflow
    from filelock import FileLock

    with FileLock(project.home / ".mlflow.lock"):
        if not _local_database(project).exists():
            draft = project.home / f".mlflow-{os.urandom(4).hex()}.db"
            mlflow.MlflowClient(f"sqlite:///{draft}", f"sqlite:///{draft}").search_registered_models(max_results=1)
            draft.replace(_local_database(project))
