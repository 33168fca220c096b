"""What the trace receiver refused. Production is not green until a person has acknowledged it."""

from datetime import UTC, datetime

import msgspec

from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock
from eco_eval.wording import counted

REASONS_KEPT = 5


class Refusals(msgspec.Struct):
    """Everything that was refused since the last acknowledgement."""

    first: datetime
    last: datetime
    spans: int = 0
    requests: int = 0
    """Those whose spans could not be counted."""
    reasons: list[str] = []
    """The newest first."""

    def __str__(self) -> str:
        amounts = [counted(count, noun) for count, noun in ((self.spans, "span"), (self.requests, "request")) if count]
        when = " to ".join(dict.fromkeys(f"{time:%Y-%m-%d %H:%M}" for time in (self.first, self.last)))
        return f"The trace receiver refused {' and '.join(amounts)} ({when} UTC), so traffic may be missing."


def read_refusals(store: Store, name: str) -> Refusals | None:
    return store.find(Key.REFUSED_SPANS(name), Refusals)


def count_refusal(store: Store, name: str, spans: int, why: str) -> None:
    """With no `spans`, a whole request was refused before it could be read."""
    with store.lock(Lock.REFUSED_SPANS(name)):
        now = datetime.now(UTC)
        total = read_refusals(store, name) or Refusals(now, now)
        total.last, total.spans, total.requests = now, total.spans + spans, total.requests + (not spans)
        total.reasons = list(dict.fromkeys([why, *total.reasons]))[:REASONS_KEPT]
        store.save(Key.REFUSED_SPANS(name), total)


def forget_refusals(store: Store, name: str) -> None:
    with store.lock(Lock.REFUSED_SPANS(name)):
        store.delete(Key.REFUSED_SPANS(name))
