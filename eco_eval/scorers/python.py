"""A scorer that the user wrote."""

import inspect
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue

from eco_eval.dependencies.contents import contents_of
from eco_eval.errors import BadInput, CallFailed
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case, TurnCase
from eco_eval.scorers.base import NOT_APPLICABLE, Sample, Score, Scorer
from eco_eval.scorers.field_scorer import lacking, nobody_expects
from eco_eval.secrets import redact
from eco_eval.store.project import Project
from eco_eval.workers import REFERENCE
from eco_eval.workers.calls import Function

ARGUMENTS = {
    **{name: name for name in ("output", "expected", "inputs", "labels", "case")},
    "outputs": "output",
    "actual": "output",
    "input": "inputs",
}
LONGEST_REASON = 1000


class PythonScorer(Scorer):
    """Calls the user's function.

    It may return a bool, a number from 0 to 1, None for not applicable, or `{"value": ..., "reason": ...}`.
    """

    python: str = Field(pattern=REFERENCE)
    """module:function. It may take `output`, `expected`, `inputs`, `labels` and `case`, and be async."""
    field: str = Field("*", min_length=1)
    """Pass only this field as `output` and `expected`."""
    options: dict[str, JsonValue] = {}
    """Further keyword arguments."""
    is_lower_better: bool = Field(False, alias="lower_is_better")
    """The threshold is a ceiling, and a failed call scores 1."""

    @property
    def graded(self) -> bool:
        return True

    @property
    def lower_is_better(self) -> bool:
        return self.is_lower_better

    @cached_property
    def prepared(self) -> dict[str, Any]:
        return {}

    def runs_in(self, function: Function) -> None:
        """Say where its function runs, before it is prepared."""
        self.prepared["function"] = function

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        by_position, by_name = self._plan(self.prepared["function"].signature)
        needs_field = self.field != "*" and "expected" in (*by_position, *by_name.values())
        self.prepared.update(by_position=by_position, by_name=by_name, needs_field=needs_field)
        if cases and not any(map(self.applies, cases)):
            raise nobody_expects(self.field, cases)

    @property
    def sees_whole_conversation(self) -> bool:
        """A function that is not told what is expected is given the whole conversation, and never a single turn."""
        taken = {*self.prepared.get("by_position", ()), *self.prepared.get("by_name", {}).values()}
        return not taken & {"expected", "case"}

    def applies(self, case: Case) -> bool:
        if isinstance(case, TurnCase) and self.sees_whole_conversation:
            return False
        return not self.prepared.get("needs_field") or lookup(case.expected, self.field) is not MISSING

    def score(self, sample: Sample) -> Score:
        if lookup(sample.output, self.field) is MISSING:
            return Score(self.miss(sample.case).value, reason=lacking(sample.output, self.field).reason)
        by_position, by_name = self.prepared["by_position"], self.prepared["by_name"]
        values = {role: self._argument(role, sample) for role in (*by_position, *by_name.values())}
        try:
            return self._read(self.prepared["function"]("scorer", values, by_position, by_name, self.options))
        except CallFailed as error:
            return Score(error=_safe(f"{self.python}: {error}"))

    def identity(self, folder: Path) -> Any:
        # Read once: an edit made during a run must not file the old function's scores under the new one's key.
        if "code" not in self.prepared:
            self.prepared["code"] = contents_of(Project.of(folder)).modules_in(folder, [self.python.partition(":")[0]])
        return [super().identity(folder), self.prepared["code"]]

    def _plan(self, signature: inspect.Signature) -> tuple[list[str], dict[str, str]]:
        """Known names get what they name; other required parameters get output, then expected."""
        parameters = [one for one in signature.parameters.values() if one.name not in self.options]
        named = {ARGUMENTS.get(one.name) for one in parameters}
        spare = [role for role in ("output", "expected") if role not in named]
        by_position: list[str] = []
        by_name: dict[str, str] = {}
        for one in parameters:
            if one.kind is one.VAR_KEYWORD:
                by_name |= {role: role for role in ARGUMENTS.values() if role not in signature.parameters}
            elif one.kind is one.VAR_POSITIONAL:
                by_position += spare
            elif role := ARGUMENTS.get(one.name) or (one.default is one.empty and spare and spare.pop(0)):
                by_name[one.name] = role
        leading = [one.name for one in parameters if one.kind is one.POSITIONAL_ONLY and one.name in by_name]
        by_position[:0] = map(by_name.pop, leading)
        try:
            signature.bind(*by_position, **by_name, **self.options)
        except TypeError as error:
            raise BadInput(
                f"{self.python}{signature} cannot be called: {error}. It may take output, expected, inputs, labels, "
                "case, and the keys of `options`."
            ) from None
        return by_position, by_name

    def _argument(self, role: str, sample: Sample) -> Any:
        if role == "case":
            return sample.case
        value = sample.output if role == "output" else getattr(sample.case, role)
        return lookup(value, self.field) if role in ("output", "expected") else value

    def _read(self, result: Any) -> Score:
        value, reason = result, ""
        if isinstance(result, dict) and len(keys := result.keys() & {"value", "score"}) == 1:
            value, reason = result[keys.pop()], _safe(str(result.get("reason") or ""))
        if value is None:
            return Score(reason=reason) if reason else NOT_APPLICABLE
        if not isinstance(value, int | float) or not 0 <= value <= 1:
            raise CallFailed(f"returned {result!r}; return a bool, a number from 0 to 1, None or {{value, reason}}")
        if not reason and value != (0 if self.is_lower_better else 1):
            reason = f"{self.python} returned {value}"
        return Score(float(value), reason=reason)


def _safe(text: str) -> str:
    return text and redact(text)[:LONGEST_REASON]
