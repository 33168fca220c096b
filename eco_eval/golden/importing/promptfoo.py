"""promptfoo's tests: variables, assertions and metadata, as YAML or JSON or in a table's `__` columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from eco_eval.files.location import decode, read_location
from eco_eval.files.lookup import as_text
from eco_eval.files.rows import MAX_BYTES_OF, Rows
from eco_eval.files.values import as_list, as_object, shown
from eco_eval.files.yaml_file import YamlFile
from eco_eval.golden.importing.draft import CaseDraft
from eco_eval.golden.importing.named_columns import likely_truth_field, read_metadata

COLUMNS = ("__expected*", "__metadata:*", "__description")
_SPECIAL_COLUMNS = {"__description": "description", "__provideroutput": "providerOutput"}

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


def is_promptfoo(column: str) -> bool:
    return column in ("vars", "assert") or column.lower().startswith(("__expected", "__metadata", "__description"))


@dataclass
class PromptfooConfig:
    """What a config says beside its list of tests."""

    default_test: dict[str, Any] = field(default_factory=dict)
    prompts: str | None = None
    """The text of all prompts. None if it is not known, as when they are in other files."""

    @classmethod
    def around(cls, rows: Rows) -> Self:
        if not {"defaultTest", "prompts"} & set(rows.other_keys) or rows.name.endswith(".gz"):
            return cls()
        config = YamlFile(rows.name, decode(read_location(rows.name, MAX_BYTES_OF["yaml"]), rows.name)).data
        default_test, prompts = config.get("defaultTest"), as_text(config.get("prompts"))
        are_inline = "{{" in prompts and not re.search(r"file://|\{%", prompts)
        return cls(default_test if isinstance(default_test, dict) else {}, prompts if are_inline else None)

    def read_test(self, draft: CaseDraft, written: dict[str, Any], is_table: bool) -> None:
        test = self._with_defaults(_from_cells(written) if is_table else written)
        variables, assertions = test.pop("vars"), list(required(draft, test.pop("assert")))
        for name, value in variables.items():
            if isinstance(value, str) and value.startswith("file://"):
                raise ValueError(f"{name} names a file. Put the file's text in its place.")
        options = test.pop("options")
        if assertions and (options.get("transform") or options.get("postprocess")):
            draft.leave_out("assertions after options.transform", "they compare something other than the output")
        else:
            carry_assertions(draft, assertions, variables)
        for name, value in variables.items():
            self._read_variable(draft, name, value, assertions if len(variables) > 1 else [])
        for key, value in (test | {f"options.{key}": value for key, value in options.items()}).items():
            if key == "description":
                draft.carry(key, "name", value)
            elif key == "metadata":
                read_metadata(draft, key, value)
            elif key == "providerOutput":
                draft.carry(key, "output.answer", value)
            elif key.endswith("threshold"):
                draft.leave_out(key, "each assertion that was carried over is scored by itself")
            else:
                draft.leave_out(key, "a case has no such setting")

    def _with_defaults(self, test: dict[str, Any]) -> dict[str, Any]:
        merged = test | {
            key: as_object(self.default_test.get(key) or {}) | as_object(test.get(key) or {})
            for key in ("vars", "options", "metadata")
        }
        shared = [] if merged["options"].pop("disableDefaultAsserts", False) else self.default_test.get("assert")
        return merged | {"assert": [*as_list(test.get("assert") or []), *as_list(shared or [])]}

    def _read_variable(self, draft: CaseDraft, name: str, value: Any, assertions: list[dict[str, Any]]) -> None:
        if not (truth := self._truth_field(name, assertions)):
            draft.carry(name, f"inputs.{name}", value)
            if isinstance(value, list):
                draft.leave_out(f"combinations of {name}", "a list stays one input, where promptfoo runs each item")
        elif not draft.has(f"expected.{truth}"):
            draft.carry(name, f"expected.{truth}", value)
        elif as_text(draft.row["expected"][truth]) not in (as_text(value), as_text([value])):
            draft.carry(name, f"labels.{name}", value)

    def _truth_field(self, name: str, assertions: list[dict[str, Any]]) -> str | None:
        """A variable is the truth if its name says so, or if it is there only for an assertion to compare with."""
        using = [each for each in assertions if name in PLACEHOLDER.findall(as_text(each.get("value")))]
        if self.prompts is not None:
            is_truth = bool(using) and not re.search(rf"\{{\{{[^}}]*\b{re.escape(name)}\b", self.prompts)
        else:
            whole = (each for each in using if PLACEHOLDER.fullmatch(as_text(each["value"]).strip()))
            is_truth = any(FIELDS.get(each["type"]) == "answer" for each in whole)
        if using and (is_truth or likely_truth_field(name)):
            return FIELDS.get(using[0]["type"], name)
        return likely_truth_field(name)


def _from_cells(cells: dict[str, str]) -> dict[str, Any]:
    """A table's row as the test that it stands for."""
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
    for column, cell in cells.items():
        special, _, label = column.partition(":")
        if not column.startswith("__"):
            test["vars"][column] = cell
        elif special.lower().startswith("__expected"):
            test["assert"].append(from_cell(cell))
        elif special.lower() == "__metadata" and label.endswith("[]"):
            test["metadata"][label[:-2]] = [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", cell)]
        elif special.lower() == "__metadata" and label:
            test["metadata"][label] = cell
        else:
            test[_SPECIAL_COLUMNS.get(column.lower(), column)] = cell
    return test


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
