"""Every case and replicate as a row of CSV."""

import csv
import io
from collections.abc import Iterator

from eco_eval.files.lookup import as_text
from eco_eval.reports.dossier import Dossier
from eco_eval.results.results import Results, is_missed

FORMULA_STARTS = tuple("=+-@＝＋－＠")
BYTE_ORDER_MARK = "\ufeff"
"""Without it Excel does not read the file as UTF-8."""


def csv_report(dossier: Dossier) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in _rows(dossier))
    return BYTE_ORDER_MARK + text.getvalue()


def _rows(dossier: Dossier) -> Iterator[list[object]]:
    results = Results(dossier.archive, dossier.scorecard) if dossier.scorecard else None
    metrics = [name for stored in results.scorecard.scores for name in stored.metrics] if results else []
    labels = list(dict.fromkeys(label for case in results.cases for label in case.labels)) if results else []
    yield [
        *("case", "replicate", "missed", "change"),
        *(f"labels.{label}" for label in labels),
        *("inputs", "expected", "output", "error", "latency", "cost"),
        *(f"{column}.{metric}" for metric in metrics for column in ("score", "reason")),
    ]
    for result in results or ():
        case = result.case
        about = [
            *(", ".join(case.label_values(label)) for label in labels),
            as_text(case.inputs | {"conversation": case.conversation} if case.conversation else case.inputs),
            as_text(case.expected),
        ]
        for number, attempt in enumerate(result.attempts, 1):
            missed = is_missed(dossier.plan, attempt)
            row: list[object] = [case.name, number, int(missed), dossier.changes.get(case.name), *about]
            row += [as_text(attempt.output), attempt.error, attempt.latency, attempt.cost]
            for score in map(attempt.scores.__getitem__, metrics):
                row += [score.value, score.reason if score.error is None else f"error: {score.error}"]
            yield row


def _inert(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
