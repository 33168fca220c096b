"""promptfoo's tests: variables, assertions and metadata, as YAML or JSON or in a table's `__` columns."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from eco_eval.files.location import read_location
from eco_eval.files.lookup import as_text
from eco_eval.files.rows import MAX_BYTES_OF, Rows
from eco_eval.files.text import decode
from eco_eval.files.values import as_list, as_object
from eco_eval.files.yaml_file import YamlFile
from eco_eval.golden.importing.assertions import FIELDS, PLACEHOLDER, carry_assertions, from_cell, required
from eco_eval.golden.importing.draft import CaseDraft
from eco_eval.golden.importing.named_columns import read_metadata
from eco_eval.golden.importing.truth import likely_truth_field

COLUMNS = ("__expected*", "__metadata:*", "__description")
_SPECIAL_COLUMNS = {"__description": "description", "__provideroutput": "providerOutput"}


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
