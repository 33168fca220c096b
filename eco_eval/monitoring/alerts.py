"""Calls a Slack-compatible webhook, once for each incident. An incident lasts from one day that passed to the next."""

from collections.abc import Iterator, Mapping
from datetime import date
from html import escape
from itertools import takewhile
from typing import NamedTuple

from eco_eval.errors import BadInput
from eco_eval.monitoring.history import Check, History
from eco_eval.monitoring.records import DriftReport, OnlineDay, in_words
from eco_eval.secrets import read_secret
from eco_eval.spec.models import check_url
from eco_eval.store.keys import Key, Lock

TIMEOUT = 10
UNMEASURED = "insufficient_data"
REASONS_SENT = 8
ANNOUNCED_SEPARATELY = ("latency", "cost", "error_rate", "volume", "missing_fields")
"""Each of these gets an alert of its own. The other monitors share one, since a new topic trips several of them."""


class Delivery(NamedTuple):
    """What happened when an alert was due."""

    notes: list[str]
    failed: bool = False
    """If so, the incident's next run calls again."""


def alert_on_drift(history: History, report: DriftReport, variable: str | None) -> Delivery:
    assert report.day is not None
    tripped = {result.monitor for result in report.monitors if result.tripped}
    problems = [tripped.difference(ANNOUNCED_SEPARATELY), *({name} & tripped for name in ANNOUNCED_SEPARATELY)]
    if report.status == UNMEASURED or any(result.status == UNMEASURED for result in report.monitors):
        problems.append({UNMEASURED})
    label = "DRIFT" if tripped else "INSUFFICIENT DATA"
    lines = [f"[{label}] {history.ecosystem}: {report.headline}", *report.reasons[:REASONS_SENT]]
    return _deliver(history, report.day, lines, list(filter(None, problems)), variable, history.checks().drift)


def alert_on_answers(history: History, summary: OnlineDay, variable: str | None, is_over: bool) -> Delivery:
    """Alert on a day of poor answers, or on one that could not be judged once it is over.

    Scorers' error messages may quote a record, so they are never sent.
    """
    problems = [{f"online {each.metric} {each.release or ''}"} for each in summary.shortfalls]
    if summary.status == UNMEASURED and is_over:
        problems.append({f"online {UNMEASURED}"})
    label = "QUALITY" if summary.shortfalls else "INSUFFICIENT DATA"
    lines = [f"[{label}] {history.ecosystem}: {summary.headline}", *in_words(summary.shortfalls)]
    return _deliver(history, summary.day, lines, problems, variable, history.checks().online)


def _deliver(
    history: History,
    day: date,
    lines: list[str],
    problems: list[set[str]],
    variable: str | None,
    checks: Mapping[date, Check],
) -> Delivery:
    """Each problem is a set of causes, and is announced if none of them has been in this incident."""
    if not variable:
        return Delivery([])
    try:
        url = check_url(read_secret(variable))
    except BadInput as error:
        return Delivery([f"No alert can be sent. {error}"], bool(problems))
    except ValueError:
        return Delivery([f"No alert can be sent. {variable} does not hold an http(s) URL."], bool(problems))
    if not problems:
        return Delivery([])
    store, key = history.store, Key.ALERTS(history.ecosystem)
    with store.lock(Lock.ALERTS(history.ecosystem)):
        sent = store.find(key, dict[date, set[str]]) or {}
        told = {cause for each in _incident(checks, day) for cause in sent.get(each, ())}
        is_new = any(not causes & told for causes in problems)
        if is_new and (failure := _post(url, lines)):
            return Delivery([f"The webhook in {variable} was not called: {failure}"], True)
        store.save(key, sent | {day: sent.get(day, set()).union(*problems)})
    return Delivery(["The webhook was called." if is_new else "The webhook was called earlier in this incident."])


def _incident(checks: Mapping[date, Check], day: date) -> Iterator[date]:
    """It reaches both ways from the day, since a backfill checks days in any order."""
    days = sorted(checks)
    yield day
    for others in ([other for other in reversed(days) if other < day], [other for other in days if other > day]):
        yield from takewhile(lambda other: checks[other].status != "ok", others)


def _post(url: str, lines: list[str]) -> str | None:
    """Says what went wrong, without the URL, which is a secret."""
    import httpx2

    text = escape("\n• ".join(lines), quote=False)  # or Slack would act on `<!channel>` and on links
    try:
        reply = httpx2.post(url, json={"text": text}, timeout=TIMEOUT)
    except (ValueError, httpx2.InvalidURL):
        return "it is not an http(s) URL."
    except httpx2.HTTPError as error:
        return f"it cannot be reached ({type(error).__name__})."
    return None if reply.is_success else f"it answered {reply.status_code}."
