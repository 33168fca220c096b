"""Calls a Slack-compatible webhook, once for each incident."""

from collections.abc import Iterator
from datetime import date
from html import escape
from itertools import takewhile

from eco_eval.errors import BadInput
from eco_eval.monitoring.history import History
from eco_eval.monitoring.records import DriftReport
from eco_eval.secrets import read_secret
from eco_eval.spec.models import check_url

TIMEOUT = 10
UNMEASURED = "insufficient_data"
REASONS_SENT = 8


def alert(history: History, report: DriftReport, variable: str | None) -> list[str]:
    """An incident lasts from one ok day to the next. Gives notes for the report; a call that fails is made again
    by the incident's next run."""
    if not (variable and report.day):
        return []
    try:
        url = check_url(read_secret(variable))
    except BadInput as error:
        return [f"No alert can be sent. {error}"]
    except ValueError:
        return [f"No alert can be sent. {variable} does not hold an http(s) URL."]
    if report.status == "ok":
        return []
    store, key = history.store, f"{history.ecosystem}/monitoring/alerts.json"
    with store.lock(f"{history.ecosystem}-alerts"):
        sent = store.find(key, dict[date, set[str]]) or {}
        told = {cause for day in _incident(history, report.day) for cause in sent.get(day, ())}
        drifts = {result.monitor for result in report.monitors if result.tripped}
        gaps = {UNMEASURED for result in report.monitors if result.status == UNMEASURED or not drifts}
        # Drift in monitors that were all quiet so far is another matter than the one that was announced.
        is_news = any(causes and not causes & told for causes in (drifts, gaps))
        if is_news and (failure := _post(url, _message(report))):
            return [f"The webhook in {variable} was not called: {failure}"]
        store.save(key, sent | {report.day: sent.get(report.day, set()) | drifts | gaps})
    return ["The webhook was called." if is_news else "The webhook was called earlier in this incident."]


def _incident(history: History, day: date) -> Iterator[date]:
    """Both ways from the day, since a backfill checks days in any order."""
    days = history.drift_days()
    yield day
    for others in ([other for other in reversed(days) if other < day], [other for other in days if other > day]):
        yield from takewhile(lambda other: history.drift_report(other).status != "ok", others)


def _message(report: DriftReport) -> dict[str, object]:
    """No query is sent. Slack reads `<!channel>` and links in text that is not escaped."""
    label = "DRIFT" if report.status == "drift" else "INSUFFICIENT DATA"
    lines = [
        f"[{label}] {report.ecosystem}: {report.headline}",
        *(f"• {each}" for each in report.reasons[:REASONS_SENT]),
    ]
    return {"text": escape("\n".join(lines), quote=False)}


def _post(url: str, message: dict[str, object]) -> str | None:
    """What went wrong, without the URL, which is a secret."""
    import httpx2

    try:
        reply = httpx2.post(url, json=message, timeout=TIMEOUT)
    except (ValueError, httpx2.InvalidURL):
        return "it is not an http(s) URL."
    except httpx2.HTTPError as error:
        return f"it cannot be reached ({type(error).__name__})."
    return None if reply.is_success else f"it answered {reply.status_code}."
