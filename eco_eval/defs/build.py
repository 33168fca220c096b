"""One set of definitions for each ecosystem in a folder."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import dagster as dg

from eco_eval.defs.evaluation import evaluation_definitions, promotion_definitions
from eco_eval.defs.experiments import optimize_definitions, routing_definitions, sweep_definitions
from eco_eval.defs.monitoring import monitoring_definitions
from eco_eval.defs.resources import RESOURCES
from eco_eval.defs.steps import fail
from eco_eval.defs.upstream import Deps
from eco_eval.errors import BadInput
from eco_eval.spec.ecosystem import Ecosystem, find_ecosystems, identifier

Upstream = str | list[str] | dg.AssetKey | dg.AssetSpec | dg.AssetsDefinition | dg.SourceAsset


def build_definitions(
    root: str | Path, *, deps: Iterable[Upstream] = (), resources: Mapping[str, object] | None = None
) -> dg.Definitions:
    """The assets, jobs and sensors of the ecosystems in `root`, to merge into your own with `dg.Definitions.merge`.

    `deps` are the assets that the answers depend on. `resources` take the place of `eco_store` or `eco_tracking`.
    A malformed ecosystem shows its error, and the others still load.
    """
    if not Path(root).is_dir():
        raise BadInput(f"{Path(root).resolve()} is not a folder. Name an ecosystem's folder, or a folder of them.")
    if unknown := set(resources or ()) - set(RESOURCES):
        raise BadInput(f"eco_eval has no resource {min(unknown)}. You can give it eco_store and eco_tracking.")
    keys = [dg.AssetKey.from_user_string(dep) if isinstance(dep, str) else dg.AssetDep(dep).asset_key for dep in deps]
    parts = [dg.Definitions(resources={**RESOURCES, **(resources or {})})]
    for folder, found in find_ecosystems(Path(root).resolve()).items():
        try:
            if isinstance(found, BadInput):
                raise found
            parts += list(_definitions_of(found, keys))
        except BadInput as error:
            parts.append(_config_error(folder, error, len(parts)))
    return dg.Definitions.merge(*parts)


class EcosystemComponent(dg.Component, dg.Model, dg.Resolvable):
    """Evaluates, promotes and monitors an ecosystem, or each one in a folder of them."""

    path: str
    """The folder, relative to the one that holds this component's defs.yaml."""
    deps: list[dg.ResolvedAssetKey] = []
    """The assets that the system's answers depend on, such as its index."""
    resources: dict[str, Any] = {}
    """Your own `eco_store` or `eco_tracking`, from template variables."""

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.path / self.path, deps=self.deps, resources=self.resources)


def _definitions_of(ecosystem: Ecosystem, deps: Deps) -> Iterator[dg.Definitions]:
    config = ecosystem.config
    yield monitoring_definitions(ecosystem)
    if config.routing:
        yield routing_definitions(ecosystem)
    if config.evaluation:
        yield evaluation_definitions(ecosystem, deps)
        yield promotion_definitions(ecosystem, deps)
        if config.variants:
            yield sweep_definitions(ecosystem)
        if config.optimize or any("prompt" in key.lower() for key in ecosystem.serving):
            yield optimize_definitions(ecosystem)


def _config_error(folder: Path, error: BadInput, number: int) -> dg.Definitions:
    """Its own schedules are gone, so a run fails every hour, or else nothing would show that monitoring stopped."""

    @dg.asset(
        key=[identifier(folder.name), f"config_error_{number}"],
        group_name="malformed",
        description="This ecosystem cannot be loaded. Fix it, then reload the definitions.\n\n"
        + "\n".join(f"    {line}" for line in str(error).splitlines()),
    )
    def config_error(context: dg.AssetExecutionContext) -> None:
        fail(context, str(error), {})

    name, running = config_error.op.name, dg.DefaultScheduleStatus.RUNNING
    job = dg.define_asset_job(f"{name}_alarm", [config_error])
    alarm = dg.ScheduleDefinition(job=job, cron_schedule="@hourly", default_status=running)
    return dg.Definitions(assets=[config_error], schedules=[alarm])
