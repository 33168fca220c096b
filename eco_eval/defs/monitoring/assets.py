"""From traffic to drift, and to proposed cases. pandas is imported only when one of them runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

import dagster as dg

from eco_eval.defs import naming
from eco_eval.defs.monitoring import metadata
from eco_eval.defs.progress import progress_in_store
from eco_eval.errors import StoreError
from eco_eval.monitoring.proposals import list_proposals
from eco_eval.spec.ecosystem import Ecosystem, identifier, load_ecosystem
from eco_eval.store import Store

Context = dg.AssetExecutionContext
Days = dg.TimeWindowPartitionsDefinition


def traffic_asset(ecosystem: Ecosystem, days: Days) -> dg.AssetsDefinition:
    @dg.asset(**_by_day(ecosystem, days))
    def traffic(context: Context) -> dg.MaterializeResult:
        """The day's records, each counted once. Only new and changed files are read."""
        from eco_eval.monitoring.traffic.catalogue import traffic_of

        with _working(context, ecosystem) as (current, store, day):
            found = traffic_of(current, store)
            try:
                found.refresh()
            except StoreError as error:
                # The drift check must still run: it is what tells people that nothing can be measured.
                return dg.MaterializeResult(metadata={"cannot be read": str(error)})
            return dg.MaterializeResult(metadata=metadata.of_traffic(found.days([day]).span))

    return traffic


def drift_asset(ecosystem: Ecosystem, days: Days, monitors: list[str]) -> dg.AssetsDefinition:
    prefix = identifier(ecosystem.name)
    checks = [
        dg.AssetCheckSpec(
            name, asset=[prefix, "drift_statistics"], description=text, blocking=True, partitions_def=days
        )
        for name, text in metadata.CHECKS.items()
        if name in (*monitors, metadata.ENOUGH_DATA)
    ]

    @dg.asset(**_by_day(ecosystem, days), deps=[dg.AssetKey([prefix, "traffic"])], check_specs=checks)
    def drift_statistics(context: Context) -> dg.MaterializeResult:
        """Each monitor's statistic against the pinned reference, and what moved."""
        from eco_eval.monitoring.drift.check import check_day

        with _working(context, ecosystem) as (current, store, day):
            report = check_day(current, store, day)
        return dg.MaterializeResult(metadata=metadata.of_drift(report), check_results=metadata.checks(report, monitors))

    return drift_statistics


def online_assets(ecosystem: Ecosystem, days: Days) -> list[dg.AssetsDefinition]:
    @dg.asset(**_by_day(ecosystem, days), deps=[dg.AssetKey([identifier(ecosystem.name), "traffic"])])
    def online_scores(context: Context) -> dg.MaterializeResult:
        """Reference-free scores of the sampled and the flagged records. The means are the random sample's alone."""
        from eco_eval.monitoring.online.evaluate import Online

        with _working(context, ecosystem) as (current, store, day):
            online = Online(current, store)
            online.traffic.refresh()
            return dg.MaterializeResult(metadata=metadata.of_online(online.evaluate(day)))

    @dg.asset(**_by_day(ecosystem, days), deps=[online_scores])
    def proposed_cases(context: Context) -> dg.MaterializeResult:
        """The flagged questions, masked and each once, for a person to accept into the golden set."""
        from eco_eval.monitoring.online.evaluate import Online

        with _working(context, ecosystem) as (current, store, day):
            added = Online(current, store).propose(day)
            return dg.MaterializeResult(metadata=metadata.of_proposals(added, list_proposals(store, current.name)))

    return [online_scores, proposed_cases]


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
    store = context.resources.eco_store.open()
    with progress_in_store(store, naming.progress_key(ecosystem.name, context.run.run_id)):
        yield load_ecosystem(ecosystem.folder), store, date.fromisoformat(context.partition_key)
