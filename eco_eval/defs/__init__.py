"""Dagster wiring: assets, checks, jobs, sensors, schedules and resources."""
