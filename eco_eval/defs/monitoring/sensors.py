"""Starts online evaluation when traffic arrives."""

import json

import dagster as dg

from eco_eval.defs.naming import job_name
from eco_eval.defs.resources import StoreResource
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem

SECONDS_BETWEEN_TICKS = 60
FILES_A_TICK = 500
SECONDS_OF_READING = 15
"""Dagster gives a tick 60."""
RUNS_A_TICK = 5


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

        online = Online(load_ecosystem(ecosystem.folder), eco_store.open())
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
