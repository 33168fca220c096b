"""One set of definitions for each ecosystem in a folder."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import dagster as dg

from eco_eval.defs import evaluation, monitoring, promotion, routing, sweep, tuning
from eco_eval.defs.jobs import Topic, define
from eco_eval.defs.resources import RESOURCES
from eco_eval.errors import BadInput
from eco_eval.spec.ecosystem import find_ecosystems, identifier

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
    topics: list[Topic] = [partial(topic.definitions, deps=keys) for topic in (evaluation, promotion)]
    topics += [topic.definitions for topic in (monitoring, routing, sweep, tuning)]
    parts = [dg.Definitions(resources={**RESOURCES, **(resources or {})})]
    for folder, found in find_ecosystems(Path(root).resolve()).items():
        try:
            if isinstance(found, BadInput):
                raise found
            parts += [define(topic, found) for topic in topics]
        except BadInput as error:
            parts.append(dg.Definitions(assets=[_config_error(folder, error, len(parts))]))
    return dg.Definitions.merge(*parts)


def _config_error(folder: Path, error: BadInput, number: int) -> dg.AssetsDefinition:
    @dg.asset(
        key=[identifier(folder.name), f"config_error_{number}"],
        group_name="malformed",
        description="This ecosystem cannot be loaded. Fix it, then reload the definitions.\n\n"
        + "\n".join(f"    {line}" for line in str(error).splitlines()),
    )
    def config_error() -> None:
        raise error

    return config_error
