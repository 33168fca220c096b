"""The days that Dagster knows."""

from datetime import date

import dagster as dg

from eco_eval.spec.monitoring import MonitoringConfig


def daily_partitions(settings: MonitoringConfig, including: date | None = None) -> dg.TimeWindowPartitionsDefinition:
    """Today is one of them, so that traffic is scored as it comes. No traffic is read: loading must stay quick."""
    today = settings.today()
    including = including or today
    return dg.DailyPartitionsDefinition(
        start_date=min(settings.first_day(), including, today).isoformat(),
        timezone=settings.timezone,
        end_offset=1 + max((including - today).days, 0),
    )
