"""Does a structured output hold the expected values, and does it have the agreed shape?"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal

import msgspec
from pydantic import Field, JsonValue

from eco_eval.errors import BadInput
from eco_eval.files.json_value import Mismatch, differences, parse_json_reply
from eco_eval.files.location import read_text
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.files.yaml_file import YamlFile
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample, Score, Scorer
from eco_eval.scorers.field_scorer import LONGEST_SHOWN, RIGHT, FieldScorer, lacking, shown
from eco_eval.scorers.text_search import matches

DIFFERENCES_SHOWN = 5


class JsonMatch(FieldScorer):
    """Scores 1 when the field has every expected value, at any depth. The reason lists what differs."""

    match: Literal["subset", "exact"] = "subset"
    """`subset` lets objects have further keys, and `exact` does not."""

    def wanted(self, case: Case) -> Any:
        """The whole output is compared with the whole of `expected`, unless the case's answer is itself an object."""
        wanted = super().wanted(case)
        if self.field == "*" and not self.expected and not isinstance(decoded(wanted), dict):
            return case.expected or MISSING
        return wanted

    def compare(self, actual: Any, wanted: Any) -> Score:
        if is_structure(parsed := decoded(wanted)):
            wanted = parsed
        if is_structure(wanted):
            actual = decoded(actual)
        path = "output" if self.output_path == "*" else self.output_path
        every = differences(actual, wanted, self.match == "exact", path)
        found = [difference_text(difference) for difference in islice(every, DIFFERENCES_SHOWN + 1)]
        if len(found) > DIFFERENCES_SHOWN:
            found[-1] = "and more"
        return Score(0.0, reason="; ".join(found)) if found else RIGHT

    def unusable(self, wanted: Any) -> str | None:
        if wanted == {} and self.match == "subset":
            return "at least one key, since every object holds an empty one. To expect nothing, use `match: exact`"
        return None


def difference_text(difference: Mismatch) -> str:
    path, actual, wanted = difference
    if wanted is MISSING:
        return f"{path} is {shown(actual)}, and was not expected"
    return f"{path} is {'missing' if actual is MISSING else shown(actual)}, expected {shown(wanted)}"


def is_structure(value: Any) -> bool:
    return isinstance(value, dict | list)


def decoded(value: Any) -> Any:
    """A model gives its JSON as text, and so may a golden set."""
    if isinstance(value, str):
        with suppress(ValueError):
            return parse_json_reply(value)
    return value


MAX_SCHEMA_BYTES = 2**20


class JsonSchema(Scorer):
    """Validates the output, or one field of it. Nothing is ever fetched for a `$ref`."""

    revision: ClassVar[int] = 2

    field: str = Field("*", min_length=1)
    """A dotted path in the output, or `*` for all of it."""
    definition: dict[str, JsonValue] | str = Field(alias="schema")
    """The JSON Schema itself, or the path of a JSON or YAML file."""
    parse: bool | None = None
    """The field is text that holds JSON. Assumed of `answer`, when the schema is of an object or array."""

    @cached_property
    def prepared(self) -> dict[str, Any]:
        return {}

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        from jsonschema import Draft202012Validator, SchemaError
        from jsonschema.validators import extend, validator_for
        from referencing import Registry
        from referencing.jsonschema import DRAFT202012, specification_with

        schema = self._schema(folder)
        if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
            raise BadInput("schema: should be a JSON Schema, such as {type: object, required: [answer]}.")
        kind = validator_for(schema, default=Draft202012Validator)
        try:
            kind.check_schema(schema)
        except SchemaError as error:
            raise BadInput(f"schema: not a valid JSON Schema at {error.json_path}: {error.message}.") from None
        if not schema.keys() & kind.VALIDATORS.keys():
            raise BadInput("schema: has no rule, so everything would pass. Add `type`, `properties` or `required`.")
        root = specification_with(schema.get("$schema", ""), default=DRAFT202012).create_resource(schema)
        if faults := list(_dangling(root, Registry().resolver_with_root(root))):
            raise BadInput(faults)
        structured = schema.get("type") in ("object", "array") or bool(schema.keys() & {"properties", "required"})
        self.prepared["parse"] = self.field == "answer" and structured if self.parse is None else self.parse
        # Without a registry of its own, jsonschema downloads what it cannot resolve.
        self.prepared["validator"] = extend(kind, {"pattern": _pattern})(
            schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER
        )

    def score(self, sample: Sample) -> Score:
        if (value := lookup(sample.output, self.field)) is MISSING:
            return lacking(sample.output, self.field)
        try:
            if self.prepared["parse"] and isinstance(value, str):
                value = parse_json_reply(value)
            error = next(self.prepared["validator"].iter_errors(value), None)
        except (ValueError, RecursionError) as unreadable:
            return Score(0.0, reason=f"{unreadable}: {shown(value)}")
        return (
            RIGHT if error is None else Score(0.0, reason=f"{error.json_path}: {error.message[-2 * LONGEST_SHOWN :]}")
        )

    def identity(self, folder: Path) -> Any:
        return [super().identity(folder), self._schema(folder)]

    def _schema(self, folder: Path) -> Any:
        """Read once, so that an edit made during a run changes neither the scores nor their key."""
        if "schema" not in self.prepared:
            self.prepared["schema"] = self._read(folder)
        return self.prepared["schema"]

    def _read(self, folder: Path) -> Any:
        match self.definition:
            case str(name) | {"file": str(name)}:
                text = read_text(folder / name, MAX_SCHEMA_BYTES)
                try:
                    return msgspec.json.decode(text) if name.endswith(".json") else YamlFile(name, text).data
                except msgspec.DecodeError as error:
                    raise BadInput(f"{folder / name}: {error}.") from None
        return self.definition


def _pattern(validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if validator.is_type(value, "string") and not matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _dangling(resource: Any, resolver: Any) -> Iterator[str]:
    from referencing.exceptions import Unresolvable

    for keyword in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and (reference := resource.contents.get(keyword)):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                yield f"schema: {keyword} {reference} is not in the schema, and nothing is fetched. Put it under $defs."
    for inner in resource.subresources():
        yield from _dangling(inner, resolver.in_subresource(inner))
