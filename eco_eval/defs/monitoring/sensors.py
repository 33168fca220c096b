"""Starts online evaluation when traffic arrives, and the drift checks that were missed while Dagster was down."""

import json
from datetime import date, datetime, timedelta

import dagster as dg

from eco_eval.defs.monitoring.backlog import FILES_A_TICK, SECONDS_OF_READING, backlog_requests, days_under_way
from eco_eval.defs.naming import job_name
from eco_eval.defs.resources import StoreResource
from eco_eval.monitoring.state import DAY, Calendar, days_from
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem
from eco_eval.spec.monitoring import MonitoringConfig

SECONDS_BETWEEN_TICKS = 60
RUNS_A_TICK = 5
LEFT_TO_THE_SCHEDULE = timedelta(minutes=10)


def traffic_sensor(ecosystem: Ecosystem, days: dg.TimeWindowPartitionsDefinition, job: object) -> dg.SensorDefinition:
    @dg.sensor(
        name=job_name(ecosystem.name, "new_traffic"),
        job=job,  # type: ignore[arg-type]
        minimum_interval_seconds=SECONDS_BETWEEN_TICKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def new_traffic(context: dg.SensorEvaluationContext, eco_store: StoreResource) -> dg.SensorResult:
        """Scores each day whose files changed, newest first. A backlog is worked off over several ticks."""
        from eco_eval.monitoring.online.evaluate import Online

        online = Online(load_ecosystem(ecosystem.folder), eco_store.open(ecosystem.project))
        unread = online.traffic.refresh(FILES_A_TICK, SECONDS_OF_READING)
        asked, requests = json.loads(context.cursor or "{}"), list[dg.RunRequest]()
        for day, fingerprint in reversed(online.fingerprints().items()):
            key = day.isoformat()
            if len(requests) < RUNS_A_TICK and asked.get(key) != fingerprint and days.has_partition_key(key):
                asked[key] = fingerprint
                if not online.is_done(day, fingerprint):
                    requests.append(dg.RunRequest(run_key=f"{key}-{fingerprint}", partition_key=key))
        waiting = (
            f"{unread:,} files are still to be read." if unread else f"No new traffic in {online.traffic.location}."
        )
        return dg.SensorResult(requests, skip_reason=None if requests else waiting, cursor=json.dumps(asked))

    return new_traffic


def catch_up_sensor(ecosystem: Ecosystem, settings: MonitoringConfig, job: object) -> dg.SensorDefinition:
    first = settings.first_day()

    @dg.sensor(
        name=job_name(ecosystem.name, "unchecked_days"),
        job=job,  # type: ignore[arg-type]
        minimum_interval_seconds=SECONDS_BETWEEN_TICKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def unchecked_days(context: dg.SensorEvaluationContext, eco_store: StoreResource) -> dg.SensorResult:
        """Checks the days whose time on the schedule has passed without a check. Each is asked for once a day."""
        current, store, last = (
            load_ecosystem(ecosystem.folder),
            eco_store.open(ecosystem.project),
            _last_scheduled_day(settings),
        )
        calendar = Calendar(current, current.config.monitoring or settings, store)
        days = days_from(max(min(calendar.first_day(), last), first), last)
        if all(map(calendar.drift_check, days)):
            return dg.SensorResult(skip_reason=f"Every day up to {last} has been checked.")
        skipped = days_under_way(context.instance, current)
        if calendar.drift_check(last):
            skipped.add(last.isoformat())
        requests = backlog_requests(current, store, last, first)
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
