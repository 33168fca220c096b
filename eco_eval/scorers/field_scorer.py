"""What scorers of one output field share: finding the field, and checking the golden set for it."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.golden.case import Case
from eco_eval.messages import Message
from eco_eval.scorers.base import Sample, Score, Scorer
from eco_eval.scorers.fields import Fields
from eco_eval.spec.validation import suggest
from eco_eval.transcript.output import why_unreadable
from eco_eval.wording import shortened

RIGHT = Score(1.0)
LONGEST_SHOWN = 120
KEYS_SHOWN = 12


def shown(value: Any) -> str:
    """A value, short enough for a reason."""
    text = f'"{value}"' if isinstance(value, str) else as_text(value) or "null"
    return shortened(text, LONGEST_SHOWN)


def lacking(output: dict[str, Any], path: str) -> Score:
    """The score of 0 for an output that has nothing at `path`."""
    why = why_unreadable(output) or f"its fields are {shown(list(output))}"
    return Score(0.0, reason=f"the output has no {path}; {why}")


def misspelling(expected: dict[str, Any], path: str) -> str | None:
    """The key that looks like a typo for the last step of `path`, if there is one."""
    parent, _, key = path.rpartition(".")
    siblings = lookup(expected, parent or "*")
    return _near(key, tuple(siblings)) if isinstance(siblings, dict) and key not in siblings else None


@lru_cache(maxsize=1024)
def _near(key: str, others: tuple[str, ...]) -> str | None:
    by_spelling = {other.strip().lower(): other for other in others}
    close = difflib.get_close_matches(key.lower(), by_spelling, n=1, cutoff=0.8)
    return by_spelling[close[0]] if close else None


def nobody_expects(path: str, cases: Iterable[Case]) -> BadInput:
    """The error for a metric that no case can be scored on."""
    keys = [key for key, _ in Counter(key for case in cases for key in case.expected).most_common(KEYS_SHOWN)]
    others = [key for key in keys if key != path]
    fix = f"Add it, or name another key with `field` or `expected`. {suggest(path, others)}" if others else "Add it."
    return BadInput(f"no case has expected.{path}. {fix}")


class ReadsFields(Scorer):
    """A scorer that reads the conventional fields of a case and an output."""

    fields: Fields = Field(default_factory=Fields)
    """Where to find the question, the answer, the contexts and so on, if they have other names."""


class FieldScorer(ReadsFields):
    """Compares one field of the output with the case's expected value. A subclass writes `compare`."""

    field: str | None = Field(None, min_length=1)
    """A dotted path in the output, or `*` for all of it. The answer by default."""
    expected: str | None = Field(None, min_length=1)
    """A dotted path in the case's expected. The same as `field` by default."""
    optional: bool = False
    """Any case may lack the expected value, and is then not scored."""

    def compare(self, actual: Any, wanted: Any) -> Score:
        raise NotImplementedError

    def unusable(self, wanted: Any) -> str | None:
        """What the expected value should be instead, if it cannot be used. None if it can."""
        return None

    @cached_property
    def output_path(self) -> str:
        return self.field or self.fields.answer_path

    @cached_property
    def expected_path(self) -> str:
        if self.expected:
            return self.expected.removeprefix("expected.")
        return self.fields.reference_path if self.output_path in ("*", self.fields.answer_path) else self.output_path

    def wanted(self, case: Case) -> Any:
        """The expected value, or `MISSING`. On a case that should be declined, a blank counts as missing."""
        value = lookup(case.expected, self.expected_path)
        return MISSING if value in (None, "", []) and self.fields.should_abstain(case) else value

    def applies(self, case: Case) -> bool:
        return self.wanted(case) is not MISSING

    def score(self, sample: Sample) -> Score:
        actual = lookup(sample.output, self.output_path)
        if actual is MISSING:
            return lacking(sample.output, self.output_path)
        return self.compare(actual, self.wanted(sample.case))

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        if cases and not any(map(self.applies, cases)):
            raise nobody_expects(self.expected_path, cases)

    def case_faults(self, case: Case) -> Iterator[str | Message]:
        path = self.expected_path
        if (wanted := self.wanted(case)) is not MISSING:
            if problem := self.unusable(wanted):
                yield f"expected.{path} is {shown(wanted)}, but {self.id} needs {problem}."
        elif not self.optional and not self.fields.should_abstain(case):
            near = misspelling(case.expected, path)
            if near or not case.expected:
                fix = f"Rename {near!r}" if near else "Add it"
                problem = f"has no expected.{path}, which {self.id} needs. {fix}."
                yield Message("fault", problem, "make_optional", fields={"metric": self.id})
