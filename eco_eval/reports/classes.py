"""A classifier's classes and an extractor's fields, arranged so that hundreds of them stay readable."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from eco_eval.reports.blocks import Rows
from eco_eval.results.scorecard import ClassScore, FieldScore, Metric
from eco_eval.scorers.base import OTHER, OUTCOMES
from eco_eval.wording import shortened

MOST_ROWS, MOST_FURTHER_COLUMNS, LONGEST_NAME = 12, 8, 40
Confusion = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Matrix:
    """The part of a confusion matrix that is drawn."""

    columns: list[str]
    rows: dict[str, list[float]]


def matrix_of(confusion: Confusion) -> Matrix:
    """All the labels if there are few, or else those that are most often missed."""
    labels = list(confusion)
    if len(labels) > MOST_ROWS + MOST_FURTHER_COLUMNS:
        labels = sorted(labels, key=lambda label: confusion[label].get(label, 0) - sum(confusion[label].values()))
        labels = labels[:MOST_ROWS]
    further: Counter[str] = Counter()
    for label in labels:
        further.update({key: count for key, count in confusion[label].items() if count and key not in (*labels, OTHER)})
    columns = labels + [answer for answer, _ in further.most_common(MOST_FURTHER_COLUMNS)]
    rest = {label: sum(count for key, count in confusion[label].items() if key not in columns) for label in labels}
    rows = {label: [confusion[label].get(answer, 0) for answer in columns] for label in labels}
    if not any(rest.values()):
        return Matrix(columns, rows)
    return Matrix([*columns, OTHER], {label: [*row, rest[label]] for label, row in rows.items()})


def worst_classes_first(metric: Metric) -> list[tuple[str, ClassScore]]:
    return sorted(metric.classes.items(), key=lambda item: (item[1].f1, -item[1].cases))


def worst_fields_first(metric: Metric) -> list[tuple[str, FieldScore]]:
    return sorted(metric.fields.items(), key=lambda item: -(item[1].wrong + item[1].missed + item[1].invented))


def taken_for(confusion: Confusion, label: str) -> str:
    """The commonest wrong answer to the cases of a class."""
    wrong = {answer: count for answer, count in confusion[label].items() if count and answer != label}
    return max(wrong, key=wrong.__getitem__, default="")


def class_rows(metric: Metric) -> Rows:
    return [
        {
            "class": shortened(label, LONGEST_NAME),
            "cases": count_text(found.cases),
            "precision": share_text(found.precision),
            "recall": share_text(found.recall),
            "F1": share_text(found.f1),
            "most often taken for": shortened(taken_for(metric.confusion, label), LONGEST_NAME),
        }
        for label, found in worst_classes_first(metric)[:MOST_ROWS]
    ]


def field_rows(metric: Metric) -> Rows:
    return [
        {"field": shortened(path, LONGEST_NAME)}
        | {"precision": share_text(found.precision), "recall": share_text(found.recall)}
        | {outcome: count_text(getattr(found, outcome)) for outcome in OUTCOMES}
        for path, found in worst_fields_first(metric)[:MOST_ROWS]
    ]


def tables_of(metrics: Mapping[str, Metric]) -> dict[str, Rows]:
    """The tables for a report in text, by their titles."""
    tables: dict[str, Rows] = {}
    for name, metric in metrics.items():
        for kind, count, rows in (
            ("classes", len(metric.classes), class_rows(metric)),
            ("fields", len(metric.fields), field_rows(metric)),
        ):
            title = f"The {len(rows)} worst of the {count:,} {kind}" if count > len(rows) else f"The {kind}"
            title += f" of {name}" + ("" if metric.macro_f1 is None else f" (macro F1 {metric.macro_f1:.3f})")
            tables |= {title: rows} if rows else {}
    return tables


def share_text(share: float | None) -> str:
    return "–" if share is None else f"{share:.2f}"


def count_text(count: float) -> str:
    """Counts are averages over the replicates, so they need not be whole."""
    return f"{count:,.1f}".removesuffix(".0")
