"""The base of everything in ecosystem.yaml, and faults that name the line and the likely fix."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from eco_eval.errors import BadInput
from eco_eval.files.yaml_file import Location, YamlFile
from eco_eval.workers import REFERENCE

NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
Share = Annotated[float, Field(ge=0, le=1)]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Options(BaseModel):
    """Options are immutable and refuse unknown keys. A field's docstring becomes its help text in editors."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


M = TypeVar("M", bound=BaseModel)


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known word, or else lists them all."""
    choices = list(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(choices)}." if choices else "Remove it."


def validate(model: type[M], data: object, source: YamlFile, location: Location = ()) -> M:
    """`data`, found at `location` in `source`, as a `model`. All its faults are raised together."""
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        raise BadInput(
            source.fault([*location, *error["loc"]], _explain(model, error)) for error in invalid.errors()
        ) from None


def validate_options(model: type[M], options: object) -> M:
    """Like `validate`, for a command's options, which come from no file."""
    try:
        return model.model_validate(options)
    except ValidationError as invalid:
        raise BadInput(
            ": ".join(filter(None, [".".join(map(str, error["loc"])), _explain(model, error)]))
            for error in invalid.errors()
        ) from None


def _explain(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    # The value is never quoted: it may be a key pasted in by mistake.
    match error["type"]:
        case "extra_forbidden":
            *parents, key = error["loc"]
            return f"unknown key. {suggest(str(key), _keys_at(model, parents))}"
        case "missing":
            return "is required. Add it."
        case "model_type" | "dict_type":
            keys = ", ".join(_keys_at(model, error["loc"])[:8]) if error["type"] == "model_type" else ""
            return "should be a mapping of keys to values" + (f", with keys such as {keys}." if keys else ".")
        case "string_pattern_mismatch" if error["ctx"]["pattern"] == NAME:
            return "should be up to 64 letters, digits, '_', '-' or '.', starting with a letter or digit."
        case "string_pattern_mismatch" if error["ctx"]["pattern"] == REFERENCE:
            return 'should be "module:function", such as "app:decide" for `def decide` in app.py.'
    return error["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".") + "."


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    for step in location:
        if field := model.model_fields.get(str(step)):
            model = next(_models_in(field.annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
