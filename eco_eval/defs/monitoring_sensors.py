"""What starts the monitoring jobs: the daily schedule, new traffic, and days missed while Dagster was down."""

import json
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

import dagster as dg

from eco_eval.defs.naming import BACKLOG, PARTITION_TAG, job_name
from eco_eval.defs.steps import asset_key, ecosystem_sensor
from eco_eval.errors import BadInput, EcoEvalError
from eco_eval.monitoring.state import DAY, Calendar, days_from
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store import Store

SECONDS_BETWEEN_TICKS = 60
RUNS_A_TICK = 5
LEFT_TO_THE_SCHEDULE = timedelta(minutes=10)
FILES_A_TICK = 500
SECONDS_OF_READING = 15
"""Dagster gives a tick 60."""
UNDER_WAY = [status for status in dg.DagsterRunStatus if status.value in ("QUEUED", "STARTING", "STARTED")]


def drift_schedule(ecosystem: Ecosystem, settings: MonitoringConfig, job: Any) -> dg.ScheduleDefinition:
    first = settings.first_day()

    def due_days(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        day = context.scheduled_execution_time.astimezone(settings.zone).date() - timedelta(days=1)
        if day < first:
            yield dg.SkipReason(f"Monitoring starts on {first}.")
            return
        try:
            store = context.resources.eco_store.open(ecosystem.project)
            yield from _backlog_requests(load_ecosystem(ecosystem.folder), store, day, first)
        except EcoEvalError:  # the run meets it too, and the day turns red with the reason
            yield dg.RunRequest(partition_key=day.isoformat())

    try:
        return dg.ScheduleDefinition(
            name=job_name(ecosystem.name, "daily_drift"),
            description="Checks the day before for drift, and every earlier day that has not been checked.",
            job=job,
            cron_schedule=settings.schedule,
            execution_timezone=settings.timezone,
            execution_fn=due_days,
            required_resource_keys={"eco_store"},
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise BadInput(ecosystem.source.fault(["monitoring", "schedule"], "is not a schedule that can run.")) from error


def traffic_sensor(ecosystem: Ecosystem, days: dg.TimeWindowPartitionsDefinition, job: object) -> dg.SensorDefinition:
    @ecosystem_sensor(ecosystem, job, SECONDS_BETWEEN_TICKS)
    def new_traffic(context: dg.SensorEvaluationContext, current: Ecosystem, store: Store) -> dg.SensorResult:
        """Scores each day whose files changed, newest first. A backlog is worked off over several ticks."""
        from eco_eval.monitoring.online.evaluate import Online

        online = Online(current, store)
        unread = online.traffic.refresh(FILES_A_TICK, SECONDS_OF_READING)
        asked, requests = json.loads(context.cursor or "{}"), list[dg.RunRequest]()
        for day, fingerprint in reversed(online.fingerprints().items()):
            key = day.isoformat()
            if len(requests) < RUNS_A_TICK and asked.get(key) != fingerprint and days.has_partition_key(key):
                asked[key] = fingerprint
                if not online.is_done(day, fingerprint):
                    requests.append(dg.RunRequest(run_key=f"{key}-{fingerprint}", partition_key=key, tags=BACKLOG))
        waiting = (
            f"{unread:,} files are still to be read." if unread else f"No new traffic in {online.traffic.location}."
        )
        return dg.SensorResult(requests, skip_reason=None if requests else waiting, cursor=json.dumps(asked))

    return new_traffic


def catch_up_sensor(ecosystem: Ecosystem, settings: MonitoringConfig, job: object) -> dg.SensorDefinition:
    first = settings.first_day()

    @ecosystem_sensor(ecosystem, job, SECONDS_BETWEEN_TICKS)
    def unchecked_days(context: dg.SensorEvaluationContext, current: Ecosystem, store: Store) -> dg.SensorResult:
        """Checks the days whose time on the schedule has passed without a check. Each is asked for once a day."""
        last = _last_scheduled_day(settings)
        calendar = Calendar(current, current.config.monitoring or settings, store)
        days = days_from(max(min(calendar.first_day(), last), first), last)
        if all(map(calendar.drift_check, days)):
            return dg.SensorResult(skip_reason=f"Every day up to {last} has been checked.")
        skipped = _days_under_way(context.instance, current)
        if calendar.drift_check(last):
            skipped.add(last.isoformat())
        requests = _backlog_requests(current, store, last, first)
        return dg.SensorResult([request for request in requests if request.partition_key not in skipped])

    return unchecked_days


def _last_scheduled_day(settings: MonitoringConfig) -> date:
    """The schedule's hour leaves time for late records, so the day before is not checked any earlier."""
    now, minutes = datetime.now(settings.zone), "%Y-%m-%d %H:%M"
    ticks = dg.TimeWindowPartitionsDefinition(
        cron_schedule=settings.schedule, start=f"{now.year - 9}-01-01 00:00", fmt=minutes, timezone=settings.timezone
    )
    before_the_last, last = ticks.time_window_for_partition_key(ticks.get_last_partition_key() or "")
    tick: datetime = last if now - last > LEFT_TO_THE_SCHEDULE else before_the_last
    return tick.astimezone(settings.zone).date() - DAY


def _backlog_requests(ecosystem: Ecosystem, store: Store, last: date, earliest: date) -> list[dg.RunRequest]:
    """One request for each day up to `last` that is due, oldest first. While files are unread, only for `last`."""
    from eco_eval.monitoring.drift.check import DayChecker, work_off_empty_days

    checker = DayChecker(ecosystem, store)
    has_read_all = not checker.refresh(FILES_A_TICK, SECONDS_OF_READING)
    # Without `drift_statistics` in its run, a day that has no records stays grey there instead of turning red.
    traffic_alone = [asset_key(ecosystem, "traffic")]
    return [
        dg.RunRequest(
            run_key=f"{day}-on-{checker.settings.today()}",
            partition_key=day.isoformat(),
            tags=BACKLOG,
            asset_selection=traffic_alone if has_read_all and day not in checker.traffic.counts() else None,
        )
        for day in (work_off_empty_days(checker, last, earliest) if has_read_all else [last])
    ]


def _days_under_way(instance: dg.DagsterInstance, ecosystem: Ecosystem) -> set[str | None]:
    records = instance.get_run_records(dg.RunsFilter(job_name=job_name(ecosystem.name, "drift"), statuses=UNDER_WAY))
    return {record.dagster_run.tags.get(PARTITION_TAG) for record in records}
