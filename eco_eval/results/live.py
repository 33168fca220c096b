"""A run that is under way, as a stop policy sees it."""

from collections.abc import Callable, Sequence

import numpy as np

from eco_eval.golden.case import Case
from eco_eval.results.table import Calls, Column, Table
from eco_eval.run.log import TrialLog
from eco_eval.run.stream import Stream
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Score


class LiveRun:
    """Starts a run's trials by their rows, and keeps their scores as they arrive. `whole` reads a stored table."""

    def __init__(self, stream: Stream, log: TrialLog, metrics: Sequence[str], whole: Callable[[int], Table]) -> None:
        self._stream, self._log, self._whole = stream, log, whole
        self.advance, self.finish, shape = stream.advance, stream.finish, (len(log.cases), log.replicates)
        self.order = [log.rows[case.name] for case in log.shuffled]
        self.known = np.zeros(shape, bool)
        """Which trials have all their scores."""
        self._columns, self._calls = {name: Column.empty(shape) for name in metrics}, Calls.empty(shape)
        stream.watchers.append(self._add)

    @property
    def has_idle_slots(self) -> bool:
        return self._stream.has_idle_slots

    def start(self, rows: Sequence[int], replicates: int) -> None:
        self._stream.start(self._log.batch((self._log.cases[row] for row in rows), replicates))

    def so_far(self, rows: Sequence[int], replicates: int) -> Table:
        """The scores and failed calls of these rows. A trial that is not `known` has no score."""
        place, calls = (rows, slice(replicates)), Calls.empty((len(rows), replicates))
        calls.failed, calls.wrong_builds = self._calls.failed[place], self._calls.wrong_builds
        columns = {
            name: Column(column.values[place], column.errors[place], column.weights[rows])
            for name, column in self._columns.items()
        }
        return Table([self._log.cases[row] for row in rows], columns, [calls])

    def whole(self, replicates: int) -> Table:
        """Every case with this many replicates, beside those of the earlier runs. It waits for them all."""
        self.start(self.order, replicates)
        return self._whole(replicates)

    def _add(self, log: TrialLog, case: Case, trial: Trial, scores: Sequence[Score]) -> None:
        if log is self._log:
            place = (row := log.rows[case.name]), trial.replicate
            self.known[place], self._calls.failed[place] = True, trial.error is not None
            self._calls.wrong_builds += trial.wrong_build
            for column, score in zip(self._columns.values(), scores, strict=True):
                if score.value is not None:
                    column.values[place], column.weights[row] = score.value, score.weight
                elif score.error is not None:
                    column.errors[place] = True
