"""The bottom row of the flow, partitioned by day."""

from datetime import date

import dagster as dg

from eco_eval.defs.monitoring.assets import drift_asset, online_assets, traffic_asset
from eco_eval.defs.monitoring.partitions import daily_partitions
from eco_eval.defs.monitoring.schedules import drift_schedule
from eco_eval.defs.monitoring.sensors import traffic_sensor
from eco_eval.defs.naming import job_name
from eco_eval.spec.ecosystem import Ecosystem


def definitions(ecosystem: Ecosystem, including: date | None = None) -> dg.Definitions:
    """`including` stretches the partitions to a day that the command line was asked about."""
    if (settings := ecosystem.config.monitoring) is None:
        return dg.Definitions()
    days = daily_partitions(settings, including)
    traffic = traffic_asset(ecosystem, days)
    drift = drift_asset(ecosystem, days, list(settings.monitors.enabled))
    drift_job = dg.define_asset_job(
        job_name(ecosystem.name, "drift"),
        [traffic, drift],
        description="Hold a day against the reference. It fails on drift, and when it cannot measure.",
        executor_def=dg.in_process_executor,
    )
    schedule = drift_schedule(ecosystem, settings, drift_job)
    watching = dg.Definitions(assets=[traffic, drift], jobs=[drift_job], schedules=[schedule])
    if not ((evaluation := ecosystem.config.evaluation) and evaluation.online and evaluation.online.enabled):
        return watching
    online = online_assets(ecosystem, days)
    online_job = dg.define_asset_job(
        job_name(ecosystem.name, "online"),
        [traffic, *online],
        description="Score a day's sampled and flagged records, and propose the flagged ones as cases.",
        executor_def=dg.in_process_executor,
    )
    sensor = traffic_sensor(ecosystem, days, online_job)
    return dg.Definitions.merge(watching, dg.Definitions(assets=online, jobs=[online_job], sensors=[sensor]))
