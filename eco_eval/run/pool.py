"""Runs many calls at once, sync or async, and gives up on one that hangs.

The standard executors cannot abandon a call, and cost more for each than an instant target does.
"""

import asyncio
import inspect
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from itertools import count
from math import inf
from time import perf_counter
from typing import Any, Generic, TypeVar

from eco_eval.errors import CallFailed, CannotMeasure, EcoEvalError
from eco_eval.event_loop import event_loop
from eco_eval.run.freezes import FreezeGuard
from eco_eval.targets.clock import clock_switch

J = TypeVar("J")
TICK = 0.02
INSTANT = 0.0002
"""Calls this quick go faster in one thread than in many."""
MOST_HUNG_THREADS = 500


class Pool(Generic[J]):
    """Calls `call(job)` for each job, with at most `width` calls at once.

    `on_done(job, result or exception, seconds)` is called exactly once for each job, from any thread. An `EcoEvalError`
    from either function stops the pool: the calls under way finish, and then it is raised.
    """

    def __init__(
        self,
        call: Callable[[J], Any],
        on_done: Callable[[J, Any, float], None],
        width: int,
        timeout: float | None,
        timed: bool = True,
        guard: FreezeGuard[J] | None = None,
    ) -> None:
        """If `timed` is false, the timeout applies only to the steps that a call marks (see `targets.clock`)."""
        self._timed = timed
        self._clocks: dict[int, float] = {}
        self._call, self._on_done, self._width, self._timeout = call, on_done, width, timeout
        self._is_async = inspect.iscoroutinefunction(call)
        self._guard = guard
        self._turn = threading.Lock()
        self._finished = threading.Event()
        self._workers: dict[int, threading.Thread | Future[None]] = {}
        self._in_flight: dict[int, tuple[J, float]] = {}
        self._hung: list[threading.Thread] = []
        self._numbers = count()
        self._taken = self._done = 0
        self._closed = False
        self._fatal: BaseException | None = None

    def run(self, jobs: Iterable[J]) -> None:
        self._jobs = iter(jobs)
        if self._guard and self._timeout:
            self._call = self._guard.around(self._call, self._is_async)
            with self._guard.watching(self._timeout):
                self._supervise()
        else:
            self._supervise()

    def _supervise(self) -> None:
        done_before = 0
        try:
            while not self._finished.is_set():
                if self._done - done_before < TICK / INSTANT / 4:
                    self._fill()
                done_before = self._done
                self._finished.wait(TICK)
                self._abandon_overdue()
        finally:
            self._closed = True
        if self._fatal:
            raise self._fatal

    def _fill(self) -> None:
        while len(self._workers) < self._width and not self._closed:
            worker = next(self._numbers)
            if self._is_async:
                self._workers[worker] = asyncio.run_coroutine_threadsafe(self._work_async(worker), event_loop())
            else:
                self._workers[worker] = thread = threading.Thread(target=self._work, args=[worker], daemon=True)
                thread.start()

    def _work(self, worker: int) -> None:
        clock_switch.set(partial(self._switch_clock, worker))
        instant_calls = 0
        while taken := self._take(worker):
            try:
                result = self._call(taken[0])
            except BaseException as error:  # sys.exit() in a target is that call's failure
                result = error
            seconds = perf_counter() - taken[1]
            if not self._finish(worker, result, seconds):
                return
            instant_calls = instant_calls + 1 if seconds < INSTANT else 0
            if instant_calls > 50 and len(self._workers) > 1 and self._retire(worker):
                return

    async def _work_async(self, worker: int) -> None:
        clock_switch.set(partial(self._switch_clock, worker))
        while taken := self._take(worker):
            try:
                result = await self._call(taken[0])
            except BaseException as error:
                result = error
            if not self._finish(worker, result, perf_counter() - taken[1]):
                return

    def _take(self, worker: int) -> tuple[J, float] | None:
        with self._turn:
            try:
                if not self._closed:
                    self._in_flight[worker] = taken = (next(self._jobs), perf_counter())
                    self._taken += 1
                    return taken
            except StopIteration:
                self._closed = True
            except BaseException as error:
                self._stop(error)
            if self._done == self._taken:
                self._finished.set()
        return None

    def _finish(self, worker: int, result: Any, seconds: float, only: tuple[J, float] | None = None) -> bool:
        """False when the worker and the watchdog both came for this call, and the other was first."""
        with self._turn:
            taken = self._in_flight.get(worker)
            if not taken or (only and taken is not only):
                return False
            del self._in_flight[worker]
            self._clocks.pop(worker, None)
        try:
            if isinstance(result, EcoEvalError):
                raise result
            self._on_done(taken[0], result, seconds)
        except BaseException as error:
            self._stop(error)
        with self._turn:
            self._done += 1
            if self._closed and self._done == self._taken:
                self._finished.set()
        return True

    def _switch_clock(self, worker: int, running: bool) -> None:
        with self._turn:
            if worker not in self._in_flight:
                raise CallFailed("the call has timed out")
            self._clocks[worker] = perf_counter() if running else inf

    def _retire(self, worker: int) -> bool:
        with self._turn:
            return len(self._workers) > 1 and bool(self._workers.pop(worker))

    def _abandon_overdue(self) -> None:
        if self._timeout is None:
            return
        abandoned = False
        for worker, taken in self._in_flight.copy().items():
            seconds = perf_counter() - self._clocks.get(worker, taken[1] if self._timed else inf)
            if seconds > self._timeout and self._finish(
                worker, CallFailed(f"timed out after {self._timeout:g} s (evaluation.timeout)"), seconds, taken
            ):
                abandoned = True
                if isinstance(runner := self._workers.pop(worker), Future):
                    runner.cancel()
                else:
                    self._hung = [thread for thread in self._hung if thread.is_alive()] + [runner]
        if len(self._hung) > MOST_HUNG_THREADS and not self._closed:
            self._stop(
                CannotMeasure(f"{len(self._hung)} calls have timed out and are still running. Is the target up?")
            )
            self._finished.set()
        if abandoned and self._is_async and not _responds(event_loop()):
            event_loop.cache_clear()  # a blocking call holds the old loop

    def _stop(self, error: BaseException) -> None:
        self._closed, self._fatal = True, self._fatal or error


def _responds(loop: asyncio.AbstractEventLoop) -> bool:
    answered = threading.Event()
    loop.call_soon_threadsafe(answered.set)
    return answered.wait(1)
