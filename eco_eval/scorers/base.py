"""What a scorer is given, and what it gives back."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec
from msgspec.structs import replace
from pydantic import Field

from eco_eval.golden.case import Case
from eco_eval.judges.base import Judge, JudgeTask
from eco_eval.messages import Message
from eco_eval.scorers.fields import as_label
from eco_eval.spec.validation import Options
from eco_eval.transcript import Transcript, readable_transcript
from eco_eval.wording import shortened

if TYPE_CHECKING:
    from eco_eval.scorers.labelling import Labelling


class Score(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One metric's result for one output.

    It has a `value` from 0 to 1, or an `error`. With neither, the metric does not apply. NaN is never a value.
    """

    value: float | None = None
    error: str | None = None
    reason: str = ""
    weight: float = 1.0
    """How much the case counts. It depends on the case alone, never on the output."""
    details: dict[str, Any] | None = None
    """For the case browser. It may hold the judge's `claims` or `facts`, and the `cause` of a miss."""


NOT_APPLICABLE = Score()


class Floors(msgspec.Struct, frozen=True):
    """The least that a metric must score, where the config does not say."""

    gate: float | None = None
    """Its threshold, unless `thresholds` names the metric."""
    staging: float | None = None
    prod: float | None = None


class Sample(msgspec.Struct, gc=False):
    """One output of the target, with its case."""

    case: Case
    output: dict[str, Any]
    judge: Judge | None = None
    """Set for scorers that are `judged`."""
    replicate: int = 0
    _transcript: Transcript | None = None

    @property
    def transcript(self) -> Transcript | None:
        """The output's messages and tool calls, read when first asked for. None if they cannot be read."""
        self._transcript = self._transcript or readable_transcript(self.output)
        return self._transcript


class Scorer(Options):
    """One entry of `metrics`. Its fields are its options; a subclass adds them and writes `score`."""

    id: str = Field(pattern=r"^[\w][\w.@:-]{0,63}$")
    """The name in thresholds and on the scorecard."""
    gated: bool = True
    """Whether a regression against the baseline refuses the candidate."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ()
    """What it asks of a judge. The judge check and the estimate of a run's cost go by this."""
    claims_metric: ClassVar[str | None] = None
    """The metric whose details hold the answer's own claims, so that reports can mark the unsupported ones."""
    names_causes: ClassVar[bool] = False
    """Whether its main score says why a case was missed. See `CAUSES`."""
    needs_opponent: ClassVar[bool] = False
    """Whether it scores an output against a baseline's, so that 0.5 means as good."""
    has_fields: ClassVar[bool] = False
    """Whether the cells of its scores make a table of fields. See `Cell`."""
    revision: ClassVar[int] = 1
    """Raise it when the arithmetic changes, so that stored outputs are scored again."""

    def score(self, sample: Sample) -> Score:
        """Score one output. Raising `CallFailed` records an error for this output alone."""
        raise NotImplementedError

    def applies(self, case: Case) -> bool:
        """Whether the case has what this scorer needs. If not, `score` is not called."""
        return True

    def miss(self, case: Case) -> Score:
        """The score when the target failed on a case that this scorer applies to."""
        return Score(1.0 if self.lower_is_better else 0.0, reason="the target failed")

    def case_faults(self, case: Case) -> Iterator[str | Message]:
        """What is wrong with a case, for this scorer. Asked before any call is made."""
        yield from ()

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        """Load what the options name and check them against the golden set, or raise `BadInput`."""

    def identity(self, folder: Path) -> Any:
        """Everything except the judge that can change a score. Stored scores are reused while it stays the same."""
        return [
            type(self).__name__,
            self.revision,
            self.model_dump(mode="json", exclude={"gated"}, exclude_defaults=True),
        ]

    @property
    def judged(self) -> bool:
        return bool(self.judge_tasks)

    @property
    def outputs_choose_its_cases(self) -> bool:
        """Whether the outputs decide which cases are scored, as for a precision. An unscored case is then no error."""
        return False

    @property
    def class_label(self) -> str | None:
        """Where a case has its class, as `expected.PATH`, if the cells of the scores make a confusion matrix."""
        return None

    def floors(self, is_quality: bool) -> dict[str, Floors]:
        """The limits that this scorer brings, by metric. `is_quality` says whether promotion goes by this scorer."""
        return {}

    def measure(self, metric: str) -> str:
        """What one of its metrics measures, whatever id it was given. A judge's default tolerance goes by this."""
        return type(self).__name__.lower() if metric == self.id else metric

    def labellings(self) -> list["Labelling"]:
        """The metrics of this scorer that people can label, to check the judge."""
        return []

    @property
    def graded(self) -> bool:
        """Whether a good answer may score below 1. If so, a case misses below the threshold; if not, below 1."""
        return self.judged

    @property
    def sees_whole_conversation(self) -> bool:
        """Whether it has something to check in a whole conversation even when only its turns have expectations."""
        return False

    @property
    def lower_is_better(self) -> bool:
        return False

    @property
    def metric_ids(self) -> tuple[str, ...]:
        """A scorer with several metrics overrides this, `scores` and `misses`. Its own id comes first."""
        return (self.id,)

    def scores(self, sample: Sample) -> tuple[Score, ...]:
        return (self.score(sample),)

    def misses(self, case: Case) -> tuple[Score, ...]:
        return (self.miss(case),)


SHOULD_HAVE_REFUSED = "should have refused"
NOT_RETRIEVED = "not retrieved"
WRONGLY_REFUSED = "wrongly refused"
ANSWERED_WRONGLY = "retrieved but answered wrongly"
UNSUPPORTED = "unsupported"
CAUSES = (SHOULD_HAVE_REFUSED, NOT_RETRIEVED, WRONGLY_REFUSED, ANSWERED_WRONGLY, UNSUPPORTED)
"""In the order in which to fix them: a system that did not retrieve the answer could only refuse or be wrong."""


def caused_by(cause: str | None, score: Score) -> Score:
    return replace(score, details=(score.details or {}) | {"cause": cause}) if cause else score


def cause_of(scores: Iterable[Score]) -> str | None:
    """The cause of an output's miss. If its scorers name several, it is the one to fix first."""
    named = [score.details.get("cause") for score in scores if score.details]
    return next((cause for cause in CAUSES if cause in named), None)


Cell = list[Any]
"""A row, a column and a count."""
NO_LABEL, OTHER = "(no label)", "(other)"
RIGHT_VALUE, WRONG_VALUE, MISSED, INVENTED = OUTCOMES = ("right", "wrong", "missed", "invented")
"""The columns of a table of fields."""
LONGER, WON, LOST = "longer", "won", "lost"
"""The row and the columns in which a preference counts how the longer answer did."""
LONGEST_KEY = 200
MOST_CLASSES = 1000


def key_of(label: Any) -> str:
    """How a label is spelt in a cell."""
    return shortened(as_label(label), LONGEST_KEY)


def with_cells(score: Score, cells: Iterable[Cell]) -> Score:
    return replace(score, details=(score.details or {}) | {"cells": found}) if (found := list(cells)) else score


def cells_of(score: Score) -> list[Cell]:
    return score.details.get("cells", []) if score.details else []
