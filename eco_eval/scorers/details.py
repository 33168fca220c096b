"""What a score keeps in its details: why a case was missed, and its cells in a table such as a confusion matrix."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from eco_eval.scorers.base import Score
from eco_eval.scorers.fields import as_label
from eco_eval.wording import shortened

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
