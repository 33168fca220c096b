"""What a score adds to its metric's table, such as a confusion matrix. It is kept in the score's details."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from eco_eval.scorers.base import Score
from eco_eval.scorers.fields import as_label
from eco_eval.wording import shortened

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
