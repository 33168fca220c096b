"""What MLflow shows of the toy."""

from pathlib import Path

from eco_eval.promotion.mlflow_access import open_mlflow
from eco_eval.store.project import Project


def mlflow():
    return open_mlflow(Project.here())


def aliases():
    with mlflow() as client:
        return {stage: int(number) for stage, number in client.get_registered_model("toy").aliases.items()}


def version(number):
    with mlflow() as client:
        return client.get_model_version("toy", str(number))


def verdicts():
    with mlflow() as client:
        return {int(each.version): each.tags.get("verdict") for each in client.search_model_versions("name='toy'")}


def files(number):
    """The text of each file in the version's run."""
    with mlflow() as client:
        folder = Path(client.download_artifacts(version(number).run_id, ""))
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
