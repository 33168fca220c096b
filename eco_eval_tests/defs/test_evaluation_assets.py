from pathlib import Path

import dagster as dg
import pytest
import yaml

import eco_eval
from eco_eval import api
from eco_eval.defs.build import build_definitions
from eco_eval.defs.naming import BACKLOG, PRIORITY_TAG, error_of, run_config
from eco_eval.errors import BadInput
from eco_eval_tests.manual import blocks

pytestmark = pytest.mark.slow
ASSETS = {"golden_set", "smoke_gate", "replicate_outputs", "case_scores", "ragas_scores", "scorecard"}
ASSETS |= {"champion_comparison", "promotion"}


def materialize(toy, instance, job, key=None, **launch):
    key = key or toy.plan.candidate.key
    instance.add_dynamic_partitions("toy_candidates", [key])
    job = build_definitions(toy.folder.parent).resolve_job_def(job)
    return job.execute_in_process(instance=instance, partition_key=key, raise_on_error=False, **launch)


def test_a_failed_gate_stops_promotion_in_any_run(toy, instance, registry):
    toy.configure("evaluation", thresholds={"acc": 0.95})
    evaluated = materialize(toy, instance, "toy_eval")
    assert not evaluated.success and [check.passed for check in evaluated.get_asset_check_evaluations()] == [
        True,
        False,
    ]
    assert not materialize(toy, instance, "toy_promote").success
    assert api.history("toy").stages == {}
    toy.configure("evaluation", thresholds={"acc": 0.85})
    assert materialize(toy, instance, "toy_promote", tags={"eco_eval/to": "staging"}).success
    assert "prod" not in api.history("toy").stages
    assert materialize(toy, instance, "toy_promote").success and api.config("toy") == {"upto": 90}


def test_a_run_touches_its_own_partition_alone(toy, instance):
    stale = toy.plan.candidate.key
    instance.add_dynamic_partitions("toy_candidates", [stale])
    result = materialize(toy.serve(upto=91), instance, "toy_eval")
    assert {check.partition for check in result.get_asset_check_evaluations()} == {toy.plan.candidate.key}
    versions = {
        event.asset_key.path[1]: event.materialization.tags["dagster/data_version"]
        for event in result.get_asset_materialization_events()
    }
    assert (versions["golden_set"], versions["smoke_gate"]) == (toy.plan.golden.version, toy.plan.candidate.hash)
    assert versions["scorecard"] == versions["replicate_outputs"] == f"000001-{toy.plan.candidate.hash}"
    assert instance.get_materialized_partitions(dg.AssetKey(["toy", "scorecard"])) == {toy.plan.candidate.key}
    assert result.asset_materializations_for_node("toy__scorecard")[0].metadata["median acc"].value == 0.91
    assert not materialize(toy, instance, "toy_eval", stale).success


def test_a_failed_smoke_gate_is_a_failed_check_and_nothing_runs_after_it(toy, instance):
    toy.write("smoke.jsonl", '{"name": "s", "inputs": {"n": 0}, "expected": {"label": "never"}}')
    result = materialize(toy, instance, "toy_eval")
    assert [(check.check_name, check.passed) for check in result.get_asset_check_evaluations()] == [("smoke", False)]
    assert {event.asset_key.path[1] for event in result.get_asset_materialization_events()} <= {"golden_set"}
    assert [finding.kind for finding in api.run(toy.folder).gate.findings] == ["smoke"]
    assert not any("outputs" in key for key in toy.archive.store.versions("toy/results"))


def test_options_are_typed_config(toy, instance):
    materialize(toy, instance, "toy_eval", run_config=yaml.safe_load(blocks("docs/dagster.md", "yaml")[1]))
    (run,) = map(toy.archive.run, toy.archive.run_ids())
    assert (run.cases, run.replicates) == (20, 1)
    with pytest.raises(dg.DagsterInvalidConfigError, match="replicats"):
        materialize(toy, instance, "toy_eval", run_config=run_config("eval", {"replicats": 1}))


def test_a_steps_error_reaches_other_processes_with_its_type_and_only_a_bug_has_a_trace(
    toy, instance, store, monkeypatch
):
    def failure(**launch):
        result = materialize(toy, instance, "toy_eval", **launch)
        return error_of(store, "toy", result.run_id), result.get_step_failure_events()[0].event_specific_data.error

    error, shown = failure(key="v1-stale")
    assert type(error) is BadInput and str(error) in shown.message and not shown.stack
    toy.configure("evaluation", thresholds={"acc": 0.95})
    error, shown = failure()
    assert error is None and "Blocked" in shown.message and not shown.stack
    monkeypatch.setattr("eco_eval.defs.evaluation.keep_version", lambda *_: 1 / 0)
    error, shown = failure()
    assert "ZeroDivisionError" in str(error) and shown.cause.stack


def test_a_persons_run_goes_before_a_backfill_and_a_backlog(toy, instance):
    definitions = build_definitions(toy.configure(None, monitoring={"traffic": "traffic"}).folder)
    person, backfill = (definitions.resolve_job_def(name).run_tags for name in ("toy_eval", "toy_drift"))
    assert int(person[PRIORITY_TAG]) > int(backfill.get(PRIORITY_TAG, 0)) > int(BACKLOG[PRIORITY_TAG])
    queue = instance.get_concurrency_config().run_queue_config
    limits = {each["key"]: each["limit"] for each in queue.tag_concurrency_limits}
    assert limits["dagster/backfill"] + limits["eco_eval/backlog"] < queue.max_concurrent_runs


def test_a_command_line_run_shows_in_dagster(toy, instance):
    api.run(toy.folder)
    assert [(run.job_name, run.is_success) for run in instance.get_runs()] == [("toy_eval", True)]


def test_a_malformed_ecosystem_shows_its_error_and_spoils_no_other(toy, lay_out):
    lay_out({"name": "broken", "evaluatoin": {}})
    definitions = build_definitions(toy.folder.parent)
    specs = {spec.key: spec for spec in definitions.resolve_all_asset_specs()}
    assert {key.path[1] for key in specs if key.path[0] == "toy"} == ASSETS
    (broken,) = [spec for key, spec in specs.items() if key.path[0] == "broken"]
    assert "Did you mean evaluation?" in broken.description
    (failure,) = dg.materialize(
        [definitions.resolve_assets_def(broken.key)], raise_on_error=False
    ).get_step_failure_events()
    assert "Did you mean evaluation?" in failure.event_specific_data.error.message


def test_the_examples_merge_into_another_project():
    @dg.asset
    def own(): ...

    examples = build_definitions(Path(eco_eval.__file__).parent / "examples")
    merged = dg.Definitions.merge(dg.Definitions(assets=[own]), examples)
    dg.Definitions.validate_loadable(merged)
    assert {"own", "credit", "support", "router"} <= {spec.key.path[0] for spec in merged.resolve_all_asset_specs()}
