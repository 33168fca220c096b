"""The JSON Schema of ecosystem.yaml, for editors."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any, cast

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core.core_schema import ModelSchema

from eco_eval.scorers import SCORERS
from eco_eval.spec.config import EcosystemConfig
from eco_eval.spec.validation import Options
from eco_eval.targets import TARGETS


class _WithHelp(GenerateJsonSchema):
    """Pydantic's own `use_attribute_docstrings` would read the source of every model at the start of every command."""

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        described, model = super().model_schema(schema), schema["cls"]
        for owner in reversed(model.__mro__):
            for name, text in _field_docstrings(owner) if issubclass(owner, Options) else ():
                if field := model.model_fields.get(name):
                    described["properties"][field.alias or name]["description"] = text
        return described


def _field_docstrings(model: type) -> Iterator[tuple[str, str]]:
    for statements in pairwise(cast(ast.ClassDef, ast.parse(inspect.getsource(model)).body[0]).body):
        match statements:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)


def config_schema() -> dict[str, Any]:
    """The config's schema, with every target's and scorer's own options spliced in."""
    targets = [resolve_name(reference) for reference in TARGETS.values()]
    scorers = {kind: resolve_name(reference) for kind, reference in SCORERS.items()}
    models = [EcosystemConfig, *targets, *scorers.values()]
    references, schema = models_json_schema([(model, "validation") for model in models], schema_generator=_WithHelp)
    definitions = schema["$defs"]
    for kind, scorer in scorers.items():
        definition = definitions[scorer.__name__]
        definition["properties"]["scorer"] = {"const": kind}
        definition["required"] = [key for key in definition["required"] if key != "id"]
        if kind != "python":
            definition["required"].append("scorer")
    evaluation = definitions["EvaluationConfig"]["properties"]
    packaged = {"properties": {"scorer": {"type": "string", "not": {"enum": [*scorers]}}}, "required": ["scorer"]}
    built_in = [references[scorer, "validation"] for scorer in scorers.values()]
    evaluation["metrics"]["items"] = {"anyOf": [*built_in, packaged]}
    root = definitions.pop("EcosystemConfig")
    root["properties"]["target"] = {"anyOf": [references[target, "validation"] for target in targets]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}
