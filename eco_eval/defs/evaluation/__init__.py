"""The evaluation's assets, job and sensor. They are partitioned by candidate."""

import dagster as dg

from eco_eval.defs.evaluation.assets import evaluation_assets
from eco_eval.defs.evaluation.sensors import candidate_sensor
from eco_eval.defs.executor import executor
from eco_eval.defs.naming import job_name
from eco_eval.defs.upstream import Deps, upstream_checks
from eco_eval.spec.ecosystem import Ecosystem


def definitions(ecosystem: Ecosystem, deps: Deps = ()) -> dg.Definitions:
    if ecosystem.config.evaluation is None:
        return dg.Definitions()
    assets = evaluation_assets(ecosystem, ecosystem.config.evaluation.shards, deps)
    job = dg.define_asset_job(
        job_name(ecosystem.name, "eval"),
        assets,
        description="Evaluate one candidate and compare it with the champion. It fails when the gate refuses.",
        executor_def=executor(),
    )
    sensor = candidate_sensor(ecosystem, job, deps)
    return dg.Definitions(assets=assets, asset_checks=upstream_checks(ecosystem, deps), jobs=[job], sensors=[sensor])
