"""When each call to an endpoint may start."""

import threading
import time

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
