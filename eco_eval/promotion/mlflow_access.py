"""Opens MLflow: where MLFLOW_TRACKING_URI and MLFLOW_REGISTRY_URI say, or a SQLite file in the home folder."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from eco_eval.errors import EcoEvalError, RegistryError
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


def tracking_uri(project: Project) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _local_uri(project)


def registry_uri(project: Project) -> str:
    """As in MLflow itself, models are registered with the tracking server unless another place is named."""
    return os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri(project)


def has_registry(project: Project) -> bool:
    """False when nothing can have been registered, which spares importing MLflow."""
    return registry_uri(project) != _local_uri(project) or _local_database(project).exists()


def glance_at_aliases(project: Project, name: str) -> dict[str, int] | None:
    """Straight from a SQLite registry, since opening MLflow takes seconds. None when MLflow itself must be asked."""
    if not (uri := registry_uri(project)).startswith("sqlite:///"):
        return None
    read_only = Path(uri.removeprefix("sqlite:///")).absolute().as_uri() + "?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(read_only, uri=True)) as database:
        return dict(database.execute("SELECT alias, version FROM registered_model_aliases WHERE name = ?", [name]))
    return None


@contextmanager
def open_mlflow(project: Project) -> Iterator[Any]:
    """An `MlflowClient`. Inside the block MLflow's global functions use the same registry, and any failure of
    MLflow is a `RegistryError`. MLflow's state is global, so one thread at a time may be inside."""
    uri, registry = tracking_uri(project), registry_uri(project)
    users_own = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW_")}
    os.environ.update(DEFAULTS | users_own)
    import mlflow

    previous = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    try:
        logging.getLogger("alembic").setLevel(logging.ERROR)
        if _local_uri(project) in (uri, registry) and not _local_database(project).exists():
            _create_local_database(project)
        mlflow.set_tracking_uri(uri)
        yield mlflow.MlflowClient(uri, registry)
    except EcoEvalError:
        raise
    except Exception as error:
        where = uri if registry == uri else f"{uri}, with its registry at {registry},"
        without_passwords = re.sub(r"//[^/@\s]*@", "//", f"MLflow at {where} failed: {error}")
        raise RegistryError(redact(without_passwords)[:600]) from None
    finally:
        # MLflow copies its settings into the environment, where they would still apply after ECO_EVAL_HOME changes.
        mlflow.set_tracking_uri(previous)
        for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
            del os.environ[name]
        os.environ.update(users_own)


def ensure_experiment(project: Project, client: Any, name: str) -> str:
    """The experiment's id. Without a server its artifacts go in the home folder, not the current one."""
    if experiment := client.get_experiment_by_name(name):
        return experiment.experiment_id
    served = tracking_uri(project).startswith(("http", "databricks"))
    return client.create_experiment(name, None if served else (project.home / "mlflow-artifacts" / name).as_uri())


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
