import sys

import pytest

from eco_eval import api
from eco_eval.defs.instance import open_instance
from eco_eval.defs.launch import evaluate_on_workers
from eco_eval.errors import BadInput
from eco_eval.run.trial import Trial
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.project import Project

pytestmark = pytest.mark.slow


def test_shards_call_each_case_once_and_change_no_score(parity, store, monkeypatch, tmp_path):
    sharded = api.run(parity("a", 50, shards=7)).scorecard
    outputs = list(store.replay(f"parity/results/{sharded.evaluation}/outputs", Trial))
    assert len(outputs) == len({(output.case, output.replicate) for output in outputs}) == 180
    monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / "other"))
    whole = api.run(parity("b", 50)).scorecard
    assert (sharded.candidate, sharded.metrics, sharded.miss_rate) == (whole.candidate, whole.metrics, whole.miss_rate)
    assert 0.8 < whole.metrics["accuracy"].median < 1


def test_a_dispatched_job_answers_when_the_gate_closes_and_raises_a_steps_own_error(parity):
    folder = parity("a", 10)
    candidate = api.check(folder).candidate
    with open_instance(Project.here().dagster_home) as instance:
        instance.add_dynamic_partitions("parity_candidates", [candidate, "v1-stale"])
        evaluate_on_workers(instance, load_ecosystem(folder), {}, candidate)
        assert api.gate(folder).scorecard.metrics["accuracy"].verdict == "fail"
        with pytest.raises(BadInput, match=r"^v1-stale is no longer what"):
            evaluate_on_workers(instance, load_ecosystem(folder), {}, "v1-stale")


def test_a_misconfigured_executor_is_named(parity, monkeypatch):
    folder = parity("a", 60)
    monkeypatch.setenv("ECO_EVAL_EXECUTOR", "celry")
    with pytest.raises(BadInput, match="Choose in_process or celery"):
        api.run(folder)
    monkeypatch.setenv("ECO_EVAL_EXECUTOR", "celery")
    monkeypatch.setitem(sys.modules, "dagster_celery", None)
    with pytest.raises(BadInput, match="needs the cluster extra"):
        api.run(folder)
