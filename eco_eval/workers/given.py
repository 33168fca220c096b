"""Functions that are given to `evaluate()`, which run in the caller's own process."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any

import msgspec

from eco_eval.errors import CannotMeasure
from eco_eval.workers.calls import Call, Failure, Function
from eco_eval.workers.user_code import UserCode
from eco_eval.workers.worker import TICK, Loop, Runner


@cache
def background_loop() -> Loop:
    """One for the process, so that a client that one evaluation has used serves the next."""
    return Loop()


@dataclass(eq=False)
class GivenCode(UserCode):
    """Any other `module:function` still runs in a worker."""

    loop: Loop = field(default_factory=background_loop)
    given: dict[str, Callable[..., Any]] = field(default_factory=dict)
    cancelled: threading.Event = field(default_factory=threading.Event)
    _runners: "dict[tuple[str, int, float], _InProcess]" = field(default_factory=dict, init=False)

    @property
    def counts_project(self) -> bool:
        """Nothing is stored, so no later command could be told of a change."""
        return False

    def function(self, reference: str, width: int, timeout: float, *, scoring: bool = False) -> Function:
        if reference not in self.given:
            return super().function(reference, width, timeout, scoring=scoring)

        def submit(calls: Sequence[Call]) -> None:
            if self.cancelled.is_set():
                raise CannotMeasure("The evaluation was cancelled.")
            with self._turn:
                if (key := (reference, width, timeout)) not in self._runners:
                    self._runners[key] = _InProcess(self.given[reference], width, timeout, self.loop)
                self._runners[key].submit(calls)

        return Function(reference, width, timeout, submit)

    def stop(self) -> None:
        with self._turn:
            while self._runners:
                self._runners.popitem()[1].stop()
        super().stop()


def reference_for(function: Callable[..., Any], given: dict[str, Callable[..., Any]]) -> str:
    """Add a function to those given, under a reference that a config can hold."""
    name = re.sub(r"\W", "", getattr(function, "__name__", "")) or "function"
    reference = next(each for number in count() if (each := f"given{number or ''}:{name}") not in given)
    given[reference] = function
    return reference


class _InProcess:
    """A thread that hangs is left behind, since nothing here can be killed."""

    def __init__(self, function: Callable[..., Any], width: int, timeout: float, loop: Loop) -> None:
        self._runner, self._stopped = Runner(function, width, timeout, loop, self._reply), threading.Event()
        self._loop = loop
        self._sent: dict[int, Call] = {}
        threading.Thread(target=self._keep_time, daemon=True).start()

    def submit(self, calls: Sequence[Call]) -> None:
        self._sent.update((call.number, call) for call in calls)
        # Each call gets its own copy of its arguments, as it does in a worker.
        self._runner.start(msgspec.json.decode(msgspec.json.encode([call.for_process(self) for call in calls])))

    def stop(self) -> None:
        self._stopped.set()
        self._runner.stop()

    def _reply(self, kind: str, number: int, seconds: float, content: bytes) -> None:
        """Here a target may return the bare answer."""
        result = (
            msgspec.Raw(content) if kind == "done" else msgspec.json.decode(content, type=Failure).as_error(seconds)
        )
        if (call := self._sent.pop(number)).style == "target" and kind == "done" and not content.startswith(b"{"):
            result = msgspec.Raw(b'{"answer":%s}' % content)
        call.finish(result, seconds)

    def _keep_time(self) -> None:
        while not self._stopped.wait(TICK):
            self._runner.give_up_on_overdue()
            self._runner.give_up_on_waiting(self._loop.seconds_blocked())
