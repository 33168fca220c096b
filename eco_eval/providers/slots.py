"""How many calls an endpoint is sent at once."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

EASE_OFF = 0.7
SMOOTHING = 0.3


class _ThisThread(threading.local):
    keeps_slot = False
    has_slot = False


class Slots:
    """Limits the calls under way. The limit falls when the endpoint throttles or slows down, and then rises slowly."""

    def __init__(self, ceiling: int, timeout: float) -> None:
        self.ceiling = ceiling
        self.limit = float(ceiling)
        self._timeout = timeout
        self._busy = 0
        self._waiting: deque[threading.Event] = deque()
        self._cuts = 0
        self._latency: float | None = None
        self._fastest = timeout
        self._turn = threading.Lock()
        self._thread = _ThisThread()

    def acquire(self) -> int:
        """Wait for a slot. The ticket lets calls that fail together cut the limit only once."""
        self.release()
        self._thread.has_slot = True
        with self._turn:
            if not self._waiting and self._busy < int(self.limit):
                self._busy += 1
                return self._cuts
            self._waiting.append(admitted := threading.Event())
        admitted.wait()
        return self._cuts

    def release(self, answered: bool = False) -> None:
        """Give up this thread's slot, if it has one."""
        if not self._thread.has_slot or (answered and self._thread.keeps_slot):
            return
        self._thread.has_slot = False
        with self._turn:
            self._busy -= 1
            while self._waiting and self._busy < int(self.limit):
                self._busy += 1
                self._waiting.popleft().set()

    @contextmanager
    def kept(self) -> Iterator[None]:
        """A call that is answered inside this block keeps its slot to the end of it.

        Store the reply there. A crash then loses at most one reply for each slot, however many threads are waiting.
        """
        self._thread.keeps_slot = True
        try:
            yield
        finally:
            self._thread.keeps_slot = False
            self.release()

    def replied(self, ticket: int, latency: float) -> None:
        with self._turn:
            self._fastest = min(self._fastest, latency)
            self._latency = latency if self._latency is None else self._latency + SMOOTHING * (latency - self._latency)
            if self._latency > max(self._timeout / 2, 3 * self._fastest):
                self._cut(ticket, EASE_OFF)
            elif latency < max(self._timeout / 3, 1.5 * self._fastest):
                self.limit = min(self.ceiling, self.limit + 1 / self.limit)

    def throttled(self, ticket: int) -> None:
        with self._turn:
            self._cut(ticket, EASE_OFF)

    def timed_out(self, ticket: int) -> bool:
        """Whether the load may be to blame. It is not when other calls are quick, or when this one was alone."""
        with self._turn:
            if self._latency is not None and self._latency < self._timeout / 4:
                return False
            if self._latency is None and self.limit < 2 and ticket == self._cuts:
                self._latency, self.limit = 0, self.ceiling
                return False
            crowded = self.limit >= 2 or ticket != self._cuts
            self._cut(ticket, 0.25)
            return crowded

    def _cut(self, ticket: int, factor: float) -> None:
        if ticket == self._cuts:
            self._cuts += 1
            self.limit = max(1, self.limit * factor)
