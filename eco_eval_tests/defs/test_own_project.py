"""eco_eval inside somebody else's Dagster project, laid out as the manual shows."""

import importlib
import os
import sys
from pathlib import Path

import dagster as dg
import pytest
from dagster_aws.s3 import S3Resource

from eco_eval import api
from eco_eval.defs import StoreResource, build_definitions
from eco_eval.errors import BadInput
from eco_eval.run.dependencies import upstream_versions
from eco_eval.store.project import Project
from eco_eval_tests.daemon import Ticker
from eco_eval_tests.manual import blocks

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(toy, tmp_path, monkeypatch):
    """shop(more) writes the project, with more lines in its defs.yaml, and loads it."""

    def load(more=""):
        files = {
            "shop/__init__.py": "",
            "shop/defs/__init__.py": "",
            "shop/defs/index.py": blocks("docs/dagster.md", "python")[0],
            "shop/defs/evaluation/defs.yaml": blocks("docs/dagster.md", "yaml")[0].replace("support", "toy") + more,
            "shop/variables.py": "import dagster as dg\nfrom eco_eval.defs import TrackingResource\n"
            "@dg.template_var\ndef tracking():\n    return TrackingResource(extra_tags={'team': 'shop'})",
        }
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        definitions = dg.ComponentTree.from_module(importlib.import_module("shop.defs"), tmp_path).build_defs()
        dg.Definitions.validate_loadable(definitions)
        return definitions

    monkeypatch.syspath_prepend(tmp_path)
    yield load
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


def build(definitions, instance, asset="search_index", **options):
    """As the UI's button does, which runs the asset's checks too."""
    job = dg.Definitions.merge(definitions, dg.Definitions(jobs=[dg.define_asset_job("build", [dg.AssetKey(asset)])]))
    assert job.resolve_job_def("build").execute_in_process(instance=instance, **options).success


def test_a_rebuilt_index_closes_the_gate_until_it_has_been_evaluated(shop, toy, instance, registry, monkeypatch):
    definitions = shop()
    sensor = Ticker(definitions, instance, "toy", monkeypatch)
    assert (
        dg.AssetKey("search_index")
        in definitions.resolve_asset_graph().get(dg.AssetKey(["toy", "smoke_gate"])).parent_keys
    )
    build(definitions, instance)
    assert sensor.run(sensor.settled()).success and api.gate(toy.folder).gate.allow_deploy
    assert sensor.settled() is None

    build(definitions, instance)
    monkeypatch.setenv("TOY_REMOTE", '{"upto": 10}')  # the new index is broken, which no file shows
    stale = api.gate(toy.folder)
    assert not stale.gate.allow_deploy and "search_index" in stale.headline
    assert toy.promote().stage is None
    assert not sensor.run(sensor.settled()).success
    assert api.gate(toy.folder).scorecard.metrics["acc"].median == 0.1

    instance.report_runless_asset_event(dg.AssetMaterialization("search_index"))
    monkeypatch.delenv("TOY_REMOTE")
    assert sensor.run(sensor.settled()).success
    assert api.gate(toy.folder).scorecard.metrics["acc"].median == 0.9


def test_the_components_resources_are_used(shop, toy, instance, registry):
    from eco_eval.promotion.mlflow_access import open_mlflow

    definitions = shop("  resources: {eco_tracking: '{{ tracking }}'}\ntemplate_vars_module: shop.variables\n")
    key = toy.evaluate().scorecard.candidate
    instance.add_dynamic_partitions("toy_candidates", [key])
    result = definitions.resolve_job_def("toy_promote").execute_in_process(instance=instance, partition_key=key)
    with open_mlflow(Project.here()) as client:
        (run,) = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    assert (run.info.status, run.data.tags["team"], run.data.tags["dagster_run_id"]) == (
        "FINISHED",
        "shop",
        result.run_id,
    )


@pytest.mark.parametrize(
    ("digest", "partitions", "versions"),
    [("same", None, 1), (None, None, 2), ("same", dg.StaticPartitionsDefinition(["a"]), 2)],
)
def test_only_an_index_that_says_it_is_unchanged_keeps_its_version(toy, instance, store, digest, partitions, versions):
    @dg.asset(code_version="1", partitions_def=partitions)
    def index():
        return dg.MaterializeResult(data_version=digest and dg.DataVersion(digest))

    definitions, seen = (
        dg.Definitions.merge(dg.Definitions([index]), build_definitions(toy.folder, deps=[index])),
        set(),
    )
    for _ in range(2):
        build(definitions, instance, "index", partition_key=partitions and "a")
        seen.add(upstream_versions(store, "toy")["index"])
    assert len(seen) == versions
    key = toy.plan.candidate.key
    instance.add_dynamic_partitions("toy_candidates", [key])
    assert definitions.resolve_job_def("toy_eval").execute_in_process(instance=instance, partition_key=key).success


def test_the_store_is_reached_through_the_projects_own_s3_resource(toy, instance, bucket, monkeypatch, closed_port):
    own = StoreResource(url=f"{bucket}/store", s3=S3Resource(endpoint_url=os.environ["AWS_ENDPOINT_URL"]))
    job, key = (
        build_definitions(toy.folder, resources={"eco_store": own}).resolve_job_def("toy_eval"),
        toy.plan.candidate.key,
    )
    instance.add_dynamic_partitions("toy_candidates", [key])
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
        assert job.execute_in_process(instance=instance, partition_key=key).success
    assert not api.gate(toy.folder).gate.allow_deploy
    monkeypatch.setenv("ECO_EVAL_STORE", own.url)
    assert api.gate(toy.folder).gate.allow_deploy


def test_the_functions_in_the_manual(toy):
    for block, assets in zip(blocks("docs/dagster.md", "python")[1:], [{"documents", "toy"}, {"toy"}], strict=True):
        exec(block, page := {})
        dg.Definitions.validate_loadable(page["defs"])
        assert {spec.key.path[0] for spec in page["defs"].resolve_all_asset_specs()} == assets


def test_a_wrong_folder_or_resource_is_named(toy):
    with pytest.raises(BadInput, match="ecosystem is not a folder"):
        build_definitions("ecosystem")
    with pytest.raises(BadInput, match="no resource store"):
        build_definitions(toy.folder, resources={"store": StoreResource()})
