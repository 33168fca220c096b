"""Suggests the metrics that score what an import read."""

import re
from collections.abc import Iterator
from typing import Any

from eco_eval.golden.case import Case, GoldenSet
from eco_eval.golden.importing.draft import ImportAccount

Entry = dict[str, Any]
NAMES_FOR_A_QUESTION = ("question", "query", "input", "text", "prompt", "message")
LONGEST_LABEL_WORDS = 3
_READ_BY_ANOTHER = {"answer", "acceptable", "contexts", "context_ids", "source"}


def suggested_metrics(golden: GoldenSet, account: ImportAccount) -> list[Entry]:
    """Entries for `evaluation.metrics`. Each expected field gets one that reads it."""
    cases = golden.parts
    values: dict[str, list[Any]] = {}
    for case in cases:
        for field, value in case.expected.items():
            values.setdefault(field, []).append(value)
    entries = list(_answer_metrics(cases, values, account))
    for field in (field for field in values if field not in _READ_BY_ANOTHER):
        if field != "should_abstain" or any(values[field]):
            entries.append(_metric_for(field, values[field], len(cases), account.habits))
    if not entries and any(case.conversation and case.conversation.goal for case in cases):
        entries.append({"scorer": "goal_reached"})
    return entries


def _answer_metrics(cases: list[Case], values: dict[str, list[Any]], account: ImportAccount) -> Iterator[Entry]:
    answers, question = values.get("answer", []), _question_field(cases)
    fields = {} if question in (None, "question") else {"question": question}
    if answers and len(values.get("acceptable", [])) == len(answers):
        fields["reference"] = "acceptable"
    remapped = {"fields": fields} if fields else {}
    sources = values.keys() & {"contexts", "context_ids", "source"}
    # Outputs that came with the file show what the system returns. Without them, expected sources suggest it.
    retrieves = "contexts" in account.output_fields if account.output_fields else bool(sources)
    is_prose = all(map(_is_text, answers)) and "equals" not in account.habits
    if retrieves and question and is_prose:
        yield {"scorer": "ragas", **remapped}
    elif answers and is_prose:
        yield {"scorer": "correctness", **remapped}
    elif answers:
        yield _compared("answer", answers) | _optional(answers, len(cases))
    if retrieves and sources - {"contexts"}:
        yield {"scorer": "retrieval_hit", **_optional(values[min(sources - {"contexts"})], len(cases))}


def _metric_for(field: str, values: list[Any], cases: int, habits: set[str]) -> Entry:
    # promptfoo looks for any part of the text, and minds letter case unless the assertion starts with an i.
    search: Entry = {"scorer": "contains", "expected": field, "whole": False}
    if not any("icontains" in habit for habit in habits) and any("contains" in habit for habit in habits):
        search["ignore_case"] = False
    in_any_order = habits & {"tool-call-f1", "trajectory:tool-used", "trajectory:tool-args-match"}
    known: dict[str, Entry] = {
        "contains": search,
        "contains_any": {"id": "any", **search, "match": "any"},
        "absent": {"id": "none", **search, "absent": True},
        "keyword": {"id": "keyword", "scorer": "contains", "expected": "keyword"},
        "regex": {"scorer": "regex", "expected": "regex"},
        "trajectory": {"scorer": "trajectory", **({"match": "any_order"} if in_any_order else {})},
    }
    if field in ("rubric", "should_abstain"):
        return {"scorer": "rubric" if field == "rubric" else "abstention"}
    if field in known:
        return known[field] | _optional(values, cases)
    named = {"id": re.sub(r"[^a-z0-9]+", "_", field.lower()).strip("_") or "field"}
    if all(isinstance(value, str) for value in values) and any(len(v.split()) > LONGEST_LABEL_WORDS for v in values):
        return named | {"scorer": "correctness", "fields": {"reference": field, "answer": field}}
    return named | _compared(field, values) | _optional(values, cases)


def _compared(field: str, values: list[Any]) -> Entry:
    """A metric that compares the output's field with the expected one as a program would."""
    where = {} if field == "answer" else {"field": field}
    if any(isinstance(value, dict) or (where and isinstance(value, list)) for value in values):
        return {"scorer": "json_match", **where}
    if all(type(value) in (int, float) for value in values):
        return {"scorer": "numeric_tolerance", **where}
    return {"scorer": "categorical", **where}


def _optional(values: list[Any], cases: int) -> Entry:
    return {"optional": True} if len(values) < cases else {}


def _is_text(answer: Any) -> bool:
    """Whether a person would give it as an answer in words. A number is one, and a list is of acceptable ones."""
    return all(type(each) in (str, int, float) for each in (answer if isinstance(answer, list) else [answer]))


def _question_field(cases: list[Case]) -> str | None:
    texts = [name for name, value in cases[0].inputs.items() if isinstance(value, str)]
    return next((name for name in NAMES_FOR_A_QUESTION if name in texts), texts[0] if len(texts) == 1 else None)
