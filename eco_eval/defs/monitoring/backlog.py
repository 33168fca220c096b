"""The run requests that catch up on unchecked days, for the schedule and the sensor."""

from datetime import date

import dagster as dg

from eco_eval.defs.naming import PARTITION_TAG, job_name
from eco_eval.spec.ecosystem import Ecosystem, identifier
from eco_eval.store import Store

FILES_A_TICK = 500
SECONDS_OF_READING = 15
"""Dagster gives a tick 60."""
UNDER_WAY = [status for status in dg.DagsterRunStatus if status.value in ("QUEUED", "STARTING", "STARTED")]


def backlog_requests(ecosystem: Ecosystem, store: Store, last: date, earliest: date) -> list[dg.RunRequest]:
    """One request for each day up to `last` that is due, oldest first. While files are unread, only for `last`."""
    from eco_eval.monitoring.drift.backlog import work_off_empty_days
    from eco_eval.monitoring.drift.check import DayChecker

    checker = DayChecker(ecosystem, store)
    has_read_all = not checker.refresh(FILES_A_TICK, SECONDS_OF_READING)
    # Without `drift_statistics` in its run, a day that has no records stays grey there instead of turning red.
    traffic_alone = [dg.AssetKey([identifier(ecosystem.name), "traffic"])]
    return [
        dg.RunRequest(
            run_key=f"{day}-on-{checker.settings.today()}",
            partition_key=day.isoformat(),
            asset_selection=traffic_alone if has_read_all and day not in checker.traffic.counts() else None,
        )
        for day in (work_off_empty_days(checker, last, earliest) if has_read_all else [last])
    ]


def days_under_way(instance: dg.DagsterInstance, ecosystem: Ecosystem) -> set[str | None]:
    runs = instance.get_runs(dg.RunsFilter(job_name=job_name(ecosystem.name, "drift"), statuses=UNDER_WAY))
    return {run.tags.get(PARTITION_TAG) for run in runs}
