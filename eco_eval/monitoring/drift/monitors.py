"""The monitors of what people ask and how it is answered. Each measures, and `verdict` decides which trip."""

from collections.abc import Iterator
from math import isfinite

import numpy as np
import pandas as pd

from eco_eval.monitoring.drift.presence import FEWEST_VALUES, as_logged, has_vanished, vanished_result, why_unmeasured
from eco_eval.monitoring.drift.vectors import Embeddings
from eco_eval.monitoring.records import POOLED, Bin, MonitorResult
from eco_eval.stats.centroid import centroid_shift
from eco_eval.stats.psi import psi
from eco_eval.stats.rates import rate_change, rise_p_value

CENTROID = "query_centroid"
SCORES = {"retrieval_score_psi": "retrieval_score", "confidence_psi": "confidence"}
RATES = {"thumbs_down_rate": "feedback", "refusal_rate": "refused"}
SURGE_LEVEL = 0.001
"""A language that is thin in the reference is new when its share has grown at this significance."""
LARGEST_SCORE = 1e38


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


def score_monitor(name: str, reference: pd.DataFrame, window: pd.DataFrame, bins: int | None) -> list[MonitorResult]:
    """One result for each language that is large enough, and one for the others together."""
    field = SCORES[name]
    if unmeasured := why_unmeasured(name, field, reference, window):
        return [unmeasured]
    if has_vanished("language", reference, window):
        return [vanished_result(name, "language")]
    reference, window = (side[["day", "language", field]] for side in (reference, window))
    results = []
    for language, before, after in _by_language(field, reference, window):
        vanished = has_vanished(field, before, after)
        results.append(vanished_result(name, field) if vanished else _psi_result(name, before, after, bins))
        results[-1].language = language
    return results


def rate_monitor(name: str, reference: pd.DataFrame, window: pd.DataFrame) -> MonitorResult:
    field = RATES[name]
    if field == "refused" and has_vanished("abstained", reference, window):
        return vanished_result(name, "abstained")
    if unmeasured := why_unmeasured(name, field, reference, window):
        return unmeasured
    # A log that has only its complaints, or only its refusals, gives a rate over all requests.
    only_events = reference[field].min() == 1
    before, after = (side[["day", field]] for side in (reference, window))
    before, after = (side.fillna(0) if only_events else side.dropna() for side in (before, after))
    result = MonitorResult(name, reference_rows=len(before), current_rows=len(after))
    if after.empty:
        result.status, result.detail = "too_few", f"no record in the window has {as_logged(field)}"
        return result
    values, days = ([side[column].to_numpy() for side in (before, after)] for column in (field, "day"))
    change = rate_change(values[0], values[1], days[0], days[1], rise=field == "feedback")
    result.statistic, result.p_value, result.effect = change.window, change.p_value, change.effect
    result.reference_value, result.current_value = change.reference, change.window
    result.detail = f"{change.window:.1%} of {len(after):,} records, against {change.reference:.1%} in the reference"
    return result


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
