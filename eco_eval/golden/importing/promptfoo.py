"""promptfoo's tests: variables, assertions and metadata, as YAML or JSON or in a table's `__` columns."""

import re
from typing import Any

from eco_eval.files.table import fold
from eco_eval.files.values import as_list, as_object
from eco_eval.golden.importing.draft import Draft
from eco_eval.golden.importing.named_columns import ANSWERS, read_metadata

COLUMNS = ("__expected*", "__metadata:*", "__description")
_PATHS = {
    "equals": "expected.answer",
    **dict.fromkeys(["contains", "icontains", "contains-all", "icontains-all"], "expected.contains"),
    **dict.fromkeys(["contains-any", "icontains-any"], "expected.contains_any"),
    **dict.fromkeys(["not-contains", "not-icontains", "not-contains-any", "not-icontains-any"], "expected.absent"),
    "regex": "expected.regex",
    **dict.fromkeys(["llm-rubric", "grade"], "expected.rubric"),
}
# In a cell, text that starts with none of promptfoo's assertion types is an expected answer, colon or not.
_TYPED = re.compile(
    r"((?:not-)?(?:equals|i?contains|regex|grade|javascript|fn|eval|python|ruby|file|similar|cost|latency|levenshtein"
    r"|perplexity|classifier|factuality|moderation|webhook|bleu|gleu|meteor|guardrails|pi"
    r"|(?:is|i?contains|llm|model|context|answer|rouge|starts|perplexity|g|select|max|trace|finish|conversation|word"
    r"|tool|search|skill)-[a-z0-9-]+))(?:\([\d.]+\))?(?::(.*))?",
    re.DOTALL,
)
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def is_promptfoo(column: str) -> bool:
    return column in ("vars", "assert") or column.lower().startswith(("__expected", "__metadata", "__description"))


def read_test(draft: Draft, test: dict[str, Any], is_table: bool) -> None:
    variables, assertions = _from_cells(draft, test) if is_table else _from_document(draft, test)
    for name, value in variables.items():
        if isinstance(value, str) and value.startswith("file://"):
            raise ValueError(f"{name} names a file. Put the file's text in its place.")
        # A target never sees the answer.
        is_answer = fold(name) in (*ANSWERS, "expected", "answer")
        draft.carry(name, f"expected.{fold(name)}" if is_answer else f"inputs.{name}", value)
        if isinstance(value, list):
            draft.leave_out(f"combinations of {name}", "a list stays one input, where promptfoo runs each item")
    found: dict[str, list[Any]] = {}
    for kind, value in assertions:
        path = _PATHS.get(kind)
        values = [
            _fill(item, variables) for item in (value if isinstance(value, list) and kind != "equals" else [value])
        ]
        if not path or any(item is None or re.search(r"^file://|\{\{|\{%", str(item)) for item in values):
            draft.leave_out(f"{kind} assertions", "write a metric for them")
        elif path in found and path in ("expected.answer", "expected.contains_any"):
            draft.leave_out(f"further {kind} assertions", "a case holds one")
        else:
            found.setdefault(path, []).extend(values)
    for path, values in found.items():
        if path == "expected.rubric":
            draft.carry("assertions", path, "\n".join(map(str, values)))
        elif path != "expected.answer":
            draft.carry("assertions", path, values)
        elif draft.row.get("expected", {}).get("answer") != values[0]:
            draft.carry("assertions", path, values[0])


def _from_cells(draft: Draft, cells: dict[str, str]) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    variables = {}
    assertions: list[tuple[str, Any]] = []
    for column, cell in cells.items():
        special, _, label = column.partition(":")
        if not column.startswith("__"):
            variables[column] = cell
        elif special.lower().startswith("__expected"):
            typed = _TYPED.fullmatch(cell.strip())
            if not typed or (typed[2] is None and "-" not in typed[1]):
                assertions.append(("equals", cell.strip()))
            else:
                value = typed[2] and typed[2].strip()
                assertions.append(
                    (typed[1], as_list(value, ",") if value and typed[1][-4:] in ("-all", "-any") else value)
                )
        elif special.lower() == "__metadata" and label.endswith("[]"):
            items = [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", cell)]
            draft.carry(column, f"labels.{label[:-2]}", items)
        elif special.lower() == "__metadata" and label:
            draft.carry(column, f"labels.{label}", cell)
        elif special.lower() == "__description":
            draft.carry(column, "name", cell)
        else:
            draft.leave_out(column, "a case has no such setting")
    return variables, assertions


def _from_document(draft: Draft, test: dict[str, Any]) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    for key, value in test.items():
        if key == "description":
            draft.carry(key, "name", value)
        elif key == "metadata":
            read_metadata(draft, key, value)
        elif key not in ("vars", "assert"):
            draft.leave_out(key, "a case has no such setting")
    assertions = []
    for assertion in map(as_object, as_list(test.get("assert", []))):
        kind = str(assertion.get("type"))
        # A transform changes what is compared, so the value alone would mean something else.
        assertions.append((f"transformed {kind}" if "transform" in assertion else kind, assertion.get("value")))
    return as_object(test.get("vars", {})), assertions


def _fill(value: Any, variables: dict[str, Any]) -> Any:
    if not isinstance(value, str):
        return value
    return _PLACEHOLDER.sub(lambda found: str(variables.get(found[1], found[0])), value)
