import os
import shutil
from itertools import count

import pytest

from eco_eval import api
from eco_eval.promotion.ledger import read_ledger
from eco_eval.store.project import Project
from eco_eval_tests.children import exit_codes, killed_at, spawn
from eco_eval_tests.promotion.registry import aliases, verdicts, version

pytestmark = pytest.mark.usefixtures("registry")
STEPS = [
    "eco_eval.promotion.ledger:Ledger.save",
    "mlflow:MlflowClient.create_model_version",
    "mlflow:MlflowClient.set_registered_model_alias",
]


def test_after_kill_9_at_any_step_the_same_command_finishes_the_promotion(toy, home, tmp_path):
    toy.release(upto=80)
    toy.serve(upto=95).evaluate()
    before = shutil.copytree(home, tmp_path / "before")
    for step in count():
        os.environ["ECO_EVAL_HOME"] = str(shutil.copytree(before, tmp_path / f"home-{step}"))
        if exit_codes(spawn(killed_at, step, STEPS, toy.promote)) == [0]:
            break
        assert api.config("toy") == {"upto": 95 if len(read_ledger(Project.here().store, "toy").moves) == 2 else 80}
        assert (toy.promote().version, api.config("toy")) == (2, {"upto": 95})
        assert (aliases()["prod"], verdicts()) == (2, {1: "replaced", 2: "prod"})
        assert version(2).description.startswith("Promoted to prod") and "not finish" not in version(2).description
        assert len(api.history("toy").moves) == 2
    assert step >= 6
