"""Checks each day for drift once it is over."""

from collections.abc import Iterator
from datetime import timedelta

import dagster as dg

from eco_eval.defs.monitoring.backlog import backlog_requests
from eco_eval.defs.naming import job_name
from eco_eval.errors import BadInput
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem
from eco_eval.spec.monitoring import MonitoringConfig


def drift_schedule(ecosystem: Ecosystem, settings: MonitoringConfig, job: object) -> dg.ScheduleDefinition:
    first = settings.first_day()

    def due_days(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        day = context.scheduled_execution_time.astimezone(settings.zone).date() - timedelta(days=1)
        if day < first:
            yield dg.SkipReason(f"Monitoring starts on {first}.")
        else:
            store = context.resources.eco_store.open(ecosystem.project)
            yield from backlog_requests(load_ecosystem(ecosystem.folder), store, day, first)

    try:
        return dg.ScheduleDefinition(
            name=job_name(ecosystem.name, "daily_drift"),
            description="Checks the day before for drift, and every earlier day that has not been checked.",
            job=job,  # type: ignore[arg-type]
            cron_schedule=settings.schedule,
            execution_timezone=settings.timezone,
            execution_fn=due_days,
            required_resource_keys={"eco_store"},
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise BadInput(ecosystem.source.fault(["monitoring", "schedule"], "is not a schedule that can run.")) from error
