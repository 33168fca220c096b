"""Checks each day for drift once it is over."""

from datetime import timedelta

import dagster as dg

from eco_eval.defs.naming import job_name
from eco_eval.errors import BadInput
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import MonitoringConfig


def drift_schedule(ecosystem: Ecosystem, settings: MonitoringConfig, job: object) -> dg.ScheduleDefinition:
    def the_day_before(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        day = context.scheduled_execution_time.astimezone(settings.zone).date() - timedelta(days=1)
        if (start := settings.start or settings.reference.first) and day < start:
            return dg.SkipReason(f"Monitoring starts on {start}.")
        return dg.RunRequest(partition_key=day.isoformat())

    try:
        return dg.ScheduleDefinition(
            name=job_name(ecosystem.name, "daily_drift"),
            description="Checks the day before for drift.",
            job=job,  # type: ignore[arg-type]
            cron_schedule=settings.schedule,
            execution_timezone=settings.timezone,
            execution_fn=the_day_before,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise BadInput(ecosystem.source.fault(["monitoring", "schedule"], "is not a schedule that can run.")) from error
