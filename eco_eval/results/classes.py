"""Adds up the cells of a metric's scores: a classifier's confusion matrix and classes, or an extractor's fields."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean

import numpy as np

from eco_eval.results.scorecard import ClassScore, FieldScore, Metric
from eco_eval.results.table import Column
from eco_eval.scorers.base import LONGER, OTHER, OUTCOMES, RIGHT_VALUE, WON, key_of
from eco_eval.stats.noise import DIGITS

MOST_STRAYS = 12
"""Labels or fields that no case expects. A system that answers in free text would otherwise get one for every case."""
FEWEST_LOST, LOST_LEVEL = 3, 0.01
"""For a lost class to be a regression: the cases that the baseline got right, and the most chance of a coincidence."""
Counts = dict[tuple[str, str], float]


def add_classes(metric: Metric, column: Column, spellings: Iterable[str]) -> None:
    counts, names = _counts(column), {key_of(name): name for name in spellings}
    right, expected, answered = _margins(counts)
    for label in sorted(expected):
        metric.classes[names.get(label, label)] = ClassScore(
            precision=right[label] / answered[label] if answered[label] else None,
            recall=right[label] / expected[label],
            f1=2 * right[label] / (expected[label] + answered[label]),
            cases=round(expected[label], DIGITS),
        )
    metric.macro_f1 = round(fmean(each.f1 for each in metric.classes.values()), DIGITS) if expected else None
    shown = {*names, *expected, *_commonest({key: n for key, n in answered.items() if key not in expected})}
    for (label, answer), count in sorted(counts.items()):
        row = metric.confusion.setdefault(names.get(label, label), {})
        name = names.get(answer, answer) if answer in shown else OTHER
        row[name] = row.get(name, 0) + count


def add_fields(metric: Metric, column: Column) -> None:
    by_path: dict[str, list[float]] = {}
    for (path, outcome), count in _counts(column).items():
        by_path.setdefault(path, [0.0] * len(OUTCOMES))[OUTCOMES.index(outcome)] = count
    strays = {path: counts[-1] for path, counts in by_path.items() if not any(counts[:-1])}
    if hidden := strays.keys() - _commonest(strays):
        by_path[OTHER] = [0.0, 0.0, 0.0, sum(by_path.pop(path)[-1] for path in hidden)]
    for path, (right, wrong, missed, invented) in by_path.items():
        given, expected = right + wrong + invented, right + wrong + missed
        shares = right / given if given else None, right / expected if expected else None
        metric.fields[path] = FieldScore(*shares, right, wrong, missed, invented)


def add_longer_won(metric: Metric, column: Column) -> None:
    if counts := _counts(column):
        metric.longer_won = counts.get((LONGER, WON), 0.0) / sum(counts.values())


def macro_f1_by_case(before: Column, after: Column) -> tuple[Column, Column] | None:
    """Scores for each case whose means are the two sides' macro F1, so that it can be tested like any other metric.

    A class's F1 is 2T/D, for T right answers and D cases expected plus answered. Its change is exactly
    (2·ΔT·mean D − 2·mean T·ΔD) / (D₀·D₁), which is a sum over the cases. One that is answered alike adds nothing.
    """
    margins = [_margins(_counts(side)) for side in (before, after)]
    if not (labels := margins[0][1].keys() & margins[1][1].keys()):
        return None
    gain, cost, macro_f1 = {}, {}, 0.0
    for label in labels:
        (t0, d0), (t1, d1) = ((right[label], expected[label] + given[label]) for right, expected, given in margins)
        gain[label], cost[label] = (d0 + d1) / (d0 * d1), (t0 + t1) / (d0 * d1)
        macro_f1 += 2 * t0 / d0 / len(labels)
    sides = []
    for side in (before, after):
        values = side.values * 0
        for place, label, answer, count in _cells(side):
            worth = gain.get(label, 0) * (label == answer) - cost.get(label, 0) - cost.get(answer, 0)
            values.flat[place] += count * worth
        scored = (~np.isnan(values)).sum() / values.shape[1]
        sides.append(Column(values * scored / len(labels), side.errors, np.ones(len(values))))
    shift = macro_f1 - sides[0].mean().value
    for side in sides:
        side.values = np.round(side.values + shift, DIGITS - 1)
    return sides[0], sides[1]


def never_right(before: Column, after: Column, is_fields: bool) -> dict[str, list[int]]:
    """The classes or fields that went from right to never right, each with the rows of its cases.

    A small class is too few cases for a paired test. But that its cases all broke, where few others did, is no chance.
    """
    old, new = _right_by_row(before, is_fields), _right_by_row(after, is_fields)
    had = {key: sum(rows.values()) for key, rows in old.items()}
    gone = [key for key in old if key in new and round(had[key], DIGITS) >= FEWEST_LOST and not any(new[key].values())]
    others = [key for key in old if key not in gone] if gone else []
    broken = sum(max(right - new[key][row], 0) for key in others for row, right in old[key].items())
    chance_to_break = (broken + 1) / (sum(had[key] for key in others) + 2)
    return {key: [*old[key]] for key in gone if len(old) * chance_to_break ** had[key] <= LOST_LEVEL}


def _right_by_row(column: Column, is_fields: bool) -> dict[str, dict[int, float]]:
    """For each class or field, the share of replicates in which each case that has it got it right."""
    found: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    replicates = column.values.shape[1]
    for place, key, heading, _ in _cells(column):
        found[key][place // replicates] += (heading == (RIGHT_VALUE if is_fields else key)) / replicates
    return found


def _cells(column: Column) -> Iterator[tuple[int, str, str, int]]:
    for place, cells in enumerate(() if column.cells is None else column.cells.ravel().tolist()):
        for row, heading, count in cells or ():
            yield place, row, heading, count


def _counts(column: Column) -> Counts:
    """Each cell's count in an average replicate."""
    counts: Counter[tuple[str, str]] = Counter()
    for _, row, heading, count in _cells(column):
        counts[row, heading] += count
    return {cell: count / column.values.shape[1] for cell, count in counts.items()}


def _margins(counts: Counts) -> tuple[dict[str, float], dict[str, float], dict[str, float]]:
    """For each label, how often it was rightly answered, expected, and answered at all."""
    expected = dict.fromkeys((label for label, _ in counts), 0.0)
    answered = expected | dict.fromkeys((answer for _, answer in counts), 0.0)
    for (label, answer), count in counts.items():
        expected[label] += count
        answered[answer] += count
    return {label: counts.get((label, label), 0.0) for label in expected}, expected, answered


def _commonest(counts: dict[str, float]) -> list[str]:
    return sorted(counts, key=lambda key: (-counts[key], key))[:MOST_STRAYS]
