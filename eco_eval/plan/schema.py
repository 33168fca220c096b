"""The JSON Schema of ecosystem.yaml, for editors."""

from pkgutil import resolve_name
from typing import Any

from pydantic.json_schema import models_json_schema

from eco_eval.scorers import SCORERS
from eco_eval.spec.config import EcosystemConfig
from eco_eval.targets import TARGETS


def config_schema() -> dict[str, Any]:
    """The config's schema, with every target's and scorer's own options spliced in."""
    targets = [resolve_name(reference) for reference in TARGETS.values()]
    scorers = {kind: resolve_name(reference) for kind, reference in SCORERS.items()}
    models = [EcosystemConfig, *targets, *scorers.values()]
    references, schema = models_json_schema([(model, "validation") for model in models])
    definitions = schema["$defs"]
    for kind, scorer in scorers.items():
        definition = definitions[scorer.__name__]
        definition["properties"]["scorer"] = {"const": kind}
        definition["required"] = [key for key in definition["required"] if key != "id"] + ["scorer"] * (
            kind != "python"
        )
    evaluation = definitions["EvaluationConfig"]["properties"]
    evaluation["metrics"]["items"] = {"anyOf": [references[scorer, "validation"] for scorer in scorers.values()]}
    root = definitions.pop("EcosystemConfig")
    root["properties"]["target"] = {"anyOf": [references[target, "validation"] for target in targets]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}
