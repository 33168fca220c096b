"""Keeps trials and their scores as they are made, so that interrupted work can go on where it stopped."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import msgspec

from eco_eval.errors import StoreError
from eco_eval.golden.case import Case
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Score
from eco_eval.store import Store
from eco_eval.store.base import Append
from eco_eval.store.digest import digest

PART_SIZE = 250
"""Cases in each file: a run of any size is handled a part at a time, and one case opens quickly."""
PartScores = list[tuple[Score, ...]]
"""One scorer's scores for each trial, by case and then by replicate. A trial that has none yet has an empty tuple."""
as_lines = msgspec.json.Encoder().encode_lines


def shuffled(cases: Sequence[Case]) -> list[Case]:
    """The cases in a random order that is the same every time. Files are often sorted by kind of case."""
    return sorted(cases, key=lambda case: digest(case.name))


def sample_of(cases: Sequence[Case], count: int) -> list[Case]:
    """The first `count` cases of the shuffle, in name order."""
    return sorted(shuffled(cases)[:count] if count < len(cases) else cases, key=lambda case: case.name)


@dataclass(eq=False)
class TrialLog:
    """Stores the trials of one variant, which is the system under one serving config."""

    store: Store
    prefix: str
    serving: dict[str, Any]
    cases: Sequence[Case]
    """In name order."""
    replicates: int
    first_replicate: int = 0
    """The number that the target is told for the first replicate. It is above 0 when a run continues another."""
    failed: set[tuple[str, int]] = field(default_factory=set)
    """The calls that failed in this process. Only the next invocation tries them again."""

    def batch(self, cases: Iterable[Case] | None = None, replicates: int | None = None) -> "Batch":
        """A batch of these cases and replicates. By default it has all of them."""
        chosen = self.cases if cases is None else sorted(cases, key=lambda case: case.name)
        return Batch(self, chosen, replicates or self.replicates)

    def sample(self, cases: int, replicates: int) -> "Batch":
        """The first cases of the fixed shuffle, so that a larger sample holds every smaller one."""
        return self.batch(sample_of(self.cases, cases) if cases < len(self.cases) else None, replicates)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {case.name: row for row, case in enumerate(self.cases)}

    def journal(self, part: int) -> AbstractContextManager[Append]:
        return self.store.journal(f"{self.prefix}/outputs/{part:05d}")

    def trials_so_far(self, part: int) -> dict[tuple[str, int], Trial]:
        """The stored trial of each case and replicate: the first that succeeded, or else the last that failed."""
        found: dict[tuple[str, int], Trial] = {}
        for trial in self.store.replay(f"{self.prefix}/outputs/{part:05d}", Trial):
            known = found.get(slot := (trial.case, trial.replicate))
            if known is None or not known.is_final:
                found[slot] = trial
        return found


@dataclass(frozen=True)
class Batch:
    """Some cases of one variant, in name order, each with its first `replicates` replicates."""

    log: TrialLog
    cases: Sequence[Case]
    replicates: int

    def __len__(self) -> int:
        return len(self.cases) * self.replicates

    def parts(self) -> Iterator["Part"]:
        rows = self.log.rows
        for number, cases in groupby(self.cases, lambda case: rows[case.name] // PART_SIZE):
            yield Part(self.log, number, [(case, replicate) for case in cases for replicate in range(self.replicates)])

    def trials(self) -> list[Trial]:
        return [trial for part in self.parts() for trial in part.trials()]

    def scores(self, key: str) -> PartScores:
        return [scores for part in self.parts() for scores in part.scores(key)]


@dataclass(frozen=True)
class Part:
    """The share of a batch that is stored in one file."""

    log: TrialLog
    number: int
    slots: list[tuple[Case, int]]
    """Each case and replicate."""

    def trials(self) -> list[Trial]:
        found = self.log.trials_so_far(self.number)
        try:
            return [found[case.name, replicate] for case, replicate in self.slots]
        except KeyError as missing:
            raise StoreError(
                f"{self.log.store.url}/{self.log.prefix}/outputs has no output for {missing}: "
                "the run is unfinished, or its files were damaged."
            ) from None

    def scores(self, key: str) -> PartScores:
        stored = self.log.store.load(self.scores_key(key), PartScores)
        return stored if len(stored) == len(self.slots) else [stored[place] for place in self._places()]

    def save_scores(self, key: str, scores: PartScores) -> None:
        room = min(PART_SIZE, len(self.log.cases) - self.number * PART_SIZE) * self.log.replicates
        if len(scores) < room:
            own, scores = scores, self.log.store.find(self.scores_key(key), PartScores) or [()] * room
            for place, found in zip(self._places(), own, strict=True):
                scores[place] = found
        self.log.store.save(self.scores_key(key), scores)

    def scores_key(self, key: str) -> str:
        return f"{self.log.prefix}/scores/{key}/{self.number:05d}.json"

    def _places(self) -> list[int]:
        rows, stride = self.log.rows, self.log.replicates
        return [rows[case.name] % PART_SIZE * stride + replicate for case, replicate in self.slots]


class OpenJournal:
    """A part's journal, which closes itself after the last trial that it waits for. Any thread may add to it."""

    def __init__(self, part: Part, awaited: int, closing: ExitStack) -> None:
        self._closing = closing.enter_context(ExitStack())
        self._append = self._closing.enter_context(part.log.journal(part.number))
        self._awaited, self._turn = awaited, threading.Lock()

    def add(self, trial: Trial) -> None:
        self._append(as_lines((trial,)))
        with self._turn:
            self._awaited -= 1
            last = not self._awaited
        if last:
            self._closing.close()
