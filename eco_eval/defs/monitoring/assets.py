"""From traffic to drift, and to proposed cases. pandas is imported only when one of them runs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from typing import Any

import dagster as dg

from eco_eval.defs.evaluation.metadata import Metadata
from eco_eval.defs.monitoring import metadata
from eco_eval.defs.progress import progress_in_store
from eco_eval.monitoring.proposals import list_proposals
from eco_eval.monitoring.state import production_state
from eco_eval.spec.ecosystem import Ecosystem, identifier, load_ecosystem
from eco_eval.store import Store
from eco_eval.store.keys import Key

Context = dg.AssetExecutionContext
Days = dg.TimeWindowPartitionsDefinition
Events = Iterator[dg.MaterializeResult | dg.AssetObservation | dg.AssetCheckResult]


def traffic_asset(ecosystem: Ecosystem, days: Days) -> dg.AssetsDefinition:
    checks = _check_specs(
        ecosystem, "traffic", {metadata.ENOUGH_DATA: "The day has records, or usually has none."}, days
    )

    @dg.asset(**_by_day(ecosystem, days), check_specs=checks, output_required=False)
    def traffic(context: Context) -> Events:
        """The day's records, as they were logged. A day that should have some and has none is red."""
        from eco_eval.monitoring.drift.check import DayChecker

        with _working(context, ecosystem) as (current, store, day):
            checker = DayChecker(current, store)
            checker.refresh()
            # With nothing to measure, the day is settled here: it is recorded, and the webhook is called.
            report = None if day in checker.traffic.counts() else checker.check(day)
            span = checker.traffic.as_logged([day])
        why = " ".join(report.reasons) if report else ""
        yield from _outcome(context, metadata.of_traffic(span), [metadata.enough_data(why, span)])

    return traffic


def drift_asset(ecosystem: Ecosystem, days: Days, monitors: list[str]) -> dg.AssetsDefinition:
    wanted = {name: metadata.CHECKS[name] for name in (*monitors, metadata.ENOUGH_DATA)}
    checks = _check_specs(ecosystem, "drift_statistics", wanted, days)

    @dg.asset(**_by_day(ecosystem, days), deps=[_key(ecosystem, "traffic")], check_specs=checks, output_required=False)
    def drift_statistics(context: Context) -> Events:
        """Each monitor's statistic. A green day passed, a red one did not, and a grey one has no data or no check."""
        from eco_eval.monitoring.drift.check import check_day

        with _working(context, ecosystem) as (current, store, day):
            report = check_day(current, store, day)
            shown = metadata.of_drift(report) | metadata.of_production(production_state(current, store))
        yield from _outcome(context, shown, metadata.checks(report, monitors))

    return drift_statistics


def online_assets(ecosystem: Ecosystem, days: Days) -> list[dg.AssetsDefinition]:
    checks = _check_specs(ecosystem, "online_scores", metadata.ONLINE_CHECKS, days)

    @dg.asset(**_by_day(ecosystem, days), deps=[_key(ecosystem, "traffic")], check_specs=checks, output_required=False)
    def online_scores(context: Context) -> Events:
        """Scores of the sampled and the flagged records. A day is red when its sample is poor or cannot be judged."""
        from eco_eval.monitoring.online.evaluate import Online

        with _working(context, ecosystem) as (current, store, day):
            online = Online(current, store)
            online.traffic.refresh()
            summary = online.evaluate(day)
            shown = metadata.of_online(summary) | metadata.of_production(production_state(current, store))
            if summary.status != "ok":
                # The failed check will skip `proposed_cases`, and a bad day's cases are those most worth having.
                shown["proposed cases"] = online.propose(day)
        yield from _outcome(context, shown, metadata.online_checks(summary))

    @dg.asset(**_by_day(ecosystem, days), deps=[online_scores])
    def proposed_cases(context: Context) -> dg.MaterializeResult:
        """The flagged questions, masked and each once, for a person to accept into the golden set."""
        from eco_eval.monitoring.online.evaluate import Online

        with _working(context, ecosystem) as (current, store, day):
            added = Online(current, store).propose(day)
            return dg.MaterializeResult(metadata=metadata.of_proposals(added, list_proposals(store, current.name)))

    return [online_scores, proposed_cases]


def _outcome(context: Context, shown: Metadata, checks: list[dg.AssetCheckResult]) -> Events:
    """Dagster paints every materialized partition green, so a day that failed is only observed."""
    if all(check.passed for check in checks):
        yield dg.MaterializeResult(metadata=shown, check_results=checks)
    else:
        yield dg.AssetObservation(context.asset_key, partition=context.partition_key, metadata=shown)
        yield from checks


def _key(ecosystem: Ecosystem, asset: str) -> dg.AssetKey:
    return dg.AssetKey([identifier(ecosystem.name), asset])


def _check_specs(ecosystem: Ecosystem, asset: str, checks: Mapping[str, str], days: Days) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=_key(ecosystem, asset), description=text, blocking=True, partitions_def=days)
        for name, text in checks.items()
    ]


def _by_day(ecosystem: Ecosystem, days: Days) -> dict[str, Any]:
    return {
        "key_prefix": identifier(ecosystem.name),
        "group_name": f"{identifier(ecosystem.name)}/monitor",
        "partitions_def": days,
        "required_resource_keys": {"eco_store"},
    }


@contextmanager
def _working(context: Context, ecosystem: Ecosystem) -> Iterator[tuple[Ecosystem, Store, date]]:
    """The config as it is now, the store, and the partition's day."""
    store = context.resources.eco_store.open(ecosystem.project)
    with progress_in_store(store, Key.JOB_PROGRESS(ecosystem.name, context.run.run_id)):
        yield load_ecosystem(ecosystem.folder), store, date.fromisoformat(context.partition_key)
