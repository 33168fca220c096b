"""Sends calls as fast as an endpoint takes them, tries again within bounds, and knows when to stop."""

import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from eco_eval.errors import CallFailed, CannotMeasure
from eco_eval.providers.failures import Throttled, TimedOut, Transient, Unreachable
from eco_eval.providers.quota import WAIT_THAT_SHOWS_A_QUOTA, Pace, Slots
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
