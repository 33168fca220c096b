"""Runs many calls at once, and gives up on one that hangs.

The standard executors cannot abandon a call, and cost more for each than an instant target does.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from math import inf
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any

from eco_eval.errors import CallFailed, CannotMeasure, EcoEvalError
from eco_eval.targets.clock import clock_switch

Done = Callable[[Any, float], None]
"""Takes what a call returned or raised, and its seconds. It is called once, from any thread, and never raises."""
TICK = 0.02
INSTANT, ROOM_WHEN_INSTANT = 0.0002, 256
"""Calls this quick are handed over by the hundred, since handing one over takes longer than making it."""
MOST_HUNG_THREADS = 500


class Threads:
    """Makes blocking calls, at most `width` at once.

    If `timed` is false, the timeout applies only to the steps that a call marks (see `targets.clock`).
    """

    def __init__(self, width: int, timeout: float | None = None, timed: bool = True) -> None:
        self._width, self._timeout, self._timed = width, timeout or inf, timed
        self._waiting: SimpleQueue[tuple[Callable[[], Any], Done] | None] = SimpleQueue()
        self._clocks: dict[Done, float] = {}
        """When each running call's clock was started."""
        self._running: dict[Done, threading.Thread] = {}
        """Whoever takes a call out of here, its thread or `abandon_overdue`, reports it."""
        self._hung: list[threading.Thread] = []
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
            self._start_thread()

    def abandon_overdue(self) -> None:
        for done, started in self._clocks.copy().items():
            if (seconds := perf_counter() - started) > self._timeout and (thread := self._running.pop(done, None)):
                self._hung = [*filter(threading.Thread.is_alive, self._hung), thread]
                done(self._timed_out(), seconds)
                self._start_thread()
                if len(self._hung) > MOST_HUNG_THREADS:
                    raise CannotMeasure(
                        f"{len(self._hung)} calls have timed out and are still running. Is the target up?"
                    )

    def cancel(self) -> None:
        """Start no more calls. Those that were waiting are reported as stopped."""
        with suppress(Empty):
            while job := self._waiting.get_nowait():
                job[1](CannotMeasure("The run was stopped."), 0)

    def close(self) -> None:
        self.cancel()
        for _ in range(self._threads):
            self._waiting.put(None)

    def _start_thread(self) -> None:
        threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        def switch_clock(running: bool) -> None:
            if done not in self._running:
                raise self._timed_out()
            self._clocks[done] = perf_counter() if running else inf

        clock_switch.set(switch_clock)
        thread = threading.current_thread()
        while job := self._waiting.get():
            call, done = job
            self._running[done], started = thread, perf_counter()
            self._clocks[done] = started if self._timed else inf
            try:
                result = call()
            except BaseException as error:  # sys.exit() in a target is that call's failure
                result = error
            ended = perf_counter()
            is_overdue = ended - self._clocks.pop(done) > self._timeout
            if not self._running.pop(done, None):
                return
            self._usual_seconds += (ended - started - self._usual_seconds) / 64
            done(self._timed_out() if is_overdue else result, ended - started)

    def _timed_out(self) -> CallFailed:
        return CallFailed(f"timed out after {self._timeout:g} s (evaluation.timeout)")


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

    def lane(self, width: int, timeout: float | None = None, timed: bool = True) -> Threads:
        """Threads with slots of their own, which the pool watches and stops."""
        self._lanes.append(lane := Threads(width, timeout, timed))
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
        for lane in self._lanes:
            lane.abandon_overdue()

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
