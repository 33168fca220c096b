"""A user's function as eco_eval sees it, wherever it runs."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from queue import SimpleQueue
from typing import Any

import msgspec

from eco_eval.errors import BadInput, CallFailed, CannotMeasure
from eco_eval.progress import track
from eco_eval.secrets import redact
from eco_eval.workers.worker import INSTANT

Done = Callable[[Any, float], None]
"""Takes a call's result or exception, and its seconds. It is called once, from any thread, and never raises."""
_numbers = count(1)


@dataclass(slots=True)
class Pace:
    """A running mean of how long calls take."""

    seconds: float = 0.001

    def add(self, seconds: float) -> None:
        self.seconds += (seconds - self.seconds) / 64

    def room(self, width: int, when_instant: int) -> int:
        """How many calls to hand over at once. Handing an instant one over takes longer than making it."""
        return max(width, when_instant) if self.seconds < INSTANT else width


class Call:
    """One call of a function. `style` names the way in which `worker.py` passes the arguments."""

    __slots__ = ("arguments", "done", "function", "number", "process", "style", "turn_before")

    def __init__(self, function: "Function", style: str, arguments: list[Any], done: Done) -> None:
        self.number, self.function, self.done = next(_numbers), function, done
        self.style, self.arguments = style, arguments
        self.turn_before: Call | None = None
        self.process: object = None
        """The process that it was last sent to."""

    def finish(self, result: Any, seconds: float) -> None:
        self.function.pace.add(seconds)
        self.done(result, seconds)

    def for_process(self, process: object) -> list[Any]:
        """A process that has not heard a conversation's earlier turns is sent them too."""
        self.process, turn = process, self.turn_before
        if turn is None or turn.process is process:
            return [self.number, self.style, self.arguments]
        earlier: list[Any] = []
        while turn:
            earlier.insert(0, turn.arguments[0])
            turn = turn.turn_before
        return [self.number, self.style, [*self.arguments, earlier]]


@dataclass(eq=False)
class Function:
    """Any thread may call it. At most `width` calls run at once, and each may take `timeout` seconds."""

    reference: str
    width: int
    timeout: float
    submit: Callable[[Sequence[Call]], None]
    """Starts the calls, without waiting for them."""
    pace: Pace = field(default_factory=Pace)

    @cached_property
    def signature(self) -> inspect.Signature:
        """Waits for the function to be loaded, and raises `BadInput` if it cannot be."""
        defaults = {"missing": inspect.Parameter.empty, "none": None, "other": ...}
        with track(f"Loading {self.reference}"):
            found = self("parameters")
        return inspect.Signature(
            [inspect.Parameter(name, kind, default=defaults[given]) for name, kind, given in found]
        )

    def __call__(self, style: str, *arguments: Any) -> Any:
        return self.wait_for(Call(self, style, [*arguments], lambda *_: None))[0]

    def wait_for(self, call: Call) -> tuple[Any, float]:
        """The call's result and its seconds. Raises `CallFailed` if it fails."""
        finished = SimpleQueue[tuple[Any, float]]()
        call.done = lambda result, seconds: finished.put((result, seconds))
        self.submit([call])
        result, seconds = finished.get()
        if isinstance(result, BaseException):
            raise result
        return msgspec.json.decode(result), seconds


class Failure(msgspec.Struct):
    """How a call failed, as the worker tells it."""

    text: str
    place: str
    traceback: str
    kinds: list[str]
    """Which of eco_eval's own errors it is."""

    def as_error(self, seconds: float) -> Exception:
        if "EcoEvalError" in self.kinds:
            return (BadInput if "BadInput" in self.kinds else CannotMeasure)(redact(self.text))
        error = CallFailed(f"{self.text} ({_short(self.place)})" if self.place else self.text)
        error.seconds = seconds
        return error


class Tracebacks:
    """Prints the traceback of the first failure at each line."""

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def show(self, failure: Failure) -> None:
        if failure.traceback and failure.place not in self._shown:
            self._shown.add(failure.place)
            print(redact(f"Traceback (most recent call last):\n{failure.traceback}"), end="", file=sys.stderr)


def _short(place: str) -> str:
    return place.removeprefix(os.getcwd() + os.sep)
