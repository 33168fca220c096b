"""Keeps trials and their scores as they are made, so that interrupted work can go on where it stopped."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import msgspec

from eco_eval.errors import CannotMeasure, StoreError
from eco_eval.golden.case import Case
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Score
from eco_eval.store import Store
from eco_eval.store.base import Append
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key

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

    def batch(self, cases: Iterable[Case] | None = None, replicates: int | None = None) -> "Batch":
        """A batch of these cases and replicates. By default it has all of them."""
        chosen = self.cases if cases is None else sorted(cases, key=lambda case: case.name)
        return Batch(self, chosen, replicates or self.replicates)

    def sample(self, cases: int, replicates: int) -> "Batch":
        """The first cases of the fixed shuffle, so that a larger sample holds every smaller one."""
        return self.batch(self.shuffled[:cases] if cases < len(self.cases) else None, replicates)

    @cached_property
    def shuffled(self) -> list[Case]:
        return shuffled(self.cases)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {case.name: row for row, case in enumerate(self.cases)}

    def place(self, case: Case, replicate: int) -> int:
        """Where a trial's scores are among those of its part."""
        return self.rows[case.name] % PART_SIZE * self.replicates + replicate

    @contextmanager
    def discarded_unless_measured(self) -> Iterator[None]:
        """After too many failures, all the calls are made again. Repeating only the failed ones would flatter it."""
        try:
            yield
        except CannotMeasure:
            self.store.delete(self.prefix)
            raise

    def journal(self, part: int) -> AbstractContextManager[Append]:
        return self.store.journal(Key.OUTPUTS(self.prefix, part))

    def trials_so_far(self, part: int) -> dict[tuple[str, int], Trial]:
        """The stored trial of each case and replicate. One that did not succeed gives way to a later one.

        Only an interrupted trial is made again today, but earlier releases made failed ones again too.
        """
        found: dict[tuple[str, int], Trial] = {}
        for trial in self.store.replay(Key.OUTPUTS(self.prefix, part), Trial):
            known = found.get(slot := (trial.case, trial.replicate))
            if known is None or not known.succeeded:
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

    def trials_beyond(self) -> list[Trial]:
        """The log's stored trials that are not in the batch."""
        names, log = {case.name for case in self.cases}, self.log
        stored = (each for part in log.batch(replicates=1).parts() for each in log.trials_so_far(part.number).values())
        return [each for each in stored if each.case not in names or each.replicate >= self.replicates]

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
            raise self.lacks(*missing.args[0]) from None

    def lacks(self, case: str, replicate: int) -> StoreError:
        return StoreError(
            f"{self.log.store.url}/{self.log.prefix}/outputs has no output for {case, replicate}: "
            "the run is unfinished, or its files were damaged."
        )

    def scores(self, key: str) -> PartScores:
        stored = self.log.store.load(self.scores_key(key), PartScores)
        return stored if len(stored) == len(self.slots) else [stored[self.log.place(*slot)] for slot in self.slots]

    def scores_key(self, key: str) -> str:
        return Key.SCORES(self.log.prefix, key, self.number)


class OpenPart:
    """A part that the engine is adding to. Trials are stored as they come, and scores when it is closed."""

    def __init__(self, part: Part, keys: Iterable[str]) -> None:
        self._part, self.log = part, (log := part.log)
        room = min(PART_SIZE, len(log.cases) - part.number * PART_SIZE) * log.replicates
        self.stored = log.trials_so_far(part.number)
        self.scores = {key: log.store.find(part.scores_key(key), PartScores) or [()] * room for key in keys}
        self.rescored: set[str] = set()
        self.unfinished = 0
        """How many trials still need a call or a score."""
        self._journal, self._awaited = ExitStack(), 0
        self._append: Append | None = None

    def expect_trials(self, count: int) -> None:
        """The journal is opened before the calls are paid for, and closed after the last of them."""
        self._append = self._append or self._journal.enter_context(self.log.journal(self._part.number))
        self._awaited += count

    def add(self, trials: Sequence[Trial]) -> None:
        assert self._append is not None
        self._append(as_lines(trials))
        self._awaited -= len(trials)
        if not self._awaited:
            self.close_journal()

    def close_journal(self) -> None:
        self._append = None
        self._journal.close()

    def save_scores(self) -> None:
        for key in sorted(self.rescored):
            self.log.store.save(self._part.scores_key(key), self.scores[key])
