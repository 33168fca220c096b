"""The monitors. Each measures a change, and `compare` decides which changes are drift."""

from collections.abc import Collection, Iterator
from math import isfinite

import numpy as np
import pandas as pd

from eco_eval.monitoring.drift.topics import Embeddings
from eco_eval.monitoring.drift.volume import VOLUME, Volume
from eco_eval.monitoring.records import POOLED, Bin, MonitorResult, ReleaseFigures
from eco_eval.stats.days import RateChange, amount_rise, rate_change, rise_p_value
from eco_eval.stats.distributions import centroid_shift, psi

CENTROID, ERRORS, MISSING = "query_centroid", "error_rate", "missing_fields"
SCORES = {"retrieval_score_psi": "retrieval_score", "confidence_psi": "confidence"}
RATES = {"thumbs_down_rate": "feedback", "refusal_rate": "refused", ERRORS: "failed"}
AMOUNTS = ("latency", "cost")
EXPECTED_FIELDS = ("answer", "contexts", "language", "retrieval_score", "confidence", "abstained", "release", *AMOUNTS)
"""Feedback is not among them, since people are free to give none."""
FEWEST_VALUES = 20
"""A score's distribution is not compared on fewer values than this."""
FEWEST_EXPECTED = 15
VANISHED_BELOW = 0.1
"""A field has vanished when it is in under this share of the records that the reference says should have it."""
SURGE_LEVEL = 0.001
"""A language that is thin in the reference is new when its share has grown at this significance."""
LARGEST_SCORE = 1e38
MOST_RELEASES = 10
_AS_LOGGED = {"refused": "abstained or answer", "failed": "error"}
_EVENTS = {"feedback": "were rated down", "refused": "were declined", "failed": "failed"}


def measure(
    names: Collection[str], reference: pd.DataFrame, window: pd.DataFrame, volume: Volume | None, bins: int | None
) -> list[MonitorResult]:
    """The results of these monitors, apart from the centroid, which needs the queries' vectors."""
    results = []
    for name in names:
        if name in SCORES:
            results += _score_monitor(name, reference, window, bins)
        elif name in RATES:
            results.append(_rate_monitor(name, reference, window))
        elif name in AMOUNTS:
            results.append(_amount_monitor(name, reference, window))
        elif name == VOLUME:
            no_day = MonitorResult(VOLUME, status="not_applicable", detail="only a whole day has a usual volume")
            results.append(volume.as_result() if volume else no_day)
        elif name == MISSING:
            results.append(_missing_monitor(reference, window, [each.vanished for each in results if each.vanished]))
    return results


def centroid_monitor(embeddings: Embeddings, sampled: int) -> MonitorResult:
    """Measures how far the queries' mean vector has moved. `sampled` is how many queries the embedder was given."""
    before, after = embeddings.reference, embeddings.window
    result = MonitorResult(CENTROID, reference_rows=len(before.sample), current_rows=len(after.sample))
    if len(before.sample) < FEWEST_VALUES or len(after.sample) < min(FEWEST_VALUES, sampled / 2):
        result.status = "insufficient_data"
        result.detail = f"{embeddings.model} can read too few of the queries. Name another in monitoring.embedder."
        return result
    shift = centroid_shift(before.vectors, after.vectors, *(side.sample["day"].to_numpy() for side in (before, after)))
    result.statistic, result.p_value, result.effect = shift.distance, shift.p_value, shift.effect
    result.detail = (
        f"the queries' centroid is {shift.distance:.3f} from the reference's, and {shift.unfamiliar.window:.0%} "
        f"of them are unlike any asked there (usually {shift.unfamiliar.reference:.0%})"
    )
    return result


def _score_monitor(name: str, reference: pd.DataFrame, window: pd.DataFrame, bins: int | None) -> list[MonitorResult]:
    """One result for each language that is large enough, and one for the others together."""
    field = SCORES[name]
    if unmeasured := _why_unmeasured(name, field, reference, window):
        return [unmeasured]
    if _has_vanished("language", reference, window):
        return [_vanished_result(name, "language")]
    reference, window = (side[["day", "language", field]] for side in (reference, window))
    results = []
    for language, before, after in _by_language(field, reference, window):
        vanished = _has_vanished(field, before, after)
        results.append(_vanished_result(name, field) if vanished else _psi_result(name, before, after, bins))
        results[-1].language = language
    return results


def _by_language(
    field: str, reference: pd.DataFrame, window: pd.DataFrame
) -> Iterator[tuple[str | None, pd.DataFrame, pd.DataFrame]]:
    known, sizes = reference.groupby("language")[field].count(), window["language"].value_counts()
    apart: list[str] = []
    for language in sorted(sizes.index[(sizes >= FEWEST_VALUES) & (sizes.index != "")]):
        if known.get(language, 0) >= FEWEST_VALUES:
            before = reference[reference["language"] == language]
        elif any(known.index) and _surged(language, reference, window):
            before = reference  # a new language should be served as well as the others were
        else:
            continue
        apart.append(language)
        yield language, before, window[window["language"] == language]
    before, after = (side[~side["language"].isin(apart)] for side in (reference, window))
    if len(after):
        yield POOLED if apart else None, before, after


def _surged(language: str, reference: pd.DataFrame, window: pd.DataFrame) -> bool:
    before, after = (int((side["language"] == language).sum()) for side in (reference, window))
    return before < FEWEST_VALUES and rise_p_value(before, len(reference), after, len(window)) < SURGE_LEVEL


def _psi_result(name: str, reference: pd.DataFrame, window: pd.DataFrame, bins: int | None) -> MonitorResult:
    field = SCORES[name]
    before, after = (side[side[field].notna()] for side in (reference, window))
    result = MonitorResult(name, reference_rows=len(before), current_rows=len(after))
    if min(len(before), len(after)) < FEWEST_VALUES:
        result.status = "too_few"
        result.detail = f"{len(after)} values against {len(before)}; each side needs {FEWEST_VALUES}"
        return result
    values, days = ([side[column].to_numpy() for side in (before, after)] for column in (field, "day"))
    # In single precision, or a tied score would seem to move when one file holds it so and the other does not.
    old, new = (side.clip(-LARGEST_SCORE, LARGEST_SCORE).astype(np.float32) for side in values)
    found = psi(old, new, days[0], days[1], bins)
    edges = [float(str(edge)) if isfinite(edge) else None for edge in found.edges.astype(np.float32)]
    shares = ((counts / counts.sum()).tolist() for counts in (found.reference, found.window))
    result.bins = list(map(Bin, edges[:-1], edges[1:], *shares, found.parts.tolist()))
    result.statistic, result.p_value, result.effect = found.value, found.p_value, found.effect
    result.reference_value, result.current_value = (float(side.mean()) for side in values)
    result.detail = f"mean {result.current_value:.3g}, against {result.reference_value:.3g}"
    if len(result.bins) > 1:
        grew = max(result.bins, key=lambda each: each.current - each.reference)
        result.detail += f"; the bin {grew.label} went from {grew.reference:.0%} to {grew.current:.0%}"
    return result


def _amount_monitor(field: str, reference: pd.DataFrame, window: pd.DataFrame) -> MonitorResult:
    if unmeasured := _why_unmeasured(field, field, reference, window):
        return unmeasured
    before, after = (side[["day", field]].dropna() for side in (reference, window))
    result = MonitorResult(field, reference_rows=len(before), current_rows=len(after))
    if after.empty or len(before) < FEWEST_VALUES:
        result.status, result.detail = "too_few", f"{len(after)} values against {len(before)} are too few"
        return result
    old, new = before[field].to_numpy(), after[field].to_numpy()
    rise = amount_rise(old, new, before["day"].to_numpy(), after["day"].to_numpy())
    result.reference_value, result.current_value = (float(side.mean(dtype=float)) for side in (old, new))
    result.statistic, result.p_value, result.effect = result.current_value, rise.p_value, max(rise.factor - 1, 0)
    result.detail = (
        f"mean {result.current_value:.3g}, against {result.reference_value:.3g} in the reference; "
        f"95th percentile {after[field].quantile(0.95):.3g}, against {before[field].quantile(0.95):.3g}"
    )
    return result


def _rate_monitor(name: str, reference: pd.DataFrame, window: pd.DataFrame) -> MonitorResult:
    """A record without `error` counts as a success, so the first errors that are ever logged can trip."""
    field = RATES[name]
    if field == "failed" and not (reference[field].any() or window[field].any()):
        return MonitorResult(name, status="not_applicable", detail="no record has an error")
    if field == "refused" and _has_vanished("abstained", reference, window):
        return _vanished_result(name, "abstained")
    if unmeasured := _why_unmeasured(name, field, reference, window):
        return unmeasured
    # A log that has only its complaints, or only its refusals, gives a rate over all requests.
    only_events = reference[field].min() == 1
    before, after = (side[["day", field]] for side in (reference, window))
    before, after = (side.fillna(0) if only_events else side.dropna() for side in (before, after))
    if after.empty:
        detail = f"no record in the window has {_AS_LOGGED.get(field, field)}"
        return MonitorResult(name, status="too_few", reference_rows=len(before), detail=detail)
    change = _change(before[field], after[field], before["day"], after["day"], rise=field != "refused")
    result = _as_result(name, change, len(before), len(after))
    result.detail = (
        f"{change.window:.1%} of {len(after):,} requests {_EVENTS[field]}, "
        f"against {change.reference:.1%} in the reference"
    )
    return result


def _missing_monitor(reference: pd.DataFrame, window: pd.DataFrame, reported: Collection[str]) -> MonitorResult:
    """One result, for the field whose absence grew most surely. Fields that are `reported` as vanished are left out."""
    changes = dict(_absences(reference, window, reported))
    if not changes:
        return MonitorResult(MISSING, status="not_applicable", detail="the reference has only the required fields")
    ranked = sorted(changes.items(), key=lambda pair: (pair[1].p_value, pair[1].reference - pair[1].window))
    worst, tests = ranked[0][1], sum(change.window > 0 for change in changes.values())
    result = _as_result(MISSING, worst, len(reference), len(window))
    result.p_value, result.effect = min(worst.p_value * max(tests, 1), 1), max(worst.window - worst.reference, 0)
    result.detail = "; ".join(
        f"{field} is missing from {change.window:.1%} of records, against {change.reference:.1%} in the reference"
        for field, change in ranked
        if change.window > change.reference and (change is worst or change.p_value < 0.001)
    )
    return result


def release_figures(window: pd.DataFrame) -> list[ReleaseFigures]:
    """Each release's figures in the window, with the busiest release first."""
    columns, figures = ["failed", "latency", "cost", "feedback", "refused", "retrieval_score"], []
    counts = window["release"].value_counts().drop("", errors="ignore")
    for release, records in counts.head(MOST_RELEASES).items():
        means = window.loc[window["release"] == release, columns].mean()
        figures.append(ReleaseFigures(release, records, *(None if pd.isna(mean) else float(mean) for mean in means)))
    return figures


def _absences(
    reference: pd.DataFrame, window: pd.DataFrame, reported: Collection[str]
) -> Iterator[tuple[str, RateChange]]:
    """A request that failed is expected to lack fields, and counts as an error alone."""
    old, new = reference["failed"] != 1, window["failed"] != 1
    for field in EXPECTED_FIELDS:
        before = _has_field(reference, field)[old]
        if field not in reported and before.any() and new.any():
            yield field, _change(~before, ~_has_field(window, field)[new], reference["day"][old], window["day"][new])


def _change(*columns: pd.Series, rise: bool = True) -> RateChange:
    before, after, reference_days, window_days = (column.to_numpy() for column in columns)
    return rate_change(before, after, reference_days, window_days, rise=rise)


def _as_result(name: str, change: RateChange, reference_rows: int, window_rows: int) -> MonitorResult:
    result = MonitorResult(name, None, change.window, change.p_value, effect=change.effect)
    result.reference_value, result.current_value = change.reference, change.window
    result.reference_rows, result.current_rows = reference_rows, window_rows
    return result


def _has_field(side: pd.DataFrame, field: str) -> pd.Series:
    return side[field] != "" if field in ("language", "release") else side[field].notna()


def _why_unmeasured(monitor: str, field: str, reference: pd.DataFrame, window: pd.DataFrame) -> MonitorResult | None:
    """The monitor's result if it has nothing to compare."""
    if reference[field].count():
        return _vanished_result(monitor, field) if _has_vanished(field, reference, window) else None
    rows = int(window[field].count())
    why = (
        "the reference has no {}. Reset it, or give it newer dates, to watch that" if rows else "the records have no {}"
    )
    return MonitorResult(
        monitor, status="not_applicable", current_rows=rows, detail=why.format(_AS_LOGGED.get(field, field))
    )


def _has_vanished(field: str, reference: pd.DataFrame, window: pd.DataFrame) -> bool:
    expected = _has_field(reference, field).mean() * len(window)
    return bool(expected >= FEWEST_EXPECTED and _has_field(window, field).sum() < VANISHED_BELOW * expected)


def _vanished_result(monitor: str, field: str) -> MonitorResult:
    detail = f"{_AS_LOGGED.get(field, field)} has vanished from the records. Log it again, or reset the reference."
    return MonitorResult(monitor, status="insufficient_data", detail=detail, vanished=field)
