"""Pairs each release that served a day with the release before it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eco_eval.monitoring.records import OnlineDay
from eco_eval.promotion.ledger import Ledger


class Succession(NamedTuple):
    """A release, and the release that it replaced."""

    earlier: str
    later: str
    rollback: str | None
    """The command that puts `earlier` back, unless `later` has left production already."""


def successions(days: Sequence[OnlineDay], ledger: Ledger) -> Iterator[Succession]:
    """`days` ends with the day in question. Releases follow each other by version, or else as they first appeared."""
    first_seen: dict[str, float] = {}
    for day in days:
        for release, scores in day.releases.items():
            first_seen.setdefault(release, scores.first_seen)
    versions = {release: version for release in first_seen if (version := _version(release, ledger)) is not None}
    order = sorted(first_seen, key=(versions if len(versions) == len(first_seen) else first_seen).__getitem__)
    withdrawn = ledger.releases.keys() - set(ledger.champions)
    for later in days[-1].releases:
        earlier = [release for release in order[: order.index(later)] if versions.get(release) not in withdrawn]
        if earlier:
            yield Succession(earlier[-1], later, _rollback(ledger, versions.get(earlier[-1]), versions.get(later)))


def _version(release: str, ledger: Ledger) -> int | None:
    """`LiveConfig` gives the model version. An application may also log v3, or the candidate's key."""
    if number := re.fullmatch(r"[vV]?(\d{1,18})", release):
        return int(number[1])
    return next((each.version for each in ledger.releases.values() if release in (each.candidate, each.hash)), None)


def _rollback(ledger: Ledger, earlier: int | None, later: int | None) -> str | None:
    if later in ledger.releases and later != ledger.stages.get("prod"):
        return None
    command = f"eco-eval rollback {ledger.name}"
    return f"{command} --to {earlier}" if earlier in ledger.champions else command
