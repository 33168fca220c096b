import sys

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.evaluation.records import Output


def test_shards_call_each_case_once_and_change_no_score(parity, store, monkeypatch, tmp_path):
    sharded = api.run(parity("a", 50, shards=7)).scorecard
    outputs = list(store.replay(f"parity/results/{sharded.evaluation}/outputs", Output))
    assert len(outputs) == len({(output.case, output.replicate) for output in outputs}) == 180
    monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / "other"))
    whole = api.run(parity("b", 50)).scorecard
    assert (sharded.candidate, sharded.metrics, sharded.miss_rate) == (whole.candidate, whole.metrics, whole.miss_rate)
    assert 0.8 < whole.metrics["accuracy"].median < 1


def test_a_misconfigured_executor_is_named(parity, monkeypatch):
    folder = parity("a", 60)
    monkeypatch.setenv("ECO_EVAL_EXECUTOR", "celry")
    with pytest.raises(BadInput, match="Choose in_process or celery"):
        api.run(folder)
    monkeypatch.setenv("ECO_EVAL_EXECUTOR", "celery")
    monkeypatch.setitem(sys.modules, "dagster_celery", None)
    with pytest.raises(BadInput, match="needs the cluster extra"):
        api.run(folder)
