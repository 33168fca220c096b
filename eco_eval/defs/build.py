"""One set of definitions for each ecosystem in a folder."""

import warnings
from pathlib import Path

import dagster as dg

from eco_eval.defs import evaluation, monitoring, promotion, routing, tuning
from eco_eval.defs.resources import RESOURCES
from eco_eval.errors import BadInput
from eco_eval.spec.ecosystem import find_ecosystems, identifier

TOPICS = (evaluation, promotion, monitoring, routing, tuning)


def build_definitions(root: str | Path) -> dg.Definitions:
    """Merge it into your own with `dg.Definitions.merge`. A malformed ecosystem shows its error and spoils no other."""
    parts = [dg.Definitions(resources=RESOURCES)]
    for folder, found in find_ecosystems(Path(root).resolve()).items():
        try:
            if isinstance(found, BadInput):
                raise found
            # Checks that know their partition are a preview feature of Dagster.
            with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
                parts += [topic.definitions(found) for topic in TOPICS]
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
