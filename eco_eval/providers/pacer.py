"""Sends calls as fast as an endpoint takes them, tries again within bounds, and knows when to stop."""

import logging
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from eco_eval.errors import CallFailed, CannotMeasure
from eco_eval.providers.failures import Throttled, TimedOut, Transient, Unreachable
from eco_eval.providers.session import Role, Session, Usage

T = TypeVar("T")
FIRST_BACKOFF = 0.25
LONGEST_WAIT = 120
PATIENCE = 20
"""Seconds for which every call may fail before the endpoint counts as down."""
QUOTA_PATIENCE = 90
"""Seconds for which every call may be throttled. A quota for each minute has come back by then."""


class Pacer:
    """Paces and retries the calls to one endpoint. Once it has stopped, every call raises `CannotMeasure`."""

    def __init__(
        self, where: str, session: Session, role: Role, requests_per_minute: float | None = None, host: object = None
    ) -> None:
        """`host` tells apart two services that have a model of the same name."""
        own = Slots(session.concurrency, session.timeout), Pace()
        self.slots, self._pace = session.quotas.setdefault((host, where), own)
        self._pace.slow_to(60 * session.shards / requests_per_minute if requests_per_minute else 0)
        self._where = where
        self._meter = session.meter
        self._role = role
        self._failing_calls = 0
        self._failing_since = 0.0
        self._told_of_quota = False
        self._stopped = threading.Event()
        self._why_stopped = "The run was stopped."
        self._turn = threading.Lock()
        session.closing.callback(self._stopped.set)

    def call(self, send: Callable[[], T]) -> tuple[T, float]:
        """What `send` gives, and the seconds that its successful try took. `Transient` failures are tried again."""
        failures: Counter[type[Transient]] = Counter()
        while True:
            ticket, answered = self.slots.acquire(), False
            try:
                started = self._await_turn()
                try:
                    self._meter.check_budget()
                    result = send()
                    latency, answered = time.monotonic() - started, True
                    self.slots.replied(ticket, latency)
                    self._got_through(started)
                    return result, latency
                except Transient as failure:
                    wait = self._recover(failure, ticket, failures)
                except CallFailed:
                    self._got_through(started)
                    raise
                finally:
                    self._pace.end()
            except CallFailed as failure:
                failure.seconds = time.monotonic() - started
                raise
            except CannotMeasure as error:
                raise self._stop(str(error)) from None
            finally:
                self.slots.release(answered)
            self._stopped.wait(wait)

    def note(self, text: str) -> None:
        """Add a note to the scorecard."""
        self._meter.record(self._role, Usage(notes={text}))

    def _got_through(self, started: float) -> None:
        self._pace.answered(started)
        self._failing_calls = 0

    def _await_turn(self) -> float:
        """The time at which the call may start."""
        while not self._stopped.is_set():
            if not (wait := self._pace.start()):
                return time.monotonic()
            self._stopped.wait(wait)
        raise CannotMeasure(self._why_stopped)

    def _recover(self, failure: Transient, ticket: int, failures: Counter[type[Transient]]) -> float:
        """How long to wait before the next try. Raises if there is to be none."""
        kind = type(failure)
        if failure.retry_after:
            self._obey(failure, failure.retry_after)
        if kind is Throttled:
            self.slots.throttled(ticket)
            if (waited := self._pace.refused()) is not None:
                self._wait_for_quota(failure, waited)
                return 0
        else:
            self._stop_if_down(failure, is_new_call=not failures)
        if kind is TimedOut and self.slots.timed_out(ticket):
            kind = Throttled
        elif kind is TimedOut and self._role == "target":
            # A second try would hide a fault of the system under test.
            raise CallFailed(str(failure))
        failures[kind] += 1
        if failures[kind] >= kind.tries:
            if kind is Unreachable:
                raise CannotMeasure(
                    f"Cannot reach {self._where}: {failure}\nCheck the address, and that it is running."
                )
            raise CallFailed(f"{failure} (tried {failures.total()} times)")
        self._note_retry(failure)
        if failure.retry_after is not None and kind is Throttled:
            return FIRST_BACKOFF * random.random()
        return float(FIRST_BACKOFF * 2 ** (failures[kind] - 1) * random.uniform(0.5, 1))

    def _obey(self, failure: Transient, seconds: float) -> None:
        if seconds > LONGEST_WAIT:
            raise CannotMeasure(f"{self._where} asks for a wait of {seconds:.0f} s: {failure}\nRun this again then.")
        self._pace.wait(seconds)

    def _wait_for_quota(self, failure: Transient, waited: float) -> None:
        """A quota that is used up is not this call's fault, so it costs the call none of its tries."""
        if waited > QUOTA_PATIENCE:
            raise CannotMeasure(
                f"{self._where} has throttled every call for {waited:.0f} s. The last reply was {failure}\n"
                "Run this again when its quota has come back."
            )
        self._note_retry(failure)
        if max(waited, failure.retry_after or 0) >= WAIT_THAT_SHOWS_A_QUOTA and not self._told_of_quota:
            self._told_of_quota = True
            logging.getLogger(__name__).warning("The quota of %s is used up. Waiting for it to come back.", self._where)

    def _note_retry(self, failure: Transient) -> None:
        self.note(f"Some calls to {self._where} were sent again after {failure.label}.")

    def _stop_if_down(self, failure: Transient, is_new_call: bool) -> None:
        with self._turn:
            if not self._failing_calls:
                self._failing_since = time.monotonic()
            self._failing_calls += is_new_call
            # A few bad cases can fill every slot. When the calls that follow them fail too, it is the endpoint.
            widespread = self._failing_calls > max(self.slots.ceiling, 8)
            seconds = time.monotonic() - self._failing_since
        if widespread and seconds > PATIENCE:
            raise CannotMeasure(f"Every call to {self._where} has failed for {seconds:.0f} s. The last: {failure}")

    def _stop(self, why: str) -> CannotMeasure:
        with self._turn:
            if not self._stopped.is_set():
                self._why_stopped = why
                self._stopped.set()
        return CannotMeasure(self._why_stopped)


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
