"""Works out which day each unreadable record belongs to, so that a day is judged by its own losses."""

import re
from contextlib import suppress
from datetime import date, timedelta

import msgspec

from eco_eval.monitoring.masking import Masker

FAULTS_KEPT = 5
_DATE_IN_PATH = re.compile(r"(?<!\d)(20\d\d)(?:\D|/month=)?([01]\d)(?:\D|/day=)?([0-3]\d)(?!\d)")


class Loss(msgspec.Struct):
    """What one file lost of one day. `day` is None if neither the file nor its name hints at one."""

    day: date | None
    records: int = 0
    faults: list[str] = []
    """The first few, each as `file:line: problem`."""
    broken: str | None = None
    """Why the file could not be read to its end. Nobody knows how many records that cost."""


class Losses:
    """Follows the reading of one file. Logs are written in order, so a line with no date takes its neighbours'."""

    def __init__(self, location: str) -> None:
        self.day: date | None = None
        """The day of the latest record that had one."""
        self.undated: Loss | None = None
        """What was lost since then."""
        self._location = location
        self._by_day: dict[date | None, Loss] = {}

    def lose_record(self, line: int, problem: str, day: date | None = None) -> None:
        if day:
            self.reach(day)
        self.lose_records(1, [f"{self._location}:{line}: {problem}"])
        if day:
            self._settle(day)

    def lose_records(self, count: int, faults: list[str]) -> None:
        if count:
            self.undated = self.undated or Loss(None)
            self.undated.records += count
            self.undated.faults += faults[: FAULTS_KEPT - len(self.undated.faults)]

    def lose_the_rest(self, fault: str) -> None:
        self.lose_records(1, [fault])
        assert self.undated is not None
        self.undated.broken = fault

    def reach(self, day: date) -> None:
        """Note a record of this day. If a day was skipped on the way here, the lines in between were that day's."""
        if self.undated:
            after_the_last = self.day + timedelta(days=1) if self.day else day
            self._settle(after_the_last if after_the_last < day else self.day or day)
        self.day = day

    def reach_the_end(self) -> None:
        self._settle(self.day or _day_in(self._location))

    def found(self) -> list[Loss]:
        """The messages may quote a record, so they are masked."""
        return [
            Loss(loss.day, loss.records, list(map(_masked, loss.faults)), loss.broken and _masked(loss.broken))
            for loss in self._by_day.values()
        ]

    def _settle(self, day: date | None) -> None:
        if lost := self.undated:
            total = self._by_day.setdefault(day, Loss(day))
            total.records += lost.records
            total.faults += lost.faults[: FAULTS_KEPT - len(total.faults)]
            total.broken, self.undated = total.broken or lost.broken, None


def _day_in(path: str) -> date | None:
    for parts in reversed(_DATE_IN_PATH.findall(path)):
        with suppress(ValueError):
            return date(*map(int, parts))
    return None


def _masked(fault: str) -> str:
    place, _, problem = fault.partition(": ")
    return f"{place}: {Masker().error(problem)}"
