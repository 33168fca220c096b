"""Starts only as many conversations as the budget is likely to finish."""

import threading

from eco_eval.providers.session import Session


class Admission:
    """Makes a conversation wait until the budget is likely to cover it.

    A conversation that the budget cuts short is paid for and then lost. If many started at once, none might finish.
    """

    def __init__(self, session: Session) -> None:
        self._meter, self._patience = session.meter, session.timeout
        self._changed = threading.Condition()
        self._open = self._ended = 0
        self._target_cost = 0.0

    def enter(self) -> None:
        """Wait for room in the budget. The first conversation runs alone, to learn what one costs."""
        with self._changed:
            # The wait has a limit, because a conversation whose target hangs never calls `leave`.
            while not self._has_room() and self._changed.wait(self._patience):
                pass
            self._open += 1

    def leave(self, target_cost: float) -> None:
        with self._changed:
            self._open -= 1
            self._ended += 1
            self._target_cost += target_cost
            self._changed.notify_all()

    def _has_room(self) -> bool:
        if self._meter.max_cost is None or not self._open:
            return True
        if not self._ended:
            return False
        spent = self._target_cost + self._meter.usage["simulator"].cost
        return max(spent, self._meter.spent) + (self._open + 1) * spent / self._ended <= self._meter.max_cost
