"""Finds what is allowed in a new or edited case, but is most likely a slip. A person confirms it before it is saved."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

import msgspec

from eco_eval.files.lookup import MISSING
from eco_eval.files.plain_text import folded
from eco_eval.golden.case import Case, GoldenSet, first_call, parts_of
from eco_eval.golden.write import as_row
from eco_eval.messages import Message
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.scorers.categorical import Categorical
from eco_eval.scorers.field_scorer import shown
from eco_eval.scorers.fields import as_label, as_list, same_value
from eco_eval.web.case_shape import Shape, case_shape
from eco_eval.wording import some

Doubts = Iterator[tuple[int, str]]
"""The position of each doubtful case among the new ones, and why it is."""
FEWEST_FOR_A_HABIT = 5
_KIND_WORDS = {"number": "a number", "boolean": "yes or no"}


def doubts(plan: Plan, new: GoldenSet, others: Sequence[Case]) -> list[Message]:
    """`others` are the cases that will stand beside the new ones. What is usual is learned from the plan's cases."""
    shape = case_shape(plan)
    found = [*_new_labels(plan, new.cases), *_contradictions(plan, new.cases, others)]
    found += [(index, why) for index, case in enumerate(new.cases) for why in _texts_among(shape, as_row(case))]
    found += _omissions(plan.golden.cases, new.cases)
    return [new.fault(index, Message("doubt", why, "confirm")) for index, why in sorted(found)]


def _new_labels(plan: Plan, new: Sequence[Case]) -> Doubts:
    """Where the cases share a few expected values, such as decisions, one more is asked about once."""
    for scorer in (each for each in plan.scorers if isinstance(each, Categorical)):
        usual: dict[str, list[Any]] = {}
        for path, label in _labels(scorer, plan.golden.parts):
            usual.setdefault(path, []).append(label)
        known = {path: {as_label(each): each for each in [*scorer.labels, *own]} for path, own in usual.items()}
        closed = {path for path, own in usual.items() if scorer.labels or len(own) >= 2 * len(known[path])}
        asked = set()
        for index, case in enumerate(new):
            for path, label in _labels(scorer, parts_of(case)):
                if path in closed and (key := as_label(label)) not in known[path] and (path, key) not in asked:
                    asked.add((path, key))
                    close, names = get_close_matches(key, known[path], n=1), list(known[path].values())
                    hint = f"Did you mean {known[path][close[0]]}?" if close else f"The others have {some(names)}."
                    yield index, f"no other case has {shown(label)} as its {path}. {hint}"


def _labels(scorer: Categorical, parts: Sequence[Case]) -> Iterator[tuple[str, str]]:
    for wanted in (each for each in map(scorer.wanted, parts) if each is not MISSING):
        for path, value in wanted.items() if scorer.every_field else [(scorer.expected_path, wanted)]:
            yield from ((path, label) for label in as_list(value) if isinstance(label, str))


def _contradictions(plan: Plan, new: Sequence[Case], others: Sequence[Case]) -> Doubts:
    """No system can pass two cases that ask the same and expect different things."""
    fields, first_to_ask = conventional_fields(plan.scorers), {_question(case): case for case in reversed(others)}

    def expectations(case: Case) -> dict[str, Any]:
        turns = enumerate(case.conversation.turns if case.conversation else [], 1)
        of_turns = {f"{key} in turn {number}": value for number, turn in turns for key, value in turn.expected.items()}
        return case.expected | of_turns | {fields.should_abstain_path: fields.should_abstain(case)}

    for index, case in enumerate(new):
        rival = first_to_ask.setdefault(_question(case), case)
        ours, theirs = expectations(case), expectations(rival)
        if key := next((key for key in ours if key in theirs and not same_value(ours[key], theirs[key])), None):
            clash = f"its {key} is {shown(theirs[key])}, where this one has {shown(ours[key])}"
            yield index, f"the case {rival.name!r} asks the same, but {clash}."


def _omissions(usual: Sequence[Case], new: Sequence[Case]) -> Doubts:
    """A system may crash without an input that it always gets, and a case that expects nothing can hardly fail."""
    if len(usual) < FEWEST_FOR_A_HABIT:
        return
    always_given = set.intersection(*(set(case.inputs) for case in usual))
    all_expect = all(map(_expects, usual))
    for index, case in enumerate(new):
        if lacking := sorted(always_given - first_call(case).inputs.keys()):
            yield index, f"its inputs lack {some(lacking)}, which every other case has."
        if all_expect and not _expects(case):
            yield index, "it expects nothing, unlike every other case."


def _expects(case: Case) -> bool:
    return any(part.expected for part in parts_of(case))


def _question(case: Case) -> str:
    """All that the case asks, without letter case, typography or the punctuation that ends a text."""
    return re.sub(r'[ ?!.]+"', '"', folded(msgspec.json.encode(case.asked, order="sorted").decode()))


def _texts_among(shape: Shape, value: Any, path: str = "") -> Iterator[str]:
    """Text where every other case has a number, or yes or no, may crash the system."""
    if isinstance(value, dict):
        for name, member in value.items():
            if inner := shape.fields.get(name, shape.item):
                yield from _texts_among(inner, member, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and shape.item:
        yield from (why for item in value for why in _texts_among(shape.item, item, path))
    elif isinstance(value, str) and shape.is_uniform and shape.kind in _KIND_WORDS and not path.startswith("labels."):
        yield f"{path} is the text {shown(value)}, where the other cases have {_KIND_WORDS[shape.kind]}."
