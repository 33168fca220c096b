"""An MLflow server on Postgres, started as docs/deployment.md says. Postgres enforces lengths that SQLite ignores."""

import re
from pathlib import Path

import httpx2
import pytest

from eco_eval import api
from eco_eval.promotion.mlflow_access import open_mlflow
from eco_eval.store.project import Project

PAGE = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
LONG_PROMPT = "Answer politely, in Zoë's words: 退货免费. " * 1000


@pytest.fixture(scope="module")
def server(services):
    (origin,) = re.findall(r"--cors-allowed-origins \S+", PAGE)
    database = f"{services.postgres('mlflow')}/mlflow"
    return services.mlflow(database, *origin.split(), artifacts=str(services.folder / "artifacts"))


def stages():
    with open_mlflow(Project.here()) as client:
        return {stage: int(version) for stage, version in client.get_registered_model("toy").aliases.items()}


def test_long_prompts_are_promoted_reviewed_and_rolled_back(toy, server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    for upto in (82, 98):
        assert api.run(toy.serve(upto=upto, prompt=f"{upto} {LONG_PROMPT}").folder).gate.allow_deploy
        assert api.promote(toy.folder).stage == "prod"
    assert stages()["prod"] == 2
    with open_mlflow(Project.here()) as client:
        assert "0.98" in client.get_model_version("toy", "2").description

    assert not api.run(toy.serve(upto=70, prompt=LONG_PROMPT).folder).gate.allow_deploy
    assert api.promote(toy.folder).stage != "prod"
    api.rollback("toy")
    assert stages()["prod"] == 1 and api.config("toy")["prompt"] == f"82 {LONG_PROMPT}"

    toy.serve(upto=98, prompt=f"98 {LONG_PROMPT}")
    assert api.promote(toy.folder, override=LONG_PROMPT).stage == "prod" and stages()["prod"] == 2


@pytest.mark.parametrize(("origin", "status"), [("http://mlflow:5000", 200), ("http://another:5000", 403)])
def test_the_server_takes_its_own_uis_posts_and_no_other_pages(server, origin, status):
    search = f"{server}/ajax-api/2.0/mlflow/experiments/search"
    assert (
        httpx2.post(search, json={"max_results": 1}, headers={"Origin": origin}, trust_env=False).status_code == status
    )
