"""The assets, jobs, schedule and sensors that watch production. They are partitioned by day."""

from datetime import date

import dagster as dg

from eco_eval.defs.monitoring.assets import drift_asset, online_assets, traffic_asset
from eco_eval.defs.monitoring.partitions import daily_partitions
from eco_eval.defs.monitoring.schedules import drift_schedule
from eco_eval.defs.monitoring.sensors import catch_up_sensor, traffic_sensor
from eco_eval.defs.naming import job_name
from eco_eval.monitoring.basis import online_settings
from eco_eval.spec.ecosystem import Ecosystem


def definitions(ecosystem: Ecosystem, including: date | None = None, has_records: bool = True) -> dg.Definitions:
    """`including` stretches the partitions to a day that the command line was asked about.

    If that day has no records, `drift_statistics` is left out of the job, since a failed run would turn it red.
    """
    if (settings := ecosystem.config.monitoring) is None:
        return dg.Definitions()
    days = daily_partitions(settings, including)
    traffic = traffic_asset(ecosystem, days)
    drift = drift_asset(ecosystem, days, list(settings.monitors.enabled))
    drift_job = dg.define_asset_job(
        job_name(ecosystem.name, "drift"),
        [traffic, drift] if has_records else [traffic],
        description="Compare a day with the reference. It fails on drift, and when it cannot measure.",
        executor_def=dg.in_process_executor,
    )
    schedule = drift_schedule(ecosystem, settings, drift_job)
    catch_up = catch_up_sensor(ecosystem, settings, drift_job)
    watching = dg.Definitions(assets=[traffic, drift], jobs=[drift_job], schedules=[schedule], sensors=[catch_up])
    if not online_settings(ecosystem):
        return watching
    online = online_assets(ecosystem, days)
    online_job = dg.define_asset_job(
        job_name(ecosystem.name, "online"),
        [traffic, *online],
        description="Score a day's sample, and propose its flagged records as cases. It fails on poor answers.",
        executor_def=dg.in_process_executor,
    )
    sensor = traffic_sensor(ecosystem, days, online_job)
    return dg.Definitions.merge(watching, dg.Definitions(assets=online, jobs=[online_job], sensors=[sensor]))
