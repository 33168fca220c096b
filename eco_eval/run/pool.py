"""Runs many calls at once. The standard executors cost more for each call than an instant target does."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any

from eco_eval.errors import CannotMeasure, EcoEvalError

Done = Callable[[Any, float], None]
"""Takes what a call returned or raised, and its seconds. It is called once, from any thread, and never raises."""
TICK = 0.02
INSTANT, ROOM_WHEN_INSTANT = 0.0002, 256
"""Calls this quick are handed over by the hundred, since handing one over takes longer than making it."""


class Threads:
    """Makes blocking calls, at most `width` at once. Each call keeps to its own timeout."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._waiting: SimpleQueue[tuple[Callable[[], Any], Done] | None] = SimpleQueue()
        self._threads = 0
        self._usual_seconds = 2 * INSTANT

    @property
    def room(self) -> int:
        """How many calls it wants to have been given and not yet reported."""
        return max(self._width, ROOM_WHEN_INSTANT) if self._usual_seconds < INSTANT else self._width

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
            seconds = perf_counter() - started
            self._usual_seconds += (seconds - self._usual_seconds) / 64
            job[1](result, seconds)


class Pool:
    """Counts the jobs under way, and brings their results back to the one thread that stores them.

    An `EcoEvalError` from any job stops the pool: the jobs under way are finished and kept, and then it is raised.
    """

    def __init__(self) -> None:
        self.under_way = 0
        self.is_stopping = False
        self.error: BaseException | None = None
        self._arrived: SimpleQueue[tuple[Callable[[Any], None], Any]] = SimpleQueue()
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

    def expect(self, keep: Callable[[Any], None], read: Callable[[Any, float], Any] = lambda result, _: result) -> Done:
        """The `Done` of a new job. Its result is `read` at once, in the job's thread, and given to `keep` in ours."""
        self.under_way += 1
        return partial(self._arrive, keep, read)

    def collect(self) -> None:
        """Wait a moment for a result, and keep all that have arrived."""
        with suppress(Empty):
            self._keep([self._arrived.get(timeout=TICK)])
        self._keep(self._arrived.get() for _ in range(self._arrived.qsize()))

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

    def _arrive(self, keep: Callable[[Any], None], read: Callable[..., Any], result: Any, seconds: float) -> None:
        try:
            self._arrived.put((keep, result if isinstance(result, EcoEvalError) else read(result, seconds)))
        except BaseException as error:
            self._arrived.put((self.stop, error))

    def _keep(self, arrived: Iterable[tuple[Callable[[Any], None], Any]]) -> None:
        for keep, result in arrived:
            self.under_way -= 1
            (self.stop if isinstance(result, EcoEvalError) else keep)(result)
