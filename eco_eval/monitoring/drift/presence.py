"""Says whether both sides have a field, and what a monitor reports when they do not."""

import pandas as pd

from eco_eval.monitoring.records import MonitorResult

FEWEST_VALUES = 20
"""A score's distribution is not compared on fewer values than this."""
FEWEST_EXPECTED = 15
VANISHED_BELOW = 0.1
"""A field has vanished when it is in under this share of the records that the reference says should have it."""
_AS_LOGGED = {"refused": "abstained or answer", "failed": "error"}


def has_field(side: pd.DataFrame, field: str) -> pd.Series:
    return side[field] != "" if field in ("language", "release") else side[field].notna()


def why_unmeasured(monitor: str, field: str, reference: pd.DataFrame, window: pd.DataFrame) -> MonitorResult | None:
    """The monitor's result if it has nothing to compare."""
    if reference[field].count():
        return vanished_result(monitor, field) if has_vanished(field, reference, window) else None
    rows = int(window[field].count())
    why = (
        "the reference has no {}. Reset it, or give it newer dates, to watch that" if rows else "the records have no {}"
    )
    return MonitorResult(monitor, status="not_applicable", current_rows=rows, detail=why.format(as_logged(field)))


def has_vanished(field: str, reference: pd.DataFrame, window: pd.DataFrame) -> bool:
    expected = has_field(reference, field).mean() * len(window)
    return bool(expected >= FEWEST_EXPECTED and has_field(window, field).sum() < VANISHED_BELOW * expected)


def vanished_result(monitor: str, field: str) -> MonitorResult:
    detail = f"{as_logged(field)} has vanished from the records. Log it again, or reset the reference."
    return MonitorResult(monitor, status="insufficient_data", detail=detail, vanished=field)


def as_logged(field: str) -> str:
    return _AS_LOGGED.get(field, field)
