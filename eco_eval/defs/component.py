"""eco_eval as a component of your own Dagster project."""

from typing import Any

import dagster as dg

from eco_eval.defs.build import build_definitions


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
