"""Turns promptfoo's assertions into what a case expects."""

import re
from collections.abc import Iterator
from typing import Any

from eco_eval.files.lookup import as_text
from eco_eval.files.values import as_list, as_object, shown
from eco_eval.golden.importing.draft import CaseDraft

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
FIELDS = {
    **dict.fromkeys(["equals", "factuality", "model-graded-factuality", "similar"], "answer"),
    **dict.fromkeys(["contains", "icontains", "contains-all", "icontains-all"], "contains"),
    **dict.fromkeys(["contains-any", "icontains-any"], "contains_any"),
    **dict.fromkeys(["not-contains", "not-icontains", "not-contains-any", "not-icontains-any"], "absent"),
    **dict.fromkeys(["regex", "starts-with"], "regex"),
    **dict.fromkeys(["llm-rubric", "grade", "g-eval", "model-graded-closedqa"], "rubric"),
    **dict.fromkeys(["is-refusal", "not-is-refusal"], "should_abstain"),
    **dict.fromkeys(["tool-call-f1", "trajectory:tool-used", "trajectory:tool-sequence"], "trajectory"),
    "trajectory:tool-args-match": "trajectory",
}
# In a cell, text that starts with none of these is an expected answer, colon or not. Each release of promptfoo adds
# types, so whole families are matched, and not only today's members.
_TYPED = re.compile(
    r"(?P<type>(?:not-)?(?:similar:(?:cosine|dot|euclidean)|trajectory:[a-z-]+"
    r"|equals|i?contains|regex|grade|javascript|fn|eval|python|ruby|file|similar|cost|latency|levenshtein"
    r"|perplexity|classifier|factuality|moderation|webhook|bleu|gleu|meteor|guardrails|pi|[a-z]+-rubric"
    r"|(?:is|i?contains|model-graded|context|rouge|trace|tool-call)-[a-z0-9-]+"
    r"|answer-relevance|conversation-relevance|starts-with|perplexity-score|g-eval|select-best|max-score"
    r"|finish-reason|word-count|skill-used))(?:\([\d.]+\))?(?::(?P<value>.*))?",
    re.DOTALL,
)
_ITEM = re.compile(r'[\s,]*+(?:"((?:\\["\\]|""|[^"])*+)"\s*(?=,|\Z)|([^",][^,]*)|\Z)')


def from_cell(cell: str) -> dict[str, Any]:
    """The assertion in an `__expected` column."""
    typed = _TYPED.fullmatch(cell.strip())
    if not typed or (typed["value"] is None and typed["type"] in ("grade", "fn", "eval", "file", "pi", "python")):
        return {"type": "equals", "value": cell.strip()}
    return {"type": typed["type"], "value": typed["value"] and typed["value"].strip()}


def required(draft: CaseDraft, assertions: Any) -> Iterator[dict[str, Any]]:
    """The assertions that the unchanged output must each satisfy."""
    for assertion in map(as_object, as_list(assertions)):
        kind = str(assertion.get("type", "unnamed"))
        if assertion.get("weight") == 0:
            draft.leave_out(f"{kind} assertions of weight 0", "promptfoo does not require them")
        elif assertion.get("transform"):
            draft.leave_out(f"transformed {kind} assertions", "they compare something other than the output")
        elif kind == "assert-set" and assertion.get("threshold") in (None, 1):
            yield from required(draft, assertion.get("assert", []))
        else:
            yield assertion | {"type": kind}


def carry_assertions(draft: CaseDraft, assertions: list[dict[str, Any]], variables: dict[str, Any]) -> None:
    found: dict[str, list[Any]] = {}
    for assertion in assertions:
        kind = assertion["type"]
        field = FIELDS.get(kind)
        values = _values(kind, _filled(assertion.get("value"), variables)) if field else []
        if not field or not values or any(item is None or _needs_promptfoo(item) for item in values):
            draft.leave_out(f"{kind} assertions", "write a metric for them")
        elif field in found and field in ("answer", "contains_any", "should_abstain"):
            draft.leave_out(f"further {kind} assertions", "a case holds one")
        else:
            # A tool that several assertions name is still called once.
            named = {_tool_name(call) for call in values} if field == "trajectory" else set()
            found[field] = [item for item in found.get(field, []) if not isinstance(item, str) or item not in named]
            earlier = {_tool_name(call) for call in found[field]} if field == "trajectory" else set()
            found[field] += [item for item in values if not isinstance(item, str) or item not in earlier]
            draft.account.habits.add(kind)
    for field, values in found.items():
        if field == "rubric":
            draft.carry("assertions", "expected.rubric", "\n".join(map(str, values)))
        else:
            draft.carry(
                "assertions", f"expected.{field}", values[0] if field in ("answer", "should_abstain") else values
            )


def _values(kind: str, value: Any) -> list[Any]:
    if FIELDS[kind] == "should_abstain":
        return [kind == "is-refusal"]
    if FIELDS[kind] == "trajectory":
        return _calls(value)
    if kind == "starts-with":
        return [value if value is None or _needs_promptfoo(value) else f"^{re.escape(as_text(value))}"]
    if kind.endswith(("-all", "-any")) and isinstance(value, str):
        return _comma_separated(value)
    if kind == "equals":
        # A list would mean "any one of these" here, and promptfoo compares it as JSON.
        return [None if isinstance(value, list) else value]
    return value if isinstance(value, list) and FIELDS[kind] != "answer" else [value]


def _calls(value: Any) -> list[Any]:
    """None stands for a call that is given by a pattern or a count, which a case cannot hold."""
    if isinstance(value, dict) and "steps" in value:
        value = value["steps"]
    items = as_list(value, ",") if isinstance(value, list | str) else [value]
    calls: list[Any] = []
    for item in items:
        if isinstance(item, dict) and "name" in item and not item.keys() & {"min", "max", "defaults", "ignore"}:
            arguments = item.get("args", item.get("arguments"))
            calls.append({"name": item["name"], "arguments": arguments} if arguments else item["name"])
        else:
            calls.append(item if isinstance(item, str) and "*" not in item else None)
    return calls


def _tool_name(call: Any) -> str:
    return as_text(call["name"] if isinstance(call, dict) else call)


def _comma_separated(text: str) -> list[str]:
    """promptfoo's list in one text: commas separate, except within double quotes."""
    items, position = [], 0
    while position < len(text):
        if not (item := _ITEM.match(text, position)):
            raise ValueError(f"{shown(text)} has a quote that is not closed, or no comma after one.")
        position = item.end()
        if item[1] is not None:
            items.append(re.sub(r'\\(["\\])|"(")', r"\1\2", item[1]))
        elif item[2]:
            items.append(item[2].strip())
    return items


def _needs_promptfoo(value: Any) -> bool:
    """Whether it names a file or a package, or is a template that has more in it than variables."""
    return bool(re.search(r"^(?:file://|package:)|\{\{|\{%", str(value)))


def _filled(value: Any, variables: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_filled(item, variables) for item in value]
    if isinstance(value, dict):
        return {key: _filled(item, variables) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    return PLACEHOLDER.sub(lambda found: as_text(variables.get(found[1], found[0])), value)
