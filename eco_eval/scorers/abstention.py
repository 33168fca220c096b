"""Does the system abstain when it should, and only then?"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case
from eco_eval.scorers.base import SHOULD_HAVE_REFUSED, WRONGLY_REFUSED, Sample, Score, caused_by
from eco_eval.scorers.field_scorer import RIGHT, ReadsFields, lacking, misspelling, nobody_expects, shown
from eco_eval.scorers.fields import Fields, as_flag

ANSWERED = caused_by(SHOULD_HAVE_REFUSED, Score(0.0, reason="answered, but should have abstained"))
ABSTAINED = caused_by(WRONGLY_REFUSED, Score(0.0, reason="abstained, but should have answered"))


class Abstention(ReadsFields):
    """Scores 1 when the system declines exactly the cases that say `should_abstain`, and answers the others."""

    names_causes: ClassVar[bool] = True
    revision: ClassVar[int] = 2

    field: str | None = None
    """The output's flag, if it is not `abstained`."""

    @cached_property
    def reader(self) -> Fields:
        if self.field in (None, "*", self.fields.answer_path, self.fields.should_abstain_path):
            return self.fields
        return self.fields.model_copy(update={"abstained_path": self.field})

    def score(self, sample: Sample) -> Score:
        fields, output = self.reader, sample.output
        should = fields.should_abstain(sample.case)
        if fields.abstained(output):
            return RIGHT if should else ABSTAINED
        signs = (fields.abstained_path, fields.answer_path, *sample.case.expected)
        if not any(lookup(output, path) is not MISSING for path in signs):
            return lacking(output, f"{fields.abstained_path} or {fields.answer_path}")
        return ANSWERED if should else RIGHT

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        path = self.fields.should_abstain_path
        remapped = "should_abstain_path" in self.fields.model_fields_set
        if remapped and cases and all(lookup(case.expected, path) is MISSING for case in cases):
            raise nobody_expects(path, cases)

    def case_faults(self, case: Case) -> Iterator[str]:
        path = self.fields.should_abstain_path
        flag = lookup(case.expected, path)
        if flag not in (MISSING, None, "") and as_flag(flag) is None:
            yield f"expected.{path} is {shown(flag)}. Write true or false."
        elif near := misspelling(case.expected, path):
            yield f"has expected.{near}. Did you mean {path}?"
