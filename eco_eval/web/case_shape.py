"""Works out which fields an ecosystem's cases have, so that the editor can offer controls in place of JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.scorers.abstention import Abstention
from eco_eval.scorers.categorical import Categorical, SetRecall
from eco_eval.scorers.field_scorer import FieldScorer
from eco_eval.scorers.json_output import JsonMatch
from eco_eval.scorers.numeric_tolerance import NumericTolerance
from eco_eval.scorers.rubric import Rubric
from eco_eval.scorers.trajectory import Trajectory

Kind = Literal["string", "number", "boolean", "list", "object"]
KINDS: dict[type, Kind] = {str: "string", int: "number", float: "number", bool: "boolean", list: "list", dict: "object"}
KINDS_BY_SCORER: dict[type, Kind] = {
    NumericTolerance: "number",
    SetRecall: "list",
    Trajectory: "list",
    JsonMatch: "object",
}
SAMPLED_CASES = 500
MOST_FIELDS = 20
MOST_CHOICES = 30
LONGEST_CHOICE = 40


class Shape(msgspec.Struct, omit_defaults=True):
    """What one field usually holds."""

    kind: Kind = "string"
    choices: list[str] = []
    fields: dict[str, "Shape"] = {}
    item: "Shape | None" = None
    """Of a list, its items. Of a group whose keys are data, such as order numbers, its members."""
    rare: bool = False
    """Few cases have it, so it is not offered. Whoever adds it gets its kind."""
    always: bool = False
    """Every case has it, so a box that is not ticked means false."""
    is_uniform: bool = False
    """Whether all the values that were seen are of this kind."""
    read_by: list[str] = []
    """The metrics that score against it."""

    def at(self, path: str, kind: Kind = "string") -> "Shape":
        """The field at a dotted path, which is added if no case has it yet."""
        name, _, rest = path.partition(".")
        field = self.fields.setdefault(name, Shape("object" if rest else kind))
        field.rare = False
        return field.at(rest, kind) if rest else field

    def walk(self, parent: str = "") -> Iterator[tuple[str, "Shape"]]:
        """Every field below the sections, with its dotted path."""
        for name, field in self.fields.items():
            if not field.rare:
                yield from [(parent + name, field)] if parent else []
                yield from field.walk(f"{parent}{name}.")


def case_shape(plan: Plan) -> Shape:
    """The fields of the existing cases, the declared inputs, the fields that metrics read and the sliced labels."""
    cases = plan.golden.cases[:: len(plan.golden.cases) // SAMPLED_CASES + 1]
    turns = [turn for case in cases if case.conversation for turn in case.conversation.turns]
    inputs, labels = _section([case.inputs for case in cases]), _section([case.labels for case in cases])
    expected, of_turn = _section([case.expected for case in cases]), _section([turn.expected for turn in turns])
    for name, kind in plan.ecosystem.config.inputs.items():
        declared = inputs.fields.setdefault(name, Shape())
        declared.kind, declared.always = kind, True
    for name in plan.settings.slices:
        labels.fields.setdefault(name, Shape())
    _add_what_metrics_read(plan, expected)
    turn = Shape("object", fields={"user": Shape(), "expected": of_turn if of_turn.fields else expected})
    conversation = {
        "turns": Shape("list", item=turn),
        "goal": Shape(),
        "persona": Shape(),
        "max_turns": Shape("number"),
    }
    sections = {"inputs": inputs, "expected": expected, "labels": labels}
    return Shape(
        "object",
        fields=sections
        | {"conversation": Shape("object", fields=conversation, always=any(case.conversation for case in cases))},
    )


def _add_what_metrics_read(plan: Plan, expected: Shape) -> None:
    fields = conventional_fields(plan.scorers)
    for scorer in plan.scorers:
        if isinstance(scorer, FieldScorer) and scorer.expected_path != "*":
            # retrieval_hit takes any of several keys, and the cases have settled on one.
            used = (path for path in getattr(scorer, "places", ()) if path in expected.fields)
            field = expected.at(next(used, scorer.expected_path), KINDS_BY_SCORER.get(type(scorer), "string"))
            field.read_by.append(scorer.id)
            if isinstance(scorer, Categorical):
                wanted = (value for case in plan.golden.cases if isinstance(value := scorer.wanted(case), str))
                field.choices = _choices([*wanted, *scorer.labels])
        elif isinstance(scorer, Rubric):
            expected.at(scorer.expected.removeprefix("expected.")).read_by.append(scorer.id)
        elif isinstance(scorer, Abstention):
            expected.at(fields.should_abstain_path, "boolean").read_by.append(scorer.id)
        elif scorer.judged:
            expected.at(fields.reference_path).read_by.append(scorer.id)
            expected.at(fields.should_abstain_path, "boolean")


def _section(values: Sequence[dict[str, Any]]) -> Shape:
    return msgspec.structs.replace(_shape_of(values, least_share=0), kind="object")


def _shape_of(values: Sequence[Any], least_share: float = 0.25) -> Shape:
    kinds = Counter(KINDS[type(value)] for value in values if value is not None)
    shape = Shape(max(kinds, key=kinds.__getitem__, default="string"), is_uniform=len(kinds) == 1)
    texts = [value for value in values if isinstance(value, str)]
    objects = [value for value in values if isinstance(value, dict)]
    if len(texts) >= 3 * len(set(texts)):
        shape.choices = _choices(texts)
    members: dict[str, list[Any]] = {}
    for name, value in (member for each in objects for member in each.items()):
        members.setdefault(name, []).append(value)
    rare = {name for name, own in members.items() if len(own) < least_share * len(objects)}
    siblings = [value for name, own in members.items() if name in rare for value in own]
    if len(rare) > 1 and all(isinstance(value, dict) for value in siblings):
        shape.item, members = _shape_of(siblings), {name: own for name, own in members.items() if name not in rare}
    for name in sorted(members, key=lambda name: -len(members[name]))[:MOST_FIELDS]:
        field = shape.fields[name] = _shape_of(members[name])
        field.always, field.rare = len(members[name]) == len(objects), name in rare
    if items := [item for value in values if isinstance(value, list) for item in value[:MOST_FIELDS]]:
        shape.item = _shape_of(items)
    return shape


def _choices(texts: Sequence[str]) -> list[str]:
    """Empty when there are too many to choose from, or they are free text."""
    distinct = sorted(set(texts) - {""})
    short = all(len(text) <= LONGEST_CHOICE and text.isprintable() for text in distinct)
    return distinct if short and len(distinct) <= MOST_CHOICES else []
