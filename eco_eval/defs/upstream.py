"""Tells the gate which version of each upstream asset is current. The gate reads the store, and never Dagster."""

from collections.abc import Sequence

import dagster as dg

from eco_eval.defs.naming import job_name
from eco_eval.defs.resources import StoreResource
from eco_eval.run.dependencies import save_upstream_versions
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store

Deps = Sequence[dg.AssetKey]


def record_versions(instance: dg.DagsterInstance, store: Store, name: str, deps: Deps) -> None:
    def known_versions() -> dict[str, str]:
        return {key.to_user_string(): version for key in deps if (version := _version(instance, key))}

    if deps:
        save_upstream_versions(store, name, known_versions)


def upstream_checks(ecosystem: Ecosystem, deps: Deps) -> list[dg.AssetChecksDefinition]:
    """Checks run with their asset, so old evidence is stale as soon as it is rebuilt, even with the sensor off."""

    def check_of(key: dg.AssetKey) -> dg.AssetChecksDefinition:
        @dg.asset_check(asset=key, name=job_name(ecosystem.name, "gate_knows_this_version"))
        def gate_knows(context: dg.AssetCheckExecutionContext, eco_store: StoreResource) -> dg.AssetCheckResult:
            """The gate has been told of this version, and accepts no evaluation of an earlier one."""
            record_versions(context.instance, eco_store.open(ecosystem.project), ecosystem.name, deps)
            return dg.AssetCheckResult(passed=True)

        return gate_knows

    return [check_of(key) for key in deps]


def _version(instance: dg.DagsterInstance, key: dg.AssetKey) -> str | None:
    """The data version that the asset gave itself. If it gave none, every build is a new version."""
    records = [*instance.fetch_materializations(key, 1).records, *instance.fetch_observations(key, 1).records]
    if not records:
        return None
    newest = max(records, key=lambda record: record.storage_id)
    event = newest.asset_materialization or newest.asset_observation
    tags = event.tags or {} if event else {}
    # One partition's version says nothing of the others, and a generated one can stay while the data changes.
    is_own = newest.asset_observation or tags.get("dagster/data_version_is_user_provided")
    return (tags.get("dagster/data_version") if is_own and not newest.partition_key else None) or str(newest.timestamp)
