import re
import shlex
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from eco_eval import api
from eco_eval.cli.main import app

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs" / "ci.md").read_text()


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_workflow_releases_a_good_candidate_and_stops_a_bad_one(toy, registry, home, tmp_path, monkeypatch):
    monkeypatch.setenv("ECO_EVAL_STORE", str(tmp_path / "shared-store"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")

    def exit_codes(*jobs):
        for name in jobs:
            monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / f"runner-{name}"))
            steps = "\n".join(step.get("run", "") for step in yaml.safe_load(block("yaml"))["jobs"][name]["steps"])
            for command in re.findall(r"^eco-eval ([^>\n]*)", steps.replace("$ECOSYSTEM", str(toy.folder)), re.M):
                yield CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).exit_code

    assert list(exit_codes("smoke", "evaluate", "release")) == [0] * 7
    assert api.history("toy").stages["prod"] == 1 and "May ship" in Path("reports/report.html").read_text()
    toy.serve(upto=50).evaluate()
    assert list(exit_codes("release")) == [1, 1]


def test_the_pytest_one_liner_fails_with_the_reason(toy):
    exec(block("python").replace("evals/support", str(toy.folder)), module := {})
    module["test_it_may_ship"]()
    toy.configure("evaluation", thresholds={"acc": 0.95})
    with pytest.raises(AssertionError, match="below its threshold"):
        module["test_it_may_ship"]()
