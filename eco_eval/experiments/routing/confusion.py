"""Counts which lane each turn was sent to, against the lane that it belonged in."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from eco_eval.experiments.routing.records import Lane
from eco_eval.files.lookup import as_text
from eco_eval.scorers.categorical import is_acceptable, true_label
from eco_eval.scorers.fields import as_label, as_list

Confusion = dict[str, dict[str, float]]
NO_LANE, OTHER = "(no lane)", "(other)"
MOST_STRAY_LANES = 8
"""Lanes that no case expects. A router that answers in free text would otherwise get a column for every turn."""


def confusion_of(turns: Sequence[tuple[Any, Any]], replicates: int) -> Confusion:
    """Each turn is what was wanted and what was chosen. Lanes are spelt as the golden set first spells them."""
    names = {as_label(lane): as_text(lane).strip() for wanted, _ in reversed(turns) for lane in as_list(wanted)}
    cells = Counter(_cell(wanted, chosen, names) for wanted, chosen in turns)
    lanes = sorted(names.values())
    strays = Counter(column for _, column in cells.elements() if column not in lanes)
    shown = [*lanes, *(name for name, _ in strays.most_common(MOST_STRAY_LANES))]
    columns = [*shown, OTHER] if len(strays) > MOST_STRAY_LANES else shown
    counts = {lane: dict.fromkeys(columns, 0) for lane in lanes}
    for (row, column), count in cells.items():
        counts[row][column if column in counts[row] else OTHER] += count
    return {lane: {column: count / replicates for column, count in row.items()} for lane, row in counts.items()}


def lanes_of(confusion: Confusion) -> dict[str, Lane]:
    lanes = {}
    for lane, row in confusion.items():
        turns, routed = sum(row.values()), sum(other[lane] for other in confusion.values())
        lanes[lane] = Lane(row[lane] / routed if routed else None, row[lane] / turns if turns else None, turns, routed)
    return lanes


def _cell(wanted: Any, chosen: Any, names: dict[str, str]) -> tuple[str, str]:
    row, label = names[as_label(true_label(chosen, wanted))], as_label(as_text(chosen))
    return row, row if is_acceptable(chosen, wanted) else names.get(label, label or NO_LANE)
