"""Runs many calls at once. The standard executors cost more for each call than an instant target does."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any, NamedTuple

from eco_eval.errors import CannotMeasure, EcoEvalError
from eco_eval.workers.calls import Done, Pace

TICK = 0.02
ROOM_WHEN_INSTANT = 256


class Threads:
    """Makes blocking calls, at most `width` at once. Each call keeps to its own timeout."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._waiting: SimpleQueue[tuple[Callable[[], Any], Done] | None] = SimpleQueue()
        self._threads = 0
        self._pace = Pace()

    @property
    def room(self) -> int:
        """How many calls it wants to have been given and not yet reported."""
        return self._pace.room(self._width, ROOM_WHEN_INSTANT)

    def submit(self, call: Callable[[], Any], done: Done) -> None:
        self._waiting.put((call, done))
        if self._threads < self._width:
            self._threads += 1
            threading.Thread(target=self._work, daemon=True).start()

    def cancel(self) -> None:
        """Start no more calls. Those that were waiting are reported as stopped."""
        with suppress(Empty):
            while job := self._waiting.get_nowait():
                job[1](CannotMeasure("The run was stopped."), 0)

    def close(self) -> None:
        self.cancel()
        for _ in range(self._threads):
            self._waiting.put(None)

    def _work(self) -> None:
        while job := self._waiting.get():
            started = perf_counter()
            try:
                result = job[0]()
            except BaseException as error:
                result = error
            self._pace.add(seconds := perf_counter() - started)
            job[1](result, seconds)


class Handler(NamedTuple):
    """What becomes of the results of one kind of job. It is made once, since there may be a million jobs."""

    read: Callable[[Any, Any, float], Any]
    """Takes the job, its result and its seconds, at once and in the job's thread."""
    keep: Callable[[Any, Any], None]
    """Takes the job and what was read, in the pool's thread."""


class Pool:
    """Counts the jobs under way, and brings their results back to the one thread that stores them.

    An `EcoEvalError` from a job, or any error that `read` gives or raises, stops the pool:
    the jobs under way are finished and kept, and then it is raised.
    """

    def __init__(self) -> None:
        self.under_way = 0
        self.is_stopping = False
        self.error: BaseException | None = None
        self._arrived: SimpleQueue[tuple[Handler, Any, Any]] = SimpleQueue()
        self._lanes: list[Threads] = []

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        for lane in self._lanes:
            lane.close()

    def lane(self, width: int) -> Threads:
        """Threads with slots of their own, which the pool stops."""
        self._lanes.append(lane := Threads(width))
        return lane

    def expect(self, handler: Handler, job: object) -> Done:
        self.under_way += 1
        return partial(_arrive, self._arrived, handler, job)

    def collect(self) -> None:
        """Wait a moment for a result, and keep all that have arrived."""
        try:
            first = self._arrived.get(timeout=TICK)
        except Empty:
            return
        for handler, job, result in chain([first], (self._arrived.get() for _ in range(self._arrived.qsize()))):
            self.under_way -= 1
            if isinstance(result, BaseException):
                self.stop(result)
            else:
                handler.keep(job, result)

    def stop(self, error: BaseException | None = None) -> None:
        """Only the first reason counts, since the others follow from it."""
        if not self.is_stopping:
            self.is_stopping, self.error = True, error
            for lane in self._lanes:
                lane.cancel()

    def finish(self) -> None:
        while self.under_way:
            self.collect()
        if self.error:
            raise self.error


def _arrive(arrived: SimpleQueue[Any], handler: Handler, job: object, result: Any, seconds: float) -> None:
    try:
        arrived.put((handler, job, result if isinstance(result, EcoEvalError) else handler.read(job, result, seconds)))
    except BaseException as error:
        arrived.put((handler, job, error))
