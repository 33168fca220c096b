"""Are the labels the expected ones, and if not, what does the mistake cost?"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case
from eco_eval.scorers.base import MOST_CLASSES, NO_LABEL, NOT_APPLICABLE, OTHER, Sample, Score, key_of, with_cells
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, lacking, shown
from eco_eval.scorers.fields import ID_KEYS, as_label, as_list, first_of, same_value
from eco_eval.spec.validation import suggest

OTHER_MISTAKE = 1.0


def is_acceptable(actual: Any, wanted: Any) -> bool:
    """`wanted` is one value, or a list of acceptable ones."""
    return same_value(actual, wanted) or (isinstance(wanted, list) and any(same_value(actual, one) for one in wanted))


def true_label(actual: Any, wanted: Any) -> Any:
    """Of several acceptable labels, the one answered, or else the first."""
    labels = as_list(wanted)
    return next((label for label in labels if same_value(actual, label)), labels[0])


@lru_cache(maxsize=1024)
def _rightly_answered(label: str) -> Score:
    return with_cells(RIGHT, [[key := key_of(label), key, 1]])


def _as_name(text: Any) -> str:
    return as_label(text).replace(" ", "_").replace("-", "_")


def _weight_name(label: Any) -> str:
    return "false_" + _as_name(label)


class Categorical(FieldScorer):
    """Equality that ignores case and typography. With `field: "*"`, every expected field must match."""

    revision: ClassVar[int] = 3

    cost_weights: dict[str, Annotated[float, Field(ge=0, le=1e12)]] = {}
    """`false_<label>` is the cost of wrongly answering that label. Other mistakes cost 1."""
    labels: list[str] = []
    """Labels that the system may answer, though no case expects them."""
    precision_of: str | None = None
    """Score only the outputs that answer this label."""
    recall_of: str | None = None
    """Score only the cases that needed this label."""

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if sum(map(bool, (self.cost_weights, self.precision_of, self.recall_of))) > 1:
            raise ValueError("cost_weights, precision_of and recall_of each need a metric of their own")
        return self

    @cached_property
    def costs(self) -> dict[str, float]:
        """The cost of each mistake, highest first."""
        ranked = sorted(self.cost_weights.items(), key=lambda item: -item[1])
        return {_as_name(name): cost for name, cost in ranked}

    @cached_property
    def every_field(self) -> bool:
        return self.field == "*" and not self.expected

    @cached_property
    def expected_path(self) -> str:
        return "*" if self.every_field else super().expected_path

    @property
    def outputs_choose_its_cases(self) -> bool:
        return bool(self.precision_of)

    @cached_property
    def class_label(self) -> str | None:
        return None if self.every_field or self.precision_of or self.recall_of else f"expected.{self.expected_path}"

    def wanted(self, case: Case) -> Any:
        if self.every_field:
            return {k: v for k, v in case.expected.items() if k != self.fields.should_abstain_path} or MISSING
        return super().wanted(case)

    def score(self, sample: Sample) -> Score:
        if self.every_field:
            return self._score_every_field(sample)
        wanted, actual = self.wanted(sample.case), lookup(sample.output, self.output_path)
        return self._with_cell(self._score_label(sample, actual, wanted), actual, wanted)

    def _score_label(self, sample: Sample, actual: Any, wanted: Any) -> Score:
        if self.precision_of and not same_value(actual, self.precision_of):
            return NOT_APPLICABLE
        if self.recall_of and not same_value(true_label(actual, wanted), self.recall_of):
            return NOT_APPLICABLE
        worst = self._worst_cost(wanted)
        if actual is MISSING:
            return Score(0.0, reason=lacking(sample.output, self.output_path).reason, weight=worst)
        if is_acceptable(actual, wanted):
            return RIGHT if worst == 1 else Score(1.0, weight=worst)
        reason = f"expected {' or '.join(map(shown, as_list(wanted)))}, got {shown(actual)}"
        if not self.costs or actual is None or isinstance(actual, list | dict) or not as_label(actual):
            # No label at all must not come cheaper than a wrong one.
            return Score(0.0, reason=reason, weight=worst)
        cost = self.costs.get(_weight_name(actual), OTHER_MISTAKE)
        return Score(max(0.0, 1 - cost / worst), reason=f"{reason}, at a cost of {cost:g}", weight=worst)

    def miss(self, case: Case) -> Score:
        if self.recall_of and not is_acceptable(self.recall_of, self.wanted(case)):
            return NOT_APPLICABLE
        wanted = self.wanted(case)
        return self._with_cell(
            Score(0.0, reason=super().miss(case).reason, weight=self._worst_cost(wanted)), MISSING, wanted
        )

    def unusable(self, wanted: Any) -> str | None:
        return "a label, or a list of acceptable ones" if wanted == [] else None

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        super().prepare(folder, cases)
        if len({each for each in map(self.wanted, cases) if isinstance(each, str)}) > MOST_CLASSES:
            self.__dict__["class_label"] = None  # these are answers and not classes, so no cell need be stored
        one_label = self.precision_of or self.recall_of
        if not (self.cost_weights or one_label) or not cases:
            return
        if self.every_field:
            raise BadInput("cost_weights, precision_of and recall_of are about one field. Name it in `field`.")
        expected = [label for case in cases if self.applies(case) for label in as_list(self.wanted(case))]
        known = sorted({*map(_weight_name, expected), *map(_weight_name, self.labels)})
        faults = [
            f"cost_weights: {name} names no label that a case expects. {suggest(name, known)} "
            "A label that is never the right one goes in `labels`."
            for name in self.cost_weights
            if _as_name(name) not in known
        ]
        if one_label and not is_acceptable(one_label, expected):
            faults.append(f"no case expects {one_label}. {suggest(one_label, sorted({*map(as_label, expected)}))}")
        if len(self.costs) < len(self.cost_weights):
            faults.append("cost_weights: two weights name the same label. Remove one.")
        if faults:
            raise BadInput(faults)

    def _with_cell(self, score: Score, actual: Any, wanted: Any) -> Score:
        if not self.class_label:
            return score
        if score is RIGHT and isinstance(wanted, str):
            return _rightly_answered(wanted)
        label = key_of(true_label(actual, wanted))
        if is_acceptable(actual, wanted):
            return with_cells(score, [[label, label, 1]])
        answer = "" if actual is MISSING else key_of(actual)
        # A wrong answer can be spelt like the right one, as ["a"] is like '["a"]'.
        return with_cells(score, [[label, OTHER if answer == label else answer or NO_LABEL, 1]])

    def _worst_cost(self, wanted: Any) -> float:
        if self.costs:
            right = [*map(_weight_name, as_list(wanted))]
            for name, cost in self.costs.items():
                if name not in right:
                    return max(cost, OTHER_MISTAKE)
        return OTHER_MISTAKE

    def _score_every_field(self, sample: Sample) -> Score:
        for path, wanted in self.wanted(sample.case).items():
            if (actual := lookup(sample.output, path)) is MISSING:
                return lacking(sample.output, path)
            if not is_acceptable(actual, wanted):
                return Score(0.0, reason=f"{path}: expected {shown(wanted)}, got {shown(actual)}")
        return RIGHT


class SetRecall(FieldScorer):
    """The share of expected items found. Order, repeats and extra items do not count."""

    revision: ClassVar[int] = 2

    def applies(self, case: Case) -> bool:
        return super().applies(case) and self.wanted(case) != []

    def compare(self, actual: Any, wanted: Any) -> Score:
        items = as_list(actual)
        ids = [name for item in items if isinstance(item, dict) and (name := first_of(item, ID_KEYS))]
        found = set(map(as_label, items + ids))
        needed = {as_label(item): item for item in as_list(wanted)}
        if not (missed := [item for label, item in needed.items() if label not in found]):
            return RIGHT
        return Score(1 - len(missed) / len(needed), reason=f"missed {shown(missed)}; got {shown(actual)}")

    def unusable(self, wanted: Any) -> str | None:
        blank = any(item in (None, "") for item in as_list(wanted))
        return "a list of items, none of them blank" if blank or isinstance(wanted, dict) else None
