"""What an endpoint allows: how many calls at once, and when each may start."""

import threading
import time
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


FIRST_PAUSE = 0.25
LONGEST_PAUSE = 4.0
REFUSALS_THAT_SHOW_A_QUOTA = 3
WAIT_THAT_SHOWS_A_QUOTA = 5
LONGEST_LEARNED_GAP = 2.0
"""An outage can look like a tiny quota. Under a real one that is smaller still, the pauses do the rest."""
HALF_LIFE = 120
"""A learned gap halves in this many seconds, in case the quota has grown."""


class Pace:
    """Spaces calls by a stated rate, or by the rate that the endpoint's quota proves to allow.

    A 429 among other calls may only mean too many at once. A 429 for a call that was alone means that a quota is used
    up. Calls then go one by one, with growing pauses, until one is answered. The calls that were answered since the
    last such wait, and the time that this took, give the rate.
    """

    def __init__(self) -> None:
        self._stated_gap = 0.0
        self._learned_gap = 0.0
        self._learned_at = 0.0
        self._last_start = float("-inf")
        self._not_before = 0.0
        self._in_flight = 0
        self._answered = 0
        self._refusals = 0
        self._refused_since = 0.0
        self._turn = threading.Lock()

    def slow_to(self, gap: float) -> None:
        """Keep at least this many seconds between calls."""
        self._stated_gap = max(self._stated_gap, gap)

    def start(self) -> float:
        """Zero if a call may start now, and then `end` must follow it. Otherwise, the seconds to wait."""
        with self._turn:
            now = time.monotonic()
            self._learned_at = self._learned_at or now
            learned = self._learned_gap * 0.5 ** ((now - self._learned_at) / HALF_LIFE)
            ready = max(self._not_before, self._last_start + max(self._stated_gap, learned, self._pause()))
            if now < ready:
                return ready - now
            self._last_start = now
            self._in_flight += 1
            return 0

    def end(self) -> None:
        with self._turn:
            self._in_flight -= 1

    def wait(self, seconds: float) -> None:
        """Start no call for this long."""
        with self._turn:
            self._not_before = max(self._not_before, time.monotonic() + seconds)

    def answered(self, started: float) -> None:
        """Note that the call which started at this time was let through."""
        with self._turn:
            waited = started - self._refused_since if self._refusals else 0
            if self._refusals >= REFUSALS_THAT_SHOW_A_QUOTA or waited >= WAIT_THAT_SHOWS_A_QUOTA:
                if self._answered:
                    self._learned_gap = min((started - self._learned_at) / self._answered, LONGEST_LEARNED_GAP)
                self._learned_at, self._answered = started, 0
            self._answered += 1
            self._refusals = 0

    def refused(self) -> float | None:
        """Note a 429. If the call was alone, gives the seconds for which the quota has been used up."""
        with self._turn:
            if self._in_flight > 1:
                return None
            now = time.monotonic()
            if not self._refusals:
                self._refused_since = now
            self._refusals += 1
            return now - self._refused_since

    def _pause(self) -> float:
        return min(FIRST_PAUSE * 2.0 ** min(self._refusals - 1, 10), LONGEST_PAUSE) if self._refusals else 0
