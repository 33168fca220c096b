"""Gathers what is known about a candidate, for the rules to read."""

from collections.abc import Sequence
from dataclasses import dataclass

from eco_eval.errors import NotStored, StoreError
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.records import SmokeResult


@dataclass(frozen=True)
class Champion:
    """What the registry says of production."""

    promoted_on: str | None = None
    """The evaluation that the champion was promoted on. None when there is no champion."""
    withdrawn: Sequence[str] = ()
    """The systems that were rolled back."""

    def evidence(self, archive: Archive) -> Scorecard | None:
        """The evaluation that the champion was promoted on. No later run takes its place."""
        try:
            return archive.scorecard(self.promoted_on) if self.promoted_on else None
        except NotStored as error:
            raise StoreError(f"The champion's evidence is gone: {error}. Restore it from a backup.") from error


@dataclass
class Evidence:
    """All that a rule may look at."""

    plan: Plan
    archive: Archive
    champion: Champion
    scorecard: Scorecard | None
    """With today's verdicts. None when no run of the candidate has finished."""
    smoke: SmokeResult | None
    comparison: Comparison | None = None
